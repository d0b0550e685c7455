package render

import (
	"github.com/apache/iceberg-go"

	"github.com/lakeform/terraform-provider-iceberg/internal/format/jsonvalue"
)

type kind uint8

const (
	kindUnknown kind = iota
	kindBoolean
	kindInt
	kindLong
	kindFloat
	kindDouble
	kindString
	kindStruct
	kindList
	kindMap
	kindVariant
	// JSON has no type for the kinds from here on, so they are quoted.
	kindDecimal
	kindDate
	kindTime
	kindTimestamp
	kindTimestampNano
	kindBinary
	kindFixed
	kindUUID
)

// style is how one value is written.
type style struct {
	kind kind
	// quoted writes the value's text as a JSON string.
	quoted           bool
	zoned            bool
	nullForNonFinite bool
	scale            int
	label            label
}

// layout is the style of a type and of everything in it.
type layout struct {
	style
	// position is a struct member's place in the struct that was read.
	position int
	children []layout
}

// newLayout lays out shown, which is stored or a pruned copy of it.
func newLayout(shown, stored iceberg.Type, nullForNonFinite bool) layout {
	l := layout{style: styleOf(shown)}
	l.quoted, l.nullForNonFinite = l.kind >= kindDecimal, nullForNonFinite
	nested, isNested := shown.(iceberg.NestedType)
	storedNested, _ := stored.(iceberg.NestedType)
	if !isNested {
		return l
	}
	all, position := storedNested.Fields(), 0
	for i, field := range nested.Fields() {
		for all[position].ID != field.ID {
			position++
		}
		child := newLayout(field.Type, all[position].Type, nullForNonFinite)
		child.position, child.label = position, newLabel(field.Name, i)
		l.children = append(l.children, child)
	}
	return l
}

func styleOf(t iceberg.Type) style {
	switch t := t.(type) {
	case iceberg.BooleanType:
		return style{kind: kindBoolean}
	case iceberg.Int32Type:
		return style{kind: kindInt}
	case iceberg.Int64Type:
		return style{kind: kindLong}
	case iceberg.Float32Type:
		return style{kind: kindFloat}
	case iceberg.Float64Type:
		return style{kind: kindDouble}
	case iceberg.DecimalType:
		return style{kind: kindDecimal, scale: t.Scale()}
	case iceberg.DateType:
		return style{kind: kindDate}
	case iceberg.TimeType:
		return style{kind: kindTime}
	case iceberg.TimestampType, iceberg.TimestampTzType:
		return style{kind: kindTimestamp, zoned: t == iceberg.TimestampTzType{}}
	case iceberg.TimestampNsType, iceberg.TimestampTzNsType:
		return style{kind: kindTimestampNano, zoned: t == iceberg.TimestampTzNsType{}}
	case iceberg.StringType:
		return style{kind: kindString}
	case iceberg.BinaryType, iceberg.GeometryType, iceberg.GeographyType:
		return style{kind: kindBinary}
	case iceberg.FixedType:
		return style{kind: kindFixed}
	case iceberg.UUIDType:
		return style{kind: kindUUID}
	case iceberg.VariantType:
		return style{kind: kindVariant}
	case *iceberg.StructType:
		return style{kind: kindStruct}
	case *iceberg.ListType:
		return style{kind: kindList}
	case *iceberg.MapType:
		return style{kind: kindMap}
	default:
		return style{kind: kindUnknown}
	}
}

// labelBlock is the size of a copy that compiles to moves instead of a call.
const labelBlock = 32

// label is what stands before a member's value: a brace or comma, its name and a colon.
// Its capacity is at least labelBlock.
type label []byte

func newLabel(name string, position int) label {
	text := append(make([]byte, 0, labelBlock), ',')
	if position == 0 {
		text[0] = '{'
	}
	return append(jsonvalue.AppendQuoted(text, []byte(name), 0, len(name)), ':')
}

// put copies in halves, since the compiler would make a call for a block that might overlap its source.
func (l label) put(out *[labelBlock]byte) {
	const half = labelBlock / 2
	text := (*[labelBlock]byte)(l[:labelBlock])
	*(*[half]byte)(out[:]) = [half]byte(text[:])
	*(*[half]byte)(out[half:]) = [half]byte(text[half:])
}

func (l label) append(dst []byte) []byte {
	n := len(dst)
	if len(l) > labelBlock || cap(dst)-n < labelBlock {
		return append(dst, l...)
	}
	l.put((*[labelBlock]byte)(dst[n : n+labelBlock]))
	return dst[:n+len(l)]
}

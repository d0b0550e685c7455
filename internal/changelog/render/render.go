// Package render writes rows as JSON, and their keys as document ids.
//
// The columns are those of Shape.Read, possibly sliced, in these arrays: Boolean;
// Int32 for int and date; Int64 for long, time and every timestamp; Float32;
// Float64; Decimal128; Binary for string, binary, the geospatial types and a variant's
// JSON; FixedSizeBinary for fixed and uuid; Null for unknown; Struct; List; Map.
//
// The Append methods may write into all of dst's spare capacity.
package render

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/jsonvalue"
)

// Encoder is what can be worked out from a shape alone. It is safe for concurrent use.
type Encoder struct {
	shape        *shape.Shape
	columns, key []layout
	idPrefix     []byte
}

// NewEncoder prepares to write rows of s. NaN and the infinities are strings, or
// null if nullForNonFinite is set.
func NewEncoder(s *shape.Shape, nullForNonFinite bool) *Encoder {
	e := &Encoder{shape: s}
	for i, column := range s.Columns {
		l := newLayout(column.Output, column.Type, nullForNonFinite)
		l.label = newLabel(column.Name, i)
		if column.Cast == shape.CastString && l.kind != kindString {
			l.quoted = true
		}
		e.columns = append(e.columns, l)
	}
	for _, column := range s.Key {
		e.key = append(e.key, newLayout(column.Type, column.Type, false))
	}
	return e
}

// Rows is an Encoder bound to one batch. It holds no reference count, so it is valid
// for as long as the arrays are. It is safe for concurrent use, unless Ahead is called.
type Rows struct {
	count int
	ahead *ahead

	columns, key []vector
	idPrefix     []byte
}

// Bind takes one array for each top-level field of Shape.Read.
func (e *Encoder) Bind(cols []arrow.Array) *Rows {
	var count int
	if len(cols) > 0 {
		count = cols[0].Len()
	}
	return &Rows{
		count:   count,
		columns: bindColumns(e.columns, e.shape.Columns, cols),
		key:     bindColumns(e.key, e.shape.Key, cols),

		idPrefix: e.idPrefix,
	}
}

func bindColumns(layouts []layout, columns []shape.Column, cols []arrow.Array) []vector {
	vectors := make([]vector, len(columns))
	for i, column := range columns {
		chain := column.Chain(cols)
		vectors[i].bind(&layouts[i], chain[len(chain)-1])
		for _, parent := range chain[:len(chain)-1] {
			vectors[i].inheritNulls(parent)
		}
	}
	return vectors
}

// AppendRow appends row i as a JSON object.
func (r *Rows) AppendRow(dst []byte, i int) []byte {
	if r.ahead != nil {
		return r.appendAhead(dst, i)
	}
	return appendObject(dst, r.columns, i)
}

// AppendMember appends one member of row i, which is not null, as JSON.
func (r *Rows) AppendMember(dst []byte, member, i int) []byte {
	return r.columns[member].appendJSON(dst, i)
}

func appendObject(dst []byte, members []vector, i int) []byte {
	if len(members) == 0 {
		return append(dst, '{', '}')
	}
	for m := range members {
		v := &members[m]
		dst = v.label.append(dst)
		// The commonest kinds skip a call.
		switch {
		case v.isNull(i):
			dst = append(dst, "null"...)
		case v.kind == kindString:
			dst = jsonvalue.AppendQuoted(dst, v.bytes, int(v.offsets[i]), int(v.offsets[i+1]))
		case v.kind == kindLong && !v.quoted:
			dst = jsonvalue.AppendInt(dst, v.int64s[i])
		default:
			dst = v.appendJSON(dst, i)
		}
	}
	return append(dst, '}')
}

// appendJSON appends a value that is not null.
func (v *vector) appendJSON(dst []byte, i int) []byte {
	if v.quoted {
		return append(v.appendText(append(dst, '"'), i), '"')
	}
	switch v.kind {
	case kindString:
		return jsonvalue.AppendQuoted(dst, v.bytes, int(v.offsets[i]), int(v.offsets[i+1]))
	case kindInt:
		return jsonvalue.AppendInt(dst, int64(v.int32s[i]))
	case kindFloat:
		return v.appendNumber(dst, float64(v.float32s[i]), 32)
	case kindDouble:
		return v.appendNumber(dst, v.float64s[i], 64)
	case kindStruct:
		return appendObject(dst, v.children, i)
	case kindList:
		return v.appendArray(dst, i)
	case kindMap:
		return v.appendMap(dst, i)
	case kindVariant:
		return append(dst, v.bytes[v.offsets[i]:v.offsets[i+1]]...)
	case kindUnscaled, kindInstant, kindInstantNano, kindPairs, kindGeometry:
		return v.appendConnect(dst, i)
	default:
		return v.appendText(dst, i)
	}
}

func (v *vector) appendNumber(dst []byte, f float64, bits int) []byte {
	switch {
	case f-f == 0: // false for NaN and the infinities alone
		return jsonvalue.AppendFloat(dst, f, bits)
	case v.nullForNonFinite:
		return append(dst, "null"...)
	default:
		return append(jsonvalue.AppendFloat(append(dst, '"'), f, bits), '"')
	}
}

func (v *vector) appendNullable(dst []byte, i int) []byte {
	if v.isNull(i) {
		return append(dst, "null"...)
	}
	return v.appendJSON(dst, i)
}

func (v *vector) appendArray(dst []byte, i int) []byte {
	dst = append(dst, '[')
	start, end := int(v.offsets[i]), int(v.offsets[i+1])
	for j := start; j < end; j++ {
		if j > start {
			dst = append(dst, ',')
		}
		dst = v.children[0].appendNullable(dst, j)
	}
	return append(dst, ']')
}

func (v *vector) appendMap(dst []byte, i int) []byte {
	dst = append(dst, '{')
	start, end := int(v.offsets[i]), int(v.offsets[i+1])
	for j := start; j < end; j++ {
		if j > start {
			dst = append(dst, ',')
		}
		dst = v.children[0].appendNullableText(append(dst, '"'), j)
		dst = v.children[1].appendNullable(append(dst, '"', ':'), j)
	}
	return append(dst, '}')
}

package render

import (
	"encoding/base64"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/jsonvalue"
)

// The kinds that only Kafka Connect's JSON has.
const (
	// kindUnscaled is a decimal's unscaled value, as the shortest two's complement, in base64.
	kindUnscaled kind = 128 + iota
	// kindInstant and kindInstantNano are timestamps that end in Z.
	kindInstant
	kindInstantNano
	// kindPairs is a map whose keys are not strings, as an array of pairs.
	kindPairs
	kindGeometry
)

// NewConnectEncoder prepares to write rows as Kafka Connect's JSON converter writes Debezium's types.
// Its ids start with KeyLabel.
func NewConnectEncoder(s *shape.Shape) *Encoder {
	e := NewEncoder(s, false)
	for i, column := range s.Columns {
		if column.Cast == shape.CastNone {
			e.columns[i].forConnect(column.Output)
		}
	}
	e.idPrefix = jsonvalue.AppendEscaped(nil, []byte(KeyLabel(s)+"="))
	return e
}

// KeyLabel tells apart the keys whose messages have other bytes for the same text: it has their columns' names and types.
// Widening a number changes neither.
func KeyLabel(s *shape.Shape) string {
	labels := KeyNames(s)
	for i, key := range s.Key {
		switch t := key.Type.(type) {
		case iceberg.Int32Type, iceberg.Int64Type:
		case iceberg.DecimalType:
			labels[i] += ":decimal"
		default:
			labels[i] += ":" + t.Type()
		}
	}
	return strings.Join(labels, "|")
}

// KeyNames are the names that the key's columns have in a row, or else their paths.
func KeyNames(s *shape.Shape) []string {
	names := make([]string, len(s.Key))
	for i, key := range s.Key {
		names[i] = key.Name
		if at := slices.IndexFunc(s.Columns, func(c shape.Column) bool { return c.ID() == key.ID() }); at >= 0 {
			names[i] = s.Columns[at].Name
		}
	}
	return names
}

func (l *layout) forConnect(t iceberg.Type) {
	if nested, isNested := t.(iceberg.NestedType); isNested {
		for i, field := range nested.Fields() {
			l.children[i].forConnect(field.Type)
		}
	}
	as := l.kind
	switch t := t.(type) {
	case iceberg.DateType:
		as = kindInt
	case iceberg.TimeType, iceberg.TimestampType, iceberg.TimestampNsType:
		as = kindLong
	case iceberg.TimestampTzType:
		as = kindInstant
	case iceberg.TimestampTzNsType:
		as = kindInstantNano
	case iceberg.DecimalType:
		as = kindUnscaled
	case iceberg.GeometryType, iceberg.GeographyType:
		as = kindGeometry
	case iceberg.VariantType:
		l.quoted = true
	case *iceberg.MapType:
		if !isConnectString(t.KeyType) {
			as = kindPairs
		}
	}
	if as != l.kind {
		l.kind, l.quoted = as, false
	}
}

// isConnectString reports whether a type is a string to Kafka Connect.
func isConnectString(t iceberg.Type) bool {
	switch t.(type) {
	case iceberg.StringType, iceberg.UUIDType, iceberg.TimestampTzType, iceberg.TimestampTzNsType, iceberg.VariantType, iceberg.UnknownType:
		return true
	default:
		return false
	}
}

// appendConnect appends a value that is not null, of one of this file's kinds.
func (v *vector) appendConnect(dst []byte, i int) []byte {
	switch v.kind {
	case kindUnscaled:
		var whole [16]byte
		binary.BigEndian.PutUint64(whole[:], uint64(v.decimals[i].HighBits()))
		binary.BigEndian.PutUint64(whole[8:], v.decimals[i].LowBits())
		short := whole[:]
		for len(short) > 1 && int8(short[0]) == int8(short[1])>>7 {
			short = short[1:]
		}
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), short), '"')
	case kindGeometry:
		return append(base64.StdEncoding.AppendEncode(append(dst, `{"wkb":"`...), v.bytes[v.offsets[i]:v.offsets[i+1]]), `","srid":null}`...)
	case kindPairs:
		dst = append(dst, '[')
		for j := int(v.offsets[i]); j < int(v.offsets[i+1]); j++ {
			if j > int(v.offsets[i]) {
				dst = append(dst, ',')
			}
			dst = v.children[0].appendNullable(append(dst, '['), j)
			dst = append(v.children[1].appendNullable(append(dst, ','), j), ']')
		}
		return append(dst, ']')
	default:
		return append(v.appendText(append(dst, '"'), i), '"')
	}
}

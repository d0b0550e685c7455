package tablefile

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"

	"github.com/lakeform/terraform-provider-iceberg/internal/format/columnar"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/manifest"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/manifestcopy"
)

// primitive is a field that is reached through structs alone.
type primitive struct {
	iceberg.NestedField
	indexes []int
}

func (p primitive) in(columns []arrow.Array) Leaf { return columnar.Chain(columns, p.indexes) }

func primitives(fields []iceberg.NestedField, above []int) (found []primitive) {
	for i, field := range fields {
		indexes := append(slices.Clip(above), i)
		switch t := field.Type.(type) {
		case *iceberg.StructType:
			if t != columnar.StoredVariant {
				found = append(found, primitives(t.FieldList, indexes)...)
			}
		case iceberg.PrimitiveType:
			found = append(found, primitive{field, indexes})
		}
	}
	return found
}

// measured is a field that has statistics in a manifest.
type measured struct {
	primitive
	// length is the most characters or bytes of a bound. At 0 it has only counts.
	length int
}

// measuredOf follows the table's write.metadata.metrics.* properties, with which users keep values out of manifests.
func measuredOf(all []primitive, schema *iceberg.Schema, properties iceberg.Properties) (fields []measured) {
	const prefix = "write.metadata.metrics."
	inferred := properties.GetInt(prefix+"max-inferred-column-defaults", 100)
	for i, field := range all {
		fallback := "truncate(16)"
		if i >= inferred {
			fallback = "none"
		}
		name, _ := schema.FindColumnName(field.ID)
		mode := strings.ToLower(cmp.Or(properties[prefix+"column."+name], properties[prefix+"default"], fallback))
		length, _ := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(mode, "truncate("), ")")) // any other mode has only counts
		if mode == "full" {
			length = math.MaxInt
		}
		if mode != "none" {
			fields = append(fields, measured{field, max(length, 0)})
		}
	}
	return fields
}

// measure adds some rows of a leaf to its bounds.
func (b *bounds) measure(t iceberg.Type, leaf Leaf, rows []int32) {
	if slices.ContainsFunc(leaf, func(a arrow.Array) bool { return a.NullN() > 0 }) {
		rows = without(rows, &b.nulls, leaf.IsNull)
	}
	var ends []int32
	switch a := leaf[len(leaf)-1].(type) {
	case *array.Boolean:
		ends = extremes(rows, func(row int) byte { return leaf.AppendValue(make([]byte, 0, 1), row)[0] }, cmp.Compare)
	case *array.Int32:
		ends = integerExtremes(rows, a.Int32Values())
	case *array.Int64:
		ends = integerExtremes(rows, a.Int64Values())
	case *array.Float32:
		ends = b.floatExtremes(rows, func(row int) float64 { return float64(a.Value(row)) })
	case *array.Float64:
		ends = b.floatExtremes(rows, a.Value)
	case *array.Decimal128:
		ends = extremes(rows, a.Value, decimal128.Num.Cmp)
	case interface{ Value(int) []byte }:
		ends = extremes(rows, a.Value, bytes.Compare)
	}
	for _, row := range ends {
		b.add(t, leaf.AppendValue([]byte{}, int(row)))
	}
}

// without leaves out some rows, and counts them.
func without(rows []int32, count *int64, leave func(row int) bool) []int32 {
	kept := slices.DeleteFunc(slices.Clone(rows), func(row int32) bool { return leave(int(row)) })
	*count += int64(len(rows) - len(kept))
	return kept
}

func (b *bounds) floatExtremes(rows []int32, value func(int) float64) []int32 {
	return extremes(without(rows, &b.nans, func(row int) bool { return math.IsNaN(value(row)) }), value, compareFloats)
}

// extremes returns the rows of the least and the greatest value, if there is any.
func extremes[T any](rows []int32, value func(int) T, order func(a, b T) int) []int32 {
	if len(rows) == 0 {
		return nil
	}
	ends := []int32{rows[0], rows[0]}
	least, greatest := value(int(rows[0])), value(int(rows[0]))
	for _, row := range rows {
		if v := value(int(row)); order(v, greatest) > 0 {
			ends[1], greatest = row, v
		} else if order(v, least) < 0 {
			ends[0], least = row, v
		}
	}
	return ends
}

// integerExtremes is extremes with no call for each row.
func integerExtremes[T int32 | int64](rows []int32, values []T) []int32 {
	if len(rows) == 0 {
		return nil
	}
	low, high := rows[0], rows[0]
	for _, row := range rows {
		if values[row] > values[high] {
			high = row
		} else if values[row] < values[low] {
			low = row
		}
	}
	return []int32{low, high}
}

func (m measured) describe(b bounds, rows int64) manifestcopy.Column {
	column := manifestcopy.Column{FieldID: m.ID, Values: rows, Nulls: b.nulls, NaNs: manifest.Unknown}
	if isFloat(m.Type) {
		column.NaNs = b.nans
	}
	if m.length == 0 || b.lower == nil || b.disputed(m.Type) {
		return column
	}
	switch m.Type.(type) {
	case iceberg.StringType:
		column.Lower, column.Upper = textBelow(b.lower, m.length), textAbove(b.upper, m.length)
	case iceberg.BinaryType:
		column.Lower, column.Upper = b.lower[:min(len(b.lower), m.length)], bytesAbove(b.upper, m.length)
	default:
		column.Lower, column.Upper = b.lower, b.upper
	}
	return column
}

// textBelow cuts text to so many characters. It returns nil for what is not UTF-8, which engines can't read as a bound.
func textBelow(text []byte, length int) []byte {
	end := 0
	for ; end < len(text) && length > 0; length-- {
		_, size := utf8.DecodeRune(text[end:])
		end += size
	}
	if !utf8.Valid(text[:end]) {
		return nil
	}
	return text[:end]
}

// textAbove is a short text that is not less than text, or nil if there is none.
func textAbove(text []byte, length int) []byte {
	cut := textBelow(text, length)
	if len(cut) == len(text) {
		return cut
	}
	for len(cut) > 0 {
		last, size := utf8.DecodeLastRune(cut)
		cut = cut[:len(cut)-size]
		if utf8.ValidRune(last + 1) {
			return utf8.AppendRune(slices.Clip(cut), last+1)
		}
	}
	return nil
}

func bytesAbove(value []byte, length int) []byte {
	if len(value) <= length {
		return value
	}
	for i, last := range slices.Backward(value[:length]) {
		if last < math.MaxUint8 {
			return append(value[:i:i], last+1)
		}
	}
	return nil
}

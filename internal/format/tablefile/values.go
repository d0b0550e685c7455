package tablefile

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"
)

var le = binary.LittleEndian

// Leaf is a primitive field's array, after those of the structs that it lies in.
type Leaf []arrow.Array

// IsNull reports whether the field, or a struct round it, is null.
func (l Leaf) IsNull(row int) bool {
	return slices.ContainsFunc(l, func(a arrow.Array) bool { return a.IsNull(row) || a.DataType().ID() == arrow.NULL })
}

// AppendValue appends a value that is not null, in Iceberg's single-value form.
func (l Leaf) AppendValue(dst []byte, row int) []byte {
	switch a := l[len(l)-1].(type) {
	case *array.Boolean:
		if a.Value(row) {
			return append(dst, 1)
		}
		return append(dst, 0)
	case *array.Int32:
		return le.AppendUint32(dst, uint32(a.Value(row)))
	case *array.Int64:
		return le.AppendUint64(dst, uint64(a.Value(row)))
	case *array.Float32:
		return le.AppendUint32(dst, math.Float32bits(a.Value(row)))
	case *array.Float64:
		return le.AppendUint64(dst, math.Float64bits(a.Value(row)))
	case *array.Decimal128:
		return appendDecimal(dst, a.Value(row))
	default:
		return append(dst, a.(interface{ Value(int) []byte }).Value(row)...)
	}
}

// appendDecimal uses as few bytes as keep the sign.
func appendDecimal(dst []byte, n decimal128.Num) []byte {
	var wide [arrow.Decimal128SizeBytes]byte
	binary.BigEndian.PutUint64(wide[:], uint64(n.HighBits()))
	binary.BigEndian.PutUint64(wide[8:], n.LowBits())
	digits := wide[:]
	for len(digits) > 1 && digits[0] == signOf(digits[1:]) {
		digits = digits[1:]
	}
	return append(dst, digits...)
}

// signOf is the byte that can go before a big-endian number without changing it.
func signOf(number []byte) byte { return byte(int8(number[0]) >> 7) }

func widenDecimal(number []byte, size int) []byte {
	return append(bytes.Repeat([]byte{signOf(number)}, max(size-len(number), 0)), number...)
}

func integerOf(value []byte) int64 {
	if len(value) == 4 {
		return int64(int32(le.Uint32(value)))
	}
	return int64(le.Uint64(value))
}

func floatOf(value []byte) float64 {
	if len(value) == 4 {
		return float64(math.Float32frombits(le.Uint32(value)))
	}
	return math.Float64frombits(le.Uint64(value))
}

func isFloat(t iceberg.Type) bool {
	return t == iceberg.PrimitiveTypes.Float32 || t == iceberg.PrimitiveTypes.Float64
}

// compareFloats puts -0.0 before 0.0, as bounds must.
func compareFloats(a, b float64) int {
	if a == b {
		return cmp.Compare(math.Copysign(1, a), math.Copysign(1, b))
	}
	return cmp.Compare(a, b)
}

// compare orders two single values of one type.
func compare(t iceberg.Type, a, b []byte) int {
	switch t.(type) {
	case iceberg.BooleanType, iceberg.StringType, iceberg.BinaryType, iceberg.FixedType, iceberg.UUIDType:
		return bytes.Compare(a, b)
	case iceberg.Float32Type, iceberg.Float64Type:
		return compareFloats(floatOf(a), floatOf(b))
	case iceberg.DecimalType:
		return cmp.Or(cmp.Compare(int8(signOf(a)), int8(signOf(b))), bytes.Compare(widenDecimal(a, len(b)), widenDecimal(b, len(a))))
	default:
		return cmp.Compare(integerOf(a), integerOf(b))
	}
}

// bounds are the least and the greatest of some values, apart from nulls and NaNs.
type bounds struct {
	lower, upper []byte
	nulls, nans  int64
}

// add takes a single value, or nil for a null.
func (b *bounds) add(t iceberg.Type, value []byte) {
	switch {
	case value == nil:
		b.nulls++
	case isFloat(t) && math.IsNaN(floatOf(value)):
		b.nans++
	case b.lower == nil:
		b.lower, b.upper = value, value
	case compare(t, value, b.lower) < 0:
		b.lower = value
	case compare(t, value, b.upper) > 0:
		b.upper = value
	}
}

// disputed reports whether engines would order the bounds differently: Iceberg Java compares UUIDs as signed numbers.
func (b *bounds) disputed(t iceberg.Type) bool {
	return t == iceberg.PrimitiveTypes.UUID && !bytes.Equal(b.lower, b.upper)
}

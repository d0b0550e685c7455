package parquetfile

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/pool"
)

// Parquet stores each leaf of a nested value apart, with two levels that say how much of the
// path to it is there and which list it repeats in. Shredding works those out, a column at a time.

// slots are the entries that a column has at some depth of its type.
type slots struct {
	// rows index the array at that depth, and are -1 where the path ends above it.
	rows                   []int32
	definition, repetition []uint8
	// depth counts the lists above.
	depth uint8
	// level is the definition of every slot while definition is nil, which it is until a null or a list is met.
	level uint8
}

// spelled has a definition of its own for each slot.
func (s slots) spelled() slots {
	if s.definition == nil {
		s.definition = bytes.Repeat([]byte{s.level}, len(s.rows))
	}
	return s
}

// enter steps into a field, which is null wherever one of the arrays is.
func (m *pageMaker) enter(s slots, field iceberg.NestedField, arrays ...arrow.Array) slots {
	for _, values := range arrays {
		allNull := values.DataType().ID() == arrow.NULL
		if !allNull && len(values.NullBitmapBytes()) == 0 {
			continue
		}
		s = s.spelled()
		s.rows = slices.Clone(s.rows)
		for i, row := range s.rows {
			if row >= 0 && (allNull || values.IsNull(int(row))) {
				s.rows[i] = -1
				if field.Required {
					m.err = cmp.Or(m.err, fmt.Errorf("the required field %s is null", field.Name))
				}
			}
		}
	}
	if !field.Required && s.definition == nil {
		s.level++
	} else if !field.Required {
		s.definition = slices.Clone(s.definition)
		for i, row := range s.rows {
			if row >= 0 {
				s.definition[i]++
			}
		}
	}
	return s
}

// repeated steps into the entries of a list.
func (s slots) repeated(list *array.List) slots {
	s = s.spelled()
	n := len(s.rows) + min(list.ListValues().Len(), 4*len(s.rows))
	next := slots{rows: make([]int32, 0, n), definition: make([]uint8, 0, n), repetition: make([]uint8, 0, n), depth: s.depth + 1}
	add := func(row int64, definition, repetition uint8) {
		next.rows = append(next.rows, int32(row))
		next.definition, next.repetition = append(next.definition, definition), append(next.repetition, repetition)
	}
	for i, row := range s.rows {
		var from, to int64
		var level uint8
		if row >= 0 {
			from, to = list.ValueOffsets(int(row))
		}
		if s.repetition != nil {
			level = s.repetition[i]
		}
		if from == to {
			add(-1, s.definition[i], level)
		}
		for ; from < to; from, level = from+1, next.depth {
			add(from, s.definition[i]+1, level)
		}
	}
	return next
}

// shredColumns makes the pages of the fields of a struct, which s has stepped into.
func (m *pageMaker) shredColumns(s slots, fields []iceberg.NestedField, columns []Column) {
	for i, c := range columns {
		inside, arrays := s, c.Parents
		if c.Rows != nil {
			inside.rows = c.Rows
			if slices.Contains(c.Rows, -1) {
				inside = inside.spelled()
			}
		}
		if c.Values != nil {
			arrays = append(slices.Clip(arrays), c.Values)
		}
		inside = m.enter(inside, fields[i], arrays...)
		switch {
		case c.Fields != nil:
			m.shredColumns(inside, fields[i].Type.(iceberg.NestedType).Fields(), c.Fields)
		case c.Text != nil:
			m.add(inside, each(func(dst []byte, row int) []byte { return appendText(dst, c.Text(row)) }))
		default:
			m.shred(inside, c.Values, fields[i].Type, c.Places)
		}
	}
}

// shred makes the pages of values, which s has stepped into.
func (m *pageMaker) shred(s slots, values arrow.Array, t iceberg.Type, places map[int]int) {
	switch a := values.(type) {
	case *array.Struct: // also a map's entries
		_, isMap := t.(*iceberg.MapType)
		for i, field := range t.(iceberg.NestedType).Fields() {
			at, inside := i, s
			if places != nil {
				at = places[field.ID]
			}
			if !isMap || i > 0 { // a map's key is never written as null
				inside = m.enter(s, field, a.Field(at))
			}
			m.shred(inside, a.Field(at), field.Type, places)
		}
	case *array.Map:
		m.shred(s.repeated(a.List), a.ListValues(), t, places)
	case *array.List:
		element := t.(*iceberg.ListType).ElementField()
		m.shred(m.enter(s.repeated(a), element, a.ListValues()), a.ListValues(), element.Type, places)
	default:
		m.add(s, plain(values, t))
	}
}

var le = binary.LittleEndian

// appender appends the values of some rows in the plain encoding, or a byte for each boolean.
type appender func(dst []byte, rows []int32) []byte

// each makes an appender of what appends one value. A row that comes again is copied.
func each(appendOne func(dst []byte, row int) []byte) appender {
	return func(dst []byte, rows []int32) []byte {
		if start := len(dst); len(rows) > 1 && slices.Equal(rows[1:], rows[:len(rows)-1]) {
			dst = appendOne(dst, int(rows[0]))
			for end := start + len(rows)*(len(dst)-start); len(dst) < end; {
				dst = append(dst, dst[start:min(len(dst), start+end-len(dst))]...)
			}
			return dst
		}
		for _, row := range rows {
			dst = appendOne(dst, int(row))
		}
		return dst
	}
}

// numbers takes them as they are in memory, which is little-endian as the reader assumes too.
func numbers[T int32 | int64 | float32 | float64](values []T) appender {
	return func(dst []byte, rows []int32) []byte {
		picked := pool.Take[byte](len(rows) * int(unsafe.Sizeof(values[0])))
		defer pool.Give(picked)
		into := arrow.GetData[T](picked)[:len(rows)]
		for i, row := range rows {
			into[i] = values[row]
		}
		return append(dst, picked...)
	}
}

func binaries(a *array.Binary) appender {
	return func(dst []byte, rows []int32) []byte {
		offsets, data := a.ValueOffsets(), a.ValueBytes()
		for _, row := range rows {
			value := data[offsets[row]-offsets[0]:]
			size := int(offsets[row+1] - offsets[row])
			dst = le.AppendUint32(dst, uint32(size))
			if end := len(dst); size <= short && len(value) >= short && cap(dst)-end >= short {
				*(*[short]byte)(dst[end : end+short]) = [short]byte(value)
				dst = dst[:end+size]
			} else {
				dst = append(dst, value[:size]...)
			}
		}
		return dst
	}
}

func decimals(a *array.Decimal128, t iceberg.DecimalType) appender {
	switch {
	case t.Precision() <= mostInt32Digits:
		return each(func(dst []byte, i int) []byte { return le.AppendUint32(dst, uint32(a.Value(i).LowBits())) })
	case t.Precision() <= mostInt64Digits:
		return each(func(dst []byte, i int) []byte { return le.AppendUint64(dst, a.Value(i).LowBits()) })
	}
	unused := arrow.Decimal128SizeBytes - DecimalBytes(t)
	return each(func(dst []byte, i int) []byte {
		var high [8]byte
		binary.BigEndian.PutUint64(high[:], uint64(a.Value(i).HighBits()))
		return binary.BigEndian.AppendUint64(append(dst, high[unused:]...), a.Value(i).LowBits())
	})
}

func plain(values arrow.Array, t iceberg.Type) appender {
	switch a := values.(type) {
	case *array.Boolean:
		return each(func(dst []byte, i int) []byte { return append(dst, byte(bit(a.Value(i)))) })
	case *array.Int32:
		return numbers(a.Int32Values())
	case *array.Int64:
		return numbers(a.Int64Values())
	case *array.Float32:
		return numbers(a.Float32Values())
	case *array.Float64:
		return numbers(a.Float64Values())
	case *array.Decimal128:
		return decimals(a, t.(iceberg.DecimalType))
	case *array.FixedSizeBinary:
		return each(func(dst []byte, i int) []byte { return append(dst, a.Value(i)...) })
	case *array.Binary:
		return binaries(a)
	default: // all null, so it is never called
		return nil
	}
}

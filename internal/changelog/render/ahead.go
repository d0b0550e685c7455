package render

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"sync"
	"unsafe"

	"github.com/lakeform/terraform-provider-iceberg/internal/format/jsonvalue"
)

// Writing values is most of the work of an export. It takes half as long a column at a time,
// since a loop over one kind of value decides nothing twice, and has no call to save its registers for.

// aheadRows is how many rows are written side by side. Their texts stay in the processor's first cache.
const aheadRows = 32

// ahead is the texts of the rows from first up to end, without their closing braces.
type ahead struct {
	lines      [aheadRows][]byte
	first, end int
	doubles    smallDoubles
}

var aheads = sync.Pool{New: func() any {
	const room = 11 * 64 // an odd number of cache lines apart, the texts don't compete for the same ones
	a, all := new(ahead), make([]byte, aheadRows*room)
	for k := range a.lines {
		a.lines[k] = all[k*room:][:0:room]
	}
	return a
}}

// Ahead says that AppendRow will be asked for so many rows, in rising order and by one goroutine. Call done afterwards.
func (r *Rows) Ahead(wanted int) (done func()) {
	const leastQuick = 4 // with fewer such columns, it costs more to copy the text than it saves
	quick := 0
	for i := range r.columns {
		if r.columns[i].isQuick() {
			quick++
		}
	}
	if quick < leastQuick || wanted < aheadRows || wanted < r.count/4*3 {
		return func() {}
	}
	r.ahead = aheads.Get().(*ahead)
	r.ahead.first, r.ahead.end = 0, 0
	return func() {
		aheads.Put(r.ahead)
		r.ahead = nil
	}
}

func (r *Rows) appendAhead(dst []byte, i int) []byte {
	a := r.ahead
	if i < a.first || i >= a.end {
		a.first, a.end = i, min(i+aheadRows, r.count)
		lines := a.lines[:a.end-i]
		for k := range lines {
			lines[k] = lines[k][:0]
		}
		for m := range r.columns {
			r.columns[m].appendToEach(lines, i, &a.doubles)
		}
	}
	return append(append(dst, a.lines[i-a.first]...), '}')
}

func (v *vector) isQuick() bool {
	plain := v.kind == kindInt || v.kind == kindLong || v.kind == kindDouble || v.kind == kindString
	return len(v.label) < labelBlock && (plain && !v.quoted || v.kind == kindDate)
}

// appendToEach appends the member to the lines of the rows from one on.
func (v *vector) appendToEach(lines [][]byte, row int, doubles *smallDoubles) {
	const patience = 3 // a column that keeps failing has few usual values
	for failures, quick := 0, v.isQuick(); len(lines) > 0; lines, row = lines[1:], row+1 {
		if quick && failures < patience && !v.isNull(row) {
			done := v.appendQuick(lines[:v.present(row, len(lines))], row, doubles)
			lines, row = lines[done:], row+done
			if len(lines) == 0 {
				return
			} else if done == 0 {
				failures++
			}
		}
		lines[0] = slices.Grow(v.appendNullable(v.label.append(lines[0]), row), 2*quickRoom)
	}
}

// present counts the values from a row on that are not null, up to most.
func (v *vector) present(row, most int) (n int) {
	if v.valid == nil {
		return most
	}
	for n < most && !v.isNull(row+n) {
		n++
	}
	return n
}

// appendQuick stops at a value that is unusual, or at a line with no room. It returns how many lines it has done.
func (v *vector) appendQuick(lines [][]byte, row int, doubles *smallDoubles) int {
	label := quickLabel{size: len(v.label)}
	v.label.put(&label.text)
	switch v.kind {
	case kindInt:
		return quickIntegers(lines, &label, v.int32s[row:])
	case kindLong:
		return quickIntegers(lines, &label, v.int64s[row:])
	case kindDouble:
		return quickDoubles(lines, &label, v.float64s[row:], doubles)
	case kindDate:
		return quickDates(lines, &label, v.int32s[row:])
	default:
		return quickStrings(lines, &label, v.offsets[row:], v.bytes)
	}
}

// quickRoom is what a label and a value other than a string may take, with the rest of their last word.
const quickRoom = 2 * labelBlock

type quickLabel struct {
	text [labelBlock]byte
	size int
}

// put writes the label after a line, and returns the place of the value. The caller must have seen that the line
// has quickRoom. To check that again, as the compiler would, takes as long as the writing does.
func (l *quickLabel) put(line []byte) *[labelBlock]byte {
	end := unsafe.Add(unsafe.Pointer(unsafe.SliceData(line)), len(line))
	move(end, unsafe.Pointer(&l.text), 0)
	move(end, unsafe.Pointer(&l.text), moveSize)
	return (*[labelBlock]byte)(unsafe.Add(end, l.size))
}

const moveSize = 16

func move(to, from unsafe.Pointer, at int) {
	*(*[moveSize]byte)(unsafe.Add(to, at)) = *(*[moveSize]byte)(unsafe.Add(from, at))
}

var le = binary.LittleEndian

func quickIntegers[T int32 | int64](lines [][]byte, label *quickLabel, values []T) int {
	values = values[:len(lines)]
	for k, line := range lines {
		n := uint64(values[k])
		if n >= 1e16 || cap(line)-len(line) < quickRoom {
			return k
		}
		out, first := label.put(line), n
		if n >= 1e8 {
			first = n / 1e8
		}
		word, size := jsonvalue.ShortUint(first)
		le.PutUint64(out[:], word)
		if n >= 1e8 {
			le.PutUint64(out[size&15:], jsonvalue.PaddedUint(n%1e8))
			size += wordSize
		}
		lines[k] = lines[k][:len(line)+label.size+size]
	}
	return len(lines)
}

// smallDouble is the text of a number below 100. Rates and quantities have a few such, again and again.
type smallDouble struct {
	bits, text uint64
	size       int
}

type smallDoubles [256]smallDouble

func quickDoubles(lines [][]byte, label *quickLabel, values []float64, known *smallDoubles) int {
	const spread = 0x9e3779b97f4a7c15
	values = values[:len(lines)]
	for k, line := range lines {
		if cap(line)-len(line) < quickRoom {
			return k
		}
		out, raw := label.put(line), math.Float64bits(values[k])
		small := &known[raw*spread>>56]
		if small.bits == raw && small.size > 0 {
			le.PutUint64(out[:], small.text)
			lines[k] = lines[k][:len(line)+label.size+small.size]
			continue
		}
		scaled, exact := jsonvalue.TenThousandths(values[k])
		if raw >= math.Float64bits(1e8) || !exact { // as bits, a negative number is larger
			return k
		}
		word, digits := jsonvalue.ShortUint(scaled / 1e4)
		le.PutUint64(out[:], word)
		fraction, places := jsonvalue.ShortFraction(scaled % 1e4)
		le.PutUint64(out[digits&15:], fraction)
		if digits <= 2 {
			*small = smallDouble{raw, le.Uint64(out[:]), digits + places}
		}
		lines[k] = lines[k][:len(line)+label.size+digits+places]
	}
	return len(lines)
}

func quickDates(lines [][]byte, label *quickLabel, values []int32) int {
	values = values[:len(lines)]
	for k, line := range lines {
		year, rest, near := jsonvalue.NearDate(int64(values[k]))
		if !near || cap(line)-len(line) < quickRoom {
			return k
		}
		out := label.put(line)
		le.PutUint32(out[1:], uint32(year))
		le.PutUint64(out[5:], rest)
		out[0], out[11] = '"', '"'
		lines[k] = lines[k][:len(line)+label.size+len(`"2026-01-31"`)]
	}
	return len(lines)
}

const wordSize = 8

func quickStrings(lines [][]byte, label *quickLabel, offsets []int32, data []byte) int {
	const block = 3 * moveSize
	offsets = offsets[:len(lines)+1]
	first, last := int(offsets[0]), int(offsets[len(lines)])
	if first < 0 || last+block > len(data) {
		return 0
	}
	// One look at all the bytes spares each value its own.
	usual := first
	for ; usual < last; usual += wordSize {
		if marks := jsonvalue.Unusual(le.Uint64(data[usual:])); marks != 0 {
			usual += bits.TrailingZeros64(marks) >> 3
			break
		}
	}
	usual, ends := min(usual, last), offsets[1:][:len(lines)]
	for k, line := range lines {
		size := int(ends[k]) - first
		if size < 0 || first+size > usual || cap(line)-len(line) < quickRoom+block+size {
			return k
		}
		quote := unsafe.Pointer(label.put(line))
		to, from := unsafe.Add(quote, 1), unsafe.Add(unsafe.Pointer(unsafe.SliceData(data)), first)
		for at := 0; at < size; at += block {
			move(to, from, at)
			move(to, from, at+moveSize)
			move(to, from, at+2*moveSize)
		}
		*(*byte)(quote), *(*byte)(unsafe.Add(to, size)) = '"', '"'
		lines[k], first = lines[k][:len(line)+label.size+size+2], first+size
	}
	return len(lines)
}

package render

import (
	"encoding/binary"
	"math"

	"github.com/lakeform/terraform-provider-iceberg/internal/format/jsonvalue"
)

// quickRoom is what a label and a value other than a string may take, with the rest of their last word.
const quickRoom = 2 * labelBlock

// mayBeQuick saves a call for the kinds that never are.
func (v *vector) mayBeQuick() bool { return v.kind <= kindString || v.kind == kindDate }

// appendQuick appends the usual values of the usual kinds, which is most of the work of an export. It returns the
// members from the first that needs more. Its loop has no call, so that its variables stay in registers.
func appendQuick(dst []byte, members []vector, i int) ([]byte, []vector) {
	le, buffer, n := binary.LittleEndian, dst[:cap(dst)], len(dst)
	for ; len(members) > 0 && len(buffer)-n >= quickRoom; members = members[1:] {
		v, out := &members[0], (*[quickRoom]byte)(buffer[n:n+quickRoom:n+quickRoom])
		size := len(v.label)
		if size >= labelBlock || v.quoted && v.kind != kindDate || v.isNull(i) {
			break
		}
		v.label.put((*[labelBlock]byte)(out[:]))
		value := (*[labelBlock]byte)(out[size&(labelBlock-1):])
		var whole uint64
		switch v.kind {
		case kindInt, kindLong:
			if v.kind == kindInt {
				whole = uint64(v.int32s[i])
			} else {
				whole = uint64(v.int64s[i])
			}
			if whole >= 1e8 {
				return buffer[:n], members
			}
			word, digits := jsonvalue.ShortUint(whole)
			le.PutUint64(value[:], word)
			size += digits
		case kindDouble:
			f := v.float64s[i]
			scaled, exact := jsonvalue.TenThousandths(f)
			if math.Float64bits(f) >= math.Float64bits(1e8) || !exact { // as bits, a negative number is larger
				return buffer[:n], members
			}
			word, digits := jsonvalue.ShortUint(scaled / 1e4)
			fraction, places := jsonvalue.ShortFraction(scaled % 1e4)
			le.PutUint64(value[:], word)
			le.PutUint64(value[digits&15:], fraction)
			size += digits + places
		case kindDate:
			year, rest, near := jsonvalue.NearDate(int64(v.int32s[i]))
			if !near {
				return buffer[:n], members
			}
			le.PutUint64(value[:], '"'|year<<8)
			le.PutUint64(value[5:], rest&(1<<48-1)|'"'<<48)
			size += len(`"2026-01-31"`)
		case kindString:
			start, end := int(v.offsets[i]), int(v.offsets[i+1])
			if end+2*wordSize > len(v.bytes) || len(buffer)-n < quickRoom+end-start {
				return buffer[:n], members
			}
			value[0] = '"'
			for at, to := start, n+size+1; ; at, to = at+2*wordSize, to+2*wordSize {
				from, into := (*[2 * wordSize]byte)(v.bytes[at:at+2*wordSize]), (*[2 * wordSize]byte)(buffer[to:to+2*wordSize])
				*into = *from
				counted := &firstBytes[min(end-at, 2*wordSize)]
				if jsonvalue.Unusual(le.Uint64(from[:]))&counted[0]|jsonvalue.Unusual(le.Uint64(from[wordSize:]))&counted[1] != 0 {
					return buffer[:n], members
				}
				if end-at <= 2*wordSize {
					break
				}
			}
			size += end - start + 2
			buffer[n+size-1] = '"'
		default:
			return buffer[:n], members
		}
		n += size
	}
	return buffer[:n], members
}

const wordSize = 8

// firstBytes[n] keeps the first n bytes of two words.
var firstBytes = func() (masks [2*wordSize + 1][2]uint64) {
	for n := range masks {
		masks[n] = [2]uint64{1<<(8*min(n, wordSize)) - 1, 1<<(8*max(n-wordSize, 0)) - 1}
	}
	return masks
}()

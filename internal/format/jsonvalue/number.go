package jsonvalue

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

const asciiZeros = '0' * eachByte

// fourDigits spreads each n < 1e4 over a half word, a digit in each byte and the first digit lowest.
var fourDigits = func() (all [1e4]uint32) {
	for n := range uint32(len(all)) {
		all[n] = n/1000 | n/100%10<<8 | n/10%10<<16 | n%10<<24
	}
	return all
}()

// eightDigits is fourDigits for n < 1e8.
func eightDigits(n uint64) uint64 {
	high := uint32(n) / 1e4
	return uint64(fourDigits[high]) | uint64(fourDigits[uint32(n)-high*1e4])<<32
}

// appendWord appends the first size bytes of word.
func appendWord(dst []byte, word uint64, size int) []byte {
	return binary.LittleEndian.AppendUint64(dst, word)[:len(dst)+size]
}

// appendPadded appends n < 10^width in width digits, at most eight.
func appendPadded(dst []byte, n uint64, width int) []byte {
	return appendWord(dst, PaddedUint(n)>>(8*(8-width)&63), width)
}

// appendUint has no branch on the length of a small number, which the processor could not predict.
func appendUint(dst []byte, n uint64) []byte {
	if n >= 1e8 {
		return appendWord(appendUint(dst, n/1e8), PaddedUint(n%1e8), 8)
	}
	word, size := ShortUint(n)
	return appendWord(dst, word, size)
}

// PaddedUint is ShortUint with leading zeros, which fill the word.
func PaddedUint(n uint64) uint64 { return eightDigits(n) | asciiZeros }

// ShortUint is the text of n < 1e8, with its first byte lowest.
func ShortUint(n uint64) (word uint64, size int) {
	digits := eightDigits(n)
	zeros := bits.TrailingZeros64(digits|1<<56) >> 3
	return (digits | asciiZeros) >> (8 * zeros & 63), 8 - zeros
}

// AppendInt appends n in decimal.
func AppendInt(dst []byte, n int64) []byte {
	if n < 0 {
		dst, n = append(dst, '-'), -n
	}
	return appendUint(dst, uint64(n))
}

// AppendFloat appends the shortest digits that read back as f. They always hold a point
// or an exponent, so that readers keep the type and the sign of zero.
func AppendFloat(dst []byte, f float64, size int) []byte {
	abs := math.Abs(f)
	if size == 64 && abs < 1e11 {
		if scaled, exact := TenThousandths(abs); exact {
			if math.Signbit(f) {
				dst = append(dst, '-')
			}
			fraction, places := ShortFraction(scaled % 1e4)
			return appendWord(appendUint(dst, scaled/1e4), fraction, places)
		}
	}
	switch {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case abs != 0 && (abs < 1e-6 || abs >= 1e16):
		return strconv.AppendFloat(dst, f, 'e', -1, size)
	case abs == math.Trunc(abs):
		return append(strconv.AppendFloat(dst, f, 'f', -1, size), '.', '0')
	default:
		return strconv.AppendFloat(dst, f, 'f', -1, size)
	}
}

// TenThousandths reports whether a number from 0 to 1e11 has at most four places. Two decimals
// of at most 15 digits never share a double, so those are then its shortest digits.
func TenThousandths(f float64) (scaled uint64, exact bool) {
	n := int64(f*1e4 + 0.5)
	return uint64(n), float64(n)/1e4 == f
}

// ShortFraction is the text of n < 1e4 ten-thousandths from the point on, as ShortUint has it.
func ShortFraction(n uint64) (word uint64, size int) {
	digits := uint64(fourDigits[n])
	return (digits|asciiZeros)<<8 | '.', 1 + (bits.Len64(digits|1)+7)>>3
}

// AppendDecimal appends all scale digits of the fraction, and never an exponent.
func AppendDecimal(dst []byte, n decimal128.Num, scale int) []byte {
	if n.HighBits() < 0 {
		dst, n = append(dst, '-'), n.Negate()
	}
	start := len(dst)
	dst = appendUint128(dst, uint64(n.HighBits()), n.LowBits())
	if scale <= 0 {
		return dst
	}
	if missing := scale + 1 - (len(dst) - start); missing > 0 {
		const zeros = "000000000000000000000000000000000000000"
		dst = slices.Insert(dst, start, []byte(zeros)[:min(missing, len(zeros))]...)
	}
	point := max(start, len(dst)-scale)
	dst = append(dst, 0)
	copy(dst[point+1:], dst[point:])
	dst[point] = '.'
	return dst
}

func appendUint128(dst []byte, high, low uint64) []byte {
	if high == 0 {
		return appendUint(dst, low)
	}
	quotient, rest := bits.Div64(high%1e8, low, 1e8)
	return appendPadded(appendUint128(dst, high/1e8, quotient), rest, 8)
}

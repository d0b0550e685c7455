// Package jsonvalue appends single values as JSON, faster than the standard library does.
// Its functions may write into all of dst's spare capacity.
package jsonvalue

import (
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"unicode/utf8"
)

const (
	wordSize  = 8
	eachByte  = 0x0101010101010101
	highBits  = 0x80 * eachByte
	hexDigits = "0123456789abcdef"
)

// Unusual marks the bytes of a word that are not ASCII or need an escape. A borrow can mark a wrong byte, but only after a right one.
func Unusual(word uint64) uint64 {
	return (word | (word - ' '*eachByte) | ((word ^ '"'*eachByte) - eachByte) | ((word ^ '\\'*eachByte) - eachByte)) & highBits
}

// plainPrefix counts a word's bytes before the first unusual one.
func plainPrefix(word uint64) int { return bits.TrailingZeros64(Unusual(word)) >> 3 }

// AppendQuoted appends data[start:end] as a JSON string. It takes all of data so
// that it can move whole words, past the string's end.
func AppendQuoted(dst, data []byte, start, end int) []byte {
	n := len(dst)
	if end+wordSize > len(data) || cap(dst)-n < end-start+wordSize+2 {
		return append(AppendEscaped(append(dst, '"'), data[start:end]), '"')
	}
	dst = dst[:cap(dst)]
	dst[n] = '"'
	for n++; ; n, start = n+wordSize, start+wordSize {
		word := binary.LittleEndian.Uint64(data[start:])
		binary.LittleEndian.PutUint64(dst[n:], word)
		plain := plainPrefix(word)
		if left := end - start; left <= plain {
			dst[n+left] = '"'
			return dst[:n+left+1]
		}
		if plain < wordSize {
			return append(AppendEscaped(dst[:n], data[start:end]), '"')
		}
	}
}

// AppendEscaped appends text as the inside of a JSON string. A byte that is not
// UTF-8 becomes U+FFFD.
func AppendEscaped(dst, text []byte) []byte {
	copied := 0
	for i := 0; i < len(text); {
		c := text[i]
		switch {
		case c >= utf8.RuneSelf:
			if _, size := utf8.DecodeRune(text[i:]); size > 1 {
				i += size
				continue
			}
		case c >= ' ' && c != '"' && c != '\\':
			i++
			if i+wordSize <= len(text) {
				i += plainPrefix(binary.LittleEndian.Uint64(text[i:]))
			}
			continue
		}
		dst = appendEscape(append(dst, text[copied:i]...), c)
		i++
		copied = i
	}
	return append(dst, text[copied:]...)
}

func appendEscape(dst []byte, c byte) []byte {
	switch {
	case c == '"', c == '\\':
		return append(dst, '\\', c)
	case c == '\n':
		return append(dst, `\n`...)
	case c == '\r':
		return append(dst, `\r`...)
	case c == '\t':
		return append(dst, `\t`...)
	case c >= utf8.RuneSelf:
		return utf8.AppendRune(dst, utf8.RuneError)
	default:
		return append(dst, '\\', 'u', '0', '0', hexDigits[c>>4], hexDigits[c&15])
	}
}

// AppendString appends text as a JSON string.
func AppendString(dst, text []byte) []byte { return AppendQuoted(dst, text, 0, len(text)) }

// AppendUUID appends 16 bytes in a UUID's usual form, without quotes.
func AppendUUID(dst, id []byte) []byte {
	dst = append(hex.AppendEncode(dst, id[:4]), '-')
	dst = append(hex.AppendEncode(dst, id[4:6]), '-')
	dst = append(hex.AppendEncode(dst, id[6:8]), '-')
	dst = append(hex.AppendEncode(dst, id[8:10]), '-')
	return hex.AppendEncode(dst, id[10:])
}

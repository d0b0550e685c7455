package jsonvalue

import (
	"encoding/binary"
	"strings"
)

// Checker checks one JSON text after another. It is quickest if they have the same names.
type Checker struct {
	// labels are the last text's short names, each with its quotes and colon, in their order.
	labels [64]label
}

type label struct {
	words, masks [2]uint64
	size         int
}

// Valid reports whether text is JSON that has no space between its parts, and is nested less than 64 deep.
func (k *Checker) Valid(text []byte) bool {
	// Each bit of open stands for a value that has begun, and is set for an object. The highest set bit ends them.
	open, end, names := uint64(1), 0, uint(0)
	for {
		if open > 1 && open&1 != 0 {
			l := &k.labels[names%uint(len(k.labels))]
			if l.isAt(text, end) {
				end += l.size
			} else {
				end = l.learn(text, end)
			}
			names++
		}
		switch c := byteAt(text, end); c {
		case '"':
			end = skipString(text, end)
		case '{', '[':
			if byteAt(text, end+1) != c+2 { // which closes it
				if open>>63 != 0 {
					return false
				}
				open, end = open<<1|uint64(c>>5&1), end+1
				continue
			}
			end += 2
		default:
			end = skipWord(text, end)
		}
		for ; open > 1 && byteAt(text, end) == ']'|byte(open&1)<<5; end++ {
			open >>= 1
		}
		if open == 1 || byteAt(text, end) != ',' {
			return open == 1 && end == len(text)
		}
		end++
	}
}

func (l *label) isAt(text []byte, at int) bool {
	if at+2*wordSize > len(text) {
		return false
	}
	next := (*[2 * wordSize]byte)(text[at:])
	return l.size > 0 && le.Uint64(next[:])&l.masks[0] == l.words[0] && le.Uint64(next[wordSize:])&l.masks[1] == l.words[1]
}

// learn passes over a name and its colon.
func (l *label) learn(text []byte, at int) (end int) {
	end = skipString(text, at)
	if byteAt(text, end) != ':' {
		return invalid
	}
	if size := end + 1 - at; size <= 2*wordSize && at+2*wordSize <= len(text) {
		l.size, l.masks = size, [2]uint64{1<<(8*min(size, wordSize)) - 1, 1<<(8*max(size-wordSize, 0)) - 1}
		l.words = [2]uint64{le.Uint64(text[at:]) & l.masks[0], le.Uint64(text[at+wordSize:]) & l.masks[1]}
	}
	return end + 1
}

var le = binary.LittleEndian

// invalid is the place after something that is not JSON.
const invalid = -2

func byteAt(text []byte, at int) byte {
	if uint(at) < uint(len(text)) {
		return text[at]
	}
	return 0
}

func skipString(text []byte, at int) int {
	if byteAt(text, at) != '"' {
		return invalid
	}
	for at++; ; at++ {
		for plain := wordSize; plain == wordSize && at+wordSize <= len(text); at += plain {
			plain = plainPrefix(le.Uint64(text[at:]))
		}
		switch c := byteAt(text, at); {
		case c == '"':
			return at + 1
		case c < ' ':
			return invalid
		case c != '\\':
		case strings.IndexByte(`"\/bfnrt`, byteAt(text, at+1)) >= 0:
			at++
		case byteAt(text, at+1) == 'u' && at+6 <= len(text) && strings.Trim(string(text[at+2:at+6]), hexDigits+"ABCDEF") == "":
			at += 5
		default:
			return invalid
		}
	}
}

// skipWord passes over a number, true, false or null.
func skipWord(text []byte, at int) int {
	if c := byteAt(text, at); c > '9' {
		for _, word := range [...]string{"null", "true", "false"} {
			if string(text[at:min(at+len(word), len(text))]) == word {
				return at + len(word)
			}
		}
		return invalid
	} else if c == '-' {
		at++
	}
	if byteAt(text, at) == '0' {
		at++
	} else {
		at = skipDigits(text, at)
	}
	if byteAt(text, at) == '.' {
		at = skipDigits(text, at+1)
	}
	if byteAt(text, at)|' ' == 'e' {
		at++
		if sign := byteAt(text, at); sign == '+' || sign == '-' {
			at++
		}
		at = skipDigits(text, at)
	}
	return at
}

func skipDigits(text []byte, at int) int {
	first := at
	for uint(at) < uint(len(text)) && text[at]-'0' < 10 {
		at++
	}
	if at == first {
		return invalid
	}
	return at
}

package jsonvalue

import (
	"strings"
)

// SkipCompact returns the length of the JSON value that text starts with. It reports false unless that
// is valid, has no space between its parts, and is nested less than 64 deep.
func SkipCompact(text []byte) (end int, ok bool) {
	// Each bit of open stands for a value that has begun, and is set for an object. The highest set bit ends them.
	open := uint64(1)
	for {
		if open > 1 && open&1 != 0 {
			end = skipString(text, end)
			if byteAt(text, end) != ':' {
				return 0, false
			}
			end++
		}
		switch c := byteAt(text, end); c {
		case '"':
			end = skipString(text, end)
		case '{', '[':
			if byteAt(text, end+1) != c+2 { // which closes it
				if open>>63 != 0 {
					return 0, false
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
			return max(end, 0), open == 1 && end >= 0
		}
		end++
	}
}

// invalid is the place after something that is not JSON.
const invalid = -2

func byteAt(text []byte, at int) byte {
	if uint(at) < uint(len(text)) {
		return text[at]
	}
	return 0
}

// endsRun has the bytes that don't stand for themselves in a string.
var endsRun = func() (ends [256]bool) {
	for c := range ends {
		ends[c] = c < ' ' || c == '"' || c == '\\'
	}
	return ends
}()

func skipString(text []byte, at int) int {
	if byteAt(text, at) != '"' {
		return invalid
	}
	for at++; ; at++ {
		// Row after row has the same names, so the processor predicts this loop. It would have to wait for a count of a word's bytes.
		for at < len(text) && !endsRun[text[at]] {
			at++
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
	for byteAt(text, at)-'0' < 10 {
		at++
	}
	if at == first {
		return invalid
	}
	return at
}

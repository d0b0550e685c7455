package verify

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
)

// canonical hashes a row whatever its spelling: members come in any order, and null ones don't
// count, since a row from before a column was added lacks it. It is the same in every process.
type canonical struct {
	rest    []byte
	members []member
	number  []byte
}

type member struct{ name, value uint64 }

// The seeds of the kinds of value. A null hashes to 0.
const (
	textSeed = iota + 1
	wordSeed
	listSeed
	objectSeed
)

// hash takes valid JSON. Any other text gets some hash too.
func (c *canonical) hash(row []byte) uint64 {
	c.rest = row
	return c.value()
}

// next passes over all that stands between values, and returns the byte after it, or 0 at the end.
func (c *canonical) next() byte {
	for ; len(c.rest) > 0; c.rest = c.rest[1:] {
		if b := c.rest[0]; b > ' ' && b != ',' && b != ':' {
			return b
		}
	}
	return 0
}

// more reports whether a list or an object goes on, and otherwise passes over its end.
func (c *canonical) more() bool {
	b := c.next()
	if b == ']' || b == '}' {
		c.rest = c.rest[1:]
		return false
	}
	return b != 0
}

func mix(a, b uint64) uint64 {
	const first, second = 0x9e3779b97f4a7c15, 0xbf58476d1ce4e5b9
	high, low := bits.Mul64(a^first, b^second)
	return high ^ low
}

func (c *canonical) value() uint64 {
	switch c.next() {
	case '"':
		return c.text()
	case '{':
		return c.object()
	case '[':
		sum := uint64(listSeed)
		for c.rest = c.rest[1:]; c.more(); {
			sum = mix(sum, c.value())
		}
		return sum
	default:
		return c.word()
	}
}

func (c *canonical) object() uint64 {
	first := len(c.members)
	for c.rest = c.rest[1:]; c.more(); {
		name, value := c.value(), c.value()
		c.members = append(c.members, member{name, value})
	}
	own, sum := c.members[first:], uint64(objectSeed)
	slices.SortStableFunc(own, func(a, b member) int { return cmp.Compare(a.name, b.name) })
	for i, m := range own {
		if isLast := i+1 == len(own) || own[i+1].name != m.name; isLast && m.value != 0 { // of one name, the last counts
			sum = mix(mix(sum, m.name), m.value)
		}
	}
	c.members = c.members[:first]
	return sum
}

func (c *canonical) text() uint64 {
	end, escaped := 1, false
	for ; end < len(c.rest) && c.rest[end] != '"'; end++ {
		if c.rest[end] == '\\' {
			end, escaped = end+1, true
		}
	}
	end = min(end, len(c.rest))
	quoted, inside := c.rest[:min(end+1, len(c.rest))], c.rest[1:end]
	c.rest = c.rest[len(quoted):]
	if escaped || !utf8.Valid(inside) {
		var text string
		if json.Unmarshal(quoted, &text) == nil {
			return xxh3.HashStringSeed(text, textSeed)
		}
	}
	return xxh3.HashSeed(inside, textSeed)
}

// word reads a number, true, false or null.
func (c *canonical) word() uint64 {
	end := min(1, len(c.rest))
	for end < len(c.rest) && c.rest[end] > ' ' && c.rest[end] != ',' && c.rest[end] != ']' && c.rest[end] != '}' {
		end++
	}
	word := c.rest[:end]
	c.rest = c.rest[end:]
	if string(word) == "null" {
		return 0
	}
	if bytes.ContainsAny(word, ".eE") && word[0] <= '9' {
		if f, err := strconv.ParseFloat(string(word), 64); err == nil {
			c.number = strconv.AppendFloat(c.number[:0], math.Copysign(f, cmp.Or(f, 1)), 'f', -1, 64) // some sinks drop the sign of -0
			word = c.number
		}
	}
	return xxh3.HashSeed(word, wordSeed)
}

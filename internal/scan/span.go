package scan

import (
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"
)

// Span is rows of a file.
type Span struct {
	File *File
	// Rows are positions, or nil for all.
	Rows *roaring.Bitmap
	// Stays means that the file is in the table on both sides of the step.
	Stays bool
	// KeysGone means that the step deleted these rows by key, and so left no older row with their keys.
	KeysGone bool
	// Narrowed means that the step has all of the file, but the other rows have cancelled already.
	Narrowed bool
}

// Count is the number of rows.
func (s Span) Count() int64 {
	if s.Rows == nil {
		return s.File.Rows
	}
	return int64(s.Rows.GetCardinality())
}

// IsKeysOnly reports whether the rows are those of an equality delete file, which stand in for the rows that they remove.
func (s Span) IsKeysOnly() bool { return s.File.Content == iceberg.EntryContentEqDeletes }

// Positions returns the rows as a set that the caller may change.
func (s Span) Positions() *roaring.Bitmap {
	if s.Rows == nil {
		return roaring.Flip(roaring.New(), 0, uint64(s.File.Rows))
	}
	return s.Rows.Clone()
}

// Count adds up the rows of spans.
func Count(spans []Span) (n int64) {
	for _, s := range spans {
		n += s.Count()
	}
	return n
}

// Whole is a span of all rows for each file.
func Whole(files []*File) []Span {
	spans := make([]Span, len(files))
	for i, f := range files {
		spans[i].File = f
	}
	return spans
}

// split cuts a span after its first n rows.
func (s Span) split(n int64) (head, tail Span) {
	head, tail = s, s
	head.Rows, tail.Rows = s.Positions(), s.Positions()
	at, _ := head.Rows.Select(uint32(n)) // it has more than n
	head.Rows.RemoveRange(uint64(at), math.MaxUint32+1)
	tail.Rows.RemoveRange(0, uint64(at))
	return head, tail
}

// Rounds deals spans into groups of at most so many rows.
func Rounds(spans []Span, most int64) (groups [][]Span) {
	var room int64
	for _, rest := range spans {
		for left := rest.Count(); left > 0; {
			if room == 0 {
				groups, room = append(groups, nil), max(most, 1)
			}
			part, n := rest, min(left, room)
			if n < left {
				part, rest = rest.split(n)
			}
			groups[len(groups)-1] = append(groups[len(groups)-1], part)
			left, room = left-n, room-n
		}
	}
	return groups
}

// Tidy drops the empty spans, and puts the rest in the order of their files' age.
func Tidy(spans []Span) []Span {
	spans = slices.DeleteFunc(spans, func(s Span) bool { return s.Count() == 0 })
	slices.SortFunc(spans, func(a, b Span) int { return ByAge(a.File, b.File) })
	return spans
}

// Change is the rows that are live on only one side of a step. Some are carry-overs: equal rows that moved to another file.
type Change struct{ Old, New []Span }

// Spans lists both sides, the old one first.
func (c Change) Spans() []Span { return slices.Concat(c.Old, c.New) }

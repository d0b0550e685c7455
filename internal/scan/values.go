package scan

import (
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/lakeform/terraform-provider-iceberg/internal/format/manifest"
)

// Values is a Filter for the rows whose value in each of some columns is among those given.
type Values []*ColumnValues

// ColumnValues collects the single values of one column. Past a limit it keeps only the ends of each batch.
type ColumnValues struct {
	Field   iceberg.NestedField
	ranges  []manifest.Range
	hasNull bool
}

// IsOrdered reports whether bounds of a type can rule a file out.
func IsOrdered(t iceberg.Type) bool { return above(t, []byte{1, 0, 0, 1}, []byte{0, 0, 0, 0}) }

// Add takes a batch of values, with nil for a null. It may reorder them.
func (c *ColumnValues) Add(values [][]byte) {
	const mostExact = 1 << 16
	present := slices.DeleteFunc(values, func(value []byte) bool { return value == nil })
	c.hasNull = c.hasNull || len(present) < len(values)
	if len(c.ranges) > mostExact && len(present) > 0 {
		c.ranges = append(c.ranges, manifest.Range{Lower: slices.MinFunc(present, c.compare), Upper: slices.MaxFunc(present, c.compare)})
		return
	}
	for _, value := range present {
		c.ranges = append(c.ranges, manifest.Range{Lower: value, Upper: value})
	}
}

func (c *ColumnValues) compare(a, b []byte) int {
	switch {
	case above(c.Field.Type, a, b):
		return 1
	case above(c.Field.Type, b, a):
		return -1
	default:
		return 0
	}
}

// Seal must follow the last Add. It sorts the ranges, and joins those that overlap.
func (c *ColumnValues) Seal() {
	slices.SortFunc(c.ranges, func(a, b manifest.Range) int { return c.compare(a.Lower, b.Lower) })
	joined := c.ranges[:0]
	for _, next := range c.ranges {
		switch last := len(joined) - 1; {
		case last < 0 || c.compare(next.Lower, joined[last].Upper) > 0:
			joined = append(joined, next)
		case c.compare(next.Upper, joined[last].Upper) > 0:
			joined[last].Upper = next.Upper
		}
	}
	c.ranges = joined
}

func (c *ColumnValues) mayBeIn(bounds manifest.Range) bool {
	if c.hasNull && bounds.MayHaveNull {
		return true
	}
	first, _ := slices.BinarySearchFunc(c.ranges, bounds.Lower, func(r manifest.Range, lower []byte) int { return c.compare(r.Upper, lower) })
	return first < len(c.ranges) && c.compare(c.ranges[first].Lower, bounds.Upper) <= 0
}

// MayMatch implements Filter.
func (v Values) MayMatch(ofField func(id int) (manifest.Range, bool)) bool {
	return !slices.ContainsFunc(v, func(c *ColumnValues) bool {
		bounds, known := ofField(c.Field.ID)
		return known && !c.mayBeIn(bounds)
	})
}

// MayMatchPartitions implements Filter.
func (Values) MayMatchPartitions(iceberg.PartitionSpec, func(int) (manifest.Range, bool)) bool {
	return true
}

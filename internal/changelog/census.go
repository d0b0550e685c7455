package changelog

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/keys"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/rowhash"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// Census is what a caller knows of a table's keys before a read, and what it needs to know as much after it.
type Census struct {
	// Distinct promises that no two live rows share a key before the first step. The events stay the same,
	// but a delete then looks for another row of its key only if an earlier step may have written one.
	Distinct bool

	// Growth is the inserts, superseded or not, less the deletes that were delivered. So it is at least the rows
	// that the table gains. It is void if Uncounted is set, or if the read reports duplicate keys.
	Growth int64
	// Uncounted means that deletes were passed on by key, without finding their rows.
	Uncounted bool
	// Unchecked counts the inserts of keys that the table may have had already.
	Unchecked int64
	// Searched counts the rows that were read to look for other rows of deleted keys.
	Searched int64
}

// count takes some of a step's events. A nil Census counts nothing.
func (c *Census) count(step Step, delivered, superseded Stats) {
	if c == nil {
		return
	}
	inserted := delivered.Inserted + superseded.Inserted
	c.Growth += inserted - delivered.Deleted
	if step.From != refs.None {
		c.Unchecked += inserted
	}
}

// begin readies a planned batch.
func (c *Census) begin(b *Batch) {
	if c == nil {
		return
	}
	for _, step := range b.steps {
		c.Uncounted = c.Uncounted || slices.ContainsFunc(step.Old, scan.Span.IsKeysOnly)
	}
	if c.Distinct && b.first == 0 && !b.request.CountRepeats {
		b.finder.Trust()
	}
}

func (c *Census) end(finder *keys.Finder) {
	if c != nil && finder != nil {
		c.Searched = finder.Searched()
	}
}

// DistinctRows counts the rows of a request's one step, which is an export. It reports whether no two share a key.
func DistinctRows(ctx context.Context, tbl *table.Table, request Request) (rows int64, distinct bool, err error) {
	b, err := Plan(ctx, tbl, request)
	if err != nil {
		return 0, false, err
	}
	defer b.Close()
	change, memory := b.steps[0], b.decoder.Table.Memory.Work()
	outcome, err := newReader(b).pair(ctx, change, memory)
	if err != nil || outcome.Duplicates > 0 {
		return 0, false, err
	}
	if request.Shape.Filter == nil {
		return scan.Count(change.New), true, nil
	}
	var matches atomic.Int64
	err = b.decoder.EachKey(ctx, memory, change.New, func(_ int, positions []uint32, _ []rowhash.Hash) { matches.Add(int64(len(positions))) })
	return matches.Load(), err == nil, err
}

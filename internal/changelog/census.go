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

	// Growth is at least the number of rows that the steps add, less those that they remove. It includes superseded
	// events. It is void if Uncounted is set, or if the read reports duplicate keys.
	Growth int64
	// Uncounted means that deletes were passed on by key, without finding their rows.
	Uncounted bool
	// Unchecked means that a step inserted keys that the table may have had already.
	Unchecked bool
	// Changed means that a step updated or deleted a row.
	Changed bool
	// Searched counts the rows that were read to look for other rows of deleted keys.
	Searched int64
}

// count takes a chunk before any of its events is dropped. A nil Census counts nothing.
func (c *Census) count(chunk *Chunk, steps []Step) {
	if c == nil {
		return
	}
	var counts Stats
	for _, event := range chunk.Events {
		counts.Count(event.Op)
	}
	c.Growth += counts.Inserted - counts.Deleted
	c.Changed = c.Changed || counts.Updated+counts.Deleted > 0
	c.Unchecked = c.Unchecked || counts.Inserted > 0 && steps[chunk.Ordinal].From != refs.None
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

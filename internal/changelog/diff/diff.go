// Package diff decides which of a step's rows are events. It cancels carry-overs, and pairs the rest
// by key. It sees only hashes, and reads no file.
package diff

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/lakeform/terraform-provider-iceberg/internal/format/rowhash"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// Comparison takes the hashes of one step's rows. Spans are numbered as Change.Spans lists them. Close it.
type Comparison struct {
	outcome *Outcome
	records *Records[record]
	// gone and come count the rows of each side.
	gone, come int64
}

// New compares within so much memory, and spills the rest into a folder.
func New(change scan.Change, keyed bool, memory int64, spillDir string) *Comparison {
	c := &Comparison{outcome: &Outcome{olds: len(change.Old), keyed: keyed}, gone: scan.Count(change.Old), come: scan.Count(change.New)}
	for _, s := range change.Spans() {
		c.outcome.Verdicts = append(c.outcome.Verdicts, Verdict{Span: s, Gone: len(c.outcome.Verdicts) < len(change.Old)})
	}
	c.records = NewRecords(memory, c.gone+c.come, spillDir, func(r *record) rowhash.Hash { return r.key })
	return c
}

// Close frees what was spilled.
func (c *Comparison) Close() { c.records.Close() }

// Digest is the hashes of some rows of one span.
type Digest struct {
	Span int
	Rows []rowhash.Hash
	// Source is asked for the keys only if a row finds no partner, and is released once all have been passed.
	Source interface {
		Keys() (positions []uint32, keys []rowhash.Hash)
		Release()
	}

	positions []uint32
	keys      []rowhash.Hash
}

// Align takes every row of both sides, each in its order. A side returns false at its end.
func (c *Comparison) Align(old, fresh func() (Digest, bool)) {
	c.records.reserve(min(c.gone+c.come, 256))
	for i := range c.outcome.Verdicts {
		c.outcome.Verdicts[i].Rows = roaring.New()
	}
	c.outcome.CarriedOver = align(&side{next: old, leftover: c.leftover, left: c.gone}, &side{next: fresh, leftover: c.leftover, left: c.come})
}

func (c *Comparison) leftover(d *Digest, from, to int) {
	if d.keys == nil {
		d.positions, d.keys = d.Source.Keys()
	}
	c.outcome.Verdicts[d.Span].Rows.AddMany(d.positions[from:to])
	c.records.Add(to-from, func(i int) record {
		return record{d.keys[from+i], d.Rows[from+i], placeOf(d.Span, d.positions[from+i])}
	})
}

// AddKeys returns the call that takes the keys of a step with only one side. That is safe for concurrent use.
func (c *Comparison) AddKeys() func(span int, positions []uint32, keys []rowhash.Hash) {
	c.records.reserve(c.gone + c.come)
	return func(span int, positions []uint32, keys []rowhash.Hash) {
		c.records.Add(len(keys), func(i int) record { return record{key: keys[i], place: placeOf(span, positions[i])} })
	}
}

// Finish leaves one event for each key. If it was given no hashes, every row is an event.
func (c *Comparison) Finish(ctx context.Context) (*Outcome, error) {
	err := c.records.Each(func(some []record) error {
		c.outcome.resolve(some)
		return context.Cause(ctx)
	})
	c.outcome.settle()
	return c.outcome, err
}

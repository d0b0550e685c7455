package execute

import (
	"bytes"
	"context"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/oldrows"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/record"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/verify"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// corrections writes the events that undo an audit's differences, all with one version.
type corrections struct {
	*Run
	*audit
	stamp changelog.Stamp
	// midway is the progress to store with a part of the events, if the sink can't wait for all.
	// The next attempt compares again, and so finds only the rest.
	midway record.Progress
	// replaces means that a row which differs is deleted and inserted, since no update can carry its old form.
	replaces bool

	// marked are the numbers of the rows to send, by operation, and before has the rows that the updates replace.
	marked   [3]*roaring64.Bitmap
	before   *oldrows.Store
	receipts []sink.Receipt
	stats    changelog.Stats
}

func (r *Run) corrections(a *audit, version int64, midway record.Progress) *corrections {
	return &corrections{
		Run: r, audit: a, stamp: changelog.Stamp{Version: version, Snapshot: a.at, Source: changelog.SourceOf(r.Table.Iceberg, a.at)},
		midway: midway, replaces: a.target.Schemas(), marked: [...]*roaring64.Bitmap{roaring64.New(), roaring64.New(), roaring64.New()},
	}
}

// write leaves the last receipts for the caller to commit. visit is given each difference.
func (c *corrections) write(ctx context.Context, visit func(sink.Held)) error {
	// One share serves all of it, since a sink's open transaction could not wait for another.
	memory, release, err := c.budget().Take(ctx)
	if err != nil {
		return err
	}
	defer release()
	c.held = memory
	defer func() {
		c.held = 0
		c.before.Close()
	}()
	err = c.sort(ctx, memory, visit)
	if err == nil && c.earlier != nil {
		err = c.send(ctx, *c.earlier, c.earlierRows, changelog.Delete)
	}
	if err != nil {
		return err
	}
	return c.send(ctx, c.target, everyRow(c.target, c.at), changelog.Insert, changelog.Update)
}

// sort retracts the rows that only the sink has, and marks those that must be read from the table.
func (c *corrections) sort(ctx context.Context, memory int64, visit func(sink.Held)) (err error) {
	if c.target.Debezium() && !c.replaces {
		c.before, err = oldrows.New(c.Rows, memory/8, "")
		if err != nil {
			return err
		}
	}
	return c.retract(ctx, func(retract func(sink.Held) error) error {
		return c.Differences(ctx, memory, func(held sink.Held) error {
			c.stats.Count(held.Op)
			visit(held)
			return c.note(held, retract)
		})
	})
}

func (c *corrections) note(held sink.Held, retract func(sink.Held) error) error {
	number, inTable := verify.Number(held.Ref)
	switch {
	case !inTable:
		return retract(held)
	case held.Op == changelog.Update && c.replaces:
		c.marked[changelog.Insert].Add(number)
		return c.note(*held.Old, retract)
	}
	c.marked[held.Op].Add(number)
	if held.Op == changelog.Update && c.before != nil {
		return c.before.Put(oldrows.Numbered(number), held.Old.Row)
	}
	return nil
}

func (c *corrections) retract(ctx context.Context, each func(func(sink.Held) error) error) error {
	retractor, retracts := c.sink().(sink.Retractor)
	if !retracts {
		return each(nil) // it starts afresh, so nothing is extra
	}
	call := func(each func(func(sink.Held) error) error) error {
		receipts, err := retractor.Retract(ctx, c.target, c.stamp, each)
		if err != nil {
			return err
		}
		return c.keep(receipts)
	}
	if !c.sink().Traits().Transactional {
		return call(each)
	}
	// A transaction can end only between two calls.
	const bytesPerCall = 4 << 20
	var some []sink.Held
	size := 0
	send := func() error {
		defer func() { some, size = some[:0], 0 }()
		return call(func(retract func(sink.Held) error) (err error) {
			for i := 0; i < len(some) && err == nil; i++ {
				err = retract(some[i])
			}
			return err
		})
	}
	err := each(func(held sink.Held) error {
		held.Row = bytes.Clone(held.Row)
		some, size = append(some, held), size+len(held.Row)+len(held.Ref)+128
		if size < bytesPerCall {
			return nil
		}
		return send()
	})
	if err != nil || len(some) == 0 {
		return err
	}
	return send()
}

// keep takes the receipts of a flush, and commits all so far if the sink can't wait.
func (c *corrections) keep(receipts []sink.Receipt) error {
	c.receipts = append(c.receipts, receipts...)
	if !c.due() {
		return nil
	}
	receipts, c.receipts = c.receipts, nil
	return c.commit(c.target, sink.Commit{Receipts: receipts}, c.midway)
}

// send writes the marked rows of a request. The comparison has only JSON, so they are read again for the sink's own encoder.
func (c *corrections) send(ctx context.Context, target sink.Target, rows changelog.Request, ops ...changelog.Op) error {
	if c.marked[ops[0]].IsEmpty() && c.marked[ops[len(ops)-1]].IsEmpty() {
		return nil
	}
	narrow := func(chunk *changelog.Chunk) error {
		var kept []changelog.Event
		var numbers []uint64
		for i, event := range chunk.Events {
			for _, op := range ops {
				if number := uint64(chunk.First) + uint64(i); c.marked[op].Contains(number) {
					kept, numbers = append(kept, changelog.Event{Op: op, Row: event.Row}), append(numbers, number)
				}
			}
		}
		chunk.Stamp, chunk.Bytes, chunk.Events = c.stamp, chunk.Bytes*int64(len(kept))/int64(len(chunk.Events)), kept
		if c.before == nil {
			return nil
		}
		return chunk.AttachBefore(c.before, func(event int) oldrows.Key { return oldrows.Numbered(numbers[event]) })
	}
	_, err := c.stream(ctx, target, rows, narrow, c.keep)
	return err
}

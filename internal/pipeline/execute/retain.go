package execute

import (
	"context"
	"slices"
	"time"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/record"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

// With retain_checkpoint, tags must be on what the record needs. A commit to the table costs as much as the table has
// snapshots, so one for each batch of a backlog would cost the square of that. One commit therefore tags many batches ahead.

// tags are the snapshots that a run has seen its tags on, and when.
type tags struct {
	on   map[refs.ID]bool
	seen time.Time
}

// cover trusts them for only a while, since an apply removes those that the record does not need yet.
func (t tags) cover(ids []refs.ID) bool {
	const trusted = 10 * time.Second
	return time.Since(t.seen) < trusted && t.lacks(ids) == refs.None
}

func (t tags) lacks(ids []refs.ID) refs.ID {
	if at := slices.IndexFunc(ids, func(id refs.ID) bool { return id != refs.None && !t.on[id] }); at >= 0 {
		return ids[at]
	}
	return refs.None
}

// retain comes before a batch is written, which next has as pending.
func (r *Run) retain(ctx context.Context, next record.Progress) error {
	const quickBytes, quickRows = 64 << 20, 1_000_000
	needs := next.Needs()
	// A quick batch is seldom saved midway, and until then its inner snapshots may expire as any later one may.
	w := r.Table.Weigh(next.Pending.Steps)
	quick := r.progress().Pending == nil && !w.Unknown && w.Bytes < quickBytes && w.Rows < quickRows
	if r.tags.cover(needs) || quick && r.tags.cover([]refs.ID{needs[0], next.Pending.End()}) {
		return nil
	}
	return r.tag(ctx, slices.Concat(needs, r.ahead(next.Pending.End())))
}

// ahead lists the snapshots that the batches after one will have in the record.
func (r *Run) ahead(from refs.ID) (ids []refs.ID) {
	const mostTags = 500
	steps, _ := changelog.Steps(r.Table.Table, from, r.Target) // the batch that meets a fault reports it
	for i, step := range steps {
		endsBatch := int64(i+1)%r.Record.Definition.MaxSnapshots == 0 || i == len(steps)-1
		if len(ids) < mostTags && (endsBatch || r.sink().Traits().Immediate) {
			ids = append(ids, step.To)
		}
	}
	return ids
}

func (r *Run) tag(ctx context.Context, ids []refs.ID) error {
	known := r.Table
	if r.tags.on != nil { // the run has changed the table's tags since it loaded it
		known = nil
	}
	on, err := r.Retain(ctx, r.Record, known, ids...)
	if err == nil {
		r.tags = tags{on, time.Now()}
	}
	return err
}

// retainPending comes before a record is stored. It sees to the inner snapshots that retain has left without a tag.
func (r *Run) retainPending(next record.Progress) error {
	if r.tags.on == nil || next.Pending == nil || r.progress().Pending != nil || r.tags.lacks(next.Needs()) == refs.None {
		return nil
	}
	if err := r.tag(r.Writing, slices.Concat(next.Needs(), r.ahead(next.Pending.End()))); err != nil {
		return err
	}
	if id := r.tags.lacks(next.Needs()); id != refs.None {
		return changelog.ErrExpired.Errorf("Snapshot %s expired before the sync reached it. "+
			"Run the sync again: its changes then arrive together with the next snapshot's.", id)
	}
	return nil
}

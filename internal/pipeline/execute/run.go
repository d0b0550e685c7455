// Package execute takes the steps that package decide chooses. It leaves it to a driver to
// see that only one run at a time moves a sync's record.
package execute

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/decide"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/record"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// Journal is a driver's hold on the record.
type Journal interface {
	// Write has store replace the record, which is at a revision, with what encode makes of
	// some progress. It calls store again if that meets sink.ErrConflict and the hold is still good.
	Write(ctx context.Context, store func(at sink.Revision, encode func(record.Progress) []byte) (sink.Revision, error)) error
}

// Result is what a run did.
type Result struct {
	// Record is the record afterwards.
	Record  record.Record
	Batches int
	Stats   changelog.Stats
	// Warnings are for the user.
	Warnings []string
	// Shards is set if the run has stopped at a batch whose shards others are to write.
	Shards *Assignment
}

// Run is some work on one load of the table. Its Record's Progress may be ahead of the
// stored one, by things that are safe to do again.
type Run struct {
	*pipeline.Pipeline
	decide.Situation
	Journal Journal
	// Writing outlasts the context of a call, so that an interrupted run can save its work.
	Writing context.Context //nolint:containedctx // a run is one call
	Cache   *changelog.Cache
	Result  *Result
	// Written are shards that others have written. They count if the situation is Sharded.
	Written []ShardResult

	// MayShow is asked before a sink shows what it has staged. Its error ends the run.
	MayShow func(context.Context) error

	// Share, if set, is the budget of the run's group, and stands in for the pipeline's.
	Share *pipeline.Budget

	// hidden are the batches that this run has staged, and that readers don't have yet.
	hidden []written
	// restaged means that the run has met the loss of staged rows once.
	restaged bool
	// prepared is the generation and fence that the sink was last readied for.
	prepared [2]int64
	// oneByOne means that a read of several batches has failed.
	oneByOne bool
	// ledger is nil while it is not known that keys are distinct. searched counts the rows that were read for lack of that.
	ledger   *ledger
	searched int64
	tags     tags
	// held is the memory of a share that the run has already, for its reads to use. It is 0 if there is none.
	held int64
}

func (r *Run) sink() sink.Sink { return r.Pipeline.Sink }

func (r *Run) budget() *pipeline.Budget { return cmp.Or(r.Share, r.Budget) }

func (r *Run) progress() *record.Progress { return &r.Record.Progress }

// CatchUp takes steps until the sink is at the situation's target.
func (r *Run) CatchUp(ctx context.Context) error {
	var refusal error
	for last := 0; ctx.Err() == nil; {
		r.Now = time.Now()
		step, err := decide.Next(r.Situation)
		switch {
		case err != nil:
			return err
		case step.Action == decide.Rest:
			return r.rest(ctx, last)
		case step.Batch.Refused && refusal != nil:
			return refusal
		case step.Action == decide.Show:
			if err := r.MayShow(ctx); err != nil {
				return err
			}
		}
		err = r.take(ctx, step)
		if step.Action != decide.Show {
			last = len(step.Batch.Steps)
		}
		if errors.Is(err, sink.ErrRefused) && step.Action == decide.Write {
			refusal, err = err, r.noteRefusal(step.Batch)
		}
		if errors.Is(err, sink.ErrUnstaged) && !r.restaged {
			err = r.discard(ctx)
		}
		if errors.Is(err, scan.ErrFile) && errors.Is(err, fs.ErrNotExist) {
			err = errors.Join(err, r.forgetSaved())
		}
		if err != nil || r.Result.Shards != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// rest ends a run whose last batch had so many steps.
func (r *Run) rest(ctx context.Context, steps int) error {
	r.checkKeys(ctx)
	// A follower's next batch moves the tags anyway, and one commit to the table is enough.
	if !r.Record.Definition.RetainCheckpoint || r.Follows && steps == 1 && len(r.tags.on) <= 2 {
		return nil
	}
	return r.Release(ctx, r.Record)
}

func (r *Run) take(ctx context.Context, step decide.Step) error {
	if step.Action == decide.Rebuild || step.Action == decide.Reshape {
		if err := r.CheckHazards(ctx, r.Situation); err != nil {
			return err
		}
		for _, note := range r.Advice() {
			r.Log.Warn(note)
		}
	}
	if step.Action == decide.Rebuild {
		r.Log.Info("rebuilding", "reason", step.Reason)
		return r.save(step.Progress)
	}
	r.progress().Pending = step.Progress.Pending
	target, err := r.prepare(ctx)
	if err != nil {
		return err
	}
	next := *r.progress()
	switch step.Action {
	case decide.Create:
		if !next.Export {
			if err := r.fit(target); err != nil {
				return err
			}
		}
		next.Created = true
		return r.commit(target, sink.Commit{Complete: !next.Export}, next)
	case decide.Show:
		return r.show(target)
	case decide.Reshape:
		old := target.Layout
		target.Layout, err = r.Layout(r.Table, step.Progress.Built)
		if err != nil {
			return err
		}
		next.Built = step.Progress.Built
		return r.commit(target, sink.Commit{Old: &old}, next)
	case decide.Write:
		r.openLedger(target, step.Batch)
		return r.write(ctx, target, step.Batch, step.Later...)
	default:
		return nil
	}
}

// prepare readies the sink for this run, and returns where its events go.
func (r *Run) prepare(ctx context.Context) (sink.Target, error) {
	p := r.progress()
	layout, err := r.Layout(r.Table, p.Built)
	if now := [2]int64{p.Generation, p.Fence}; err == nil && r.prepared != now {
		if preparer, prepares := r.sink().(sink.Preparer); prepares {
			err = preparer.Prepare(ctx, p.Target(layout))
		}
		if err == nil {
			r.prepared, p.Unpublished = now, false
		}
	}
	target := p.Target(layout)
	target.Approved = r.Record.Approved()
	return target, err
}

// save stores progress that the sink has no part in.
func (r *Run) save(next record.Progress) error {
	return r.store(r.keeping(next))
}

func (r *Run) keeping(next record.Progress) record.Progress {
	next.Saved = changelog.Save(r.Table.Iceberg, next.Needs()...)
	return next
}

func (r *Run) store(next record.Progress) error {
	if err := r.retainPending(next); err != nil {
		return err
	}
	err := r.Journal.Write(r.Writing, func(at sink.Revision, encode func(record.Progress) []byte) (sink.Revision, error) {
		return r.sink().Store(r.Writing, encode(next), at)
	})
	if err == nil {
		*r.progress() = next
	}
	return err
}

// commit stores progress together with what the sink was given for it.
func (r *Run) commit(target sink.Target, c sink.Commit, next record.Progress) error {
	if err := r.retainPending(next); err != nil {
		return err
	}
	next = r.keeping(next)
	target.State, next.Unpublished = r.progress().State, true
	err := r.patiently(func() error {
		return r.Journal.Write(r.Writing, func(at sink.Revision, encode func(record.Progress) []byte) (sink.Revision, error) {
			c.At, c.Record = at, recordOf(&next, encode)
			return r.sink().Commit(r.Writing, target, c)
		})
	})
	if err == nil {
		// The next write of the record, for a batch or the release, says that this one went through.
		next.Unpublished = next.Fence != target.Fence
		*r.progress() = next
	}
	return err
}

// recordOf is the Record of a sink.Commit. It leaves the sink's new state in next.
func recordOf(next *record.Progress, encode func(record.Progress) []byte) func(sink.State) []byte {
	return func(state sink.State) []byte {
		next.State = state
		return encode(*next)
	}
}

// patiently repeats a commit that gives way to others. The lease is renewed between the attempts.
func (r *Run) patiently(commit func() error) error {
	return sink.Patiently(r.Writing, commit, func(err error) { r.Log.Warn("waiting for a lock", "reason", err.Error()) })
}

// written is a batch whose events the sink has all been given.
type written struct {
	record.Batch
	stats   changelog.Stats
	started time.Time
}

// finish commits the end of one batch, or of several that follow each other.
func (r *Run) finish(target sink.Target, receipts []sink.Receipt, batches ...written) error {
	next, first, last := *r.progress(), batches[0], batches[len(batches)-1]
	if next.Exporting() && first.Steps[0].From == refs.None {
		next.Origin = refs.None
	}
	next.Staged, next.Version, next.Pending = new(last.End()), last.LastVersion(), nil
	if last.Shards > 0 {
		next.Fence++ // a shard that was given away may still be under way
	}
	r.ledger.tally(last.End())
	next.DistinctAt = nil
	r.ledger.vouch(&next)
	stages := r.sink().Traits().Stages
	if !stages {
		next = shown(next)
	}
	if err := r.commit(target, sink.Commit{Receipts: receipts, Complete: !stages}, next); err != nil {
		return err
	}
	r.hidden = append(r.hidden, batches...)
	if !stages {
		r.report()
	}
	return nil
}

// shown is progress whose staged batches have reached readers.
func shown(p record.Progress) record.Progress {
	if p.Staged != nil {
		p.Checkpoint, p.Staged, p.Previous, p.Export = *p.Staged, nil, nil, false
	}
	return p
}

// report tells of the batches that have just reached readers.
func (r *Run) report() {
	for _, batch := range r.hidden {
		r.Result.Batches++
		r.Result.Stats.Add(batch.stats)
		r.Observer.Batch(batch.stats)
		r.Log.Info("batch done", "snapshot_id", batch.End().String(), "version", batch.LastVersion(), "inserted", batch.stats.Inserted,
			"updated", batch.stats.Updated, "deleted", batch.stats.Deleted, "duration", time.Since(batch.started).Round(time.Millisecond).String())
		if warning := batch.stats.DuplicateWarning(); warning != "" {
			r.Log.Warn(warning)
		}
	}
	r.hidden = nil
	r.Observer.Lag(r.Table.Lag(r.progress().Checkpoint, r.Target))
}

func (r *Run) noteRefusal(batch record.Batch) error {
	next := *r.progress()
	if next.Pending != nil {
		batch = *next.Pending
	}
	batch.Refused, next.Pending = true, &batch
	return r.save(next)
}

// forgetSaved is for saved snapshots whose files have been collected. They count as expired from now on.
func (r *Run) forgetSaved() error {
	next := *r.progress()
	if len(next.Saved) == 0 {
		return nil
	}
	next.Saved = nil
	return r.store(next)
}

func (r *Run) warn(warning string) {
	r.Result.Warnings = append(r.Result.Warnings, warning)
	r.Log.Warn(warning)
}

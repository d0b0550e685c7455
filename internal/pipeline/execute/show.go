package execute

import (
	"context"
	"errors"

	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/record"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// ErrRestage means that a member of a group has lost its staged rows, and will write them again when it next runs.
var ErrRestage = errors.New("staged rows were lost")

// fit changes what readers have to the target's layout. It is a commit of its own, so that its locks are brief.
func (r *Run) fit(target sink.Target) error {
	if !r.sink().Traits().Stages || target.Phase > sink.Filling {
		return nil
	}
	return r.commit(target, sink.Commit{Fit: true}, *r.progress())
}

// show lets readers see the staged batches.
func (r *Run) show(target sink.Target) error {
	if err := r.fit(target); err != nil {
		return err
	}
	err := r.commit(target, sink.Commit{Complete: true, Grew: r.ledger.grew}, shown(*r.progress()))
	if err == nil {
		r.ledger.vouch(r.progress())
		r.report()
	}
	return err
}

// discard goes back to the checkpoint, after the sink has lost what was staged since.
func (r *Run) discard(ctx context.Context) error {
	r.Log.Warn("the sink has lost its staged rows, so they are written again")
	target, err := r.prepare(ctx)
	if err != nil {
		return err
	}
	next := *r.progress()
	next.Staged, r.hidden, r.restaged = nil, nil, true
	return r.commit(target, sink.Commit{Discard: true}, next)
}

// GroupJournal is a driver's hold on the records of a group.
type GroupJournal interface {
	// Write is that of a Journal, for all the records at once.
	Write(ctx context.Context, store func(at []sink.Revision, encode []func(record.Progress) []byte) ([]sink.Revision, error)) error
}

// ShowGroup lets readers see what the runs of a group have staged, in one commit.
// Its error is a *sink.MemberError if one sync is to blame.
func ShowGroup(ctx context.Context, grouper sink.Grouper, journal GroupJournal, runs []*Run) error {
	parts, next := make([]sink.Part, len(runs)), make([]record.Progress, len(runs))
	for i, r := range runs {
		target, err := r.prepare(ctx)
		if err == nil {
			err = r.fit(target)
		}
		if err != nil {
			return &sink.MemberError{ID: r.Pipeline.ID(), Err: err}
		}
		target.State = r.progress().State
		parts[i], next[i] = sink.Part{ID: r.Pipeline.ID(), Target: target}, r.keeping(shown(*r.progress()))
	}
	first := runs[0]
	err := first.patiently(func() error {
		return journal.Write(first.Writing, func(at []sink.Revision, encode []func(record.Progress) []byte) ([]sink.Revision, error) {
			for i := range parts {
				parts[i].Commit = sink.Commit{Complete: true, Grew: runs[i].ledger.grew, At: at[i], Record: recordOf(&next[i], encode[i])}
			}
			return grouper.CommitGroup(first.Writing, parts)
		})
	})
	if err != nil {
		return restage(ctx, runs, err)
	}
	for i, r := range runs {
		*r.progress() = next[i]
		r.ledger.vouch(r.progress())
		r.report()
	}
	for _, r := range runs {
		if err := r.rest(ctx, 0); err != nil {
			return &sink.MemberError{ID: r.Pipeline.ID(), Err: err}
		}
	}
	return nil
}

// restage turns the loss of one member's staged rows into ErrRestage. Other errors pass unchanged.
func restage(ctx context.Context, runs []*Run, err error) error {
	failure, blames := errors.AsType[*sink.MemberError](err)
	if !blames || !errors.Is(err, sink.ErrUnstaged) {
		return err
	}
	for _, r := range runs {
		if r.Pipeline.ID() != failure.ID {
			continue
		}
		if err := r.discard(ctx); err != nil {
			return err
		}
	}
	return ErrRestage
}

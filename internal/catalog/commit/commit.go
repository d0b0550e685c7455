// Package commit makes each change to a table happen exactly once. It decides a change
// again after a lost race, looks for it after a lost reply, and lets the changes that wait
// for one table share a commit.
package commit

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/iceberg-go/table"
	"github.com/cenkalti/backoff/v5"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	"github.com/lakeform/terraform-provider-iceberg/internal/catalog/backend"
)

// Change is one resource's atomic edit. With no updates it commits nothing.
type Change struct {
	// Requirements assert what the decision read. Commit adds the table's UUID.
	Requirements []table.Requirement
	Updates      []table.Update
}

// Decide derives a change from the table. It runs again after every conflict, on
// metadata that may hold other waiting changes, so it must have no effect but its result.
type Decide func(*table.Table) (Change, error)

// Outcome is how a change ended: with the table after it, or with an error.
type Outcome struct {
	Table *table.Table
	Err   error
}

// waiter is a change that waits for its outcome.
type waiter struct {
	ctx    context.Context // it crosses to the goroutine that commits
	decide Decide
	finish func(*table.Table, error)
	// doubts are the commits that held this change and may have landed.
	doubts []doubt
}

// giveUp fails a change. If it is in doubt, the error says that it may have landed.
func (w *waiter) giveUp(err error) {
	if len(w.doubts) > 0 {
		err = unknownOutcome(err)
	}
	w.finish(nil, err)
}

// commitBatch finishes every waiter.
func commitBatch(ctx context.Context, cat backend.Catalog, name dotted.Name, waiters []*waiter) {
	var err error
	for retries := newRetries(); err == nil; err = retries.wait(ctx, name.String(), err) {
		waiters, err = attempt(ctx, cat, name, waiters)
		if len(waiters) == 0 {
			return
		}
	}
	// A refusal may be the fault of only some of the changes, so each is tried alone.
	alone := len(waiters) > 1 && (errors.Is(err, backend.ErrRefused) || errors.Is(err, backend.ErrDenied) || errors.Is(err, backend.ErrLossy))
	for _, w := range waiters {
		if alone {
			commitBatch(ctx, cat, name, []*waiter{w})
		} else {
			w.giveUp(err)
		}
	}
}

// attempt decides on the table as it is now and sends one commit. It returns the waiters
// that it could not finish, and why.
func attempt(ctx context.Context, cat backend.Catalog, name dotted.Name, waiters []*waiter) ([]*waiter, error) {
	base, err := cat.LoadTable(ctx, name)
	if err != nil {
		return waiters, err
	}
	f := newFold(base, cat)
	var held []*waiter
	for _, w := range waiters {
		switch {
		case slices.ContainsFunc(w.doubts, func(d doubt) bool { return d.landedIn(base.Metadata()) }):
			w.finish(base, nil)
		case w.ctx.Err() != nil:
			w.giveUp(w.ctx.Err())
		default:
			held = append(held, w)
			f.add(w)
		}
	}
	after := base
	if len(f.updates) > 0 {
		after, err = send(ctx, cat, f)
		if err != nil {
			return held, err
		}
	}
	// A refusal is reported only after the commit, because its cause may be an earlier change of the same commit.
	for _, w := range held {
		if err := f.refusals[w]; err != nil {
			w.giveUp(err)
		} else {
			w.finish(after, nil)
		}
	}
	return nil, nil
}

func send(ctx context.Context, cat backend.Catalog, f *fold) (*table.Table, error) {
	name := f.base.Identifier()
	metadata, location, err := cat.CommitTable(ctx, name, f.requirements(), f.updates)
	if backend.IsInDoubt(err) {
		for w, updates := range f.parts {
			w.doubts = append(w.doubts, f.sent(updates))
		}
	}
	if err != nil {
		return nil, err
	}
	after := table.New(name, metadata, location, f.base.FS, cat)
	if cat.Traits().ReadBack {
		return after, readBack(ctx, cat, f.sent(f.updates), after, location != f.base.MetadataLocation())
	}
	return after, nil
}

// readBack checks that a commit which the catalog acknowledged is really there. moved means that
// it gave the metadata a new location, which is otherwise no proof.
func readBack(ctx context.Context, cat backend.Catalog, sent doubt, after *table.Table, moved bool) error {
	_, err := backoff.Retry(ctx, func() (*table.Table, error) {
		now, err := cat.LoadTable(ctx, after.Identifier())
		if err != nil || now.Metadata().TableUUID() != after.Metadata().TableUUID() ||
			moved && passedThrough(now, after.MetadataLocation()) || sent.landedIn(now.Metadata()) {
			return now, nil //nolint:nilerr // the catalog acknowledged it, and no read shows otherwise
		}
		return nil, lost(after.Identifier())
	}, backoff.WithBackOff(doubtWaits()), backoff.WithMaxTries(readBackTries))
	return err
}

func passedThrough(tbl *table.Table, location string) bool {
	for entry := range tbl.Metadata().PreviousFiles() {
		if entry.MetadataFile == location {
			return true
		}
	}
	return tbl.MetadataLocation() == location
}

// Package lease drives a sync with no server. Whoever has work takes a lease in the sync's
// record, does the work, and gives the lease up.
package lease

import (
	"context"
	"crypto/rand"
	"errors"
	"reflect"
	"sync"
	"time"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
	"github.com/lakeform/terraform-provider-iceberg/internal/base/pause"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/decide"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/execute"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/record"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// ErrBusy means that another process held the lease for as long as the caller could wait.
const ErrBusy fault.Kind = "Sync is busy"

const leasePoll = 200 * time.Millisecond

// Driver drives one sync. Its calls take turns.
type Driver struct {
	*pipeline.Pipeline
	// token tells this driver's lease from every other.
	token string

	turn  sync.Mutex
	cache *changelog.Cache
	watch watch
	// peers drive the other members of the sync's group, by their ids.
	peers map[string]*Driver
}

// New returns a driver without connecting to anything.
func New(p *pipeline.Pipeline) *Driver {
	return &Driver{Pipeline: p, token: rand.Text(), cache: changelog.NewCache(p.Budget.Caches, "")}
}

// Forget frees what the driver keeps between batches.
func (d *Driver) Forget() {
	if d.turn.TryLock() {
		defer d.turn.Unlock()
		d.clearCaches()
	}
}

func (d *Driver) clearCaches() {
	d.cache.Clear()
	for _, peer := range d.peers {
		peer.cache.Clear()
	}
}

// Call says how to catch a sink up.
type Call struct {
	// Goal is nil for the branch's present head. A group that has work goes to its tables' present heads.
	Goal *decide.Goal
	// Yields leaves the work to a process that holds the lease, and does not wait for it.
	Yields bool
	// Sharded stops at a large batch, and returns its shards for others to write. Written are those that they have.
	Sharded bool
	Written []execute.ShardResult
}

// Sync catches the sink up. An interrupted call keeps its finished work.
func (d *Driver) Sync(ctx context.Context, call Call) (execute.Result, error) {
	var result execute.Result
	var pinnedFor *record.Definition
	goal := call.Goal
	err := d.contend(ctx, &result, call.Yields, func(s decide.Situation, blocked bool) (attempt, error) {
		r, head := s.Record, s.Target
		if goal == nil || (pinnedFor != nil && !pinnedFor.Equal(r.Definition)) {
			goal, pinnedFor = &decide.Goal{To: head, Seen: r.Progress.Reach()}, &r.Definition
		}
		d.Observer.Lag(s.Table.Lag(r.Progress.Synced(), head))
		if blocked && r.Progress.Checkpoint != goal.Seen && !r.Progress.Export {
			// The holder's next batch is not this call's concern. No attempt is made while it is blocked.
			s.Record.Progress.Pending, s.Record.Progress.Staged = nil, nil
		}
		s.Target = goal.Target(s.Table, s.Record.Progress.Reach(), head)
		if d.Sink.Traits().Stages && s.Target != goal.To && s.Target != r.Progress.Checkpoint {
			s.Target = head // a batch may end inside a commit
		}
		if step, err := decide.Next(s); err != nil || step.Action == decide.Rest {
			return nil, err
		}
		return func(revision sink.Revision) error { return d.catchUp(ctx, s, revision, call, &result) }, nil
	})
	if warning := result.Stats.DuplicateWarning(); warning != "" {
		result.Warnings = append(result.Warnings, warning)
	}
	if reporter, reports := d.Sink.(sink.Reporter); reports {
		for _, warning := range reporter.Warnings() {
			result.Warnings = append(result.Warnings, warning)
			d.Log.Warn(warning)
		}
	}
	return result, err
}

// catchUp is one attempt to take the sink to a situation's target, with its group if it has one.
func (d *Driver) catchUp(ctx context.Context, s decide.Situation, revision sink.Revision, call Call, result *execute.Result) error {
	group, err := d.Group(ctx, s.Record)
	if err != nil {
		return err
	}
	if len(group) > 1 {
		return d.catchUpGroup(ctx, group, call, result)
	}
	return d.hold(ctx, s, revision, result, func(ctx context.Context, run *execute.Run) error {
		run.Sharded, run.Written = call.Sharded, call.Written
		run.MayShow = func(ctx context.Context) error { return d.checkGroup(ctx, s.Record, group) }
		return run.CatchUp(ctx)
	})
}

// hold does some work under the lease, if the record is still at revision.
func (d *Driver) hold(ctx context.Context, s decide.Situation, revision sink.Revision, result *execute.Result,
	work func(context.Context, *execute.Run) error,
) error {
	h, err := d.acquire(ctx, s.Record, revision, false)
	if err != nil {
		return err
	}
	run := h.run(s, result)
	return h.end(ctx, run, work(h.reading, run))
}

// Verify compares the sink with the table. It holds the lease, so that the sink stands still.
func (d *Driver) Verify(ctx context.Context, v execute.Verification) (report execute.Report, err error) {
	var result execute.Result
	err = d.contend(ctx, &result, false, func(s decide.Situation, _ bool) (attempt, error) {
		if d.Sink.Traits().Stages && s.Record.Progress.Export {
			s.Record.Progress.Pending = nil // finishing the batch would show no row, so Verifiable refuses
		}
		return func(revision sink.Revision) error {
			return d.hold(ctx, s, revision, &result, func(ctx context.Context, run *execute.Run) (err error) {
				run.MayShow = func(ctx context.Context) error { return d.mayRepair(ctx, run) }
				report, err = run.Verify(ctx, v)
				return err
			})
		}, execute.Verifiable(s)
	})
	if reporter, reports := d.Sink.(sink.Reporter); reports {
		report.Warnings = append(report.Warnings, reporter.Warnings()...)
	}
	return report, err
}

// Destroy stops the sync, waits for its worker to let go, and deletes its data and record.
// With no record, nothing says that the data is the sync's, so it stays.
func (d *Driver) Destroy(ctx context.Context) error {
	err := d.Stop(ctx)
	for err == nil {
		var r record.Record
		r, _, err = d.Load(ctx)
		switch {
		case errors.Is(err, sink.ErrNoSync):
			return nil
		case err != nil:
		case d.watch.blocks(r.Lease, d.token):
			err = await(ctx, r.Lease)
		default:
			return d.Sink.Drop(ctx)
		}
	}
	return err
}

// attempt takes the lease if the record is still at a revision, and does some work.
type attempt func(sink.Revision) error

// contend makes the attempt that choose returns, once the lease is free. It asks again whenever the
// situation has changed, and ends when there is no work or the work is done.
func (d *Driver) contend(ctx context.Context, result *execute.Result, yields bool,
	choose func(s decide.Situation, blocked bool) (attempt, error),
) error {
	d.turn.Lock()
	defer d.turn.Unlock()
	if !d.Follows {
		defer d.clearCaches()
	}
	var waitingOn *record.Record
	for started := time.Now(); ctx.Err() == nil; {
		r, revision, err := d.Load(ctx)
		if err != nil {
			return err
		}
		result.Record = r
		blocked := d.watch.blocks(r.Lease, d.token)
		// A group's holder may follow another member, and then would not notice this one's next commit.
		if blocked && yields && (!r.Lease.Group || time.Since(started) > d.Lease) {
			return nil
		}
		if blocked && waitingOn != nil && sameNews(*waitingOn, r) {
			if err := await(ctx, r.Lease); err != nil {
				return err
			}
			continue
		}
		s, err := d.Survey(ctx, r)
		if err != nil && r.Stopped {
			return decide.ErrStopped.Errorf("Terraform destroyed %s, and its table can't be read: %w", d.ID(), err)
		} else if err != nil {
			return err
		}
		do, err := choose(s, blocked)
		if err != nil || do == nil {
			return err
		}
		if blocked {
			if waitingOn == nil {
				d.Log.Info("waiting for the lease", "host", r.Lease.Host, "pid", r.Lease.PID, "expires", r.Lease.Expires.Format(time.RFC3339))
			}
			waitingOn = &r
			continue
		}
		switch err := do(revision); {
		case !startsOver(err):
			return err
		case !errors.Is(err, sink.ErrConflict):
			d.Log.Info("starting over", "reason", err.Error())
		}
	}
	return context.Cause(ctx)
}

// sameNews reports whether a waiter has no reason to look at the table again.
func sameNews(a, b record.Record) bool {
	x, y := a.Progress, b.Progress
	return reflect.DeepEqual(a.DesiredState, b.DesiredState) && x.Checkpoint == y.Checkpoint && x.Unpublished == y.Unpublished &&
		x.Export == y.Export
}

// await pauses a process that is waiting for the lease.
func await(ctx context.Context, l *record.Lease) error {
	if pause.For(ctx, leasePoll) == nil {
		return nil
	}
	return ErrBusy.Errorf("Process %d on %s still holds the lease, until %s unless it renews it. Let it finish or stop it, then try again.",
		l.PID, l.Host, l.Expires.Format(time.RFC3339))
}

// watch times a lease on this process's clock too, in case its holder's runs ahead.
type watch struct{ renewed, since time.Time }

func (w *watch) blocks(lease *record.Lease, token string) bool {
	if !lease.Live() || lease.Token == token {
		return false
	}
	if w.since.IsZero() || !lease.Renewed.Equal(w.renewed) {
		w.renewed, w.since = lease.Renewed, time.Now()
	}
	return time.Since(w.since) <= lease.Expires.Sub(lease.Renewed)
}

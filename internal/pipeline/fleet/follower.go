package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
	"github.com/lakeform/terraform-provider-iceberg/internal/base/pause"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/decide"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/lease"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

const (
	longestRetryPause = time.Minute
	// forgetAfter is how long an idle sync keeps its share of the caches.
	forgetAfter = 10 * time.Minute
)

var errUnwanted = errors.New("the sync now follows a table in another namespace")

// follower follows one sync.
type follower struct {
	*Fleet
	driver *lease.Driver
	tables *watchers
	// watcher is nil until the sync's record has been read.
	watcher *watcher
	wake    chan struct{}
	// proven means that both the sync and its table have been seen.
	proven bool
	worked time.Time
}

// follow returns when the sync is destroyed. named means that the user gave its id, and no search will find it again.
func (f *Fleet) follow(ctx context.Context, tables *watchers, id string, named bool) error {
	driver, err := f.Syncs.Open(id)
	if err != nil {
		return err
	}
	defer f.Syncs.Close(id)
	s := &follower{Fleet: f, driver: driver, tables: tables, wake: make(chan struct{}, 1)}
	defer func() { tables.leave(s.watcher, s.wake) }()
	if named {
		driver.Log.Info("following", "poll_interval", f.Pace.Quiet.String())
	}

	seen := time.Now()
	for retry := f.Pace.Quiet; ; {
		err := s.poll(ctx)
		gone := errors.Is(err, decide.ErrStopped) || errors.Is(err, sink.ErrNoSync) && (s.proven || !named)
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, errUnwanted):
			driver.Log.Info("stopping", "reason", err.Error())
			return nil
		case gone && named && s.proven && time.Since(seen) < driver.Lease:
			// terraform apply -replace destroys a sync, and makes it again a moment later.
			_ = pause.For(ctx, min(f.Pace.Quiet, time.Second))
			continue
		case gone:
			if errors.Is(err, sink.ErrNoSync) && s.proven {
				driver.Log.Warn("stopping", "reason", "the sync's record is gone: force_destroy or something else has deleted it")
			} else if named || s.proven {
				driver.Log.Info("stopping", "reason", "the sync was destroyed")
			}
			return nil
		case named && !s.proven && wronglyStarted(err):
			return err
		}
		f.Syncs.Polled(id, err)
		if err == nil {
			retry = f.Pace.Quiet
			s.await(ctx)
		} else {
			retry = max(f.Pace.Quiet, min(2*retry, longestRetryPause))
			driver.Log.Error("sync failed", "error", err.Error(), "retry_in", retry.String())
			_ = pause.For(ctx, retry)
		}
		seen = time.Now()
	}
}

func (s *follower) await(ctx context.Context) {
	select {
	case <-s.wake:
	case <-ctx.Done():
	}
}

// poll asks the catalog nothing while there is nothing to do.
func (s *follower) poll(ctx context.Context) error {
	r, _, err := s.driver.Load(ctx)
	if err != nil {
		return err
	}
	if r.Stopped {
		return decide.ErrStopped
	}
	if !s.Syncs.Wants(s.driver.ID(), r) {
		return errUnwanted
	}
	name, err := s.driver.TableName(r)
	if err != nil {
		return err
	}
	if s.watcher == nil || s.watcher.name != name.String() {
		s.tables.leave(s.watcher, s.wake)
		s.watcher = s.tables.join(ctx, name, s.wake)
	}
	table, err := s.watcher.latest(ctx)
	if err != nil {
		return fault.Blame("table", err)
	}
	s.proven = true

	// The table may be older than the record, so only "nothing to do" is final here.
	if situation, err := s.driver.Beside(r, table); err == nil {
		s.driver.Observer.Lag(table.Lag(r.Progress.Synced(), situation.Target))
		if step, err := decide.Next(situation); err == nil && step.Action == decide.Rest {
			if time.Since(s.worked) > forgetAfter {
				s.driver.Forget()
			}
			return nil
		}
	}
	s.worked = time.Now()
	err = s.CatchUp(ctx, s.driver)
	if time.Since(s.worked) > time.Second { // a busy worker still leaves others a turn at the lease
		_ = pause.For(ctx, time.Second/4)
	}
	return err
}

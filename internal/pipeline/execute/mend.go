package execute

import (
	"context"
	"fmt"
	"time"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/render"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/record"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/verify"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// audit is a comparison of a sink with the table at a snapshot.
type audit struct {
	*verify.Comparison
	target sink.Target
	at     refs.ID
	// whole is false if readers have removed some of a log's files.
	whole bool
	// earlier is set if the table at an earlier snapshot stands in for the sink's rows.
	earlier   *sink.Target
	earlierAt refs.ID
}

// everyRow is the request for all rows of a snapshot. Its events have the same numbers each time.
func everyRow(target sink.Target, at refs.ID) changelog.Request {
	return changelog.Request{Steps: []changelog.Step{{From: refs.None, To: at}}, Shape: target.Shape, EveryRow: true}
}

func (r *Run) json(target sink.Target) *render.Encoder {
	if target.Debezium() {
		return render.NewConnectEncoder(target.Shape)
	}
	return render.NewEncoder(target.Shape, r.sink().Traits().NullForNonFinite)
}

// parts is what users call the pieces of a log.
func (r *Run) parts() string {
	if r.sink().Traits().Transactional {
		return "messages"
	}
	return "event files"
}

// readTable gives an audit the table's side. A sink that began late needs only what has changed since a snapshot.
func (r *Run) readTable(ctx context.Context, a *audit, since refs.ID) error {
	if since != refs.None {
		request := changelog.Request{Steps: []changelog.Step{{From: since, To: a.at}}, Shape: a.target.Shape}
		if _, err := r.read(ctx, request, a.Required(r.json(a.target))); err != nil {
			return err
		}
	}
	encode := a.Table(r.json(a.target))
	_, err := r.read(ctx, everyRow(a.target, a.at), func(chunk *changelog.Chunk) func() error {
		r.Observer.Progress(chunk.Done)
		return encode(chunk)
	})
	return err
}

// restate rebuilds a sink from a comparison. A log gets the events that turn what a replay gives into
// the table. Any other sink began late, and its new generation gets the rows of the keys that the old one held.
func (r *Run) restate(ctx context.Context, target sink.Target, batch record.Batch) (err error) {
	started, since, log := time.Now(), batch.Steps[0].From, r.sink().Traits().Log
	rules := verify.Rules{Exact: true, Partial: since != refs.None, Afresh: !log}
	a := &audit{Comparison: verify.New(rules), target: target, at: batch.End()}
	defer func() { a.Close() }()

	held, previous := target, r.progress().Previous
	if !log {
		held.Generation = previous.Generation
		held.Layout, err = r.Table.Layout(previous.Built)
		if err != nil {
			return err
		}
	}
	a.whole, err = r.sink().Scan(ctx, held, a.Held)
	if err == nil && !a.whole {
		err = r.readPrevious(ctx, a, previous)
	}
	if err == nil && a.earlier != nil && batch.Begun {
		err = r.readBegun(ctx, a)
	}
	if err == nil {
		err = r.readTable(ctx, a, since)
	}
	if err != nil {
		return err
	}
	if log {
		batch.BaseVersion = max(batch.BaseVersion, a.Highest)
	}
	midway := *r.progress()
	batch.Begun, midway.Pending = true, &batch
	c := r.corrections(a, batch.LastVersion(), midway)
	c.replaces = c.replaces || target.Debezium() && !r.keptKey(previous, target)
	if err := c.write(ctx, func(sink.Held) {}); err != nil {
		return err
	}
	return r.finish(target, c.receipts, written{batch, c.stats, started})
}

// keptKey reports whether the rows that readers had were of the same table, under the same key.
func (r *Run) keptKey(previous *record.Previous, target sink.Target) bool {
	if previous == nil {
		return true
	}
	old, err := r.Table.Layout(previous.Built)
	return err == nil && shape.SameKey(old.Shape, target.Shape)
}

// readBegun adds what an earlier attempt at the same corrections has committed.
func (r *Run) readBegun(ctx context.Context, a *audit) error {
	_, err := r.sink().Scan(ctx, a.target, func(held sink.Held) error {
		if held.Version <= r.progress().Version {
			return nil
		}
		return a.Held(held)
	})
	return err
}

// readPrevious is for a log whose readers have removed files. What they hold is the table at the last checkpoint.
func (r *Run) readPrevious(ctx context.Context, a *audit, previous *record.Previous) error {
	if previous != nil && !previous.Midway && r.Table.Has(previous.Checkpoint) {
		if layout, err := r.Table.Layout(previous.Built); err == nil {
			a.Close()
			earlier := a.target
			earlier.Layout = layout
			a.Comparison, a.earlier, a.earlierAt = verify.New(a.Rules), &earlier, previous.Checkpoint
			_, err = r.read(ctx, everyRow(earlier, a.earlierAt), a.Earlier(r.json(earlier)))
			return err
		}
	}
	r.warn(fmt.Sprintf("Some %s of %s have been removed, and the table no longer has what they held, "+
		"so the rebuild can't retract those rows. "+
		"A reader that has applied them should start again from those that remain.", r.parts(), r.Pipeline.ID()))
	return nil
}

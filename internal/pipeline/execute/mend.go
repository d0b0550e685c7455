package execute

import (
	"cmp"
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
	// earlier is set if some rows of an earlier snapshot stand in for the sink's.
	earlier     *sink.Target
	earlierRows changelog.Request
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

// standIn returns the request for the rows that a log had sent at a checkpoint. It reports false if the table can't tell them.
// unsure means that it has others too, since the sync began late and that snapshot has expired.
func (r *Run) standIn(previous *record.Previous, target sink.Target) (rows changelog.Request, unsure, known bool) {
	rows = everyRow(target, previous.Checkpoint)
	origin := *cmp.Or(previous.Origin, new(refs.None))
	if r.Table.Has(origin) && r.Table.Readable(origin, target.Shape) {
		rows.Steps[0].From = origin
	} else {
		unsure = r.progress().Origin == refs.None // only now must it have them all
	}
	return rows, unsure, r.Table.Has(previous.Checkpoint) && (previous.Version != nil || !previous.Midway) && (!unsure || target.Keyed())
}

// readPrevious is for a log whose readers have removed files. They hold the table at the last checkpoint, and the events since.
func (r *Run) readPrevious(ctx context.Context, a *audit, previous *record.Previous) (err error) {
	earlier, known := a.target, false
	if previous != nil {
		earlier.Layout, err = r.Table.Layout(previous.Built)
	}
	rules := a.Rules
	if previous != nil && err == nil {
		a.earlierRows, rules.Unsure, known = r.standIn(previous, earlier)
	}
	if !known {
		r.warn(fmt.Sprintf("Some %s of %s have been removed, and the table no longer has what they held, "+
			"so the rebuild can't retract those rows. "+
			"A reader that has applied them should start again from those that remain.", r.parts(), r.Pipeline.ID()))
		return nil
	}
	a.Close()
	a.Comparison, a.earlier = verify.New(rules), &earlier
	if _, err := r.read(ctx, a.earlierRows, a.Earlier(r.json(earlier))); err != nil {
		return err
	}
	checkpoint := *cmp.Or(previous.Version, &r.progress().Version)
	_, err = r.sink().Scan(ctx, a.target, func(held sink.Held) error {
		if held.Version <= checkpoint {
			return nil
		}
		return a.Held(held)
	})
	return err
}

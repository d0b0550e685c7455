package execute

import (
	"context"
	"fmt"
	"time"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/decide"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/record"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/verify"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// Report is the outcome of Verify. It holds no row.
type Report struct {
	// Snapshot is the checkpoint, and Rows counts the table's rows there.
	Snapshot refs.ID
	Rows     int64
	// Differences counts the events that mend the sink: an insert for each missing row,
	// an update for each that differs, and a delete for each that should not be there.
	Differences changelog.Stats
	Warnings    []string
	// Repeats means that rows of the table share a key. Tail means that only the end of a log was there to compare.
	Repeats, Tail bool
}

// Verification says how to verify a sink.
type Verification struct {
	// Repair writes the events that mend the differences.
	Repair bool
	// AllFiles counts the rows of a log's removed files as missing. Otherwise its readers are taken to have them.
	AllFiles bool
	// Visit is given each difference.
	Visit func(sink.Held)
	// Spread, if set, has others compare a large sink in so many shards, with VerifyShard.
	Spread func(ctx context.Context, shards int) (Report, error)
}

// Verifiable refuses a sync that has nothing to compare.
func Verifiable(s decide.Situation) error {
	p := s.Record.Progress
	if !p.Created || p.Built.TableUUID != s.Record.Definition.TableUUID || (p.Export && p.Pending == nil) {
		return decide.ErrNotBuilt.Errorf("%s has no checkpoint to compare with yet. Run the sync first.", s.ID)
	}
	return s.CheckSnapshots()
}

// Verify compares the sink with the table at the checkpoint. It first finishes a batch that has begun.
func (r *Run) Verify(ctx context.Context, v Verification) (report Report, err error) {
	target, err := r.prepare(ctx)
	for err == nil && r.progress().Pending != nil {
		err = r.write(ctx, target, *r.progress().Pending)
		if err == nil {
			target, err = r.prepare(ctx)
		}
	}
	if err != nil {
		return report, err
	}
	// Shards only count. The rows that differ are listed by a pass of this process.
	if shards := r.Table.Shards(r.progress().Checkpoint); v.Spread != nil && shards > 1 && !v.AllFiles {
		const mostShards = 16 // each reads both sides whole
		report, err = v.Spread(ctx, min(shards, mostShards))
		if err != nil {
			return report, err
		} else if report.Differences.Events() == 0 {
			return report, r.noteRepeats(report)
		}
	}
	a, report, err := r.audit(ctx, target, scan.Shard{}, v.AllFiles)
	if err != nil {
		return report, err
	}
	defer a.Close()
	if err := r.noteRepeats(report); err != nil {
		return report, err
	}
	if _, retracts := r.sink().(sink.Retractor); v.Repair && retracts {
		report.Differences, err = r.repair(ctx, a, v.Visit)
		return report, err
	}
	report.Differences, err = r.differences(ctx, a, v.Visit)
	if err != nil || !v.Repair || report.Differences.Events() == 0 {
		return report, err
	}
	rebuild := r.Rebuild("verify found differences")
	rebuild.Progress.Built = r.progress().Built
	if err := r.take(ctx, rebuild); err != nil {
		return report, err
	}
	r.Record.Definition.Paused, r.Target = false, a.at
	if r.Outdated() { // the checkpoint may be from before the present columns
		r.Target, _ = r.Table.Head(r.Record.Definition.Branch)
	}
	return report, sink.ErrRejected.Advise(r.CatchUp(ctx), " The repair stays staged, and the sync and its group wait for it. "+
		"If the rows in its way are in another synced table, repair that table too, and then run the sync.")
}

// noteRepeats corrects a record that takes the keys to be distinct.
// A sink's count misses the repeat of a key that an application had deleted.
func (r *Run) noteRepeats(report Report) error {
	next := *r.progress()
	if !report.Repeats || next.DistinctAt == nil {
		return nil
	}
	next.DistinctAt, r.ledger = nil, nil
	return r.store(next)
}

// VerifyShard compares a share of the keys. Another process holds the lease meanwhile.
func VerifyShard(ctx context.Context, p *pipeline.Pipeline, shard scan.Shard) (report Report, err error) {
	stored, _, err := p.Load(ctx)
	if err != nil {
		return report, err
	}
	r := &Run{Pipeline: p}
	r.Situation, err = p.Survey(ctx, stored)
	if err != nil {
		return report, err
	}
	layout, err := r.OldLayout()
	if err != nil {
		return report, err
	}
	a, report, err := r.audit(ctx, stored.Progress.Target(layout), shard, false)
	if err != nil {
		return report, err
	}
	defer a.Close()
	report.Differences, err = r.differences(ctx, a, func(sink.Held) {})
	return report, err
}

// gather is one pass over the sink and the table.
func (r *Run) gather(ctx context.Context, rules verify.Rules, target sink.Target, allFiles bool) (a *audit, report Report, err error) {
	p := r.progress()
	a = &audit{Comparison: verify.New(rules), target: target, at: p.Checkpoint}
	since := p.Origin
	if !r.Table.Has(since) || !r.Table.Readable(since, target.Shape) {
		since = refs.None
	}
	if log, consumable := r.sink().(verify.Consumable); consumable && !allFiles {
		a.whole = true
		err = log.ScanRemaining(ctx, target, a.Held, func() {
			a.Gap()
			a.whole, since = false, refs.None
		})
	} else {
		a.whole, err = r.sink().Scan(ctx, target, a.Held)
	}
	if err == nil {
		err = r.readTable(ctx, a, since)
	}
	if err != nil {
		a.Close()
		return nil, report, err
	}
	report = Report{Snapshot: a.at, Rows: a.Rows, Tail: !a.whole}
	if p.Origin != refs.None {
		report.Warnings = append(report.Warnings, fmt.Sprintf("The sync began after snapshot %s, "+
			"so a row counts as missing only if it is known to have changed since.", p.Origin))
	}
	switch {
	case a.whole:
	case allFiles:
		report.Warnings = append(report.Warnings, "Some "+r.parts()+" have been removed, so the rows that they held count as missing.")
	default:
		report.Warnings = append(report.Warnings, "Some "+r.parts()+" have been removed, so only the events after them were compared. "+
			"To count the rows that they held as missing, run verify --all-files.")
	}
	return a, report, nil
}

func (r *Run) differences(ctx context.Context, a *audit, visit func(sink.Held)) (stats changelog.Stats, err error) {
	memory, release, err := r.Budget.Take(ctx)
	if err != nil {
		return stats, err
	}
	defer release()
	err = a.Differences(ctx, memory, func(held sink.Held) error {
		stats.Count(held.Op)
		visit(held)
		return nil
	})
	return stats, err
}

// repair writes an audit's differences as one batch that stays at the checkpoint.
func (r *Run) repair(ctx context.Context, a *audit, visit func(sink.Held)) (changelog.Stats, error) {
	started := time.Now()
	batch := record.Batch{Steps: []changelog.Step{{From: a.at, To: a.at}}, BaseVersion: max(r.progress().Version, a.Highest)}
	if r.sink().Traits().Immediate {
		// Each stray write raised a row's version by one, and that of a deleted one can't be read.
		batch.BaseVersion += 1000
		next := *r.progress()
		next.Version = batch.LastVersion()
		if err := r.save(next); err != nil {
			return changelog.Stats{}, err
		}
	}
	midway := *r.progress()
	midway.Version = batch.LastVersion()
	c := r.corrections(a, batch.LastVersion(), midway)
	if err := c.write(ctx, visit); err != nil {
		return c.stats, err
	}
	return c.stats, r.finish(a.target, c.receipts, written{batch, c.stats, started})
}

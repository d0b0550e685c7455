// Package decide says what a sync must do next. It is pure: it looks at a record and a
// table's metadata, and touches no file, sink or catalog. Plans and workers both ask here,
// so they agree.
package decide

import (
	"slices"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/record"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// The faults that keep a sync from going on.
const (
	ErrStopped     fault.Kind = "Sync was destroyed"
	ErrExpired     fault.Kind = "Checkpoint expired"
	ErrOtherColumn fault.Kind = "Column was replaced"
	ErrNoSnapshot  fault.Kind = "Snapshot not found"
	ErrNotBuilt    fault.Kind = "Sync is not built yet"
)

// Situation is all that a decision rests on.
type Situation struct {
	ID     string
	Record record.Record
	Sink   sink.Sink
	Table  *Table
	// Schema is the table's present one, or the one that a plan will leave it with.
	Schema *iceberg.Schema
	// Planned means that it is the latter, whose id says nothing yet.
	Planned bool
	// Target is the snapshot to take the sink to.
	Target refs.ID
	// Sharded lets a large batch be split.
	Sharded bool
	Now     time.Time
}

// Action is the kind of a step.
type Action uint8

// The actions.
const (
	// Rest means that there is nothing to do.
	Rest Action = iota
	// Rebuild records that a new generation begins.
	Rebuild
	// Create has the sink make the generation.
	Create
	// Finish has the sink complete a commit that was cut off.
	Finish
	// Reshape fits the sink to a change that needs no rebuild.
	Reshape
	// Write writes a batch, or what is left of it.
	Write
	// Show has the sink show the batches that it has staged.
	Show
)

// Step is one thing to do. It is a plain value, and doing it twice does no harm.
type Step struct {
	Action Action
	// Progress is what the step starts from. For Rebuild and Reshape, Built is what it leads to.
	Progress record.Progress
	// Reason says why a rebuild is needed.
	Reason string
	Batch  record.Batch
	// Later are batches that will follow this one, and are worth reading with it.
	Later []record.Batch
}

// Next returns the step to take, or the fault that keeps the sync from taking any.
func Next(s Situation) (Step, error) {
	d, p := s.Record.Definition, s.Record.Progress
	switch {
	case s.Record.Stopped:
		return Step{}, ErrStopped.Errorf("Terraform destroyed %s and kept its data. Apply the sync again to resume it.", s.ID)
	case d.Paused:
		return Step{Action: Rest, Progress: p}, nil
	}
	refused := p.Pending != nil && p.Pending.Refused && p.Pending.End() != s.Target
	if s.canDropBatch() && (refused || s.missing() != refs.None) {
		p.Pending = nil
		s.Record.Progress = p
	}
	if s.Outdated() {
		if err := s.CheckNames(); err != nil {
			return Step{}, err
		}
		if err := s.CheckApproved(s.Breaks()); err != nil {
			return Step{}, err
		}
	}
	reason, err := s.RebuildReason()
	if err != nil {
		return Step{}, err
	}
	// A later commit may have mended a refused row, and then its bad form need never be sent.
	if reason == "" && refused && p.Pending != nil && (p.Export || !s.Sink.Traits().Immediate) {
		reason = "it refused a row, which a later commit may have mended"
	}
	switch {
	case reason != "":
		return s.Rebuild(reason), nil
	case !p.Created:
		return Step{Action: Create, Progress: p}, nil
	case p.Pending != nil && refused:
		return s.extendBatch(), nil
	case p.Pending != nil:
		return Step{Action: Write, Progress: p, Batch: *p.Pending}, nil
	case s.Outdated():
		p.Built = s.Built()
		return Step{Action: Reshape, Progress: p}, nil
	case p.Exporting() || p.Base() != s.Target:
		batch, rest, err := s.nextBatch(refused)
		return Step{Action: Write, Progress: p, Batch: batch, Later: s.later(batch, rest)}, err
	case p.Staged != nil:
		return Step{Action: Show, Progress: p}, nil
	case p.Unpublished:
		return Step{Action: Finish, Progress: p}, nil
	default:
		return Step{Action: Rest, Progress: p}, nil
	}
}

// canDropBatch reports whether there is a pending batch that can simply be forgotten.
func (s Situation) canDropBatch() bool {
	b := s.Record.Progress.Pending
	return b != nil && !s.Sink.Traits().Immediate && b.Cursor == changelog.Cursor{} && b.ShardsDone == 0 && b.Shards == 0 && !b.Begun
}

// extendBatch extends a refused batch to the target. A sink that gets only each key's last change then gets the mended row.
func (s Situation) extendBatch() Step {
	const mostSteps = 1000 // each failed attempt adds one
	p := s.Record.Progress
	old, _ := s.OldLayout() // RebuildReason has bound it
	switch b := *p.Pending; {
	case !old.Keyed() || len(b.Steps) >= mostSteps || !s.Table.Readable(s.Target, old.Shape):
		return Step{Action: Write, Progress: p, Batch: b}
	case s.Outdated(): // the later commits need the new columns, which are null in the batch's own
		p.Built, p.Pending = s.Built(), &record.Batch{Steps: b.Steps, BaseVersion: b.BaseVersion, Refused: true}
		return Step{Action: Reshape, Progress: p}
	default:
		steps := slices.Concat(b.Steps, []changelog.Step{{From: b.End(), To: s.Target}})
		return Step{Action: Write, Progress: p, Batch: record.Batch{Steps: steps, BaseVersion: b.BaseVersion, KeysSuffice: true}}
	}
}

// nextBatch leads from the checkpoint towards the target. With whole, it is one step to there.
// rest are the steps from its end to the target.
func (s Situation) nextBatch(whole bool) (b record.Batch, rest []changelog.Step, err error) {
	d, p := s.Record.Definition, s.Record.Progress
	if !s.Table.Has(s.Target) {
		return b, nil, ErrNoSnapshot.Errorf("Snapshot %s of %s, which the plan showed, has expired since. Plan again.", s.Target, d.Table)
	}
	layout, err := s.OldLayout()
	if err != nil {
		return b, nil, err
	}
	log := s.Sink.Traits().Log
	b = record.Batch{BaseVersion: p.Version, KeysSuffice: !log}
	switch {
	case p.Exporting():
		since, _ := s.since(p, layout)
		b.Steps = []changelog.Step{{From: since, To: s.Target}}
		b.Restates = log && p.Version > 0 || since != refs.None && layout.Keyed() && p.Previous != nil
	case whole:
		b.Steps = []changelog.Step{{From: p.Base(), To: s.Target}}
	default:
		b.Steps, err = changelog.Steps(s.Table.Table, p.Base(), s.Target)
		if err != nil {
			return b, nil, err
		}
		b.Steps = changelog.Bridge(s.Table.Iceberg.Metadata(), b.Steps, layout.Shape)
		size := min(int64(len(b.Steps)), d.MaxSnapshots)
		b.Steps, rest = b.Steps[:size], b.Steps[size:]
		if d.NetChanges {
			b.Steps, b.BaseVersion = []changelog.Step{{From: p.Base(), To: b.End()}}, b.LastVersion()-1
		}
	}
	if shards := s.shards(b); shards > 1 {
		b.Split(shards, p.Fence, log)
	}
	return b, rest, nil
}

// later makes batches of the steps that follow one, for as long as they are small. A log's backlog is
// then planned once, and read on while each batch is committed. Other sinks are slower than the reader.
func (s Situation) later(first record.Batch, rest []changelog.Step) (batches []record.Batch) {
	const mostFiles, mostRows = 5000, 1_000_000
	d := s.Record.Definition
	if len(rest) == 0 || !s.Sink.Traits().Log || s.Sharded || d.NetChanges || d.RetainCheckpoint {
		return nil
	}
	var files, rows int64
	small := func(steps []changelog.Step) bool {
		for _, step := range steps {
			to := s.Table.snapshot(step.To)
			// its summary may count none
			files += 1 + refs.Figure(to, "added-data-files") + refs.Figure(to, "added-delete-files") + refs.Figure(to, "deleted-data-files")
			rows += refs.Figure(to, "added-records") + refs.Figure(to, "added-equality-deletes") + refs.Figure(to, "added-position-deletes")
		}
		return files <= mostFiles && rows <= mostRows
	}
	if !small(first.Steps) {
		return nil
	}
	version := first.LastVersion()
	for steps := range slices.Chunk(rest, len(first.Steps)) {
		if !small(steps) {
			break
		}
		batches, version = append(batches, record.Batch{Steps: steps, BaseVersion: version}), version+int64(len(steps))
	}
	return batches
}

package sink

import (
	"context"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
)

// A sink implements those of the following that it has a use for.

// Preparer has work to do before a target's writers start.
type Preparer interface {
	// Prepare makes a new generation, shuts out lower fences, and finishes a Commit that was cut off after it stored the record.
	Prepare(ctx context.Context, target Target) error
}

// Judge has its own rules for layouts. Any other sink takes every layout, and is rebuilt when its rows would differ.
type Judge interface {
	// Check refuses a layout that the sink can't hold, or can't reach from the options that it was built with.
	Check(next Layout, built Options) error
	// RebuildReason says why rows written under one layout must be written again under the next.
	// It is empty if they can stay. The two have the same key and filter.
	RebuildReason(old, next Layout) string
}

// JudgeOf returns a sink's rules for layouts. Neither of them connects.
func JudgeOf(s Sink) Judge {
	if own, judges := s.(Judge); judges {
		return own
	}
	return byRows{}
}

type byRows struct{}

func (byRows) Check(Layout, Options) error { return nil }

func (byRows) RebuildReason(old, next Layout) string { return old.RowsDiffer(next) }

// Retractor can take back single rows. A log must. Any other sink without it is repaired by a rebuild.
type Retractor interface {
	// Retract writes a delete for each of some rows that Scan gave, and flushes them.
	Retract(ctx context.Context, target Target, stamp changelog.Stamp, each func(visit func(Held) error) error) ([]Receipt, error)
}

// Expiring loses flushed events that wait too long for their Commit.
type Expiring interface {
	// Due reports whether it is time to flush and commit.
	Due() bool
}

// Advisor has something to tell users about a change of layout.
type Advisor interface {
	// Advise does not connect. old is nil for a new sink.
	Advise(old *Layout, next Layout) []string
}

// Validator has options that only its server can judge.
type Validator interface {
	// Validate asks whether a layout would be refused, and changes nothing. It may miss a refusal.
	Validate(ctx context.Context, layout Layout) error
	// DryRun tries a layout beside the present generation, and leaves nothing behind.
	DryRun(ctx context.Context, layout Layout) error
}

// Assessor shares its place with other people's work, which a change of layout may harm.
type Assessor interface {
	// Assess looks at what a move to the target's layout would meet, and changes nothing.
	// It returns an error if the move would fail.
	Assess(ctx context.Context, target Target) (Assessment, error)
}

// Assessment is what a change of layout would meet.
type Assessment struct {
	// Hazards need approval. Each is a sentence, and the same hazard always has the same text.
	Hazards []string
	// Notes are for the plan.
	Notes []string
	// NeedsExport means that the sink may hold rows already, so a sync that starts late would delete them.
	NeedsExport bool
	// TakesOver means that the sink holds rows from before the sync, which Scan can list.
	TakesOver bool
}

// Grouper Stages, and can commit together with other sinks of its server.
type Grouper interface {
	// Group returns the other sinks that must move with this one, which has these options.
	// optionsOf reads a record, and reports whether its sync still runs.
	Group(ctx context.Context, options Options, optionsOf func(record []byte) (Options, bool)) ([]Sink, error)
	// CommitGroup makes all of some Complete commits, or none. Its error is a *MemberError if one sink is to blame.
	CommitGroup(ctx context.Context, parts []Part) ([]Revision, error)
}

// Part is one sink's share of a group's commit.
type Part struct {
	// ID is that of the sink.
	ID     string
	Target Target
	Commit Commit
}

// MemberError is the failure of one sink of a group.
type MemberError struct {
	ID  string
	Err error
}

func (e *MemberError) Error() string { return e.Err.Error() }

func (e *MemberError) Unwrap() error { return e.Err }

// Prober can fail in a way that leaves it unable to record the failure, as a full disk does.
type Prober interface {
	Probe(ctx context.Context) error
}

// Reporter counts what its writers meet.
type Reporter interface {
	Counters() []Counter
	// Warnings returns what users should know, each thing once.
	Warnings() []string
}

// Counter is a metric that only grows.
type Counter struct {
	Name, Help string
	Value      int64
}

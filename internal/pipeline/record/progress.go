package record

import (
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// Progress is how far a sync has come.
type Progress struct {
	// Generation, Fence and State are those of a sink.Target.
	Generation int64      `json:"generation"`
	Fence      int64      `json:"fence"`
	State      sink.State `json:"state,omitempty"`
	Built      Built      `json:"built"`
	// Created means that the sink has made the generation.
	Created bool `json:"created"`
	// Export means that the generation still lacks its first full contents.
	Export bool `json:"export"`
	// Unpublished means that the sink's last commit may have been cut off.
	Unpublished bool `json:"unpublished"`
	// Origin is the snapshot whose rows the sink never had. It is None if it has them all.
	Origin     refs.ID `json:"origin"`
	Checkpoint refs.ID `json:"checkpoint"`
	// Staged is the snapshot that finished batches lead to, while a sink that stages them still hides them.
	Staged *refs.ID `json:"staged,omitempty"`
	// Version is the highest version outside the pending batch.
	Version int64  `json:"version"`
	Pending *Batch `json:"pending,omitempty"`
	// DistinctAt is a snapshot at which no two rows share a key, and of which the sink has every key.
	// A batch from there need not search the table for other rows of the keys that it deletes.
	DistinctAt *refs.ID `json:"distinct_at,omitempty"`
	// Searches counts the runs that have read the table's keys since a batch last kept DistinctAt.
	Searches int64 `json:"searches,omitempty"`
	// Previous is set during a rebuild.
	Previous *Previous `json:"previous,omitempty"`
	// Saved has the snapshots of Needs, if the catalog stops showing them at the next commit.
	Saved []changelog.SavedSnapshot `json:"kept,omitempty"`
}

// Built is what the sink's rows were last written from.
type Built struct {
	TableUUID string       `json:"table_uuid"`
	Shape     shape.Spec   `json:"shape"`
	Options   sink.Options `json:"options,omitempty"`
	SchemaID  int          `json:"schema_id"`
	// LastColumnID bounds the fields that had values then.
	LastColumnID   int    `json:"last_column_id"`
	RebuildTrigger string `json:"rebuild_trigger,omitempty"`
}

// Previous is what readers had when a rebuild began.
type Previous struct {
	Generation int64   `json:"generation"`
	Built      Built   `json:"built"`
	Checkpoint refs.ID `json:"checkpoint"`
	// Origin and Version are those that the progress had. Records before version 3 have neither.
	Origin  *refs.ID `json:"origin,omitempty"`
	Version *int64   `json:"version,omitempty"`
	// Midway means that they may also have had part of a batch after the checkpoint.
	Midway bool `json:"midway,omitempty"`
}

// Batch is work that has begun. It is finished under Built, with the same versions,
// whatever has happened to the branch since.
type Batch struct {
	Steps       []changelog.Step `json:"steps"`
	BaseVersion int64            `json:"base_version"`
	// KeysSuffice is that of its changelog.Request, which the cursor depends on.
	KeysSuffice bool `json:"keys_suffice,omitempty"`
	// Cursor and Events say how much of it is in the sink, reading oldest first.
	Cursor changelog.Cursor `json:"cursor"`
	Events int64            `json:"events"`
	// Shards is how many it is split into, if any. ShardsDone then stands in for the cursor,
	// and Fence is the one that the first shard could be written under.
	Shards     int   `json:"shards,omitempty"`
	ShardsDone int   `json:"shards_done,omitempty"`
	Fence      int64 `json:"fence,omitempty"`
	// Restates means that its events come from a comparison of the sink with the end of its one step.
	Restates bool `json:"restates,omitempty"`
	// Begun means that some of those events have been committed.
	Begun bool `json:"begun,omitempty"`
	// Refused means that the sink refused one of its rows.
	Refused bool `json:"refused,omitempty"`
}

// End is the snapshot that the batch leads to.
func (b *Batch) End() refs.ID { return b.Steps[len(b.Steps)-1].To }

// LastVersion is that of its last step.
func (b *Batch) LastVersion() int64 { return b.BaseVersion + int64(len(b.Steps)) }

// Split divides the batch into shards. Where a sink keeps each key's last row, each shard of a single
// step takes a version of its own, so that a key's later row wins in any order of arrival.
func (b *Batch) Split(shards int, fence int64, log bool) {
	b.Shards, b.Fence = shards, fence
	b.BaseVersion += b.BaseVersion - b.ShardBase(0, log)
}

// ShardBase is the version before a shard's. That of the last shard is the batch's own.
func (b *Batch) ShardBase(index int, log bool) int64 {
	if log || len(b.Steps) > 1 {
		return b.BaseVersion
	}
	return b.BaseVersion - int64(b.Shards-1-index)
}

// Reach is the snapshot that the sink is at, or is bound to arrive at.
func (p Progress) Reach() refs.ID {
	if p.Pending != nil {
		return p.Pending.End()
	}
	return p.Base()
}

// Base is the snapshot that finished batches lead to, and so the one that the next starts from.
func (p Progress) Base() refs.ID {
	if p.Staged != nil {
		return *p.Staged
	}
	return p.Checkpoint
}

// Distinct reports whether keys are known to be distinct at a snapshot.
func (p Progress) Distinct(at refs.ID) bool {
	return at == refs.None || p.DistinctAt != nil && *p.DistinctAt == at
}

// Exporting reports whether the generation's first full contents have yet to be written.
func (p Progress) Exporting() bool { return p.Export && p.Staged == nil }

// Shown is what the rows that readers have were written from, if they have any.
func (p Progress) Shown() (built Built, exists bool) {
	switch {
	case p.Previous != nil:
		return p.Previous.Built, true
	case p.Created && !p.Export:
		return p.Built, true
	default:
		return Built{}, false
	}
}

// Synced is the snapshot that the sink equals, or None if it has none yet.
func (p Progress) Synced() refs.ID {
	if p.Export {
		return refs.None
	}
	return p.Checkpoint
}

// Unfinished reports work that is owed even if the branch has not moved.
func (p Progress) Unfinished() bool {
	return p.Export || p.Unpublished || p.Pending != nil || p.Staged != nil || !p.Created
}

// Needs lists the snapshots that the table must still have for the sync to go on.
func (p Progress) Needs() (ids []refs.ID) {
	switch {
	case p.Pending != nil:
		ids = append(ids, p.Pending.Steps[0].From)
		for _, step := range p.Pending.Steps {
			ids = append(ids, step.To)
		}
	case !p.Exporting():
		ids = append(ids, p.Base())
	}
	return ids
}

// Target says where the sync's events go.
func (p Progress) Target(layout sink.Layout) sink.Target {
	target := sink.Target{Layout: layout, Generation: p.Generation, Fence: p.Fence, Since: p.Fence, Phase: sink.Live, State: p.State}
	if p.Pending != nil && p.Pending.Shards > 0 {
		target.Since = p.Pending.Fence
	}
	switch {
	case !p.Created:
		target.Phase = sink.New
	case p.Export:
		target.Phase = sink.Filling
	case p.Unpublished:
		target.Phase = sink.Finishing
	}
	return target
}

package decide

import (
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/record"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

// A shard is worth a round trip to another machine once it has this many bytes or rows.
const (
	shardBytes = 64 << 20
	shardRows  = 250_000
	mostShards = 2000
)

// size is what the summaries of some snapshots say that they hold.
type size struct{ files, bytes, rows int64 }

func (s *size) add(snapshot *table.Snapshot, files, bytes, rows string) {
	s.files += refs.Figure(snapshot, files)
	s.bytes += refs.Figure(snapshot, bytes)
	s.rows += refs.Figure(snapshot, rows)
}

func (s size) shards() int {
	return int(max(1, min(max(s.bytes/shardBytes, s.rows/shardRows), s.files, mostShards)))
}

// Shards is how many parts all the rows of a snapshot are worth splitting into.
func (t *Table) Shards(at refs.ID) int {
	var all size
	all.add(t.snapshot(at), "total-data-files", "total-files-size", "total-records")
	return all.shards()
}

// shards is how many parts to split a batch into.
func (s Situation) shards(b record.Batch) int {
	if !s.Sharded || b.Restates || s.Sink.Traits().Transactional {
		return 1
	}
	if len(b.Steps) == 1 && b.Steps[0].From == refs.None {
		return s.Table.Shards(b.End())
	}
	var added size
	appends := true
	for _, step := range b.Steps {
		to := s.Table.snapshot(step.To)
		added.add(to, "added-data-files", "added-files-size", "added-records")
		appends = appends && to != nil && to.Summary != nil && to.Summary.Operation == table.OpAppend &&
			to.ParentSnapshotID != nil && refs.ID(*to.ParentSnapshotID) == step.From
	}
	switch {
	case len(b.Steps) == 1 && appends:
		return added.shards()
	case appends || !s.Sink.Traits().Immediate: // where events show at once, a late shard could undo a delete
		return min(added.shards(), len(b.Steps))
	default:
		return 1
	}
}

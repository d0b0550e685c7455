package refs

import (
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// A ref must point at a snapshot, so a branch of an empty table starts at an empty one, as in Spark.

// emptyRootKey marks such a snapshot in its summary. Its value is the mark's format version.
const emptyRootKey = "terraform.empty-root"

func (n *node) isEmptyRoot() bool {
	return n.live() && n.snapshot.Summary != nil && n.snapshot.Summary.Properties[emptyRootKey] == "1"
}

// emptyRoot is the empty snapshot that the table's branches share, or None if there is none yet.
func (t *Table) emptyRoot() ID {
	for _, n := range t.graph().oldestFirst {
		if n.isEmptyRoot() {
			return n.id
		}
	}
	return None
}

// WrittenSnapshots counts the table's snapshots, but for the empty one that its branches started at.
func (t *Table) WrittenSnapshots() int {
	count := len(t.metadata.Snapshots())
	if t.emptyRoot() != None {
		count--
	}
	return count
}

// EmptySnapshot describes the table's next snapshot. The caller gives it a manifest list that names no manifest.
func (t *Table) EmptySnapshot(id ID, nowMs int64) *table.Snapshot {
	summary := iceberg.Properties{emptyRootKey: "1"}
	for _, total := range []string{"records", "files-size", "data-files", "delete-files", "position-deletes", "equality-deletes"} {
		summary["total-"+total] = "0" // writers add to their parent's totals
	}
	snapshot := &table.Snapshot{
		SnapshotID:  int64(id),
		TimestampMs: max(nowMs, t.metadata.LastUpdatedMillis()),
		Summary:     &table.Summary{Operation: table.OpAppend, Properties: summary},
		SchemaID:    new(t.metadata.CurrentSchema().ID),
	}
	if t.metadata.Version() >= 2 {
		snapshot.SequenceNumber = t.metadata.LastSequenceNumber() + 1
	}
	if t.metadata.Version() >= 3 {
		snapshot.FirstRowID, snapshot.AddedRows = new(t.metadata.NextRowID()), new(int64(0))
	}
	return snapshot
}

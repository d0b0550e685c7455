package decide

import (
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

// Weight is how much a read has to do, as far as the snapshots' summaries say.
type Weight struct {
	// Export means that it reads all rows of a snapshot.
	Export bool
	// Unknown means that the summaries don't say.
	Unknown bool
	// Bytes and Rows are those of the files that come and go.
	Bytes, Rows int64
}

// Weigh sums up some steps.
func (t *Table) Weigh(steps []changelog.Step) (w Weight) {
	var all size
	for _, step := range steps {
		from, to := t.snapshot(step.From), t.snapshot(step.To)
		before := all
		switch {
		case from == nil || to == nil || to.ParentSnapshotID == nil || *to.ParentSnapshotID != from.SnapshotID:
			w.Export = w.Export || from == nil
			all.add(from, "total-data-files", "total-files-size", "total-records")
			all.add(to, "total-data-files", "total-files-size", "total-records")
			w.Unknown = w.Unknown || all.rows == before.rows
		case to.Summary != nil && to.Summary.Operation == table.OpReplace:
			continue
		default:
			all.add(to, "added-data-files", "added-files-size", "added-records")
			all.add(to, "deleted-data-files", "removed-files-size", "deleted-records")
			all.rows += refs.Figure(to, "added-position-deletes") + refs.Figure(to, "added-equality-deletes")
		}
		w.Unknown = w.Unknown || to != nil && to.Summary == nil || all.files > before.files && all.rows == before.rows
	}
	w.Bytes, w.Rows = all.bytes, all.rows
	return w
}

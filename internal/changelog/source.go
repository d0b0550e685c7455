package changelog

import (
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

// Source says where and when a change was made, for the formats that tell.
type Source struct {
	Namespace, Table string
	// CommitTime is in milliseconds since 1970.
	CommitTime int64
	// Export means that the events list the rows that the table had, and are not changes to it.
	Export bool
}

// SourceOf describes the change that leads to a snapshot. If there is none, its time is that of the table's last change.
func SourceOf(tbl *table.Table, to refs.ID) (s Source) {
	if name := tbl.Identifier(); len(name) > 0 {
		s.Namespace, s.Table = dotted.Name(name[:len(name)-1]).String(), name[len(name)-1]
	}
	s.CommitTime = tbl.Metadata().LastUpdatedMillis()
	if snapshot := tbl.SnapshotByID(int64(to)); snapshot != nil {
		s.CommitTime = snapshot.TimestampMs
	}
	return s
}

// WithSource gives each chunk its Source before it is encoded. export says that the first step is one.
func WithSource(tbl *table.Table, export bool, encode Encoder) Encoder {
	return func(chunk *Chunk) func() error {
		chunk.Source = SourceOf(tbl, chunk.Snapshot)
		chunk.Source.Export = export && chunk.Ordinal == 0
		return encode(chunk)
	}
}

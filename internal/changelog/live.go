package changelog

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/format/datafile"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

// ScanLive reads one column of a snapshot's live rows, in the data files whose paths are
// in files. visit is called concurrently and in no order, and its error ends the scan.
func ScanLive(ctx context.Context, tbl *table.Table, snapshot refs.ID, files map[string]bool, column iceberg.NestedField, visit func(arrow.Array) error) error {
	stored := tbl.Metadata().SnapshotByID(int64(snapshot))
	if stored == nil {
		return expired(snapshot)
	}
	s := newSource(tbl, DefaultMemory, "")
	defer s.store.Close()
	history, err := readHistory(ctx, s, []*table.Snapshot{nil, stored})
	if err != nil {
		return err
	}
	p := planner{inventory: newInventory(&decoder{source: s}, nil), history: history}
	steps, err := p.plan(ctx)
	if err != nil {
		return err
	}
	spans := slices.DeleteFunc(steps[0].new, func(rows span) bool { return !files[rows.file.Path] })
	fields := []iceberg.NestedField{column}
	room := s.scans(s.memory.work(), fields, func(i int) *file { return spans[i].file })
	return parallel(ctx, len(spans), room, func(ctx context.Context, i int) error {
		defer spans[i].file.bytes.Release()
		return s.scan(ctx, spans[i].file, fields, spans[i].rows, func(batch datafile.Batch) error { return visit(batch.Columns[0]) })
	})
}

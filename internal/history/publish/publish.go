// Package publish turns a decision about a branch into a commit. It writes the snapshots that the decision needs:
// a new branch's empty one, the replays of a rebase, or the rows of a merge or a revert.
package publish

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
	"github.com/lakeform/terraform-provider-iceberg/internal/base/parallel"
	"github.com/lakeform/terraform-provider-iceberg/internal/catalog/lake"
	"github.com/lakeform/terraform-provider-iceberg/internal/history/merge"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// The faults of this package.
const (
	ErrConflict fault.Kind = "Rebase conflict"
	ErrMerge    fault.Kind = "Merge conflict"
	ErrReplay   fault.Kind = "Snapshot can't be replayed"
	ErrWrite    fault.Kind = "Rows can't be written"
	ErrAltered  fault.Kind = "Upload was altered"
)

// Writer prepares one change to one table, as often as the commit is tried. It remembers the
// files that it read and wrote, so another attempt deals only with what a writer has added since.
type Writer struct {
	// Memory is the budget in bytes, or 0 for the default.
	Memory int64
	// PreferFiles makes a merge a rebase unless files collide, even where both sides wrote one key.
	PreferFiles bool
	// Counts are those of the last attempt, or nil unless it went by rows.
	Counts *merge.Counts

	cache    cache
	attempts []*stage
}

// Change writes the files that a decision about tbl needs, and returns its commit.
func (w *Writer) Change(ctx context.Context, tbl *table.Table, decision refs.Decision) (change lake.Change, err error) {
	now := time.Now().UnixMilli()
	s, err := w.stage(ctx, tbl, decision, toCommit, now, func() int64 { return rand.Int64N(math.MaxInt64) + 1 })
	w.Counts = s.counts
	if decision.WritesHead() || len(s.snapshots) > 0 {
		w.attempts = append(w.attempts, s)
	}
	if err == nil && len(s.snapshots) > 0 {
		err = s.writeStaged(ctx)
	}
	if err != nil {
		return change, err
	}
	change.Requirements, change.Updates = s.refs.Updates(decision, s.snapshots, now)
	return change, nil
}

func (w *Writer) stage(
	ctx context.Context, tbl *table.Table, decision refs.Decision, purpose purpose, nowMs int64, newID func() int64,
) (*stage, error) {
	for {
		files := scan.Open(tbl, scan.Options{Memory: scan.Budget(w.Memory), RowIDs: tbl.Metadata().Version() > 2, Staged: map[string][]byte{}})
		s := &stage{
			reader: reader{table: tbl, cache: &w.cache, files: files}, refs: refs.View(tbl), nowMs: nowMs, newID: newID,
			purpose: purpose, preferFiles: w.PreferFiles, isRetry: len(w.attempts) > 0, nextRowID: tbl.Metadata().NextRowID(),
			vectors: map[string]*file{}, substituted: map[string]bool{}, aliases: map[string]string{}, uses: map[string]bool{},
		}
		err := s.build(ctx, decision)
		files.Close()
		if !errors.Is(err, errByRows) {
			return s, err
		}
	}
}

// Finish takes the table after the commit, and deletes the files of the attempts that lost a race.
// It returns the head that the commit wrote, or refs.None if it wrote no snapshot.
func (w *Writer) Finish(ctx context.Context, committed *table.Table) refs.ID {
	winner := w.landedIn(committed)
	if winner == nil { // one may have landed and expired since, so its files stay
		return refs.None
	}
	w.Counts = winner.counts
	w.removeWritten(ctx, func(path string) bool { return !winner.uses[path] && winner.files.Staged[path] == nil })
	return refs.ID(winner.head.SnapshotID)
}

// landedIn returns the attempt whose snapshots a table has, if any.
func (w *Writer) landedIn(tbl *table.Table) *stage {
	for _, s := range w.attempts {
		if slices.ContainsFunc(s.snapshots, func(snapshot *table.Snapshot) bool { return tbl.SnapshotByID(snapshot.SnapshotID) != nil }) {
			return s
		}
	}
	return nil
}

func (w *Writer) removeWritten(ctx context.Context, unused func(path string) bool) {
	var paths []string
	for key := range w.cache.written.Range {
		if path := key.(string); unused(path) {
			paths = append(paths, path)
		}
	}
	if len(paths) == 0 {
		return
	}
	ctx = context.WithoutCancel(ctx)
	if store, err := w.attempts[len(w.attempts)-1].store(ctx); err == nil {
		_ = parallel.Each(ctx, paths, func(_ context.Context, path string) error {
			_ = store.Remove(path) // nothing refers to it, so one that stays does no harm
			return nil
		})
	}
}

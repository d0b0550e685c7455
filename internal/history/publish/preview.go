package publish

import (
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/format/manifest"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/manifestcopy"
	"github.com/lakeform/terraform-provider-iceberg/internal/history/merge"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// rehearse stages a decision, and writes nothing. Its ids and times come from the table alone, so that two rehearsals are equal.
func (w *Writer) rehearse(ctx context.Context, tbl *table.Table, decision refs.Decision, purpose purpose) (*stage, error) {
	var last int64
	return w.stage(ctx, tbl, decision, purpose, 0, func() int64 {
		for last++; tbl.SnapshotByID(last) != nil; {
			last++
		}
		return last
	})
}

// Check finds what would stop a decision, and writes nothing. The counts are nil unless it goes by rows.
func (w *Writer) Check(ctx context.Context, tbl *table.Table, decision refs.Decision) (*merge.Counts, error) {
	s, err := w.rehearse(ctx, tbl, decision, toCheck)
	return s.counts, err
}

// Preview returns a table that has the rows which tbl would have after a decision, and writes nothing.
// The files of its new snapshots are in memory.
func (w *Writer) Preview(ctx context.Context, tbl *table.Table, decision refs.Decision) (*table.Table, error) {
	s, err := w.rehearse(ctx, tbl, decision, toPreview)
	if err != nil {
		return nil, err
	}
	_, updates := s.refs.Updates(decision, s.snapshots, 0)
	metadata, err := table.UpdateTableMetadata(s.table.Metadata(), updates, "")
	if err != nil {
		return nil, err
	}
	return table.New(tbl.Identifier(), metadata, tbl.MetadataLocation(), func(ctx context.Context) (icebergio.IO, error) {
		store, err := tbl.FS(ctx)
		return overlay{store, s.files.Staged, s.aliases}, err
	}, nil), nil
}

// Unpublished returns a table in which the way from the snapshot from to the snapshot after is just what a publish
// would change. request names the branch, whose head is from, and its target. Nothing is written.
func (w *Writer) Unpublished(
	ctx context.Context, tbl *table.Table, from refs.ID, request refs.Request,
) (_ *table.Table, after refs.ID, err error) {
	t := refs.View(tbl)
	if _, isRef := t.Lookup(request.Name); !isRef && from == t.Heads()[refs.Main] {
		request.Name = refs.Main // named by its head, it still takes back nothing that it has dropped
	}
	request.Kind = refs.Branch
	decision, err := t.Update(refs.Ref{Name: request.Name, Kind: refs.Branch, Head: from}, request)
	switch {
	case err != nil:
		return nil, refs.None, err
	case decision.Rebase == nil:
		return tbl, decision.After.Head, nil
	}
	tbl, err = w.Preview(ctx, tbl, decision)
	if err != nil {
		return nil, refs.None, err
	}
	after, err = refs.Head(tbl, request.Name)
	return tbl, after, err
}

// imitate gives an arrangement's rows with no new data file. It lists the files that hold them under other
// names, and hides their other rows with vectors. Only this product's reader could read the result.
func (s *stage) imitate(ctx context.Context, a *arrangement, commits []*table.Snapshot) (turnover, error) {
	if s.table.Metadata().Version() == 1 { // it has no place for deletes
		metadata, err := table.UpdateTableMetadata(s.table.Metadata(), []table.Update{table.NewUpgradeFormatVersionUpdate(2)}, "")
		if err != nil {
			return turnover{}, err
		}
		s.table = table.New(s.table.Identifier(), metadata, s.table.MetadataLocation(), s.table.FS, nil)
	}
	spans := slices.Concat(a.kept, a.fresh)
	entries, err := s.entriesOf(ctx, spans, commits)
	if err != nil {
		return turnover{}, err
	}
	for i, rows := range spans {
		alias := entries[rows.File.Path].addedAgain()
		*alias.Entry = manifestcopy.Renamed(*alias.Entry, fmt.Sprintf("%s#%d", rows.File.Path, i))
		alias.FirstRowID, s.aliases[alias.Path] = rows.File.FirstRowID, rows.File.Path
		a.Added, a.deleted[alias] = append(a.Added, alias), roaring.Flip(rows.Positions(), 0, uint64(alias.Rows))
	}
	vectors, err := s.writeVectors(a.deleted)
	return turnover{Added: append(a.Added, vectors...), Removed: a.Removed}, err
}

// entriesOf finds the files of spans in some commits, in their parents, or in the head.
func (s *stage) entriesOf(ctx context.Context, spans []scan.Span, commits []*table.Snapshot) (map[string]*file, error) {
	states := []*table.Snapshot{s.head}
	for _, commit := range commits {
		parent, _ := s.parentOf(commit) // no row is read from one that has expired
		states = append(states, parent, commit)
	}
	entries, wanted := map[string]*file{}, map[fileID]int{}
	for _, rows := range spans {
		wanted[fileID{path: rows.File.Path}] = 1
	}
	for i := len(states) - 1; i >= 0 && len(wanted) > 0; i-- {
		manifests, err := s.list(ctx, states[i])
		if err != nil {
			return nil, err
		}
		found, err := s.find(ctx, manifests, wanted)
		if err != nil {
			return nil, err
		}
		for _, f := range found {
			entries[f.Path] = f
			delete(wanted, f.id())
		}
	}
	for id := range wanted {
		return nil, ErrReplay.Errorf("No manifest lists %s any more. If one is damaged, restore it.", id.path)
	}
	return entries, nil
}

// addedAgain is the file's entry for a new snapshot, whose sequence number it takes.
func (f *file) addedAgain() *file {
	entry := *f.Entry
	entry.SequenceNumber = manifest.Unknown
	return &file{&entry, f.listedIn, f.partition}
}

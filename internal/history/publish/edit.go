package publish

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/parallel"
	"github.com/lakeform/terraform-provider-iceberg/internal/history/merge"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// arrangement is the files that carry out an edit of rows.
type arrangement struct {
	*merge.Edit
	// turnover is the files that go, and those of the source that come as they are.
	turnover
	// deleted are rows to delete by position, in files that stay.
	deleted map[*file]*roaring.Bitmap
	// kept are the other rows of the files that go, and fresh the added rows. Both are written anew.
	kept, fresh []scan.Span
}

// changeByRows turns the merge's edit of a head into files. It may take those that some commits added as they are.
func (s *stage) changeByRows(ctx context.Context, m *merging, onto refs.ID, commits []*table.Snapshot) (turnover, error) {
	if err := s.startAt(ctx, onto); err != nil {
		return turnover{}, err
	}
	edit, listed, err := s.currentEdit(ctx, m)
	if err != nil {
		return turnover{}, err
	}
	s.counts = &edit.Counts
	a := &arrangement{Edit: edit, deleted: map[*file]*roaring.Bitmap{}}
	if err := s.arrangeRemovals(ctx, a, listed); err != nil {
		return turnover{}, err
	}
	if err := s.arrangeAdditions(ctx, a, listed, commits); err != nil {
		return turnover{}, err
	}
	if s.purpose == toPreview {
		return s.imitate(ctx, a, commits)
	}
	written, err := s.writeRows(ctx, a)
	if err != nil || s.purpose == toCheck {
		return turnover{}, err
	}
	deletes, err := s.writeDeletes(ctx, a.deleted)
	if err != nil {
		return turnover{}, err
	}
	outdated, err := s.outdatedDeletes(ctx, a)
	return turnover{Added: slices.Concat(a.Added, written, deletes), Removed: append(a.Removed, outdated...)}, err
}

func isDeletes(m iceberg.ManifestFile) bool {
	return m.ManifestContent() == iceberg.ManifestContentDeletes && !isEmpty(m)
}

// deletesByPosition follows write.merge.mode. Its default rewrites files, but a table that has delete files has readers that take them.
// There, a stream's next delete would outdate each rewrite, so only a first attempt makes one, and only if the table asks for it.
func (s *stage) deletesByPosition() bool {
	mode := strings.ToLower(s.table.Properties()["write.merge.mode"])
	hasDeletes := slices.ContainsFunc(s.manifests, isDeletes)
	return s.purpose == toPreview ||
		s.table.Metadata().Version() > 1 && (mode == "merge-on-read" || hasDeletes && (mode == "" || s.isRetry))
}

func (s *stage) arrangeRemovals(ctx context.Context, a *arrangement, listed map[string][]*file) error {
	byPosition, rewritten := s.deletesByPosition(), map[string]bool{}
	for _, rows := range a.Remove {
		// A position delete would hit each entry of a file that is listed twice.
		switch entries := listed[rows.File.Path]; {
		case len(entries) == 1 && rows.Count() == rows.File.Rows:
			a.Removed = append(a.Removed, entries...)
		case len(entries) == 1 && byPosition:
			a.deleted[entries[0]] = rows.Rows
		case !rewritten[rows.File.Path]:
			a.Removed, rewritten[rows.File.Path] = append(a.Removed, entries...), true
		}
	}
	live, err := s.liveRows(ctx, rewritten, listed)
	if err != nil {
		return err
	}
	type listing struct {
		path     string
		sequence int64
	}
	removed := map[listing][]*roaring.Bitmap{}
	for _, rows := range a.Remove {
		at := listing{rows.File.Path, rows.File.SequenceNumber}
		removed[at] = append(removed[at], rows.Rows)
	}
	for _, rows := range live {
		at := listing{rows.File.Path, rows.File.SequenceNumber}
		if sets := removed[at]; len(sets) > 0 {
			rows.Rows, removed[at] = roaring.AndNot(rows.Positions(), sets[0]), sets[1:]
		}
		a.kept = append(a.kept, rows)
	}
	a.kept = scan.Tidy(a.kept)
	return nil
}

// liveRows returns those that the head has of some files.
func (s *stage) liveRows(ctx context.Context, paths map[string]bool, listed map[string][]*file) (live []scan.Span, err error) {
	if len(paths) == 0 || !slices.ContainsFunc(s.manifests, isDeletes) {
		for path := range paths {
			for _, f := range listed[path] {
				live = append(live, scan.Span{File: s.files.File(f.File)})
			}
		}
		return live, nil
	}
	history, err := s.files.History(ctx, []*table.Snapshot{nil, s.head})
	if err != nil {
		return nil, err
	}
	changes, err := history.Changes(ctx, scan.Query{Paths: paths})
	if err != nil {
		return nil, err
	}
	return changes[0].New, nil
}

// arrangeAdditions takes a file of the source as it is if all its rows are added. One of an older spec is written anew,
// since the deletes and overwrites that engines make from now on would miss its partition.
func (s *stage) arrangeAdditions(
	ctx context.Context, a *arrangement, listed map[string][]*file, commits []*table.Snapshot,
) error {
	changes, err := parallel.Map(ctx, commits, s.changeOf)
	if err != nil {
		return err
	}
	added := map[string]*file{}
	for _, change := range changes {
		for _, f := range change.Added {
			added[f.Path] = f
		}
	}
	for _, rows := range a.Add {
		f, isListed := added[rows.File.Path], len(listed[rows.File.Path]) > 0
		switch {
		case f != nil && isListed: // an earlier replay may have expired without a trace
			return ErrConflict.Errorf("The source adds %s, and the target in %s has that file already. Nothing was changed.\n\n"+
				"Start the source branch again, and repeat the writes that the target lacks. "+refs.RestartAdvice, f.Path, s.refs.Name)
		case f != nil && rows.Count() == f.Rows && f.SpecID == s.table.Metadata().DefaultPartitionSpec() && a.TakenIDs.IsEmpty():
			a.Added = append(a.Added, f.addedAgain())
			delete(added, f.Path)
		default:
			a.fresh = append(a.fresh, rows)
		}
	}
	return nil
}

// outdatedDeletes finds the position deletes that are only about files that go, or that get a new vector.
func (s *stage) outdatedDeletes(ctx context.Context, a *arrangement) (outdated []*file, err error) {
	targets := slices.Clone(a.Removed)
	if s.table.Metadata().Version() > 2 {
		targets = slices.AppendSeq(targets, maps.Keys(a.deleted))
	}
	paths := setOf(targets, func(f *file) string { return f.Path })
	candidates, err := s.positionDeletesNear(ctx, targets)
	if err != nil {
		return nil, err
	}
	about, err := parallel.Map(ctx, candidates, s.targetsOf)
	if err != nil {
		return nil, err
	}
	for i, f := range candidates {
		if !slices.ContainsFunc(about[i], func(path string) bool { return !paths[path] }) {
			outdated = append(outdated, f)
		}
	}
	return outdated, nil
}

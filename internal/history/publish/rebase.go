package publish

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/parallel"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/manifest"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// rebase stages a replay of each of the source's commits on the branch's head. For a merge, a conflict is left as a *conflict.
func (s *stage) rebase(ctx context.Context, branch string, r *refs.Rebase) error {
	if err := s.startAt(ctx, r.Onto); err != nil {
		return err
	}
	changes, err := parallel.Map(ctx, r.Replayed, s.changeOf)
	if err != nil {
		return err
	}
	other := &otherSide{stage: s, Rebase: r, branch: branch, skipped: map[string]*conflict{}}
	other.unseen, err = other.findUnseen(ctx, changes)
	if err != nil {
		return err
	}
	for i, source := range r.Replayed {
		change, err := s.replayable(ctx, other, source, changes[i])
		if err == nil && operation(source) == table.OpReplace {
			source, err = s.guardRowIDs(ctx, source, changes[i:], change.Removed)
		}
		c, conflicts := errors.AsType[*conflict](err)
		switch {
		case conflicts && operation(source) == table.OpReplace:
			// A compaction changes no row. An empty snapshot takes its place, and marks it as published.
			for _, f := range changes[i].Added {
				other.skipped[f.Path] = c
			}
			change = turnover{}
		case conflicts && r.Merge == nil:
			return other.explain(ctx, source, c)
		case err != nil:
			return err
		}
		if err := s.replay(ctx, source, change); err != nil {
			return err
		}
	}
	return nil
}

// replayable returns the part of a commit's change to make on the head, or a *conflict.
func (s *stage) replayable(ctx context.Context, other *otherSide, source *table.Snapshot, change turnover) (turnover, error) {
	if err := other.check(ctx, source, change); err != nil {
		return turnover{}, err
	}
	removed, err := s.removalsToReplay(ctx, change)
	if err != nil {
		return turnover{}, err
	}
	live, err := s.find(ctx, s.manifests, idsOf(removed))
	if err != nil {
		return turnover{}, err
	}
	for _, f := range scan.Difference(removed, live, (*file).id).Removed {
		if f.isData() {
			return turnover{}, &conflict{ours: "removes", path: f.Path, theirs: "removed it", evidence: f.Path}
		}
	}
	added, err := s.renumber(ctx, source, change.Added, live)
	return turnover{Added: added, Removed: live}, err
}

// guardRowIDs deals with a compaction whose inputs have other row ids on the head, as each branch gives its own after an upgrade.
// Its output holds the source's ids, and readers trust a compaction to change none. So it is a *conflict, which leaves it out,
// unless a later commit needs its output. Then it is returned as an overwrite. changes are its own and those that follow.
func (s *stage) guardRowIDs(ctx context.Context, source *table.Snapshot, changes []turnover, inputs []*file) (*table.Snapshot, error) {
	onSource := map[string]int64{}
	for _, f := range changes[0].Removed {
		onSource[f.Path] = f.FirstRowID
	}
	at := slices.IndexFunc(inputs, func(f *file) bool { return f.FirstRowID != manifest.Unknown && f.FirstRowID != onSource[f.Path] })
	if at < 0 {
		return source, nil
	}
	for _, later := range changes[1:] {
		touched, err := s.touchedBy(ctx, later)
		if err != nil {
			return source, err
		}
		if slices.ContainsFunc(changes[0].Added, func(f *file) bool { return touched[f.Path] != "" }) {
			overwrite := *source
			overwrite.Summary = &table.Summary{Operation: table.OpOverwrite, Properties: source.Summary.Properties}
			return &overwrite, nil
		}
	}
	return source, &conflict{ours: "rewrites", path: inputs[at].Path, theirs: "gave its rows other ids", evidence: inputs[at].Path}
}

// renumber gives added files their sequence numbers on the head, where inputs are the files that they replace.
// Most take that of their snapshot. A compaction gives its files an older one, so that the deletes which raced with it apply.
func (s *stage) renumber(ctx context.Context, source *table.Snapshot, added, inputs []*file) ([]*file, error) {
	var newestInput int64
	for _, f := range ofContent(inputs, iceberg.EntryContentData) {
		newestInput = max(newestInput, f.SequenceNumber)
	}
	renumbered, checked := make([]*file, len(added)), map[int64]bool{}
	for i, f := range added {
		renumbered[i] = f.addedAgain()
		entry := renumbered[i].Entry
		if f.SequenceNumber >= source.SequenceNumber || f.Content == iceberg.EntryContentPosDeletes {
			continue
		}
		entry.SequenceNumber = max(f.SequenceNumber, newestInput)
		if checked[f.SequenceNumber] && f.isData() {
			continue
		}
		inOrder, err := s.deletesStayLater(ctx, source, f.SequenceNumber, entry.SequenceNumber)
		if err != nil {
			return nil, err
		}
		if !inOrder || !f.isData() {
			return nil, &conflict{ours: "adds", path: f.Path, theirs: "has the commits before it in another order"}
		}
		checked[f.SequenceNumber] = true
	}
	return renumbered, nil
}

// deletesStayLater reports whether the equality deletes that are later than a number on the source are later than another on the head.
func (s *stage) deletesStayLater(ctx context.Context, source *table.Snapshot, there, here int64) (bool, error) {
	manifests, err := s.list(ctx, source)
	if err != nil {
		return false, err
	}
	holdsLater := func(m iceberg.ManifestFile) bool {
		return m.ManifestContent() == iceberg.ManifestContentDeletes && m.SequenceNum() > there
	}
	later, err := s.filesOf(ctx, manifests, holdsLater)
	if err != nil {
		return false, err
	}
	later = slices.DeleteFunc(ofContent(later, iceberg.EntryContentEqDeletes), func(f *file) bool { return f.SequenceNumber <= there })
	onHead, err := s.find(ctx, slices.DeleteFunc(slices.Clone(s.manifests), func(m iceberg.ManifestFile) bool { return !holdsLater(m) }),
		idsOf(later))
	return !slices.ContainsFunc(onHead, func(f *file) bool { return f.SequenceNumber <= here }), err
}

// removalsToReplay returns the files that a commit removes, less the delete files that it dropped
// only because they were unused on its own branch. On the other branch they may still hide rows.
func (s *stage) removalsToReplay(ctx context.Context, change turnover) (removed []*file, err error) {
	touched, err := s.touchedBy(ctx, change)
	if err != nil {
		return nil, err
	}
	for _, f := range change.Removed {
		if f.Content == iceberg.EntryContentEqDeletes {
			continue
		}
		if !f.isData() {
			targets, err := s.targetsOf(ctx, f)
			if err != nil {
				return nil, err
			}
			if slices.ContainsFunc(targets, func(path string) bool { return touched[path] == "" }) {
				continue
			}
		}
		removed = append(removed, f)
	}
	return removed, nil
}

// touchedBy says, for each data file that a change removes or deletes rows from by position, which of the two it does.
func (r *reader) touchedBy(ctx context.Context, change turnover) (map[string]string, error) {
	touched := map[string]string{}
	targets, err := parallel.Map(ctx, ofContent(change.Added, iceberg.EntryContentPosDeletes), r.targetsOf)
	for _, path := range slices.Concat(targets...) {
		touched[path] = "deletes rows from"
	}
	for _, f := range ofContent(change.Removed, iceberg.EntryContentData) {
		touched[f.Path] = "removes"
	}
	return touched, err
}

func ofContent(files []*file, content iceberg.ManifestEntryContent) []*file {
	return slices.DeleteFunc(slices.Clone(files), func(f *file) bool { return f.Content != content })
}

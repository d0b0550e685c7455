package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/parallel"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/manifest"
	"github.com/lakeform/terraform-provider-iceberg/internal/history/merge"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// errByRows ends a stage that replayed files, where only a merge by rows gives the right ones.
var errByRows = errors.New("the merge must go by rows")

// merging is what the attempts at one merge or revert share.
type merging struct {
	*merge.Merge
	// about tells it from that of another decision, or of another schema.
	about  string
	byRows bool
	// edit is the last one that was used, and holders says which manifests list its files.
	edit    *merge.Edit
	holders *memo[bool]
}

// merging returns the state of the merge that repeats some commits, oldest first, or undoes them.
func (s *stage) merging(ctx context.Context, commits []*table.Snapshot, rules refs.Merge, undo bool) (*merging, error) {
	ids := setOf(commits, func(commit *table.Snapshot) int64 { return commit.SnapshotID })
	about := fmt.Sprint(s.table.Metadata().TableUUID(), s.table.Metadata().Version(), s.table.Schema().ID, ids)
	if m := s.cache.merging; m != nil && m.about == about {
		return m, nil
	}
	steps, err := s.stepsOf(ctx, commits)
	if err != nil {
		return nil, err
	}
	if undo {
		slices.Reverse(steps)
		for i, step := range steps {
			steps[i].From, steps[i].To = step.To, step.From
		}
	}
	m, err := merge.New(s.table, steps, rules, scan.Options{Memory: s.files.Memory})
	if err != nil {
		return nil, err
	}
	s.cache.merging = &merging{Merge: m, about: about}
	return s.cache.merging, nil
}

// stepsOf joins each run of commits into one step. It leaves out compactions at the end, which would only have to be read.
func (s *stage) stepsOf(ctx context.Context, commits []*table.Snapshot) (steps []merge.Step, err error) {
	for len(commits) > 0 && operation(commits[len(commits)-1]) == table.OpReplace {
		commits = commits[:len(commits)-1]
	}
	for _, commit := range commits {
		parent, err := s.parentOf(commit)
		if parent == nil && err == nil && !s.refs.IsFirst(commit) { // PyIceberg clears a parent that it expires
			err = parentExpired(commit)
		}
		switch last := len(steps) - 1; {
		case err != nil && operation(commit) == table.OpAppend:
			added, err := s.appendedBy(ctx, commit)
			if err != nil {
				return nil, err
			}
			steps = append(steps, merge.Step{To: commit, Paths: setOf(added, func(f *file) string { return f.Path })})
		case err != nil:
			return nil, err
		case last >= 0 && parent != nil && steps[last].Paths == nil && steps[last].To.SnapshotID == parent.SnapshotID:
			steps[last].To = commit
		default:
			steps = append(steps, merge.Step{From: parent, To: commit})
		}
	}
	return steps, nil
}

// merge stages a publish that may go by rows. It replays files wherever that gives the same rows, since that writes no data.
func (s *stage) merge(ctx context.Context, branch string, r *refs.Rebase) error {
	m, err := s.merging(ctx, r.Replayed, *r.Merge, false)
	if err != nil {
		return err
	}
	if m.byRows {
		err = s.mergeRows(ctx, m, r)
	} else {
		err = s.replayIfSame(ctx, m, branch, r)
	}
	c, conflicts := errors.AsType[*merge.Conflict](err)
	switch {
	case !conflicts:
		return err
	case len(c.Key) == 0:
		return ErrMerge.Errorf("The source changes or deletes %s that %q of %s no longer has: %s. Nothing was changed.\n\n"+
			"The merge has no key, so it can't tell which rows took their place. Set identifier_columns, and choose a side with on_conflict. "+
			"Or start the source branch again, and repeat its writes. "+refs.RestartAdvice, refs.Count(c.Count, "row"), branch, s.refs.Name,
			c.List())
	}
	return ErrMerge.Errorf("The source and %q of %s have changed %s differently: %s. Nothing was changed.\n\n"+
		`Set on_conflict to "source" or "target" to keep that side's rows. Or give those keys the same rows on both branches. `+
		"To give up the source's commits, start it again. "+refs.RestartAdvice,
		branch, s.refs.Name, refs.Count(c.Count, "key"), c.List())
}

func (s *stage) replayIfSame(ctx context.Context, m *merging, branch string, r *refs.Rebase) error {
	err := s.rebase(ctx, branch, r)
	_, m.byRows = errors.AsType[*conflict](err)
	// With no key, only an equality delete can reach a row that the target has changed, and meet no conflict of files.
	if err == nil && !s.preferFiles && (m.Keyed() || s.deletesByKey) {
		m.byRows, err = m.Overlaps(ctx, s.table, s.table.SnapshotByID(int64(r.Onto)))
	}
	if m.byRows {
		return errByRows
	}
	return err
}

// mergeRows adds one snapshot with the net change of all the source's commits.
func (s *stage) mergeRows(ctx context.Context, m *merging, r *refs.Rebase) error {
	change, err := s.changeByRows(ctx, m, r.Onto, r.Replayed)
	if err != nil {
		return err
	}
	summaries := s.refs.MergeSummaries(r.Replayed)
	for _, summary := range summaries[:len(summaries)-1] {
		if err := s.commit(ctx, &table.Summary{Operation: table.OpAppend, Properties: summary}, turnover{}); err != nil {
			return err
		}
	}
	return s.commit(ctx, &table.Summary{Operation: operationOf(change), Properties: summaries[len(summaries)-1]}, change)
}

// revert adds a snapshot that undoes commits.
func (s *stage) revert(ctx context.Context, branch *refs.Ref, r *refs.Revert) error {
	m, err := s.merging(ctx, r.Commits, r.Merge, true)
	if err != nil {
		return err
	}
	// It takes no file as it is: an expiry by another engine deletes a file that some commit has removed, even if it is back.
	change, err := s.changeByRows(ctx, m, branch.Head, nil)
	c, conflicts := errors.AsType[*merge.Conflict](err)
	switch {
	case conflicts && len(c.Key) == 0:
		return ErrMerge.Errorf("Later commits to %q of %s have changed or deleted %s that the revert would remove: %s. Nothing was changed.\n\n"+
			"The revert has no key, so it can't tell which rows took their place. Revert those commits too, "+
			"or set identifier_columns and choose a side with on_conflict.", branch.Name, s.refs.Name, refs.Count(c.Count, "row"), c.List())
	case conflicts:
		return ErrMerge.Errorf("Later commits to %q of %s have changed %s that the revert would change: %s. Nothing was changed.\n\n"+
			`Set on_conflict to "target" to keep the later rows, or to "source" to put back the older ones. Or revert those commits too.`,
			branch.Name, s.refs.Name, refs.Count(c.Count, "key"), c.List())
	case err != nil:
		return err
	}
	return s.commit(ctx, &table.Summary{Operation: operationOf(change), Properties: r.Summary}, change)
}

// operationOf matters to other writers, which look for conflicting deletes only in an overwrite or a delete.
func operationOf(change turnover) table.Operation {
	data := len(ofContent(change.Added, iceberg.EntryContentData))
	switch {
	case data == len(change.Added) && len(change.Removed) == 0:
		return table.OpAppend
	case data == 0:
		return table.OpDelete
	default:
		return table.OpOverwrite
	}
}

// currentEdit returns the edit for the head, and the head's entries of the files that it names.
func (s *stage) currentEdit(ctx context.Context, m *merging) (_ *merge.Edit, listed map[string][]*file, err error) {
	for range 2 {
		edit, err := m.Edit(ctx, s.table, s.head)
		if err != nil {
			return nil, nil, err
		}
		if edit != m.edit {
			m.edit, m.holders = edit, &memo[bool]{}
		}
		listed, err = s.listings(ctx, m.holders, setOf(slices.Concat(edit.Remove, edit.Add), func(s scan.Span) string { return s.File.Path }))
		moved := func(rows scan.Span) bool {
			return !slices.ContainsFunc(listed[rows.File.Path], func(f *file) bool { return f.SequenceNumber == rows.File.SequenceNumber })
		}
		if err != nil || !slices.ContainsFunc(edit.Remove, moved) {
			return edit, listed, err
		}
		m.Forget()
	}
	return nil, nil, ErrReplay.Errorf("The manifests of snapshot %d of %s don't list the files that its rows were read from. "+
		"If one is damaged, restore it.", s.head.SnapshotID, s.refs.Name)
}

// listings finds every entry that the head has of some data files. It keeps only the manifests that have one in memory.
func (s *stage) listings(ctx context.Context, holders *memo[bool], paths map[string]bool) (map[string][]*file, error) {
	holds, err := parallel.Map(ctx, s.manifests, func(ctx context.Context, m iceberg.ManifestFile) (bool, error) {
		if m.ManifestContent() != iceberg.ManifestContentData || isEmpty(m) {
			return false, nil
		}
		return holders.get(m.FilePath(), func() (found bool, err error) {
			err = s.files.Decode(ctx, m.FilePath(), func(data []byte) error {
				return manifest.ReadFiles(describeManifest(m), data, func(f manifest.File, _ *manifest.Stats) { found = found || paths[f.Path] })
			})
			return found, err
		})
	})
	if err != nil {
		return nil, err
	}
	var holding []iceberg.ManifestFile
	for i, m := range s.manifests {
		if holds[i] {
			holding = append(holding, m)
		}
	}
	files, err := s.filesOf(ctx, holding, func(iceberg.ManifestFile) bool { return true })
	listed := map[string][]*file{}
	for _, f := range files {
		if paths[f.Path] {
			listed[f.Path] = append(listed[f.Path], f)
		}
	}
	return listed, err
}

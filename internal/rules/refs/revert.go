package refs

import (
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
)

// ErrRevert is a commit that can't be undone.
const ErrRevert fault.Kind = "Invalid revert"

// Revert is the commits that a new one undoes.
type Revert struct {
	// Commits are oldest first.
	Commits []*table.Snapshot
	Merge   Merge
	// Summary marks the new snapshot, so that no commit is undone twice.
	Summary iceberg.Properties
}

// Revert decides how to undo some of a branch's commits, and keep the others.
// It passes over compactions, which change no row, and the commits that are undone already.
func (t *Table) Revert(branch Ref, ids []ID, merge Merge) (Decision, error) {
	g, history := t.graph(), t.commitsSince(branch.Head, None)
	for _, id := range ids {
		if err := t.checkRevertible(branch, history, id); err != nil {
			return Decision{}, err
		}
	}
	r, origins := &Revert{Merge: merge}, []ID{}
	r.Commits, _ = t.standing(history, func(commit *table.Snapshot) bool {
		return slices.Contains(ids, ID(commit.SnapshotID)) && (commit.Summary == nil || commit.Summary.Operation != table.OpReplace)
	})
	for _, commit := range r.Commits {
		origins = append(origins, g.origins(commit)...)
	}
	after := branch
	if len(r.Commits) == 0 {
		return Decision{Before: &branch, After: &after}, nil
	}
	after.Head, r.Summary = Pending, iceberg.Properties{revertOfKey: idList(origins)}
	return Decision{Before: &branch, After: &after, Revert: r}, nil
}

func (t *Table) checkRevertible(branch Ref, history []*table.Snapshot, id ID) error {
	g := t.graph()
	if !t.has(id) {
		return t.noSnapshot(id)
	}
	if t.Contains(branch.Head, id) {
		return nil
	}
	origin := g.origin(g.byID[id].snapshot)
	if at := slices.IndexFunc(history, func(s *table.Snapshot) bool { return slices.Contains(g.origins(s), origin) }); at >= 0 {
		return ErrRevert.Errorf("Snapshot %s is not in the history of %q in %s, which got that commit as snapshot %d. Give that one.",
			id, branch.Name, t.Name, history[at].SnapshotID)
	}
	return ErrRevert.Errorf("Snapshot %s is not in the history of %q in %s. "+
		"Give one that the data source iceberg_snapshots lists for that ref.",
		id, branch.Name, t.Name)
}

// standing returns the chosen commits of a history, oldest first, that no revert in it has undone, and all that one has.
// A revert does not count if it is itself undone, or chosen.
func (t *Table) standing(history []*table.Snapshot, chosen func(*table.Snapshot) bool) (commits []*table.Snapshot, undone map[ID]bool) {
	undone = map[ID]bool{}
	for _, commit := range slices.Backward(history) {
		switch {
		case !slices.ContainsFunc(t.graph().origins(commit), func(id ID) bool { return !undone[id] }):
		case chosen(commit):
			commits = append(commits, commit)
		default:
			for _, id := range idsIn(summaryOf(commit)[revertOfKey]) {
				undone[id] = true
			}
		}
	}
	slices.Reverse(commits)
	return commits, undone
}

// IsFirst reports whether a snapshot was written on the empty table.
func (t *Table) IsFirst(snapshot *table.Snapshot) bool {
	return t.graph().byID[ID(snapshot.SnapshotID)].startsFromNothing() && Figure(snapshot, "deleted-data-files") == 0
}

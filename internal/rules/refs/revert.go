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
// Unless partial is set, it refuses one half of an overwrite.
func (t *Table) Revert(branch Ref, ids []ID, merge Merge, partial bool) (Decision, error) {
	g, history := t.graph(), t.commitsSince(branch.Head, None)
	_, undone := t.standing(history, func(*table.Snapshot) bool { return false })
	for _, id := range ids {
		if err := t.checkRevertible(branch, history, id); err != nil && !undone[id] {
			return Decision{}, err
		}
	}
	r, origins := &Revert{Merge: merge}, []ID{}
	r.Commits, _ = t.standing(history, func(commit *table.Snapshot) bool {
		return slices.Contains(ids, ID(commit.SnapshotID)) && (commit.Summary == nil || commit.Summary.Operation != table.OpReplace)
	})
	for _, commit := range r.Commits {
		origins = append(append(origins, g.origins(commit)...), ID(commit.SnapshotID))
	}
	slices.Sort(origins)
	if err := t.checkWhole(history, r.Commits, undone); err != nil && !partial {
		return Decision{}, err
	}
	after := branch
	if len(r.Commits) == 0 {
		return Decision{Before: &branch, After: &after}, nil
	}
	after.Head, r.Summary = Pending, iceberg.Properties{revertOfKey: idList(slices.Compact(origins))}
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
	return ErrRevert.Errorf("Snapshot %s is not in the history of %q in %s, or an expiry has cut it off. "+
		"Give one that the data source iceberg_snapshots lists for that ref.", id, branch.Name, t.Name)
}

// checkWhole refuses to undo only the delete, or only the append, in which PyIceberg makes one overwrite.
func (t *Table) checkWhole(history, chosen []*table.Snapshot, undone map[ID]bool) error {
	for i := 1; i < len(history); i++ {
		first, second := history[i-1], history[i]
		half, other := first, second
		if slices.Contains(chosen, second) {
			half, other = second, first
		}
		if slices.Contains(chosen, half) && !slices.Contains(chosen, other) && !undone[t.graph().origin(other)] && t.isOverwrite(first, second) {
			return ErrRevert.Errorf("Snapshots %d and %d of %s were committed together: the first removes rows, and the second adds some. "+
				"To undo only %d would lose or repeat rows. Give both, or set allow_partial.",
				first.SnapshotID, second.SnapshotID, t.Name, half.SnapshotID)
		}
	}
	return nil
}

// isOverwrite reports whether a delete and the append after it came in one commit: the table then had no version between them.
func (t *Table) isOverwrite(first, second *table.Snapshot) bool {
	g := t.graph()
	removes, adds := g.byID[g.origin(first)], g.byID[g.origin(second)]
	if !removes.live() || !adds.live() || adds.parent != removes || Figure(removes.snapshot, "deleted-records") == 0 ||
		removes.snapshot.Summary.Operation == table.OpReplace ||
		adds.snapshot.Summary == nil || adds.snapshot.Summary.Operation != table.OpAppend {
		return false
	}
	from, to, logged := removes.snapshot.TimestampMs, adds.snapshot.TimestampMs, false
	for version := range t.metadata.PreviousFiles() {
		if from <= version.TimestampMs && version.TimestampMs < to {
			return false
		}
		logged = logged || version.TimestampMs < from
	}
	return logged && from < to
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

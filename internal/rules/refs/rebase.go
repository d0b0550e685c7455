package refs

import (
	"slices"

	"github.com/apache/iceberg-go/table"
)

// Rebase is the commits that a publish replays on a branch which has commits of its own.
// Its lists are oldest first, and start where the two histories part, or with the oldest snapshots that are left.
type Rebase struct {
	// Onto is the branch's head.
	Onto ID
	// Replayed are the source's snapshots that the branch lacks.
	Replayed []*table.Snapshot
	// Over are the branch's own snapshots.
	Over []*table.Snapshot
	// Dropped are the source's snapshots that main has held, and has lost to a rollback or a replacement.
	Dropped []*table.Snapshot
	// Link is the newest snapshot of the branch that ties it to the source: a common ancestor or a replay.
	// It is None if only the table's notes, or a common start from the empty table, tie the two.
	Link ID
	// Merge is nil unless the commits may go by rows.
	Merge *Merge
	// ByRows says what such a merge would do, once a plan has found that it is needed.
	ByRows string
	// overlap is a merge among Replayed, some of whose commits the branch has had.
	overlap *table.Snapshot
}

// rebase compares a branch with a source that it does not contain. It reports false if nothing
// links them, since a commit's earlier replay may then have expired.
func (t *Table) rebase(branch Ref, source ID) (r *Rebase, linked bool) {
	if branch.Name != Main {
		return t.compare(branch.Head, source, nil)
	}
	r, linked = t.compare(branch.Head, source, t.held())
	// Terraform plans again during an apply, from the head that it saw first. What main has gained since then was not dropped.
	if head := t.refs[Main].Head; head != branch.Head && len(r.Dropped) > 0 {
		if now, _ := t.compare(head, source, t.held()); len(now.Dropped) == 0 {
			return t.compare(branch.Head, source, nil)
		}
	}
	return r, linked
}

// compare is rebase for any head. held is nil unless the branch is main.
func (t *Table) compare(head, source ID, held *holdings) (r *Rebase, linked bool) {
	g, base := t.graph(), t.Relate(head, source).Base
	ours, theirs := t.commitsSince(head, base), t.commitsSince(source, base)
	copies, links := map[ID]*table.Snapshot{}, map[ID]ID{}
	for _, snapshot := range ours {
		for _, id := range g.origins(snapshot) {
			copies[id] = snapshot
		}
		for _, id := range replayOf(snapshot) {
			links[id] = ID(snapshot.SnapshotID)
		}
	}
	// anchor is the source's newest snapshot that needs no publishing, and nor do its ancestors.
	anchor, fresh := g.byID[source], map[ID]bool{}
	for anchor != nil && anchor.id != base && links[anchor.id] == 0 && !anchor.isEmptyRoot() && (held == nil || !held.whole[anchor]) {
		fresh[anchor.id], anchor = true, anchor.parent
	}

	r = &Rebase{Onto: head, Link: base}
	if anchor != nil && links[anchor.id] != 0 {
		r.Link = links[anchor.id]
	}
	// With no older snapshot left of the branch, a commit that is missing from it may only have expired there.
	fromNothing := len(ours) == 0 || g.byID[ID(ours[0].SnapshotID)].startsFromNothing()
	partial := base == None && !fromNothing
	isCopy := map[*table.Snapshot]bool{}
	for _, snapshot := range theirs {
		copied := copies[g.origin(snapshot)]
		switch {
		case copied != nil:
			isCopy[copied] = true
		case fresh[ID(snapshot.SnapshotID)] && (held == nil || !held.has(snapshot)):
			r.Replayed = append(r.Replayed, snapshot)
		case held != nil && (!partial || g.origin(snapshot) == ID(snapshot.SnapshotID) && IsOlder(ours[0], snapshot)):
			r.Dropped = append(r.Dropped, snapshot)
		}
	}
	r.overlap = partlyHad(r.Replayed, copies, held)
	r.Over = slices.DeleteFunc(slices.Clone(ours), func(s *table.Snapshot) bool { return isCopy[s] })

	// An empty main may have been emptied. Only a source that started empty too, and never reached it, is sure to bring no row back.
	if head == None && len(r.Replayed) > 0 {
		return r, len(r.Replayed) == len(theirs) && g.byID[ID(theirs[0].SnapshotID)].startsEmpty()
	}
	switch {
	case r.Link != None:
		return r, true
	case anchor == nil:
		return r, false
	case len(r.Replayed) == 0:
		return r, true
	case anchor.isEmptyRoot() && len(r.Dropped) == 0 && (len(ours) == 0 || ours[0].ParentSnapshotID == nil):
		return r, true
	default: // a replay is newer than its source, so none of these commits can have one that has expired
		return r, len(ours) > 0 && IsOlder(ours[0], r.Replayed[0])
	}
}

// partlyHad finds a merge, some of whose commits a branch has or has held.
func partlyHad(commits []*table.Snapshot, copies map[ID]*table.Snapshot, held *holdings) *table.Snapshot {
	for _, commit := range commits {
		if slices.ContainsFunc(mergeOf(commit), func(id ID) bool { return copies[id] != nil || held != nil && held.origins[id] }) {
			return commit
		}
	}
	return nil
}

// commitsSince lists the history of head after base, oldest first. An empty first snapshot is in every history already.
func (t *Table) commitsSince(head, base ID) []*table.Snapshot {
	commits := t.between(head, base)
	slices.Reverse(commits)
	if len(commits) > 0 && t.graph().byID[ID(commits[0].SnapshotID)].isEmptyRoot() {
		return commits[1:]
	}
	return commits
}

// Holds reports whether a branch has every commit of source's history, itself or replayed, or has dropped it for good.
func (t *Table) Holds(branch Ref, source ID) bool {
	if t.Contains(branch.Head, source) {
		return true
	}
	r, linked := t.rebase(branch, source)
	return linked && len(r.Replayed) == 0
}

// CheckPin refuses a point that names both a ref and a snapshot which is not that ref's.
// A snapshot that the branch has published passes, since a rebase takes it off its source.
func (t *Table) CheckPin(p Point, branch Ref) error {
	if p.Ref == nil || !p.IsFixed() || !t.has(*p.Snapshot) {
		return nil
	}
	source, err := t.Locate(Point{Ref: p.Ref, Attribute: p.Attribute})
	if err != nil || t.Holds(Ref{Head: source}, *p.Snapshot) || t.Holds(branch, *p.Snapshot) {
		return err
	}
	return ErrNoSnapshot.Errorf("Snapshot %s is not in the history of %q in %s. A restart or a rollback may have taken it off. "+
		"Give one that the data source iceberg_snapshots lists for that ref.", *p.Snapshot, *p.Ref, t.Name).At(p.Attribute)
}

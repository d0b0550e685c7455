package refs

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// The summary properties that mark a snapshot as the replay of another.
const (
	// SourceKey is the snapshot that first made the commit. Iceberg Java's cherry-pick sets it too, and its expiry reads it.
	SourceKey = "source-snapshot-id"
	// originKey held the first snapshot in version 1 of the marks, where SourceKey was the one before the replay.
	originKey = "terraform.origin-snapshot-id"
	// replayOfKey lists the snapshots whose whole history the branch has with this replay. A cherry-pick promises no such thing.
	replayOfKey = "terraform.replay-of"
	// mergeOfKey lists the commits that a merge by rows made as one. SourceKey is the last of them.
	mergeOfKey = "terraform.merge-of"
	// revertOfKey lists the commits that a snapshot undoes.
	revertOfKey = "terraform.revert-of"
	// heldKey says that main had held the commit before it was replayed on another branch.
	heldKey = "terraform.held-by-main"
)

// The summary properties of Iceberg's own write-audit-publish.
const (
	wapIDKey          = "wap.id"
	publishedWapIDKey = "published-wap-id"
)

func summaryOf(snapshot *table.Snapshot) iceberg.Properties {
	if snapshot.Summary == nil {
		return nil
	}
	return snapshot.Summary.Properties
}

// origin names the commit that a snapshot is or replays. All replays of one commit share it.
// A cherry-pick names only its own source, which may be a replay too.
func (g *graph) origin(snapshot *table.Snapshot) ID {
	id := ID(snapshot.SnapshotID)
	for range len(g.byID) { // only corrupt metadata has a loop
		summary := summaryOf(snapshot)
		text := cmp.Or(summary[originKey], summary[SourceKey])
		if text == "" {
			break
		}
		source, err := ParseID(text)
		if err != nil {
			break
		}
		id = source
		if !g.byID[id].live() {
			break
		}
		snapshot = g.byID[id].snapshot
	}
	return id
}

// origins is origin, or all the commits of a merge.
func (g *graph) origins(snapshot *table.Snapshot) []ID {
	if merged := mergeOf(snapshot); merged != nil {
		return merged
	}
	return []ID{g.origin(snapshot)}
}

func replayOf(snapshot *table.Snapshot) []ID { return idsIn(summaryOf(snapshot)[replayOfKey]) }
func mergeOf(snapshot *table.Snapshot) []ID  { return idsIn(summaryOf(snapshot)[mergeOfKey]) }

func idsIn(list string) (ids []ID) {
	for text := range strings.FieldsSeq(list) {
		if id, err := ParseID(text); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

func idList(ids []ID) string { return strings.Trim(fmt.Sprint(ids), "[]") }

// MarkReplay edits a copy of the source's summary into that of its replay.
func (t *Table) MarkReplay(summary iceberg.Properties, source *table.Snapshot) {
	summary[SourceKey] = t.graph().origin(source).String()
	delete(summary, originKey)
	summary[replayOfKey] = strings.TrimSpace(summary[replayOfKey] + " " + ID(source.SnapshotID).String())
	if t.held().has(source) {
		summary[heldKey] = "true"
	}
	publishWapID(summary)
}

// publishWapID does as Iceberg Java does, so that the id names one snapshot.
func publishWapID(summary iceberg.Properties) {
	if id, staged := summary[wapIDKey]; staged {
		summary[publishedWapIDKey] = id
		delete(summary, wapIDKey)
	}
}

func wapID(snapshot *table.Snapshot) string {
	return cmp.Or(summaryOf(snapshot)[wapIDKey], summaryOf(snapshot)[publishedWapIDKey])
}

// loadOf names the write that a snapshot with a wap.id belongs to. PyIceberg overwrites
// in several commits that share a summary, and the first of them is never an append.
func (t *Table) loadOf(snapshot *table.Snapshot) ID {
	first := t.graph().byID[ID(snapshot.SnapshotID)]
	for first.parent.live() && wapID(first.parent.snapshot) == wapID(snapshot) {
		first = first.parent
	}
	if first.snapshot.Summary.Operation == table.OpAppend {
		return t.graph().origin(snapshot)
	}
	return t.graph().origin(first.snapshot)
}

// checkWapIDs refuses a second write under one wap.id, which is a job's retry. commits are oldest first.
func (t *Table) checkWapIDs(branch Ref, commits []*table.Snapshot) error {
	var published map[string]*table.Snapshot
	for _, commit := range commits {
		id := wapID(commit)
		if id == "" || t.held().has(commit) {
			continue
		}
		if published == nil {
			published = map[string]*table.Snapshot{}
			for _, snapshot := range t.between(branch.Head, None) {
				published[wapID(snapshot)] = snapshot
			}
		}
		first := cmp.Or(published[id], commit)
		if t.loadOf(first) != t.loadOf(commit) {
			return ErrWapID.Errorf("Snapshot %d of %s has the wap.id %q, and so has snapshot %d, which comes before it on %q. "+
				"A wap.id is published once, so that a job's retry adds no row twice. Nothing was changed.\n\n"+
				"Roll the source branch back to before snapshot %[1]d, or start it again from %[5]q. Give each load its own wap.id.",
				commit.SnapshotID, t.Name, id, first.SnapshotID, branch.Name)
		}
		published[id] = first
	}
	return nil
}

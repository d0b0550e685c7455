package refs

import (
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// AddsEmptySnapshot reports whether the commit of a decision must add the table's empty snapshot.
func (t *Table) AddsEmptySnapshot(d Decision) bool {
	return (d.NeedsEmptySnapshot() || d.Source != nil && d.After.Head == None || t.addsGuard(d)) && t.emptyRoot() == None
}

// Updates turns a decision about t into one commit, which asserts the heads that it changes.
// added are the snapshots that the decision needs: first any empty one, and then its replays.
func (t *Table) Updates(d Decision, added []*table.Snapshot, nowMs int64) ([]table.Requirement, []table.Update) {
	c := t.newCommit()
	if d.Before != nil && (d.After == nil || d.After.Name != d.Before.Name) {
		c.remove(d.Before.Name)
	}
	for _, snapshot := range added {
		c.readAllRefs() // a commit to any ref would take their sequence numbers
		c.updates = append(c.updates, table.NewAddSnapshotUpdate(snapshot))
	}
	// set puts a ref that has no snapshot at the empty one.
	set := func(ref Ref) {
		if ref.Head == None {
			ref.Head = t.emptyRoot()
		}
		if ref.Head == None {
			ref.Head = ID(added[0].SnapshotID)
		}
		c.set(ref)
	}
	if d.After != nil {
		after := *d.After
		if d.WritesHead() {
			after.Head = ID(added[len(added)-1].SnapshotID)
		}
		// An empty main has no entry in the metadata, and so no place for retention.
		if (d.Before == nil || after != *d.Before) && (after.Name != Main || after.Head != None) {
			set(after)
		}
		if d.Source != nil {
			source := *d.Source
			source.Head = after.Head
			set(source)
		}
		c.noteDecision(d, after.Head, nowMs)
	}
	if t.addsGuard(d) {
		set(*t.Guard().After)
	}
	return c.finish()
}

// commit collects updates, and the names of the refs that they depend on.
type commit struct {
	table   *Table
	read    map[string]bool
	removed map[string]bool
	updates []table.Update
	// notes are the table properties to set.
	notes iceberg.Properties
}

func (t *Table) newCommit() *commit {
	return &commit{table: t, read: map[string]bool{}, removed: map[string]bool{}, notes: iceberg.Properties{}}
}

func (c *commit) readAllRefs() {
	for name := range c.table.refs {
		c.read[name] = true
	}
}

func (c *commit) set(ref Ref) {
	c.read[ref.Name] = true
	c.updates = append(c.updates, table.NewSetSnapshotRefUpdate(ref.Name, int64(ref.Head), table.RefType(ref.Kind),
		ref.MaxRefAgeMs, ref.MaxSnapshotAgeMs, int(ref.MinSnapshotsToKeep)))
}

func (c *commit) remove(name string) {
	c.read[name], c.removed[name] = true, true
	c.updates = append(c.updates, table.NewRemoveSnapshotRefUpdate(name))
}

// noteDecision gives a new branch its record and a renamed one its old record, and notes what main has held.
func (c *commit) noteDecision(d Decision, head ID, nowMs int64) {
	t, name := c.table, d.After.Name
	if d.After.Kind != Branch {
		return
	}
	if d.Before == nil || d.anew {
		c.notes[RecordPrefix+name] = newRecord(nowMs, d.Discards)
	} else if record, ok := t.properties()[RecordPrefix+d.Before.Name]; ok && d.Before.Name != name {
		c.notes[RecordPrefix+name] = record
	}
	switch {
	case d.toMain != nil:
		c.noteBranches(t.mainHoldings(*d.toMain.Snapshot))
		if from := d.toMain.Ref; from == nil || t.refs[*from].Kind != Branch {
			c.noteHeld(Main, heldNote{Snapshot: *d.toMain.Snapshot})
		}
		if d.Source != nil {
			c.noteHeld(d.Source.Name, heldNote{Snapshot: head})
		}
	case name == Main:
		c.noteBranches(t.held())
	case d.Rebase != nil:
		c.noteHeld(name, t.heldOf(d.Rebase.Onto))
	case d.Revert != nil:
		c.noteHeld(name, t.heldOf(d.Before.Head))
	default:
		c.noteHeld(name, t.heldOf(head))
	}
}

func (c *commit) noteBranches(held *holdings) {
	for _, branch := range c.table.List(Branch) {
		if branch.Name != Main && !c.removed[branch.Name] {
			c.noteHeld(branch.Name, held.note(branch.Head))
		}
	}
}

func (c *commit) noteHeld(branch string, note heldNote) {
	if text := note.text(); text != "" {
		c.notes[heldPrefix+branch] = text
	}
}

// finish returns the commit, which is empty if nothing changes. Otherwise it also removes the
// properties of branches that are gone, including those that expired or were dropped elsewhere.
func (c *commit) finish() (requirements []table.Requirement, _ []table.Update) {
	properties, changed := c.table.properties(), maps.Clone(c.notes)
	maps.DeleteFunc(changed, func(key, text string) bool { return properties[key] == text })
	if len(c.updates)+len(changed) == 0 {
		return nil, nil
	}
	var stale []string
	for key := range properties {
		for _, prefix := range []string{RecordPrefix, heldPrefix} {
			name, isOurs := strings.CutPrefix(key, prefix)
			if isOurs && c.notes[key] == "" && (c.removed[name] || c.table.refs[name].Kind != Branch) {
				c.read[name], stale = true, append(stale, key)
			}
		}
	}
	if len(stale) > 0 {
		slices.Sort(stale)
		c.updates = append(c.updates, table.NewRemovePropertiesUpdate(stale))
	}
	if len(changed) > 0 {
		c.updates = append(c.updates, table.NewSetPropertiesUpdate(changed))
	}
	for _, name := range slices.Sorted(maps.Keys(c.read)) {
		var head *int64 // nil asserts that there is no such ref
		if ref, _ := c.table.Lookup(name); ref.Head != None {
			head = new(int64(ref.Head))
		}
		requirements = append(requirements, table.AssertRefSnapshotID(name, head))
	}
	return requirements, c.updates
}

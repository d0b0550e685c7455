package refs

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/iceberg-go/table"
)

// Expiry is what a table's retention rules no longer keep.
type Expiry struct {
	Refs []Ref
	// Snapshots are oldest first.
	Snapshots []*table.Snapshot
	// Unlinked are the branches that stay, but lose the last snapshot that they share with main.
	Unlinked []string
	// Unpublished are the branches among Refs that have commits which main lacks.
	Unpublished []string
}

// Warning says what work the expiry costs. It is empty if none.
func (e Expiry) Warning() string {
	var warnings []string
	if len(e.Unpublished) > 0 {
		warnings = append(warnings, fmt.Sprintf("This expiry removes these branches, which have commits that are not in the history of %q: %q. "+
			"To keep a branch, raise its max_ref_age, or the table's history.expire.max-ref-age-ms, before the expiry.", Main, e.Unpublished))
	}
	if len(e.Unlinked) > 0 {
		warnings = append(warnings, fmt.Sprintf("This expiry removes the history that links %q with these branches, so that they can no longer be published: %q. "+
			"To keep a branch's commits, publish it before the expiry. Otherwise start it again from %[1]q.", Main, e.Unlinked))
	}
	return strings.Join(warnings, "\n\n")
}

// Expired applies the specification's retention rules: each ref's own, or else the table's.
func (t *Table) Expired(nowMs int64) (expiry Expiry, err error) {
	defaults, err := t.defaultRetention()
	if err != nil {
		return expiry, err
	}
	g, kept, reached := t.graph(), map[*node]bool{}, map[*node]bool{}
	olderThan := func(n *node, ageMs int64) bool { return nowMs-n.snapshot.TimestampMs > ageMs }
	for _, name := range slices.Sorted(maps.Keys(t.refs)) {
		ref := t.refs[name]
		head := g.byID[ref.Head]
		if !head.live() {
			continue
		}
		if name != Main && olderThan(head, cmp.Or(ref.MaxRefAgeMs, defaults.MaxRefAgeMs)) {
			expiry.Refs = append(expiry.Refs, ref)
			if ref.Kind == Branch && !head.isEmptyRoot() && !t.Holds(t.refs[Main].Head, ref.Head) {
				expiry.Unpublished = append(expiry.Unpublished, name)
			}
			continue
		}
		if kept[head] = true; ref.Kind == Tag {
			continue
		}
		least, age := cmp.Or(ref.MinSnapshotsToKeep, defaults.MinSnapshotsToKeep), cmp.Or(ref.MaxSnapshotAgeMs, defaults.MaxSnapshotAgeMs)
		for n, count := head, int64(0); n.live() && (count < least || !olderThan(n, age)); n, count = n.parent, count+1 {
			kept[n] = true
		}
		for n := head; n.live() && !reached[n]; n = n.parent {
			reached[n] = true
		}
	}
	for _, n := range g.oldestFirst {
		// A snapshot that is on no branch, such as one that a writer has staged, goes by its age alone.
		if !kept[n] && (reached[n] || olderThan(n, defaults.MaxSnapshotAgeMs)) {
			expiry.Snapshots = append(expiry.Snapshots, n.snapshot)
		}
	}
	expiry.Unlinked = t.unlinked(kept, expiry.Refs)
	return expiry, nil
}

func (t *Table) unlinked(kept map[*node]bool, removed []Ref) (names []string) {
	g, onMain := t.graph(), map[*node]bool{}
	main, exists := t.refs[Main]
	if !exists {
		return nil
	}
	for n := g.byID[main.Head]; kept[n]; n = n.parent {
		onMain[n] = true
	}
	for _, branch := range t.List(Branch) {
		n := g.byID[branch.Head]
		for kept[n] && !onMain[n] {
			n = n.parent
		}
		stays := !slices.ContainsFunc(removed, func(r Ref) bool { return r.Name == branch.Name })
		if stays && !onMain[n] && g.byID[t.Relate(branch.Head, main.Head).Base].live() {
			names = append(names, branch.Name)
		}
	}
	return names
}

func (t *Table) defaultRetention() (Retention, error) {
	if text, set := t.properties()["gc.enabled"]; set && !strings.EqualFold(text, "true") {
		return Retention{}, ErrRetention.Errorf("%s has gc.enabled = %q, which says that other tables may use its files. Nothing was expired. "+
			"If no other table does, set it to true.", t.Name, text)
	}
	r := Retention{MaxRefAgeMs: math.MaxInt64, MaxSnapshotAgeMs: (5 * 24 * time.Hour).Milliseconds(), MinSnapshotsToKeep: 1}
	for key, rule := range map[string]*int64{
		"history.expire.max-ref-age-ms": &r.MaxRefAgeMs, "history.expire.max-snapshot-age-ms": &r.MaxSnapshotAgeMs, "history.expire.min-snapshots-to-keep": &r.MinSnapshotsToKeep,
	} {
		text, set := t.properties()[key]
		if !set {
			continue
		}
		var err error
		if *rule, err = strconv.ParseInt(text, 10, 64); err != nil || *rule < 0 {
			return r, ErrRetention.Errorf("The property %s of %s is %q. Set it to a whole number that is not negative, or remove it.", key, t.Name, text)
		}
	}
	return r, nil
}

// ExpiryUpdates turns an expiry into one commit. It asserts every ref, since one that
// moved back could need a snapshot that it removes.
func (t *Table) ExpiryUpdates(expiry Expiry) ([]table.Requirement, []table.Update) {
	c := commit{table: t, read: map[string]bool{}}
	c.readAllRefs()
	var records []string
	for _, ref := range expiry.Refs {
		c.updates = append(c.updates, table.NewRemoveSnapshotRefUpdate(ref.Name))
		if _, has := t.properties()[RecordPrefix+ref.Name]; has {
			records = append(records, RecordPrefix+ref.Name)
		}
	}
	if len(records) > 0 {
		c.updates = append(c.updates, table.NewRemovePropertiesUpdate(records))
	}
	if len(expiry.Snapshots) > 0 {
		ids := make([]int64, len(expiry.Snapshots))
		for i, snapshot := range expiry.Snapshots {
			ids[i] = snapshot.SnapshotID
		}
		c.updates = append(c.updates, table.NewRemoveSnapshotsUpdate(ids, false))
	}
	return c.requirements(), c.updates
}

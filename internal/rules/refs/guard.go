package refs

import "math"

// While main is a table's only ref, Iceberg Java up to 1.9.2 deletes the files that an expired snapshot added
// unless it finds that snapshot in main's history. A replay shares its original's files, so that would delete
// rows of main. With a second ref it checks which files are in use. The guard is that ref. It tags an empty
// snapshot, and so keeps no data.

// GuardTag is the guard's name.
const GuardTag = "terraform.expiry-guard"

// Guard decides how to add the guard, unless the table has it.
func (t *Table) Guard() Decision {
	if _, exists := t.Lookup(GuardTag); exists {
		return Decision{}
	}
	// With an age of its own, the table's history.expire.max-ref-age-ms does not remove it.
	return Decision{After: &Ref{Name: GuardTag, Kind: Tag, Head: t.emptyRoot(), Retention: Retention{MaxRefAgeMs: math.MaxInt64}}}
}

// addsGuard reports whether the commit of a decision must add the guard.
func (t *Table) addsGuard(d Decision) bool {
	if _, exists := t.Lookup(GuardTag); exists {
		return false
	}
	if d.Rebase != nil {
		return true
	}
	if d.Before == nil || d.After != nil && !d.Restarts {
		return false
	}
	heads := t.Heads()
	delete(heads, d.Before.Name)
	if d.After != nil {
		heads[d.After.Name] = d.After.Head
	}
	return t.exposure(heads, nil) == exposed
}

// exposure says whether old versions of Iceberg Java could take files of main for those of a snapshot outside its history.
type exposure int

const (
	safe exposure = iota
	// latent means that they could once another ref is dropped.
	latent
	exposed
)

// exposure judges the table as it will be with some heads, and without some snapshots.
func (t *Table) exposure(heads map[string]ID, expired map[*node]bool) exposure {
	g, onMain := t.graph(), map[*node]bool{}
	var oldest *node
	for n := g.byID[heads[Main]]; n.live() && !expired[n]; n = n.parent {
		onMain[n], oldest = true, n
	}
	origins := map[ID]int{}
	for _, n := range g.oldestFirst {
		for _, id := range g.origins(n.snapshot) {
			origins[id]++
		}
	}
	reached := t.reached(heads)
	result := safe
	for _, n := range g.oldestFirst {
		if onMain[n] || expired[n] || n.isEmptyRoot() {
			continue
		}
		// Expiry hides whether a snapshot from before main's oldest was on main, or was replayed there.
		hidden := oldest != nil && IsOlder(n.snapshot, oldest.snapshot) && !oldest.startsFromNothing()
		switch {
		case g.origin(n.snapshot) != n.id || origins[n.id] > 1 || hidden && !reached[n]:
			return exposed
		case hidden:
			result = latent
		}
	}
	return result
}

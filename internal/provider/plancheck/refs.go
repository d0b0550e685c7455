package plancheck

import (
	"maps"
	"sync"

	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

// Refs is what the run will do to the refs of one table.
type Refs struct {
	mu sync.Mutex
	// heads are those that the run will set, and dropped the refs that it will remove.
	heads   map[string]refs.ID
	dropped map[string]bool
	// renamed holds the new name of each ref that the run will rename.
	renamed map[string]string
}

// Refs returns the forecast for the table with this UUID.
func (r *Run) Refs(uuid string) *Refs { return r.refs.of(uuid) }

// WillSet notes the head that the run gives a ref. It may be refs.Pending.
func (r *Refs) WillSet(name string, head refs.ID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	put(&r.heads, name, head)
}

// WillDrop notes that the run removes a ref.
func (r *Refs) WillDrop(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	put(&r.dropped, name, true)
}

// WillRename notes that the run renames a ref.
func (r *Refs) WillRename(from, to string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	put(&r.dropped, from, true)
	put(&r.renamed, from, to)
}

// FollowsRename reports whether two points are one ref, before and after the run renames it.
func (r *Refs) FollowsRename(before, after refs.Point) bool {
	if before.Ref == nil || after.Ref == nil {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	name, renamed := r.renamed[*before.Ref]
	return renamed && name == *after.Ref
}

// Planned returns the heads that WillSet noted.
func (r *Refs) Planned() map[string]refs.ID {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.heads)
}

// Outcome is every head of t after the changes planned so far.
func (r *Refs) Outcome(t *refs.Table) map[string]refs.ID {
	r.mu.Lock()
	defer r.mu.Unlock()
	heads := t.Heads()
	maps.DeleteFunc(heads, func(name string, _ refs.ID) bool { return r.dropped[name] })
	for name, head := range r.heads {
		if head != refs.Pending {
			heads[name] = head
		}
	}
	return heads
}

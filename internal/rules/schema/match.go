package schema

import (
	"maps"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
)

// Target is the wanted fields, each tied to the owned field that it continues. It does
// not depend on the table, so it is the same whenever it is made.
type Target struct {
	// root's fields have an id if they continue one, and a renamedFrom only if that is still to do.
	root *field
	// owned has the ids that are dropped unless a wanted field continues them.
	owned map[int]bool
	// released has the paths to let go of instead of dropping them.
	released map[string]bool
	imported bool
}

// Match ties the declared fields to those of prior. The paths in released leave
// management without being dropped.
func (d *Declaration) Match(prior Owned, released []dotted.Name) (*Target, error) {
	before, err := prior.declaration()
	if err != nil {
		return nil, err
	}
	t := newTarget(d, prior)
	for _, path := range released {
		t.released[path.String()] = true
		delete(t.owned, prior.IDs[path.String()])
	}
	return t, newMatcher(prior.Memory).children(t.root, before.root)
}

func newTarget(d *Declaration, prior Owned) *Target {
	t := &Target{root: d.root.clone(), owned: make(map[int]bool, len(prior.IDs)), released: map[string]bool{}, imported: prior.Imported}
	for _, id := range prior.IDs {
		t.owned[id] = true
	}
	return t
}

// IDs has the id of every declared path, or 0 where only the apply can tell.
func (t *Target) IDs() map[string]int { return t.root.ids() }

type matcher struct {
	declared map[int]string
	done     map[Rename]bool
}

func newMatcher(memory Memory) matcher {
	m := matcher{declared: memory.Declared, done: map[Rename]bool{}}
	for _, rename := range memory.Done {
		m.done[rename] = true
	}
	return m
}

func (m matcher) children(want, prior *field) error {
	if want.kind != prior.kind || len(want.children) == 0 {
		return nil
	}
	named := m.names(want, prior)
	continues := make(map[*field]*field, len(want.children))
	for _, child := range want.children {
		child.renamedFrom = m.pending(want.id, child, named)
		from, old := child.findByFormerName(named)
		if old == nil {
			continue
		}
		if rival := continues[old]; rival != nil {
			return ErrRename.Errorf("Both %s and %s are renamed from %q, and a field has one name. Remove renamed_from from one of them.", rival.path(), child.path(), from)
		}
		continues[old], child.id = child, old.id
	}
	for _, child := range want.children {
		if old := named[child.name]; child.id == 0 && old != nil && continues[old] == nil {
			continues[old], child.id = child, old.id
		}
	}
	for _, old := range prior.children {
		if child := continues[old]; child != nil {
			if err := m.children(child, old); err != nil {
				return err
			}
		}
	}
	return nil
}

// pending returns the former names that may still be in use. Once one rename of a history has happened, so have the older ones.
func (m matcher) pending(parent int, child *field, named map[string]*field) []string {
	for i, from := range child.renamedFrom {
		// Only the newest name may take the place of a field that exists, as in a swap.
		if from == child.name || m.done[Rename{parent, from, child.name}] || i > 0 && named[child.name] != nil {
			return child.renamedFrom[:i]
		}
	}
	return child.renamedFrom
}

// findByFormerName finds the field that has the newest of f's former names.
func (f *field) findByFormerName(named map[string]*field) (string, *field) {
	for _, from := range f.renamedFrom {
		if old := named[from]; old != nil {
			return from, old
		}
	}
	return "", nil
}

// names indexes prior's children by the names that the configuration knows them by. A
// field that another engine renamed goes by its old name, until the configuration follows.
func (m matcher) names(want, prior *field) map[string]*field {
	named := prior.byName()
	if len(m.declared) == 0 || followsNames(want, prior) {
		return named
	}
	former := map[string]*field{}
	for _, child := range prior.children {
		if name, ok := m.declared[child.id]; ok {
			former[name] = child
		}
	}
	wanted := want.byName()
	followed := func(_ string, f *field) bool { return wanted[f.name] != nil && former[f.name] == nil }
	stillFormer := maps.Clone(former)
	maps.DeleteFunc(stillFormer, followed)
	maps.Copy(named, stillFormer)
	return named
}

// followsNames reports whether want has all of prior's present names, in their order.
func followsNames(want, prior *field) bool {
	rest := prior.children
	for _, child := range want.children {
		if len(rest) > 0 && rest[0].name == child.name {
			rest = rest[1:]
		}
	}
	return len(rest) == 0
}

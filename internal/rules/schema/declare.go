package schema

import (
	"cmp"
	"errors"
	"slices"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
)

// Declaration is the fields that a list of entries declares.
type Declaration struct {
	root    *field
	entries []entry
}

// Declare puts entries together. A field's place among its siblings is its place in
// its parent's type expression, and after those, the place of its entry.
func Declare(columns []Column) (*Declaration, error) {
	if len(columns) > 2*MaxFields {
		return nil, errTooWide()
	}
	d := &Declaration{root: rootOf(nil), entries: make([]entry, len(columns))}
	var refused refusals
	parentsFirst := make([]*entry, len(columns))
	for i, column := range columns {
		e, err := column.parse()
		if errors.Is(err, ErrLimit) {
			return nil, err
		}
		if err == nil && e.path == nil {
			err = ErrColumn.Errorf("Entry %d of columns has no name. Give it one.", i+1)
		}
		refused.add(err)
		d.entries[i], parentsFirst[i] = e, &d.entries[i]
	}
	if len(refused) > 0 {
		return nil, refused.err()
	}
	slices.SortStableFunc(parentsFirst, func(a, b *entry) int { return cmp.Compare(len(a.path), len(b.path)) })
	b := declarer{root: d.root, index: map[place]*field{}, entered: map[*field]bool{}}
	for _, e := range parentsFirst {
		if err := b.place(e); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// Equal reports whether two declarations say the same, in whatever spelling.
func (d *Declaration) Equal(other *Declaration) bool { return d.root.same(other.root) }

// Paths lists every declared field, parents first.
func (d *Declaration) Paths() []string {
	var paths []string
	d.root.paths("", func(path string, _ *field) { paths = append(paths, path) })
	return paths
}

type place struct {
	parent *field
	name   string
}

type declarer struct {
	root    *field
	index   map[place]*field
	entered map[*field]bool
}

func (b *declarer) place(e *entry) error {
	parent, last := b.root, len(e.path)-1
	for i, name := range e.path {
		next := b.index[place{parent, name}]
		switch {
		case next != nil && !next.isKey():
			parent, e.target = next, next
			continue
		case parent.kind != structKind:
			return parent.explainBadStep(e.path, i)
		case i < last:
			return ErrNoColumn.Errorf(`%s lies below %s, which columns does not declare.%s Add { name = %q, type = "struct" }, or correct the name.`,
				e.path, e.path[:i+1], parent.nearChild(name), e.path[:i+1].String())
		case e.declared == nil:
			return ErrColumn.Errorf("Column %s has no type, and no parent's type declares it.%s Give it a type, or correct the name.", e.path, parent.nearChild(name))
		}
		e.target, e.declared.name = e.declared, name
		parent.adopt(e.declared)
		if err := b.register(e.declared, len(e.path)); err != nil {
			return err
		}
	}
	if b.entered[e.target] {
		return ErrDuplicate.Errorf("columns has two entries for %s. Merge them, or rename one.", e.path)
	}
	if e.declared != nil && e.declared != e.target {
		return ErrDuplicate.Errorf("Column %s has a type of its own, but its parent's type declares it already. Remove one of the two.", e.path)
	}
	b.entered[e.target] = true
	return about(e.Column[KeyName], e.refine())
}

func (f *field) nearChild(name string) string {
	names := make([]string, len(f.children))
	for i, child := range f.children {
		names[i] = dotted.Quote(child.name)
	}
	return didYouMean(name, names)
}

func (b *declarer) register(f *field, depth int) error {
	if b.index[place{f.parent, f.name}] = f; len(b.index) > MaxFields {
		return errTooWide()
	}
	if depth > MaxDepth {
		return errTooDeep()
	}
	for _, child := range f.children {
		if err := b.register(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// refine gives the target what the entry says beside its type.
func (e *entry) refine() (err error) {
	f := e.target
	if text, ok := e.Column[KeyRequired]; ok {
		if f.required && text == "false" {
			return ErrColumn.Errorf("its type says NOT NULL, but required is false. Remove one of the two.")
		}
		f.required = text == "true"
	}
	for _, key := range []string{KeyDoc, KeyDefault, KeyRenamedFrom} {
		if e.Column[key] != "" && !f.named() {
			return ErrColumn.Errorf("the %s of a %s can't have %s. Set it on the %[2]s, or on a field inside.", f.name, f.parent.kind, key)
		}
	}
	f.doc, f.renamedFrom = cmp.Or(e.Column[KeyDoc], f.doc), e.renamedFrom
	if text, ok := e.Column[KeyDefault]; ok && f.named() {
		f.writeDefault, err = parseDefault(f.leaf, text)
	}
	return err
}

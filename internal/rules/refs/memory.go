package refs

import (
	"cmp"
	"maps"
)

// Memory is what a resource keeps in its private state, from a refresh to the plans that follow.
// Terraform plans again when it applies, and the two plans must agree however the
// table has moved, so both take the heads of other refs from here.
type Memory struct {
	// Heads are the heads that the refresh saw, or that the same run will set.
	Heads map[string]storedID `json:"heads,omitempty"`
	// Rest is set if Heads leaves refs out. Their heads are found by rewinding to it.
	Rest *Watermark `json:"rest,omitempty"`
	// Held is the last fast-forward target that was seen in the branch's history.
	Held *storedID `json:"held,omitempty"`
	// Lost is the snapshot of a tag that something else has removed.
	Lost *ID `json:"lost,omitempty"`
	// Inherited are the rules that the ref had when it was taken over, and that the user does not name.
	Inherited Retention `json:"inherited,omitzero"`
}

// storedID is an ID that is a number in JSON, as version 1 of the private state has it.
type storedID int64

// fewRefs bounds what one resource remembers, so that state grows linearly with the
// refs of a table. A table has only one main, so its resource remembers them all.
const fewRefs = 32

// Observe notes the table as a refresh of ref sees it. A refresh can't see the new
// configuration, so it notes more than the present target. planned holds the heads
// that the run will set.
func (m *Memory) Observe(t *Table, ref Ref, target Point, planned map[string]ID) {
	if to, err := t.Locate(target); err == nil && !target.IsZero() && to.Known() && t.Holds(ref, to) {
		m.Held = new(storedID(to))
	}
	m.Heads, m.Rest = map[string]storedID{}, nil
	for _, heads := range []map[string]ID{t.Heads(), planned} {
		for name, head := range heads {
			m.Heads[name] = storedID(head)
		}
	}
	if ref.Name != Main && len(m.Heads) > fewRefs {
		followed := cmp.Or(target.Ref, new(Main))
		maps.DeleteFunc(m.Heads, func(name string, _ storedID) bool { return name != Main && name != *followed })
		m.Rest = new(t.Watermark())
	}
}

// Update is Table.Update with the heads that the refresh saw. planned is as for Observe.
func (m Memory) Update(t *Table, current Ref, r Request, planned map[string]ID) (Decision, error) {
	r.Start, r.Target = m.pin(t, r.Start, planned), m.pin(t, r.Target, planned)
	if seen, known := m.Heads[current.Name]; known && r.Merge != nil && r.Start.IsZero() {
		r.Merge = r.Merge.PlannedOn(ID(seen))
	}
	decision, err := t.Update(current, r)
	if err != nil && r.Start.IsZero() && m.settled(t, current.Head, r.Target) {
		r.Target = Point{}
		return t.Update(current, r)
	}
	return decision, err
}

// Resolve is Update for the apply. A head that the plan could not know is read from the table.
func (m Memory) Resolve(t *Table, current Ref, r Request, planned map[string]ID) (Decision, error) {
	heads := maps.Clone(m.Heads)
	for name := range planned {
		if _, remembered := heads[name]; !remembered {
			m.Rest = nil
		}
	}
	maps.DeleteFunc(heads, func(_ string, head storedID) bool { return ID(head) == Pending })
	m.Heads = heads
	return m.Update(t, current, r, nil)
}

// Pins reports whether the apply is held to the snapshot that a point names now.
func (m Memory) Pins(t *Table, p Point, planned map[string]ID) bool {
	return m.pin(t, p, planned).IsFixed()
}

func (m Memory) pin(t *Table, p Point, planned map[string]ID) Point {
	if p.Ref == nil || p.Snapshot != nil {
		return p
	}
	if head, remembered := m.Heads[*p.Ref]; remembered {
		return p.Pin(ID(head))
	}
	if _, moves := planned[*p.Ref]; moves {
		return p.Pin(Pending)
	}
	if ref, found := t.Lookup(*p.Ref); found && m.Rest != nil {
		return p.Pin(t.Rewind(ref.Head, *m.Rest))
	}
	return p
}

// settled reports whether the branch is known to have reached target, though expiry
// has since removed the proof. Without it a finished fast-forward would start to fail.
func (m Memory) settled(t *Table, head ID, target Point) bool {
	if m.Held == nil || target.Snapshot == nil || *target.Snapshot != ID(*m.Held) || head == None {
		return false
	}
	return !t.has(*target.Snapshot) || t.Relate(head, *target.Snapshot).Base == None
}

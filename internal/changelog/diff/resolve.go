package diff

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// place is a row of a step: its span (the old ones first) and its position. Of two rows
// on one side, the greater place was written later.
type place uint64

func placeOf(span int, position uint32) place { return place(span)<<32 | place(position) }

func (p place) span() int        { return int(p >> 32) }
func (p place) position() uint32 { return uint32(p) }

// Verdict is the rows of one span that are events.
type Verdict struct {
	scan.Span
	// Gone means that they are deletes. Otherwise they are inserts, apart from Updates, which may be nil.
	Gone    bool
	Updates *roaring.Bitmap
	// Repeated are the rows whose keys were found to have others too. It may be nil.
	Repeated *roaring.Bitmap
	// Replaced are the rows of an old span that updates take the place of. They are no events. It may be nil.
	Replaced *roaring.Bitmap

	dropped, updated, replaced scan.Positions
}

// Outcome is the events of one step.
type Outcome struct {
	// Verdicts has one for each span.
	Verdicts []Verdict
	// Duplicates counts the new rows that lost to a later row of their key.
	Duplicates int64
	// CarriedOver means that some rows cancelled.
	CarriedOver bool

	olds         int // how many of the verdicts are of the old side
	keyed        bool
	slots, links []int32
	group        []record
}

func (o *Outcome) drop(p place) {
	v := &o.Verdicts[p.span()]
	v.dropped.Add(p.position(), v.File)
}

// settle takes the dropped rows out of the verdicts.
func (o *Outcome) settle() {
	o.slots, o.links, o.group = nil, nil, nil
	for i := range o.Verdicts {
		v := &o.Verdicts[i]
		if dropped := v.dropped.Set(); dropped != nil {
			v.Rows = v.Positions()
			v.Rows.AndNot(dropped)
		}
		v.Updates, v.dropped, v.updated = v.updated.Set(), scan.Positions{}, scan.Positions{}
		v.Replaced, v.replaced = v.replaced.Set(), scan.Positions{}
	}
}

// resolve judges the records that share a key. A record alone is an insert or a delete already.
func (o *Outcome) resolve(all []record) {
	size := 1 << bits.Len(uint(len(all)+len(all)/3))
	o.slots = append(o.slots[:0], make([]int32, size)...)
	o.links = append(o.links[:0], make([]int32, len(all))...)
	var shared []int32 // slots
	for i := range all {
		slot := int(all[i].key.A) & (size - 1)
		for o.slots[slot] != 0 && all[o.slots[slot]-1].key != all[i].key {
			slot = (slot + 1) & (size - 1)
		}
		if last := o.slots[slot]; last != 0 {
			o.links[i] = last
			if o.links[last-1] == 0 {
				shared = append(shared, int32(slot))
			}
		}
		o.slots[slot] = int32(i + 1)
	}
	for _, slot := range shared {
		o.group = o.group[:0]
		for link := o.slots[slot]; link != 0; link = o.links[link-1] {
			o.group = append(o.group, all[link-1])
		}
		o.judge(o.group)
	}
}

// rivals is the rows of one key and one kind.
type rivals struct {
	count int64
	last  place
}

func (r *rivals) add(p place) { r.count, r.last = r.count+1, max(r.last, p) }

// judge decides one key, the same way whatever order its records came in.
func (o *Outcome) judge(group []record) {
	// A carry-over that moved is by far the most common group.
	if a, b := &group[0], &group[1]; len(group) == 2 && a.row == b.row && (a.span() < o.olds) != (b.span() < o.olds) {
		o.drop(a.place)
		o.drop(b.place)
		o.CarriedOver = true
		return
	}
	slices.SortFunc(group, func(a, b record) int {
		return cmp.Or(cmp.Compare(a.row.A, b.row.A), cmp.Compare(a.row.B, b.row.B), cmp.Compare(a.place, b.place))
	})
	var gone, come rivals
	for rest := group; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].row == rest[0].row {
			n++
		}
		o.cancel(rest[:n], &gone, &come)
		rest = rest[n:]
	}
	if !o.keyed || gone.count+come.count == 0 {
		return
	}
	winner := gone.last
	if come.count > 0 {
		winner, o.Duplicates = come.last, o.Duplicates+come.count-1
	}
	for _, rec := range group {
		if rec.place != winner {
			o.drop(rec.place)
		}
	}
	if v := &o.Verdicts[winner.span()]; gone.count > 0 && come.count > 0 {
		v.updated.Add(winner.position(), v.File)
		old := &o.Verdicts[gone.last.span()]
		old.replaced.Add(gone.last.position(), old.File)
	}
}

// cancel pairs off equal rows, the earliest of each side first, and sorts the rest into rivals.
func (o *Outcome) cancel(equal []record, gone, come *rivals) {
	olds := 0
	for olds < len(equal) && equal[olds].span() < o.olds {
		olds++
	}
	pairs := min(olds, len(equal)-olds)
	for i, rec := range equal {
		switch {
		case i < pairs, olds <= i && i < olds+pairs:
			o.drop(rec.place)
			o.CarriedOver = true
		case i < olds:
			gone.add(rec.place)
		default:
			come.add(rec.place)
		}
	}
}

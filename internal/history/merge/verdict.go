package merge

import (
	"iter"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/lakeform/terraform-provider-iceberg/internal/format/manifest"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/rowhash"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// runsOf yields the neighbours that have the same hash.
func runsOf(records []record, hashOf func(*record) rowhash.Hash) iter.Seq[[]record] {
	return func(yield func([]record) bool) {
		for len(records) > 0 {
			n := 1
			for n < len(records) && hashOf(&records[n]) == hashOf(&records[0]) {
				n++
			}
			if !yield(records[:n]) {
				return
			}
			records = records[n:]
		}
	}
}

// value is the records of equal rows.
type value struct {
	records []record
	// change is how many such rows the target gains.
	change int
}

// since counts the rows that each side has gained since the start of a step.
func (v value) since(step int32) (source, target int) {
	var counts [4]int
	for _, r := range v.records {
		if r.step == step {
			counts[r.side]++
		}
	}
	return counts[sourceAdded] - counts[sourceRemoved], counts[targetAdded] - counts[targetRemoved]
}

// inTarget finds the target's rows: those that it wrote, and those that the source removed and it did not.
// Several steps may name one row, and a file that is listed twice has each of its rows twice.
func (v value) inTarget() (rows []record) {
	type sighting struct {
		place
		step int32
	}
	seen, most := map[sighting]int{}, map[place]int{}
	for _, r := range v.records { // those that the target removed come first
		at := sighting{r.place, r.step}
		if r.side == targetRemoved {
			seen[at]--
		} else if r.side != sourceAdded {
			seen[at]++
			if seen[at] > most[r.place] {
				most[r.place], rows = seen[at], append(rows, r)
			}
		}
	}
	return rows
}

// verdict collects the decisions about all keys.
type verdict struct {
	*pass
	Counts
	sources        []scan.Span
	removed, added picks
	overlaps       bool
	// byKeys means that a value stands for all old rows of its key, or for all new ones.
	byKeys bool
	// replacedIDs are the row ids that either side took out of their files, and which may so have gone to another row.
	replacedIDs, freedIDs, addedIDs *roaring64.Bitmap

	// unresolved counts the conflicts that stop the merge, and examples are the first few.
	unresolved int64
	examples   []place
	// surprises counts the unaudited keys that would change.
	surprises int64

	values []value
	turns  []int32
}

func newVerdict(p *pass, files []scan.Span, byKeys bool) *verdict {
	return &verdict{
		pass: p, sources: files, byKeys: byKeys, removed: make(picks, len(files)), added: make(picks, len(files)),
		replacedIDs: roaring64.New(), freedIDs: roaring64.New(), addedIDs: roaring64.New(),
	}
}

// decide takes the sorted records of one key.
func (v *verdict) decide(group []record) {
	v.values, v.turns = v.values[:0], v.turns[:0]
	for _, r := range group {
		if r.side == sourceAdded || r.side == sourceRemoved {
			v.turns = append(v.turns, r.step)
		}
	}
	if len(v.turns) == 0 {
		return
	}
	for equal := range runsOf(group, func(r *record) rowhash.Hash { return r.row }) {
		v.values = append(v.values, value{records: equal})
	}
	slices.Sort(v.turns)
	conflicts := false
	for _, step := range slices.Compact(v.turns) {
		conflicts = v.take(step) || conflicts
	}
	switch {
	case conflicts && v.rules.OnConflict != refs.KeepSource && v.rules.OnConflict != refs.KeepTarget, !v.apply():
		v.refuse(group)
	case conflicts:
		v.Conflicts++
	}
}

// take works one step into the changes of a key's values. It reports whether the step conflicts.
func (v *verdict) take(step int32) (conflicts bool) {
	if !v.Keyed() {
		source, _ := v.values[0].since(step)
		v.values[0].change += source
		return false
	}
	var changed, moved, differs bool
	for _, value := range v.values {
		source, target := value.since(step)
		target += value.change // as the earlier steps leave it
		changed, moved, differs = changed || source != 0, moved || target != 0, differs || source != target
	}
	conflicts, v.overlaps = changed && moved && differs, v.overlaps || changed && moved
	if changed && (!conflicts || v.rules.OnConflict == refs.KeepSource) {
		for i, value := range v.values {
			source, target := value.since(step)
			v.values[i].change = source - target
		}
	}
	return conflicts
}

// apply picks the rows that make the changes of a key's values. It reports false if the target lacks one to remove,
// or if it can't tell which.
func (v *verdict) apply() bool {
	var gained, lost int64
	for _, value := range v.values {
		for _, r := range value.records {
			if r.side == sourceRemoved || r.side == targetRemoved {
				note(v.replacedIDs, r)
			}
		}
		if value.change > 0 { // the records that come first are the source's
			v.added.add(value.records[:value.change], v.addedIDs)
			gained += int64(value.change)
		} else if value.change < 0 {
			live := value.inTarget()
			if len(live) < -value.change || v.byKeys && len(live) > -value.change {
				return false
			}
			v.removed.add(live[:-value.change], v.freedIDs)
			lost -= int64(value.change)
		}
	}
	updated := min(gained, lost)
	v.Inserted, v.Updated, v.Deleted = v.Inserted+gained-updated, v.Updated+updated, v.Deleted+lost-updated
	switch key := v.values[0].records[0].key; {
	case gained+lost == 0 && v.noting != nil:
		v.noting.Add(key)
	case gained+lost > 0 && v.unaudited != nil && v.unaudited.Number(key) >= 0:
		v.surprises++
	}
	return true
}

func note(ids *roaring64.Bitmap, r record) {
	if r.rowID != manifest.Unknown {
		ids.Add(uint64(r.rowID))
	}
}

func (v *verdict) refuse(group []record) {
	const mostExamples = 5
	v.unresolved++
	v.examples = append(v.examples, slices.MinFunc(group, func(a, b record) int { return a.compare(b.place) }).place)
	slices.SortFunc(v.examples, place.compare)
	v.examples = v.examples[:min(len(v.examples), mostExamples)]
}

func (v *verdict) edit() *Edit {
	v.replacedIDs.AndNot(v.freedIDs)
	return &Edit{
		Remove: v.removed.spans(v.sources), Add: v.added.spans(v.sources),
		TakenIDs: roaring64.And(v.replacedIDs, v.addedIDs), Counts: v.Counts,
	}
}

// picks are rows by the numbers of their files. A row that is picked again goes into another set of its file.
type picks [][]*roaring.Bitmap

func (p picks) add(rows []record, ids *roaring64.Bitmap) {
	for _, r := range rows {
		note(ids, r)
		if !slices.ContainsFunc(p[r.file], func(set *roaring.Bitmap) bool { return set.CheckedAdd(r.position) }) {
			p[r.file] = append(p[r.file], roaring.BitmapOf(r.position))
		}
	}
}

func (p picks) spans(files []scan.Span) (spans []scan.Span) {
	for i, sets := range p {
		for _, rows := range sets {
			spans = append(spans, scan.Span{File: files[i].File, Rows: rows})
		}
	}
	return scan.Tidy(spans)
}

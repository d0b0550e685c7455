package merge

import (
	"cmp"
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/diff"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/datafile"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/manifest"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/rowhash"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// side says who added or removed a row, since the state that a step starts from.
type side uint8

const (
	sourceAdded side = iota
	targetRemoved
	sourceRemoved
	targetAdded
)

// place is a row of one of the files that were read.
type place struct{ file, position uint32 }

func (a place) compare(b place) int {
	return cmp.Or(cmp.Compare(a.file, b.file), cmp.Compare(a.position, b.position))
}

// record is one row on one side of one step.
type record struct {
	key, row rowhash.Hash
	// rowID is manifest.Unknown if the row has none.
	rowID int64
	place
	step int32
	side side
}

func compareHashes(a, b rowhash.Hash) int {
	return cmp.Or(cmp.Compare(a.A, b.A), cmp.Compare(a.B, b.B))
}

// compareRecords puts a key's records together, and among them those of equal rows.
func compareRecords(a, b record) int {
	if a.key != b.key {
		return compareHashes(a.key, b.key)
	}
	return cmp.Or(compareHashes(a.row, b.row), cmp.Compare(a.side, b.side), a.compare(b.place), cmp.Compare(a.step, b.step))
}

// evidence is all the rows that decide a merge. Both sides often removed the same ones, so each file is read once for all.
type evidence struct {
	// spans has one for each file, whose number is its index. parts has those that it was made of.
	spans   []scan.Span
	parts   [][]part
	numbers map[scan.FileID]int
	count   int64
}

// part is the rows of one file on one side of one step.
type part struct {
	scan.Span
	step int32
	side side
}

func (e *evidence) add(step int, s side, spans []scan.Span) {
	for _, span := range spans {
		number, known := e.numbers[span.File.ID()]
		switch {
		case !known:
			number, e.numbers[span.File.ID()] = len(e.spans), len(e.spans)
			e.spans, e.parts = append(e.spans, span), append(e.parts, nil)
		case e.spans[number].Rows == nil || span.Rows == nil:
			e.spans[number].Rows = nil
		default:
			e.spans[number].Rows = roaring.Or(e.spans[number].Rows, span.Rows)
		}
		e.parts[number], e.count = append(e.parts[number], part{span, int32(step), s}), e.count+span.Count()
	}
}

// among keeps the rows that are in evidence already, which spares the reading of a compaction's other inputs.
// If one of those has a key of the source, the target seems to have added it, and the key is judged by its values.
func (e *evidence) among(spans []scan.Span) (kept []scan.Span) {
	for _, span := range spans {
		number, known := e.numbers[span.File.ID()]
		if !known {
			continue
		}
		if rows := e.spans[number].Rows; span.Rows == nil {
			span.Rows = rows
		} else if rows != nil {
			span.Rows = roaring.And(span.Rows, rows)
		}
		kept = append(kept, span)
	}
	return kept
}

// judge works out the edit for a head of the target.
func (p *pass) judge(ctx context.Context, target *table.Snapshot) error {
	if err := changelog.CheckRowIDs(p.refs.Iceberg.Metadata(), target, p.keyed); err != nil {
		return err
	}
	if err := p.netOwn(ctx); err != nil {
		return err
	}
	byKeys, err := p.keysSuffice(ctx, target)
	if err != nil {
		return err
	}
	v, err := p.weigh(ctx, target, byKeys)
	if err == nil && byKeys && (v.unresolved > 0 || v.overlaps) { // a key has several rows, and only their values tell which to remove
		v, err = p.weigh(ctx, target, false)
	}
	switch {
	case err != nil:
		return err
	case v.unresolved > 0:
		return p.conflict(ctx, v)
	case v.surprises > 0:
		return refs.ErrMoved.Errorf("Since the plan, the target in %s has changed %s whose rows the plan left as they were. "+
			"The source's rows would now take their place, and no audit has seen those. Nothing was changed. Plan again.",
			p.refs.Name, refs.Count(v.surprises, "key"))
	}
	p.judged, p.edit = target, v.edit()
	return nil
}

// keysSuffice reports whether the target has at most moved the source's rows, by compactions. Their keys then find them.
func (p *pass) keysSuffice(ctx context.Context, target *table.Snapshot) (bool, error) {
	if !p.Keyed() || len(p.steps) != 1 {
		return false, nil
	}
	touched, err := p.touchesOwnKey(ctx, p.steps[0].base(), target)
	return !touched, err
}

// weigh decides each key. byKeys takes all of a key's old rows to be equal, and reads no other column.
func (p *pass) weigh(ctx context.Context, target *table.Snapshot, byKeys bool) (*verdict, error) {
	found, err := p.gather(ctx, target, byKeys)
	if err != nil {
		return nil, err
	}
	records := diff.NewRecords(p.files.Memory.Work()/2, found.count, p.files.SpillDir, func(r *record) rowhash.Hash { return r.key })
	defer records.Close()
	if err := p.hash(ctx, found, byKeys, records); err != nil {
		return nil, err
	}
	v := newVerdict(p, found.spans, byKeys)
	return v, records.Each(func(some []record) error {
		slices.SortFunc(some, compareRecords)
		for group := range runsOf(some, func(r *record) rowhash.Hash { return r.key }) {
			v.decide(group)
		}
		return context.Cause(ctx)
	})
}

// gather finds each step's rows, and the target's changes to the same keys since that step's start.
func (p *pass) gather(ctx context.Context, target *table.Snapshot, byKeys bool) (*evidence, error) {
	keys, err := p.keysOfOwn(ctx)
	if err != nil {
		return nil, err
	}
	found := &evidence{numbers: map[scan.FileID]int{}}
	for i, step := range p.steps {
		found.add(i, sourceRemoved, p.own[i].Old)
		found.add(i, sourceAdded, p.own[i].New)
		if len(p.contested()) == 0 {
			continue
		}
		theirs, err := p.difference(ctx, step.base(), target, keys.query(p.key))
		if step.From == nil {
			theirs.Old = slices.DeleteFunc(theirs.Old, func(s scan.Span) bool { return step.Paths[s.File.Path] })
		}
		if byKeys {
			theirs.Old = found.among(theirs.Old)
		} else if err == nil {
			theirs.Old, err = p.narrow(ctx, theirs.Old, keys)
		}
		if err == nil && !byKeys {
			theirs.New, err = p.narrow(ctx, theirs.New, keys)
		}
		if err != nil {
			return nil, err
		}
		found.add(i, targetRemoved, theirs.Old)
		found.add(i, targetAdded, theirs.New)
	}
	return found, nil
}

// hash makes a record of each row that has one of the source's keys.
func (p *pass) hash(ctx context.Context, found *evidence, byKeys bool, records *diff.Records[record]) error {
	read, key := p.row, p.keyInRow
	if byKeys {
		read, key = p.key, p.key
	}
	if p.files.RowIDs {
		read.Fields = append(slices.Clip(read.Fields), datafile.RowID)
	}
	return p.each(ctx, found.spans, read, func(span int, batch datafile.Batch) error {
		keys := key.Hash(batch)
		var rows []rowhash.Hash
		if !byKeys {
			rows = read.Hash(batch)
		}
		var ids []int64
		if found.spans[span].File.FirstRowID != manifest.Unknown && p.files.RowIDs {
			ids = batch.Columns[len(batch.Columns)-1].(*array.Int64).Int64Values()
		}
		var some []record
		for i := range keys {
			if byKeys && p.ownKeys != nil && p.ownKeys.hashes.Number(keys[i]) < 0 {
				continue
			}
			r := record{key: keys[i], rowID: manifest.Unknown, place: place{uint32(span), batch.Positions[i]}}
			if rows != nil {
				r.row = rows[i]
			}
			if ids != nil {
				r.rowID = ids[i]
			}
			some = appendFor(some, r, found.parts[span], byKeys)
		}
		records.Add(len(some), func(i int) record { return some[i] })
		return nil
	})
}

// appendFor appends a record for each part that has its row.
func appendFor(records []record, r record, parts []part, byKeys bool) []record {
	for _, part := range parts {
		if part.Rows != nil && !part.Rows.Contains(r.position) {
			continue
		}
		own := r
		own.step, own.side = part.step, part.side
		if byKeys && part.side == sourceAdded {
			own.row.A = 1 // unlike the old rows
		}
		records = append(records, own)
	}
	return records
}

package changelog

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/filter"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/rowhash"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/datafile"
)

// piece is decoded rows. Their hashes are worked out at most once.
type piece struct {
	datafile.Batch
	// matches tells which rows pass the filter, and is nil without one.
	matches    []bool
	rows, keys func() []rowhash.Hash
}

// hashBytes is the memory of a row's two hashes.
const hashBytes = 32

// view is some rows of a piece.
type view struct {
	*piece
	// picked are indexes into the piece, or nil for all.
	picked []int32
}

func (v view) len() int {
	if v.picked == nil {
		return len(v.Positions)
	}
	return len(v.picked)
}

func (v view) index(i int) int {
	if v.picked == nil {
		return i
	}
	return int(v.picked[i])
}

func pick[T any](v view, all []T) []T {
	if v.picked == nil {
		return all
	}
	some := make([]T, len(v.picked))
	for i, index := range v.picked {
		some[i] = all[index]
	}
	return some
}

// view keeps the rows that pass the filter and are in rows, unless that is nil.
func (p *piece) view(rows *roaring.Bitmap) view {
	if rows == nil && p.matches == nil {
		return view{piece: p}
	}
	picked := []int32{}
	if rows == nil {
		for i, match := range p.matches {
			if match {
				picked = append(picked, int32(i))
			}
		}
		return view{p, picked}
	}
	wanted, i := rows.Iterator(), 0
	for wanted.AdvanceIfNeeded(p.Positions[0]); wanted.HasNext() && wanted.PeekNext() <= p.Positions[len(p.Positions)-1]; i++ {
		if position := wanted.Next(); p.Positions[i] != position {
			further, _ := slices.BinarySearch(p.Positions[i:], position)
			i += further
		}
		if p.matches == nil || p.matches[i] {
			picked = append(picked, int32(i))
		}
	}
	return view{p, picked}
}

// residence keeps a file decoded from its first use to its last. A file that one step adds
// and another removes is then decoded once, and so is one that many steps delete rows from.
type residence struct {
	// wanted is the rows of all its uses, or nil for all.
	wanted *roaring.Bitmap
	uses   atomic.Int32
	worth  bool
	// early means that all of it was decoded while the batch was planned.
	early bool

	once   sync.Once
	pieces []*piece
	held   int64
	err    error
}

// holds reports whether rows, which is nil for all, are among those that are kept decoded.
func (r *residence) holds(rows *roaring.Bitmap) bool {
	return r.wanted == nil || rows != nil && rows.AndCardinality(r.wanted) == rows.GetCardinality()
}

// decoder turns spans into pieces of a shape.
type decoder struct {
	*source
	filter   *filter.Filter
	whole    projection
	key      []rowhash.Column
	keyIDs   []int
	keyOnly  projection
	resident ledger
}

func newDecoder(from *source, s *shape.Shape) *decoder {
	d := &decoder{source: from, filter: s.Filter, whole: projection{fields: s.Read.Fields()}, keyOnly: projection{isKey: true}}
	d.resident.give(from.memory.resident())
	for _, column := range s.Columns {
		d.whole.columns = append(d.whole.columns, rowhash.Column{Indexes: column.Indexes, Ordered: column.Cast == shape.CastString})
	}
	for _, column := range s.Key {
		d.key = append(d.key, rowhash.Column{Indexes: column.Indexes})
		d.keyIDs = append(d.keyIDs, column.ID())
		d.keyOnly.add(d.whole.fields, column.ID())
		if !slices.ContainsFunc(s.Columns, func(c shape.Column) bool { return slices.Equal(c.IDs, column.IDs[:min(len(c.IDs), len(column.IDs))]) }) {
			d.whole.columns = append(d.whole.columns, d.key[len(d.key)-1])
		}
	}
	return d
}

func (d *decoder) keyed() bool { return len(d.key) > 0 }

// isKey reports whether fields are the key's, in any order.
func (d *decoder) isKey(fieldIDs []int) bool {
	return d.keyed() && slices.Equal(slices.Sorted(slices.Values(fieldIDs)), slices.Sorted(slices.Values(d.keyIDs)))
}

// smallRows is the size of a file that costs more to open twice than to keep.
const smallRows = 4096

// expect notes the uses of some steps, before any is read. It decodes the rows that several
// of them delete from one file, for all such files side by side. Left to the steps, all would wait for the same one.
func (d *decoder) expect(ctx context.Context, steps []candidates) error {
	var shared []*file
	parts := map[*file][]*roaring.Bitmap{}
	for _, step := range steps {
		for _, s := range step.spans() {
			f := s.file
			uses := f.uses.Add(1)
			readTwice := len(step.old) > 0 && len(step.new) > 0 || d.keyed() && (s.count() <= smallRows || d.filter != nil)
			f.worth, parts[f] = f.worth || uses > 1 || readTwice && !s.knowsAll(), append(parts[f], s.rows)
			if uses == 2 && s.stays && !s.knowsAll() {
				shared = append(shared, f)
			}
		}
	}
	for f, rows := range parts {
		if !f.early && !slices.Contains(rows, nil) {
			f.wanted = union(rows, f)
		}
	}
	room := d.scans(d.memory.work(), d.whole.fields, func(i int) *file { return shared[i] })
	return parallel(ctx, len(shared), room, func(ctx context.Context, i int) error {
		_, err := d.settle(ctx, shared[i])
		return err
	})
}

// finish ends the uses of a step.
func (d *decoder) finish(step candidates) {
	for _, s := range step.spans() {
		if f := s.file; f.uses.Add(-1) == 0 {
			d.resident.give(f.held)
			for _, p := range f.pieces {
				p.Release()
			}
			f.pieces, f.wanted = nil, nil
			f.bytes.Release()
		}
	}
}

func (d *decoder) piece(f *file, batch datafile.Batch) *piece {
	p := &piece{Batch: batch}
	p.rows = sync.OnceValue(func() []rowhash.Hash { return d.whole.hash(batch) })
	p.keys = p.rows
	if d.keyed() {
		p.keys = sync.OnceValue(func() []rowhash.Hash { return hash(batch, d.key) })
	}
	switch {
	case f.Content == iceberg.EntryContentEqDeletes:
		// These rows are keys alone. They equal no row of the table, and the filter can't judge them.
		p.rows = sync.OnceValue(func() []rowhash.Hash { return make([]rowhash.Hash, len(batch.Positions)) })
	case d.filter != nil:
		p.matches = make([]bool, len(batch.Positions))
		d.filter.Match(batch.Columns, p.matches)
	}
	return p
}

var errNoRoom = errors.New("the file does not fit in memory")

// settle decodes a file into memory if that is worth it and it fits, and reports whether it is there.
func (d *decoder) settle(ctx context.Context, f *file) (bool, error) {
	f.once.Do(func() {
		total := span{file: f, rows: f.wanted}.count()
		if !f.worth || total*hashBytes > d.resident.free.Load() {
			return
		}
		var rows, bytes int64
		f.err = d.scan(ctx, f, d.whole.fields, f.wanted, func(batch datafile.Batch) error {
			// Room for the whole file is taken from the first rows on, so little is decoded in vain.
			rows, bytes = rows+int64(len(batch.Positions)), bytes+batch.Bytes+int64(len(batch.Positions))*hashBytes
			more := bytes + bytes/rows*(total-rows) - f.held
			if !d.resident.take(more) {
				return errNoRoom
			}
			batch.Retain()
			f.held, f.pieces = f.held+more, append(f.pieces, d.piece(f, batch))
			return nil
		})
		if f.err != nil {
			d.resident.give(f.held)
			f.held, f.pieces = 0, nil
		}
	})
	if errors.Is(f.err, errNoRoom) {
		return false, nil
	}
	return f.pieces != nil, f.err
}

// need is how much of a view its user looks at.
type need uint8

const (
	needKeys need = iota
	needHashes
	needValues
)

// views yields the rows of a span that pass the filter, in order. To keep a view after yield, Retain it.
// yield may wait for an ordered consumer, unless it needs only keys.
func (d *decoder) views(ctx context.Context, s span, needs need, yield func(view) error) error {
	visit := func(v view) error {
		if v.len() == 0 {
			return nil
		}
		return yield(v)
	}
	if needs < needValues && s.knowsAll() {
		return visit(s.knownView())
	}
	resident, err := d.settle(ctx, s.file)
	switch {
	case resident && s.file.holds(s.rows):
		for i := 0; i < len(s.file.pieces) && err == nil; i++ {
			err = visit(s.file.pieces[i].view(s.rows))
		}
		return err
	case err != nil:
		return err
	case needs == needKeys && d.filter == nil:
		return d.scan(ctx, s.file, d.keyOnly.fields, s.rows, func(batch datafile.Batch) error {
			return visit(view{piece: &piece{Batch: batch, keys: func() []rowhash.Hash { return d.keyOnly.hash(batch) }}})
		})
	}
	scan := d.stream
	if needs == needKeys {
		scan = d.scan
	}
	return scan(ctx, s.file, d.whole.fields, s.rows, func(batch datafile.Batch) error { return visit(d.piece(s.file, batch).view(nil)) })
}

package changelog

import (
	"context"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/rowhash"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/datafile"
)

// search is a look at the hashes of some columns of a span. Where the columns are the
// key, a Cache may answer in place of the file.
type search struct {
	*decoder
	span
	columns projection
	cache   *Cache
	// withRows has the Cache hash whole rows too, and leaves those that are found in the file's known.
	withRows bool
}

func (d *decoder) search(s span, columns projection, cache *Cache) search {
	// A large file that comes or goes is read in any case, and seldom asked for again.
	if !columns.isKey || !s.stays && s.file.Rows > smallRows {
		cache = nil
	}
	return search{decoder: d, span: s, columns: columns, cache: cache}
}

// each visits every row, some at a time.
func (s search) each(ctx context.Context, visit func(positions []uint32, keys []rowhash.Hash)) error {
	if s.columns.isKey && s.knowsAll() {
		positions := s.rows.ToArray()
		keys := make([]rowhash.Hash, len(positions))
		for i, position := range positions {
			keys[i] = s.file.known[position].key
		}
		visit(positions, keys)
		return nil
	}
	if s.rows == nil && s.file.Rows <= smallRows {
		index, err := s.index(ctx)
		if index != nil {
			visit(firstPositions()[:len(index.keys)], index.keys)
		}
		if index != nil || err != nil {
			return err
		}
	}
	return s.scan(ctx, s.file, s.columns.fields, s.rows, func(batch datafile.Batch) error {
		visit(batch.Positions, s.columns.hash(batch))
		return nil
	})
}

// find visits the rows whose hash is in wanted, with the number that it has there.
func (s search) find(ctx context.Context, wanted *keyTable, visit func(position uint32, number int)) error {
	const lookupCost = 8 // in rows scanned
	var index *keyIndex
	if small := s.file.Rows <= smallRows; small && !s.knowsAll() || !small && s.rows == nil && int64(len(wanted.keys))*lookupCost < s.file.Rows {
		var err error
		if index, err = s.index(ctx); err != nil {
			return err
		}
	}
	if index == nil {
		return s.each(ctx, func(positions []uint32, keys []rowhash.Hash) {
			for i, key := range keys {
				if number := wanted.number(key); number >= 0 {
					visit(positions[i], number)
				}
			}
		})
	}
	return index.find(wanted, func(position uint32, number int, found hashes) {
		if s.rows != nil && !s.rows.Contains(position) {
			return
		}
		if s.withRows {
			if s.file.known == nil {
				s.file.known = make(map[uint32]hashes, min(int64(len(wanted.keys)), s.file.Rows)/8)
			}
			s.file.known[position] = found
		}
		visit(position, number)
	})
}

// index is nil if there is no Cache, or no room in it.
func (s search) index(ctx context.Context) (*keyIndex, error) {
	return s.cache.index(s.file, s.withRows, func(add func(positions []uint32, keys, rows []rowhash.Hash) error) error {
		if !s.withRows {
			return s.scan(ctx, s.file, s.columns.fields, nil, func(batch datafile.Batch) error {
				return add(batch.Positions, s.columns.hash(batch), nil)
			})
		}
		feed := func(p *piece) error {
			rows := p.rows()
			if p.matches != nil {
				rows = slices.Clone(rows)
			}
			for i, match := range p.matches {
				if !match {
					rows[i] = filteredOut
				}
			}
			return add(p.Positions, p.keys(), rows)
		}
		if !s.stays { // a small file, which will be read for its events too
			s.file.worth = true
			if resident, err := s.settle(ctx, s.file); resident || err != nil {
				s.file.early = resident
				for i := 0; err == nil && i < len(s.file.pieces); i++ {
					err = feed(s.file.pieces[i])
				}
				return err
			}
		}
		return s.scan(ctx, s.file, s.whole.fields, nil, func(batch datafile.Batch) error { return feed(s.piece(s.file, batch)) })
	})
}

// firstPositions are those of any small file.
var firstPositions = sync.OnceValue(func() []uint32 { return roaring.Flip(roaring.New(), 0, smallRows).ToArray() })

// knowsAll reports whether the file knows the hashes of all the span's rows.
func (s span) knowsAll() bool {
	if s.rows == nil || s.count() > int64(len(s.file.known)) {
		return false
	}
	for position := range s.rows.Iterate {
		if _, ok := s.file.known[position]; !ok {
			return false
		}
	}
	return true
}

// knownView is the rows of a span for which knowsAll holds. It has hashes and no columns.
func (s span) knownView() view {
	n := s.count()
	positions, keys, rows := make([]uint32, 0, n), make([]rowhash.Hash, 0, n), make([]rowhash.Hash, 0, n)
	for position := range s.rows.Iterate {
		if h := s.file.known[position]; h.row != filteredOut {
			positions, keys, rows = append(positions, position), append(keys, h.key), append(rows, h.row)
		}
	}
	return view{piece: &piece{
		Batch: datafile.Batch{Positions: positions},
		keys:  func() []rowhash.Hash { return keys }, rows: func() []rowhash.Hash { return rows },
	}}
}

package keys

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/decode"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/datafile"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/rowhash"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// Searcher is a scan.Searcher that answers from a Cache's indexes where it can. The Cache may be nil.
type Searcher struct {
	Decoder *decode.Decoder
	Cache   *Cache
	// read, if set, counts the rows that find reads.
	read *atomic.Int64
}

func (s Searcher) count(rows int64) {
	if s.read != nil {
		s.read.Add(rows)
	}
}

func (s Searcher) isKey(columns scan.Columns) bool {
	return slices.Equal(columns.IDs, s.Decoder.Key.IDs)
}

// Hashes implements scan.Searcher.
func (s Searcher) Hashes(ctx context.Context, span scan.Span, columns scan.Columns, visit func([]uint32, []rowhash.Hash)) error {
	if s.isKey(columns) && s.Decoder.Knows(span) {
		positions, known := span.Rows.ToArray(), s.Decoder.Known(span.File, 0)
		keys := make([]rowhash.Hash, len(positions))
		for i, position := range positions {
			keys[i] = known[position].Key
		}
		visit(positions, keys)
		return nil
	}
	if s.isKey(columns) && span.Rows == nil && span.File.Rows <= scan.SmallRows {
		index, err := s.index(ctx, span, false)
		if index != nil {
			visit(firstPositions()[:len(index.keys)], index.keys)
		}
		if index != nil || err != nil {
			return err
		}
	}
	return s.Decoder.Table.Hashes(ctx, span, columns, visit)
}

// firstPositions are those of any small file.
var firstPositions = sync.OnceValue(func() []uint32 { return roaring.Flip(roaring.New(), 0, scan.SmallRows).ToArray() })

// Find implements scan.Searcher. The rows that it finds are the old side of a step, so it has the decoder remember their hashes.
func (s Searcher) Find(ctx context.Context, span scan.Span, columns scan.Columns, wanted *rowhash.Table, visit func(uint32, int)) error {
	if !s.isKey(columns) {
		return s.Decoder.Table.Find(ctx, span, columns, wanted, visit)
	}
	return s.find(ctx, span, wanted, span.Stays || span.Rows == nil, visit)
}

func (s Searcher) find(ctx context.Context, span scan.Span, wanted *rowhash.Table, remember bool, visit func(uint32, int)) (err error) {
	const lookupCost = 8 // in rows read
	indexPays := !s.Decoder.Knows(span)
	if span.File.Rows > scan.SmallRows {
		// A large file that comes or goes is read in any case, and seldom asked for again.
		indexPays = span.Stays && span.Rows == nil && int64(len(wanted.Keys))*lookupCost < span.File.Rows
	}
	var found *index
	if indexPays {
		found, err = s.index(ctx, span, remember)
		if err != nil {
			return err
		}
	}
	if found == nil {
		s.count(span.Count())
		return s.Hashes(ctx, span, s.Decoder.Key, scan.Among(wanted, visit))
	}
	var known map[uint32]decode.Hashes
	return found.find(wanted, func(position uint32, number int, hashes decode.Hashes) {
		if span.Rows != nil && !span.Rows.Contains(position) {
			return
		}
		if remember && known == nil {
			known = s.Decoder.Known(span.File, min(int64(len(wanted.Keys)), span.File.Rows)/8)
		}
		if remember {
			known[position] = hashes
		}
		visit(position, number)
	})
}

// index is nil if there is no Cache, or no room in it.
func (s Searcher) index(ctx context.Context, span scan.Span, withRows bool) (*index, error) {
	return s.Cache.index(ctx, span.File, withRows, func(x *index) error {
		s.count(span.File.Rows)
		if withRows {
			return s.Decoder.HashAll(ctx, span, x.add)
		}
		return s.Decoder.Table.Read(ctx, scan.Span{File: span.File}, s.Decoder.Key, func(batch datafile.Batch) error {
			return x.add(batch.Positions, s.Decoder.Key.Hash(batch), nil)
		})
	})
}

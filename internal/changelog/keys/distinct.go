package keys

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/pool"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/decode"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/datafile"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/rowhash"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// Distinct reports whether no two rows of some spans share a key. They seldom do, and there are two
// quick ways to show that. It is false if neither can.
func Distinct(ctx context.Context, d *decode.Decoder, spans []scan.Span, memory int64) (bool, error) {
	if ascend(ctx, d, spans, memory) {
		return true, nil
	}
	marks := newMarks(scan.Count(spans), memory*2/3)
	if marks == nil {
		return false, nil
	}
	err := d.EachKey(ctx, memory/3, spans, func(_ int, positions []uint32, keys []rowhash.Hash) { marks.add(positions, keys) })
	return !marks.repeated, err
}

var errUnordered = errors.New("the keys do not ascend")

// ascend reports whether the key is a number that rises within each span, and whether the spans' ranges
// are apart, as where a sequence gave the ids. It is false if it can't tell, and usually learns that at once.
func ascend(ctx context.Context, d *decode.Decoder, spans []scan.Span, memory int64) bool {
	if len(d.Key.IDs) != 1 || len(d.Key.Hashed[0].Indexes) != 1 || scan.Count(spans) <= scan.SmallRows*int64(len(spans)) {
		return false
	}
	var mu sync.Mutex
	var ranges []keyRange
	return d.Table.EachSpan(ctx, memory, d.Key, spans, func(ctx context.Context, i int) error {
		var own keyRange
		if err := d.Table.Read(ctx, spans[i], d.Key, own.extend); err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		at, _ := slices.BinarySearchFunc(ranges, own, func(a, b keyRange) int { return cmp.Compare(a.first, b.first) })
		if at > 0 && ranges[at-1].last >= own.first || at < len(ranges) && own.last >= ranges[at].first {
			return errUnordered
		}
		ranges = slices.Insert(ranges, at, own)
		return nil
	}) == nil
}

type keyRange struct {
	first, last int64
	begun       bool
}

func (r *keyRange) extend(batch datafile.Batch) error {
	var ascends bool
	switch keys := batch.Columns[0].(type) {
	case *array.Int64:
		ascends = extendRange(r, keys.Int64Values())
	case *array.Int32:
		ascends = extendRange(r, keys.Int32Values())
	}
	if !ascends || batch.Columns[0].NullN() > 0 {
		return errUnordered
	}
	return nil
}

func extendRange[T int32 | int64](r *keyRange, keys []T) bool {
	if !r.begun {
		*r, keys = keyRange{int64(keys[0]), int64(keys[0]), true}, keys[1:]
	}
	last := r.last
	for _, key := range keys {
		if int64(key) <= last {
			return false
		}
		last = int64(key)
	}
	r.last = last
	return true
}

// marks shows that keys are distinct, from a part of each hash.
type marks struct {
	mu    sync.Mutex
	slots []uint32
	// repeated means that two keys may be equal.
	repeated bool
}

// newMarks returns nil if that many keys don't fit in memory.
func newMarks(keys, memory int64) *marks {
	const slotBytes = 4
	slots := 2*keys + 1
	if slots*slotBytes > memory {
		return nil
	}
	m := &marks{slots: pool.Huge(make([]uint32, slots))}
	clear(m.slots) // a fresh page that is read before it is written faults twice
	return m
}

func (m *marks) add(_ []uint32, keys []rowhash.Hash) {
	m.mu.Lock()
	defer m.mu.Unlock()
	slots := m.slots
	for some := range slices.Chunk(keys, warmKeys) {
		warm(slots, some)
		for _, key := range some {
			mark, slot := uint32(key.A)|1, key.Home(len(slots))
			for slots[slot] != 0 && slots[slot] != mark {
				slot = rowhash.NextSlot(slot, len(slots))
			}
			m.repeated, slots[slot] = m.repeated || slots[slot] == mark, mark
		}
	}
}

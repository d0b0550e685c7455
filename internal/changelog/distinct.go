package changelog

import (
	"cmp"
	"context"
	"errors"
	"math/bits"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/rowhash"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/datafile"
)

// Keys are nearly always distinct, and there are two quick ways to show that.

var errUnordered = errors.New("the keys do not ascend")

// keysAscend reports whether the key is a number that rises within each span, and whether the spans' ranges
// are apart, as where a sequence gave the ids. It is false if it can't tell, and usually learns that at once.
func (d *decoder) keysAscend(ctx context.Context, spans []span, memory int64) bool {
	if len(d.key) != 1 || len(d.key[0].Indexes) != 1 || countRows(spans) <= smallRows*int64(len(spans)) {
		return false
	}
	var mu sync.Mutex
	var ranges []keyRange
	room := d.scans(memory, d.keyOnly.fields, func(i int) *file { return spans[i].file })
	return parallel(ctx, len(spans), room, func(ctx context.Context, i int) error {
		var own keyRange
		if err := d.scan(ctx, spans[i].file, d.keyOnly.fields, spans[i].rows, own.extend); err != nil {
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

// distinctKeys shows that keys are distinct, from a part of each hash.
type distinctKeys struct {
	mu    sync.Mutex
	slots []uint32
	// doubt means that two keys may be equal.
	doubt bool
}

// newDistinctKeys returns nil if that many keys don't fit in memory.
func newDistinctKeys(keys, memory int64) *distinctKeys {
	const slotBytes = 4
	slots := 2*keys + 1
	if slots*slotBytes > memory {
		return nil
	}
	d := &distinctKeys{slots: make([]uint32, slots)}
	clear(d.slots) // a fresh page that is read before it is written faults twice
	return d
}

func (d *distinctKeys) add(keys []rowhash.Hash) {
	d.mu.Lock()
	defer d.mu.Unlock()
	slots := d.slots
	for some := range slices.Chunk(keys, warmKeys) {
		warm(slots, some)
		for _, key := range some {
			mark := uint32(key.A) | 1
			slot, _ := bits.Mul64(key.B, uint64(len(slots)))
			for slots[slot] != 0 && slots[slot] != mark {
				if slot++; slot == uint64(len(slots)) {
					slot = 0
				}
			}
			d.doubt, slots[slot] = d.doubt || slots[slot] == mark, mark
		}
	}
}

package changelog

import (
	"math/bits"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/rowhash"
)

// keyTable numbers keys in the order in which they come. They are hashes already, so it is
// several times as fast as a map, which would hash them again.
type keyTable struct {
	keys []rowhash.Hash
	// A slot has a key's number plus one in its low half, and some bits of the key above.
	slots []uint64
}

const lowHalf = 1<<32 - 1

// newKeyTable has room for so many keys, and grows if more come.
func newKeyTable(keys int64) *keyTable {
	return &keyTable{keys: make([]rowhash.Hash, 0, keys), slots: make([]uint64, 2*keys+2)}
}

// slot is where a key is, or would go.
func (t *keyTable) slot(key rowhash.Hash) *uint64 {
	at, _ := bits.Mul64(key.B, uint64(len(t.slots)))
	for {
		if held := t.slots[at]; held == 0 || (held^key.A)>>32 == 0 && t.keys[held&lowHalf-1] == key {
			return &t.slots[at]
		}
		if at++; at == uint64(len(t.slots)) {
			at = 0
		}
	}
}

// number is negative for a key that was not added.
func (t *keyTable) number(key rowhash.Hash) int { return int(*t.slot(key)&lowHalf) - 1 }

func (t *keyTable) add(key rowhash.Hash) (number int, isNew bool) {
	slot := t.slot(key)
	if *slot != 0 {
		return int(*slot&lowHalf) - 1, false
	}
	t.keys = append(t.keys, key)
	if *slot = key.A&^lowHalf | uint64(len(t.keys)); 2*len(t.keys) >= len(t.slots) {
		t.slots = make([]uint64, 2*len(t.slots))
		for i, key := range t.keys {
			*t.slot(key) = key.A&^lowHalf | uint64(i+1)
		}
	}
	return len(t.keys) - 1, true
}

// warm reads the slots that some keys will go to. These reads overlap, which those of a search can't,
// so in a table that is larger than the processor's cache they halve the cost of what follows.
//
//go:noinline
func warm(slots []uint32, keys []rowhash.Hash) (sum uint32) { //nolint:unparam // with no result, the compiler would drop the reads
	for _, key := range keys {
		at, _ := bits.Mul64(key.B, uint64(len(slots)))
		sum += slots[at]
	}
	return sum
}

// warmKeys is how many keys to warm at a time.
const warmKeys = 256

// keyHistory remembers the op that was delivered last for each key of a batch, as far as memory allows.
type keyHistory struct {
	*keyTable
	ops  []Op
	most int
	// newestFirst is the order of LastPerKey.
	newestFirst bool
	// duplicates counts inserts of a key that an earlier ordinal left alive.
	duplicates int64
}

// note records an event, and reports whether a later one supersedes it. Nothing needs to
// be remembered of the last ordinal to be delivered.
func (h *keyHistory) note(key rowhash.Hash, op Op, last bool) (superseded bool) {
	number := h.number(key)
	if number < 0 {
		if len(h.ops) == h.most && !h.newestFirst { // it only warns, and does so for the latest keys
			clear(h.slots)
			h.keys, h.ops = h.keys[:0], h.ops[:0]
		}
		if !last && len(h.ops) < h.most {
			h.add(key)
			h.ops = append(h.ops, op)
		}
		return false
	}
	earlier, later := h.ops[number], op
	if h.ops[number] = op; h.newestFirst {
		earlier, later = later, earlier
	}
	if later == Insert && earlier != Delete {
		h.duplicates++
	}
	return h.newestFirst
}

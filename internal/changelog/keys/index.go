package keys

import (
	"errors"
	"math/bits"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/pool"
	"github.com/lakeform/terraform-provider-iceberg/internal/base/scratch"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/decode"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/rowhash"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// index finds a file's rows by key. A small file's hashes are in memory. A large one's are on disk, in
// the order of its rows. Its hash table of positions is in memory if there is room, and else follows them.
type index struct {
	rows     int64
	withRows bool
	// crowded stands for an index that can't be built, so that it is not tried again.
	crowded bool

	keys, hashed []rowhash.Hash

	// A slot has a position plus one in its low bits, and some bits of the key above them.
	slots        []uint32
	onDisk       bool
	positionMask uint32
	disk         *scratch.File
	place        extent

	// memory is the room that it takes, and round the last one that used it.
	memory int64
	round  int
}

const slotSize, hashSize = 4, decode.HashBytes / 2

func (x *index) isSmall() bool { return x.rows <= scan.SmallRows }

func (x *index) slotCount() int { return int(x.rows + x.rows/2) }

func (x *index) slotBytes() int64 { return int64(x.slotCount()) * slotSize }

// rowBytes is the size of the hashes of one row: its key's, and then perhaps its own.
func (x *index) rowBytes() int64 {
	if x.withRows {
		return 2 * hashSize
	}
	return hashSize
}

func (x *index) memoryBytes() int64 {
	switch {
	case x.isSmall():
		return x.rows * x.rowBytes()
	case x.onDisk:
		return 0
	default:
		return x.slotBytes()
	}
}

func (x *index) diskBytes() int64 {
	switch {
	case x.isSmall():
		return 0
	case x.onDisk:
		return x.rows*x.rowBytes() + x.slotBytes()
	default:
		return x.rows * x.rowBytes()
	}
}

func (x *index) begin() {
	if !x.isSmall() {
		x.slots, x.positionMask = make([]uint32, x.slotCount()), uint32(1<<bits.Len64(uint64(x.rows))-1)
		clear(x.slots) // a fresh page that is read before it is written faults twice
	}
}

func (x *index) end() (err error) {
	if x.onDisk {
		_, err = x.disk.WriteAt(rowhash.Bytes(x.slots), x.place.to-x.slotBytes())
		x.slots = nil
	}
	return err
}

func (x *index) home(key rowhash.Hash) (slot int, mark uint32) {
	return key.Home(x.slotCount()), uint32(key.A) &^ x.positionMask
}

func (x *index) after(slot int) int { return rowhash.NextSlot(slot, x.slotCount()) }

// warmKeys is how many keys to warm at a time.
const warmKeys = 256

// warm reads the slots that some keys will go to. These reads overlap, which those of a search can't,
// so in a table that is larger than the processor's cache they halve the cost of what follows.
//
//go:noinline
func warm(slots []uint32, keys []rowhash.Hash) (sum uint32) { //nolint:unparam // with no result, the compiler would drop the reads
	for _, key := range keys {
		sum += slots[key.Home(len(slots))]
	}
	return sum
}

var errCrowded = errors.New("one key has too many rows for an index")

// add takes the file's next rows. rows may be nil.
func (x *index) add(positions []uint32, keys, rows []rowhash.Hash) error {
	const longestProbe = 1024
	if x.isSmall() {
		x.keys, x.hashed = append(x.keys, keys...), append(x.hashed, rows...)
		return nil
	}
	for i, key := range keys {
		if i%warmKeys == 0 {
			warm(x.slots, keys[i:min(i+warmKeys, len(keys))])
		}
		slot, mark := x.home(key)
		for probes := 0; x.slots[slot] != 0; slot = x.after(slot) {
			probes++
			if probes > longestProbe {
				return errCrowded
			}
		}
		x.slots[slot] = mark | (positions[i] + 1)
	}
	stored := keys
	if x.withRows {
		stored = pool.Take[rowhash.Hash](2 * len(keys))
		defer pool.Give(stored)
		for i, key := range keys {
			stored[2*i], stored[2*i+1] = key, rows[i]
		}
	}
	_, err := x.disk.WriteAt(rowhash.Bytes(stored), x.place.from+int64(positions[0])*x.rowBytes())
	return err
}

// window is the slots of an index that are at hand, from one on.
type window struct {
	slots []uint32
	first int
}

// slot returns what a slot holds. If it is not in the window, it reads so many slots from there on.
func (x *index) slot(w *window, at, many int) (uint32, error) {
	if at < w.first || at >= w.first+len(w.slots) {
		w.first = at
		pool.Retake(&w.slots, min(many, x.slotCount()-at))
		if _, err := x.disk.ReadAt(rowhash.Bytes(w.slots), x.place.to-x.slotBytes()+int64(at)*slotSize); err != nil {
			return 0, err
		}
	}
	return w.slots[at-w.first], nil
}

// find visits the rows whose key is in wanted, with the number that it has there.
func (x *index) find(wanted *rowhash.Table, visit func(position uint32, number int, found decode.Hashes)) error {
	if x.isSmall() {
		for position, key := range x.keys {
			if number := wanted.Number(key); number >= 0 && x.hashed != nil {
				visit(uint32(position), number, decode.Hashes{Key: key, Row: x.hashed[position]})
			} else if number >= 0 {
				visit(uint32(position), number, decode.Hashes{Key: key})
			}
		}
		return nil
	}
	return x.probe(wanted.Keys, visit)
}

func (x *index) probe(keys []rowhash.Hash, visit func(position uint32, number int, found decode.Hashes)) error {
	const few, slotsPerRead = 16, 512 // one read costs as much as copying so many
	w := &window{slots: x.slots}
	if x.onDisk {
		defer func() { pool.Give(w.slots) }()
		if len(keys)*slotsPerRead > x.slotCount() {
			if _, err := x.slot(w, 0, x.slotCount()); err != nil {
				return err
			}
		}
	}
	found := make([]decode.Hashes, 1)
	for number, key := range keys {
		if number%warmKeys == 0 && len(w.slots) == x.slotCount() {
			warm(w.slots, keys[number:min(number+warmKeys, len(keys))])
		}
		for slot, mark := x.home(key); ; slot = x.after(slot) {
			held, err := x.slot(w, slot, few)
			if err != nil {
				return err
			}
			if held == 0 {
				break
			}
			if held&^x.positionMask != mark {
				continue
			}
			position := held&x.positionMask - 1
			if _, err := x.disk.ReadAt(rowhash.Bytes(found)[:x.rowBytes()], x.place.from+int64(position)*x.rowBytes()); err != nil {
				return err
			}
			if found[0].Key == key {
				visit(position, number, found[0])
			}
		}
	}
	return nil
}

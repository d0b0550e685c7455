package changelog

import (
	"errors"
	"math/bits"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/pool"
	"github.com/lakeform/terraform-provider-iceberg/internal/base/scratch"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/rowhash"
)

// hashes are those of one row.
type hashes struct{ key, row rowhash.Hash }

// filteredOut stands for the hash of a row that the filter excludes.
var filteredOut rowhash.Hash

// keyIndex finds a file's rows by key. A small file's hashes are in memory. A large
// one's are on disk, in the order of its rows, with a hash table of positions in memory.
type keyIndex struct {
	keys, hashed []rowhash.Hash

	// A slot has a position plus one in its low bits, and some bits of the key above them.
	slots        []uint32
	positionMask uint32
	disk         *scratch.File
	offset, rows int64

	// batch is the last one that used it.
	batch int
}

func indexBytes(rows int64) int64 {
	const overhead, bytesPerRow = 256, 6
	if rows <= smallRows {
		return overhead + rows*hashBytes
	}
	return overhead + rows*bytesPerRow
}

func newKeyIndex(rows int64, disk *scratch.File, offset int64) *keyIndex {
	if rows <= smallRows {
		return &keyIndex{}
	}
	slots := make([]uint32, rows+rows/2)
	clear(slots) // a fresh page that is read before it is written faults twice
	return &keyIndex{slots: slots, positionMask: uint32(1<<bits.Len64(uint64(rows)) - 1), disk: disk, offset: offset, rows: rows}
}

func (x *keyIndex) diskBytes() int64 { return x.rows * hashBytes }

func (x *keyIndex) home(key rowhash.Hash) (slot uint64, mark uint32) {
	slot, _ = bits.Mul64(key.B, uint64(len(x.slots)))
	return slot, uint32(key.A) &^ x.positionMask
}

func (x *keyIndex) after(slot uint64) uint64 {
	if slot++; slot == uint64(len(x.slots)) {
		return 0
	}
	return slot
}

var errCrowded = errors.New("one key has too many rows for an index")

// add takes the file's next rows. rows may be nil.
func (x *keyIndex) add(positions []uint32, keys, rows []rowhash.Hash) error {
	const longestProbe = 1024
	if x.slots == nil {
		x.keys, x.hashed = append(x.keys, keys...), append(x.hashed, rows...)
		return nil
	}
	// On disk, each row has its two hashes side by side.
	pairs := pool.Take[rowhash.Hash](2 * len(keys))
	defer pool.Give(pairs)
	for i, key := range keys {
		if i%warmKeys == 0 {
			warm(x.slots, keys[i:min(i+warmKeys, len(keys))])
		}
		slot, mark := x.home(key)
		for probes := 0; x.slots[slot] != 0; slot = x.after(slot) {
			if probes++; probes > longestProbe {
				return errCrowded
			}
		}
		x.slots[slot], pairs[2*i] = mark|(positions[i]+1), key
		if rows != nil {
			pairs[2*i+1] = rows[i]
		}
	}
	_, err := x.disk.WriteAt(asBytes(pairs), x.offset+int64(positions[0])*hashBytes)
	return err
}

// find visits the rows whose key is in wanted, with the number that it has there.
func (x *keyIndex) find(wanted *keyTable, visit func(position uint32, number int, found hashes)) error {
	if x.slots == nil {
		for position, key := range x.keys {
			if number := wanted.number(key); number >= 0 && x.hashed != nil {
				visit(uint32(position), number, hashes{key, x.hashed[position]})
			} else if number >= 0 {
				visit(uint32(position), number, hashes{key: key})
			}
		}
		return nil
	}
	found := make([]hashes, 1)
	for number, key := range wanted.keys {
		if number%warmKeys == 0 {
			warm(x.slots, wanted.keys[number:min(number+warmKeys, len(wanted.keys))])
		}
		for slot, mark := x.home(key); x.slots[slot] != 0; slot = x.after(slot) {
			if x.slots[slot]&^x.positionMask != mark {
				continue
			}
			position := x.slots[slot]&x.positionMask - 1
			if _, err := x.disk.ReadAt(asBytes(found), x.offset+int64(position)*hashBytes); err != nil {
				return err
			}
			if found[0].key == key {
				visit(position, number, found[0])
			}
		}
	}
	return nil
}

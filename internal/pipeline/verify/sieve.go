package verify

import (
	"cmp"
	"context"
	"encoding/binary"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/scratch"
)

// Most rows agree, and their hashes show that. So a sieve keeps 16 bytes of each, and yields the keys that
// may differ. Only their rows are then spooled, in another pass over both sides.

// mark is what a sieve keeps of an entry.
type mark struct {
	// key has its lowest bit set if it is of an id. row has the side in its lowest two bits.
	key, row uint64
}

const (
	markSize  = 16
	sideMask  = 3
	blockSize = 16 << 10
	binBits   = 8
)

func (m mark) keyed() bool { return m.key&1 != 0 }

// sieve deals marks into bins by their keys, and keeps their order within each.
type sieve struct {
	file *scratch.File
	end  int64
	bins [1 << binBits]bin
}

type bin struct {
	// blocks are the offsets of the full ones in the file, and last is the one that is being filled.
	blocks []int64
	last   []byte
}

func newSieve() *sieve { return &sieve{file: scratch.New("")} }

func (s *sieve) add(m mark) error {
	b := &s.bins[m.key>>(64-binBits)]
	b.last = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(b.last, m.key), m.row)
	if len(b.last) < blockSize {
		return nil
	}
	_, err := s.file.WriteAt(b.last, s.end)
	b.blocks, b.last, s.end = append(b.blocks, s.end), b.last[:0], s.end+blockSize
	return err
}

// clear forgets every mark.
func (s *sieve) clear() { s.bins, s.end = [len(s.bins)]bin{}, 0 }

func (s *sieve) each(b *bin, visit func(mark)) error {
	list := func(block []byte) {
		for ; len(block) > 0; block = block[markSize:] {
			visit(mark{binary.LittleEndian.Uint64(block), binary.LittleEndian.Uint64(block[8:])})
		}
	}
	block := make([]byte, blockSize*min(1, len(b.blocks)))
	for _, offset := range b.blocks {
		if _, err := s.file.ReadAt(block, offset); err != nil {
			return err
		}
		list(block)
	}
	list(b.last)
	return nil
}

// balance is a tally, by hashes.
type balance struct {
	key, row uint64
	// held and wanted count the rows of the sink and of the table.
	held, wanted      int64
	required, matched bool
}

func (b *balance) count(m mark, tail bool) {
	switch row := m.row &^ sideMask; side(m.row & sideMask) {
	case sinkHolds:
		if m.keyed() {
			b.held = 0
		}
		b.row, b.held = row, b.held+1
	case sinkDrops:
		b.held, b.required = max(0, b.held-1), b.required || tail && m.keyed()
	case required:
		b.required = true
	case tableHolds:
		b.wanted, b.matched = b.wanted+1, b.matched || b.held > 0 && b.row == row
	}
}

func (b *balance) agrees(partial bool) bool {
	excused := partial && !b.required
	if (mark{key: b.key}).keyed() {
		return b.matched || b.held == 0 && (b.wanted == 0 || excused)
	}
	return b.held == b.wanted || b.held < b.wanted && excused
}

// Suspects are the keys that may differ, and a few more.
type Suspects struct {
	// Count leaves out those few.
	Count int64
	bits  []uint64
}

const suspectBits = 1 << 26

func (s *Suspects) add(key uint64) {
	if s.bits == nil {
		s.bits = make([]uint64, suspectBits/64)
	}
	s.bits[key>>1%suspectBits/64] |= 1 << (key >> 1 % 64)
	s.Count++
}

// has is true of every key if there is no set.
func (s *Suspects) has(key uint64) bool {
	return s == nil || s.bits != nil && s.bits[key>>1%suspectBits/64]&(1<<(key>>1%64)) != 0
}

// Sift is for a comparison that began with Hashes. It returns the keys to compare again.
func (c *Comparison) Sift(ctx context.Context, memory int64) (*Suspects, error) {
	const bytesPerKey = 128
	suspects, places := &Suspects{}, map[uint64]int{}
	var balances []balance
	for i := range c.sieve.bins {
		b := &c.sieve.bins[i]
		rounds := uint64(int64(len(b.blocks))*blockSize/markSize*bytesPerKey/memory + 1)
		for round := range rounds {
			clear(places)
			balances = balances[:0]
			err := c.sieve.each(b, func(m mark) {
				if rounds > 1 && m.key>>32%rounds != round {
					return
				}
				at, known := places[m.key]
				if !known {
					at, places[m.key], balances = len(balances), len(balances), append(balances, balance{key: m.key})
				}
				balances[at].count(m, c.tail)
			})
			if err := cmp.Or(err, context.Cause(ctx)); err != nil {
				return nil, err
			}
			for i := range balances {
				c.Repeats = c.Repeats || balances[i].wanted > 1 && (mark{key: balances[i].key}).keyed()
				if !balances[i].agrees(c.Partial) {
					suspects.add(balances[i].key)
				}
			}
		}
	}
	return suspects, nil
}

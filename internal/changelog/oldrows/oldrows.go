// Package oldrows keeps the rows that updates replace until those updates are written, in bounded memory.
package oldrows

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/scratch"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/rowhash"
)

// Key names a row. Its first half must be evenly spread.
type Key = rowhash.Hash

// Numbered is the key of a row that has a number.
func Numbered(number uint64) Key {
	return Key{A: bits.RotateLeft64(number*0x9e3779b97f4a7c15, 32), B: number}
}

// slotBytes holds a key, and the offset and length of its row. A length of zero marks a free slot.
const slotBytes = 32

// Store is a hash table of rows. Once the last Put has returned, Get is safe for concurrent use. Close it.
type Store struct {
	slots uint64
	// index is nil if the slots are in indexFile.
	index     []byte
	indexFile *scratch.File
	// The first spilled bytes of the rows are in rowFile, and the rest in rows.
	rows    []byte
	rowFile *scratch.File
	spilled int64
	room    int
}

// New returns a store for at most count rows. What passes the memory goes into a folder.
func New(count, memory int64, spillDir string) (*Store, error) {
	s := &Store{
		slots: 1 << bits.Len64(uint64(count+count/3)), room: int(memory / 4), indexFile: scratch.New(spillDir), rowFile: scratch.New(spillDir),
	}
	size := int64(s.slots * slotBytes)
	if size <= memory/2 {
		s.index = make([]byte, size)
		return s, nil
	}
	if _, err := s.indexFile.WriteAt([]byte{0}, size-1); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close frees what was spilled. The store may be nil.
func (s *Store) Close() {
	if s != nil {
		s.indexFile.Close()
		s.rowFile.Close()
	}
}

type slot struct {
	key            Key
	offset, length int64
}

// find returns the slot that has a key or is free for it, and its place in the index.
func (s *Store) find(key Key) (found slot, at int64, err error) {
	var read []byte
	if s.index == nil {
		read = make([]byte, slotBytes)
	}
	for i := key.A; ; i++ {
		at = int64(i & (s.slots - 1) * slotBytes)
		if s.index != nil {
			read = s.index[at:]
		} else if _, err := s.indexFile.ReadAt(read, at); err != nil {
			return found, at, err
		}
		word := func(n int) uint64 { return binary.LittleEndian.Uint64(read[8*n:]) }
		found = slot{Key{A: word(0), B: word(1)}, int64(word(2)), int64(word(3))}
		if found.length == 0 || found.key == key {
			return found, at, nil
		}
	}
}

// Put keeps a copy of a key's row, which is not empty.
func (s *Store) Put(key Key, row []byte) error {
	_, at, err := s.find(key)
	if err != nil {
		return err
	}
	if len(s.rows) > s.room {
		if _, err := s.rowFile.WriteAt(s.rows, s.spilled); err != nil {
			return err
		}
		s.rows, s.spilled = s.rows[:0], s.spilled+int64(len(s.rows))
	}
	var filled [slotBytes]byte
	for n, word := range [...]uint64{key.A, key.B, uint64(s.spilled) + uint64(len(s.rows)), uint64(len(row))} {
		binary.LittleEndian.PutUint64(filled[8*n:], word)
	}
	s.rows = append(s.rows, row...)
	if s.index != nil {
		copy(s.index[at:], filled[:])
		return nil
	}
	_, err = s.indexFile.WriteAt(slices.Clone(filled[:]), at)
	return err
}

// Get returns a key's row, or nil. It stays valid after Close.
func (s *Store) Get(key Key) ([]byte, error) {
	found, _, err := s.find(key)
	switch {
	case err != nil || found.length == 0:
		return nil, err
	case found.offset >= s.spilled:
		return s.rows[found.offset-s.spilled:][:found.length], nil
	}
	row := make([]byte, found.length)
	_, err = s.rowFile.ReadAt(row, found.offset)
	return row, err
}

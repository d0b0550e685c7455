package parquetfile

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/format"
	"github.com/zeebo/xxh3"
)

const (
	wordBytes      = 8
	mostEntries    = 1 << 15
	mostEntryBytes = 1 << 20
	// leastRepeats is how often the values must come, on average, for a dictionary to pay.
	leastRepeats = 4
)

// dictionaryMaker numbers the distinct values of a column. Its buffers serve one column after another.
type dictionaryMaker struct {
	// entries are the distinct values in the plain encoding, and indexes has the number of each value that is not null.
	entries []byte
	count   int
	indexes []uint16

	most int
	// slots hold an entry's number plus one. words and starts have each entry's value or hash, and its place.
	slots  []uint16
	words  []uint64
	starts []int
}

// build reports false if a dictionary would not pay.
func (d *dictionaryMaker) build(physical format.Type, pages []plainPage) bool {
	var present int
	for _, page := range pages {
		present += int(page.values - page.nulls)
	}
	width, suits := map[format.Type]int{format.Int32: 4, format.Float: 4, format.Int64: 8, format.Double: 8, format.ByteArray: 0}[physical]
	d.most = min(present/leastRepeats, mostEntries)
	if !suits || d.most == 0 {
		return false
	}
	d.slots = append(d.slots[:0], make([]uint16, 4<<bits.Len(uint(d.most-1)))...)
	d.entries, d.count, d.words, d.starts = d.entries[:0], 0, d.words[:0], d.starts[:0]
	d.indexes = slices.Grow(d.indexes[:0], present)[:present]
	rest := d.indexes
	for _, page := range pages {
		own := rest[:page.values-page.nulls]
		values, some := page.content[page.start:], own
		// The members of an event other than its row are mostly the same throughout.
		size := len(values) / max(1, len(own))
		if size > 0 && (width > 0 || size == 4+int(le.Uint32(values))) && len(values) == size*len(own) && bytes.HasPrefix(values, values[size:]) {
			some = own[:1]
		}
		if !d.number(some, values, width) {
			return false
		}
		for done := len(some); done < len(own); {
			done += copy(own[done:], own[:done])
		}
		rest = rest[len(own):]
	}
	return true
}

// number fills in the indexes of some values, which have their lengths before them if width is 0.
func (d *dictionaryMaker) number(indexes []uint16, values []byte, width int) bool {
	const spread = 0x9e3779b97f4a7c15
	slots, shift := d.slots, 64-bits.Len(uint(len(d.slots)-1))
	for i := range indexes {
		size := width
		if width == 0 {
			size = 4 + int(le.Uint32(values))
		}
		// A value that fits in a word is its own hash. The pool's slack lets a whole word be read.
		word := le.Uint64(values[:wordBytes]) & (^uint64(0) >> (8 * (wordBytes - min(size, wordBytes)) & 63))
		if size > wordBytes {
			word = xxh3.Hash(values[:size])
		}
		slot := int((word ^ word>>32) * spread >> (shift & 63))
		for ; slots[slot] != 0; slot = (slot + 1) & (len(slots) - 1) {
			if entry := slots[slot] - 1; d.words[entry] == word && (width > 0 || d.isEntry(entry, values[:size])) {
				break
			}
		}
		if slots[slot] == 0 {
			if d.count == d.most || len(d.entries)+size > mostEntryBytes {
				return false
			}
			d.words, d.starts, d.entries = append(d.words, word), append(d.starts, len(d.entries)), append(d.entries, values[:size]...)
			d.count++
			slots[slot] = uint16(d.count)
		}
		indexes[i], values = slots[slot]-1, values[size:]
	}
	return true
}

// isEntry is for a value with its length, whose word is the entry's.
func (d *dictionaryMaker) isEntry(entry uint16, value []byte) bool {
	held := d.entries[d.starts[entry]:]
	return le.Uint32(held) == le.Uint32(value) && (len(value) <= wordBytes || string(held[:len(value)]) == string(value))
}

// appendIndexes appends indexes into a dictionary of so many entries. Short runs are left to the codec.
func appendIndexes(dst []byte, indexes []uint16, entries int) []byte {
	const perGroup, mostPerRun = 8, 63 * 8 // as Parquet's own writer has it
	width := max(1, bits.Len(uint(entries-1)))
	dst = append(dst, byte(width))
	if len(indexes) > 0 && slices.Equal(indexes[1:], indexes[:len(indexes)-1]) {
		dst = binary.AppendUvarint(dst, uint64(len(indexes))<<1)
		return le.AppendUint16(dst, indexes[0])[:len(dst)+(width+7)/8]
	}
	for run := range slices.Chunk(indexes, mostPerRun) {
		groups := (len(run) + perGroup - 1) / perGroup
		dst = append(dst, byte(groups<<1|1))
		end := len(dst) + groups*width
		var word uint64
		var filled int
		for _, index := range run {
			word, filled = word|uint64(index)<<(filled&63), filled+width
			if filled >= 32 {
				dst, word, filled = le.AppendUint32(dst, uint32(word)), word>>32, filled-32
			}
		}
		dst = append(le.AppendUint64(dst, word), make([]byte, 2*wordBytes)...)[:end]
	}
	return dst
}

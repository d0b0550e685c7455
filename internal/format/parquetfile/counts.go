package parquetfile

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/parquet-go/parquet-go/format"
)

// A few bytes of a run or a delta header can stand for billions of values, and the library's
// decoders make room for all of them. These checks hold them to the count in the page's header.

var errManyValues = errors.New("a page holds more values than its header says")

// padding is how many values a writer may add to fill its last block.
const padding = 1 << 16

func (v *values) countFits() bool {
	const lengthBytes = 4
	switch encoded := v.encoded; {
	case len(encoded) == 0:
	case v.encoding == format.RLE:
		_, fits := countRuns(encoded[min(lengthBytes, len(encoded)):], 1, v.most)
		return fits
	case v.encoding == format.DeltaBinaryPacked, v.encoding == format.DeltaLengthByteArray:
		_, fits := skipDeltas(encoded, v.most)
		return fits
	case v.encoding == format.DeltaByteArray: // the lengths of the prefixes, then those of the rest
		rest, fits := skipDeltas(encoded, v.most)
		_, alsoFits := skipDeltas(rest, v.most)
		return fits && alsoFits
	}
	return true
}

// countRuns walks the headers of the hybrid of repeated and bit-packed runs.
func countRuns(encoded []byte, bitWidth, most int) (values int, fits bool) {
	for len(encoded) > 0 {
		header, size := binary.Uvarint(encoded)
		if size <= 0 {
			break // the decoder refuses it
		}
		count, length := min(header>>1, math.MaxInt32), uint64(bitWidth+7)/8
		if header&1 != 0 {
			count, length = 8*count, count*uint64(bitWidth)
		}
		if count > uint64(most+padding-values) {
			return 0, false
		}
		values, encoded = values+int(count), encoded[min(uint64(size)+length, uint64(len(encoded))):]
	}
	return values, true
}

// skipDeltas returns what follows some delta-encoded numbers, and whether there are at most most.
func skipDeltas(encoded []byte, most int) (rest []byte, fits bool) {
	skip := func(n uint64) { encoded = encoded[min(n, uint64(len(encoded))):] }
	next := func() uint64 {
		n, size := binary.Uvarint(encoded)
		skip(uint64(max(size, 1)))
		return n
	}
	blockSize, parts, count, _ := next(), next(), next(), next() // the last is the first value
	if count > uint64(most) || blockSize > padding || parts > blockSize {
		return nil, false
	}
	for done := uint64(1); done < count && len(encoded) > 0; {
		next() // the block's least delta
		widths := encoded[:min(parts, uint64(len(encoded)))]
		skip(parts)
		for _, width := range widths {
			if done < count {
				skip(blockSize / parts * uint64(width) / 8)
				done += blockSize / parts
			}
		}
	}
	return encoded, true
}

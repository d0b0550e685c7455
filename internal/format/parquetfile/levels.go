package parquetfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"

	"github.com/parquet-go/parquet-go/format"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/pool"
)

var errFewLevels = errors.New("a page holds fewer levels than its header says")

// cutLevels splits off one kind of level from a version 1 page.
func cutLevels(content []byte, highest uint8, encoding format.Encoding) (levels, rest []byte, err error) {
	const lengthBytes = 4
	if highest == 0 {
		return nil, content, nil
	}
	if encoding != format.RLE {
		return nil, nil, fmt.Errorf("its level encoding %s is not supported", encoding)
	}
	end := lengthBytes + int(binary.LittleEndian.Uint32(content))
	if end > len(content) {
		return nil, nil, errPageSize
	}
	return content[lengthBytes:end], content[end:], nil
}

// decodeLevels reads repeated and bit-packed runs, eight levels at a time. The library's decoder
// leans on an instruction, PDEP, that is very slow on some of AMD's processors.
func decodeLevels(out *[]uint8, encoded []byte, highest uint8, count int) error {
	if highest == 0 {
		return nil
	}
	width := bits.Len8(highest)
	if held, fits := countRuns(encoded, width, count); !fits {
		return errManyValues
	} else if held < count {
		return errFewLevels
	}
	for levels := pool.Retake(out, count); len(levels) > 0; {
		header, size := binary.Uvarint(encoded)
		if size <= 0 || size == len(encoded) {
			return errFewLevels
		}
		n, run := int(header>>1), encoded[size:]
		if header&1 == 0 {
			n, encoded = min(n, len(levels)), run[1:]
			repeatLevel(levels[:n], run[0])
		} else {
			n, encoded = min(8*n, len(levels)), run[min(n*width, len(run)):]
			if n*width > 8*len(run) {
				return errFewLevels
			}
			unpackLevels(levels[:n], run, width)
		}
		levels = levels[n:]
	}
	return nil
}

// repeatLevel and unpackLevels write whole words, so up to seven bytes past the end of levels.
func repeatLevel(levels []uint8, level uint8) {
	word := uint64(level) * 0x0101010101010101
	for at := 0; at < len(levels); at += 8 {
		binary.LittleEndian.PutUint64(levels[at:at+8], word)
	}
}

func unpackLevels(levels []uint8, packed []byte, width int) {
	// Eight levels are halved three times, until each has a byte of its own.
	four, two, one := uint64(1)<<(4*width)-1, (uint64(1)<<(2*width)-1)*0x100000001, (uint64(1)<<width-1)*0x1000100010001
	for at := 0; at < len(levels); at += 8 {
		if len(packed) < 8 {
			var last [16]byte
			copy(last[:], packed)
			packed = last[:]
		}
		word := binary.LittleEndian.Uint64(packed)
		word = word&four | word>>(4*width)&four<<32
		word = word&two | word>>(2*width)&two<<16
		word = word&one | word>>width&one<<8
		binary.LittleEndian.PutUint64(levels[at:at+8], word)
		packed = packed[width:]
	}
}

package parquetfile

import (
	"bytes"
	"errors"
	"math/bits"
	"math/rand/v2"
	"testing"

	"github.com/parquet-go/parquet-go/encoding/rle"
)

func TestWeReadTheLevelsThatTheLibraryWrites(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var got []uint8
	for range 2000 {
		highest := uint8(1<<(1+random.IntN(8)) - 1)
		var want []uint8
		for range 1 + random.IntN(60) {
			length := []int{1, 1, 1, 3, 40}[random.IntN(5)]
			want = append(want, bytes.Repeat([]uint8{uint8(random.IntN(int(highest) + 1))}, length)...)
		}
		encoded, err := (&rle.Encoding{BitWidth: bits.Len8(highest)}).EncodeLevels(nil, want)
		if err == nil {
			err = decodeLevels(&got, encoded, highest, len(want))
		}
		if err != nil || !bytes.Equal(got, want) {
			t.Fatalf("levels up to %d: got %v, %v; want %v", highest, got, err, want)
		}
		if err := decodeLevels(&got, encoded[:random.IntN(len(encoded))], highest, len(want)); !errors.Is(err, errFewLevels) {
			t.Fatalf("levels that are cut short gave %v", err)
		}
	}
}

func FuzzLevels(f *testing.F) {
	f.Add([]byte{3, 0x88, 0xc6, 0xfa}, uint8(7), uint16(8))
	f.Add([]byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1, 1}, uint8(1), uint16(9))
	f.Add([]byte{0, 1, 1, 20, 1}, uint8(1), uint16(10))
	f.Fuzz(func(t *testing.T, encoded []byte, highest uint8, count uint16) {
		var got []uint8
		if err := decodeLevels(&got, encoded, highest, int(count)); err == nil && highest > 0 && len(got) != int(count) {
			t.Errorf("got %d levels, want %d", len(got), count)
		}
	})
}

package parquetfile

import "testing"

// With 15 bits for each index, the last group of 17 indexes ends 17 bytes after the last whole word.
func TestIndexesArePaddedWhateverRoomTheBufferHas(t *testing.T) {
	indexes := make([]uint16, 17)
	indexes[0] = 1
	for room := range 64 {
		func() {
			defer func() {
				if failure := recover(); failure != nil {
					t.Errorf("with room for %d bytes: %v", room, failure)
				}
			}()
			appendIndexes(make([]byte, 0, room), indexes, 20_000)
		}()
	}
}

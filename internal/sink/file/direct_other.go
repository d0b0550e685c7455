//go:build !linux

package file

import "os"

// bypassCache and evict do something only on Linux.
func bypassCache(*os.File, bool) {}

func evict(*os.File, int64) {}

func newBlock() (*block, error) { return &block{make([]byte, 0, blockSize)}, nil }

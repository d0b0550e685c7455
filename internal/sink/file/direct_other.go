//go:build !linux

package file

import "os"

// bypassCache does something only on Linux.
func bypassCache(*os.File, bool) {}

func newBlock() (*block, error) { return &block{make([]byte, 0, blockSize)}, nil }

package pool

import (
	"golang.org/x/sys/unix"
)

// Huge asks for huge pages behind a fresh buffer of some megabytes, and returns it. One fault then does the work of 512.
func Huge[T Plain](buffer []T) []T {
	const hugePage = 2 << 20
	if bytes := bytesOf(buffer); len(bytes) >= hugePage {
		_ = unix.Madvise(bytes, unix.MADV_HUGEPAGE) // small pages work too
	}
	return buffer
}

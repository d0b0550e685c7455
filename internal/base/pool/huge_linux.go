package pool

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Huge asks for huge pages behind a fresh buffer of some megabytes, and returns it. One fault then does the work of 512.
func Huge[T Plain](buffer []T) []T {
	const hugePage = 2 << 20
	bytes := bytesOf(buffer)
	start := int(-uintptr(unsafe.Pointer(unsafe.SliceData(bytes))) % hugePage)
	if size := (len(bytes) - start) / hugePage * hugePage; size > 0 {
		_ = unix.Madvise(bytes[start:start+size], unix.MADV_HUGEPAGE) // small pages work too
	}
	return buffer
}

package file

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// bypassCache turns direct I/O on or off. With huge pages, it saves 10 to 20% of the CPU time
// of a large export, which would otherwise be copied into the page cache.
func bypassCache(file *os.File, on bool) {
	flags := 0
	if on {
		flags = unix.O_DIRECT
	}
	_, _ = unix.FcntlInt(file.Fd(), unix.F_SETFL, flags) // a file system that refuses just goes on as before
}

// evict takes the start of a file out of the page cache.
func evict(file *os.File, size int64) {
	_ = unix.Fadvise(int(file.Fd()), 0, size, unix.FADV_DONTNEED) // it is only advice
}

// newBlock asks for one huge page, so that the kernel pins one page for a direct write, not 512.
func newBlock() (*block, error) {
	page, err := unix.Mmap(-1, 0, blockSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	_ = unix.Madvise(page, unix.MADV_HUGEPAGE) // small pages work too
	b := &block{page[:0]}
	runtime.AddCleanup(b, func(page []byte) { _ = unix.Munmap(page) }, page)
	return b, nil
}

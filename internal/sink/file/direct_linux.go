package file

import (
	"os"

	"golang.org/x/sys/unix"
)

// bypassCache has aligned writes go straight to the disk, or ends that. Copying a
// large export into the page cache costs as much as reading it, and evicts the table's files.
func bypassCache(file *os.File, on bool) {
	flags := 0
	if on {
		flags = unix.O_DIRECT
	}
	_, _ = unix.FcntlInt(file.Fd(), unix.F_SETFL, flags) // a file system that refuses just goes on as before
}

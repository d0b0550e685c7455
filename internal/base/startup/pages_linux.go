package startup

import "syscall"

// preferHugePages has the kernel map a block 2 MiB at a time, as it is first used.
func preferHugePages(block []byte) {
	_ = syscall.Madvise(block, syscall.MADV_HUGEPAGE) // it is only advice
}

// Package startup readies the heap before the program's libraries set themselves up. A short
// run otherwise spends a third of its time on early collections and on first touches of memory.
//
// It must import no more than runtime and syscall: that is what has it initialised before them.
package startup

import "runtime"

// room counts as live, so the collector waits for as much again. It is never touched, and takes no memory.
var room []byte

func init() {
	const firstBytes, roomBytes = 64 << 20, 32 << 20
	runtime.MemProfileRate = 0 // a library links the profiler, which nothing here reads
	first := make([]byte, firstBytes)
	room = make([]byte, roomBytes)
	preferHugePages(first)
	runtime.GC() // first is now the lowest free part of the heap, and so the next to be used
}

// Done lets the collector go by the program's own memory from now on.
func Done() { room = nil }

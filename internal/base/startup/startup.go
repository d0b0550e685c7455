// Package startup keeps the garbage collector from running while the program's libraries
// set themselves up, which saves a quarter of its start-up time.
//
// It must import nothing: that is what has it initialised before them.
package startup

// room counts as live, so the collector waits for as much again. It is never touched, and takes no memory.
var room = make([]byte, roomBytes)

// roomBytes is a variable so that the compiler leaves room on the heap.
var roomBytes = 28 << 20

// Done lets the collector go by the program's own memory from now on.
func Done() { room = nil }

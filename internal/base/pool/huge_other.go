//go:build !linux

package pool

// Huge does something only on Linux.
func Huge[T Plain](buffer []T) []T { return buffer }

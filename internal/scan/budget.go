package scan

import "sync/atomic"

// Budget divides the memory of one read, in bytes. What is not named here is left for the garbage collector.
type Budget int64

// DefaultBudget is that of a read that names none.
const DefaultBudget = 512 << 20

// Decoded is for files that stay decoded between their uses.
func (b Budget) Decoded() int64 { return int64(b) / 4 }

// Work is for the steps under way: their hashes, page buffers and chunks.
func (b Budget) Work() int64 { return int64(b) * 3 / 8 }

// CacheRoom is for what is kept from batch to batch, or from step to step by a read that was given no cache.
func (b Budget) CacheRoom() CacheRoom {
	return CacheRoom{Memory: NewRoom(int64(b) / 8), Disk: NewRoom(int64(b) * 4)}
}

// CacheRoom is what some caches share.
type CacheRoom struct{ Memory, Disk *Room }

// SeenKeys is for the keys that earlier steps have delivered.
func (b Budget) SeenKeys() int64 { return int64(b) / 16 }

// largePages is for the pages that are larger than a task's share assumes.
func (b Budget) largePages() int64 { return int64(b) / 8 }

// fetched is for remote bytes, and as much again for those on their way.
func (b Budget) fetched() int64 { return int64(b) / 16 }

// Room counts bytes against a limit. It is safe for concurrent use.
type Room struct {
	size int64
	used atomic.Int64
}

// NewRoom returns room for so many bytes.
func NewRoom(bytes int64) *Room { return &Room{size: bytes} }

// Size is all of its bytes.
func (r *Room) Size() int64 { return r.size }

// Free is the bytes that are left.
func (r *Room) Free() int64 { return r.size - r.used.Load() }

// Take takes bytes, if so many are left.
func (r *Room) Take(bytes int64) bool {
	if r.used.Add(bytes) <= r.size {
		return true
	}
	r.Give(bytes)
	return false
}

// Give gives back bytes that were taken.
func (r *Room) Give(bytes int64) { r.used.Add(-bytes) }

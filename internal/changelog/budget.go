package changelog

import (
	"runtime"
	"sync/atomic"

	"github.com/lakeform/terraform-provider-iceberg/internal/storage/fetch"
)

// budget divides a request's memory. What is not named here is left for the garbage collector.
type budget int64

// resident is for files that stay decoded between their uses.
func (b budget) resident() int64 { return int64(b) / 4 }

// work is for the steps under way: their hashes, page buffers and chunks.
func (b budget) work() int64 { return int64(b) * 3 / 8 }

// largePages is for the pages that are larger than a scan's share assumes.
func (b budget) largePages() int64 { return int64(b) / 8 }

// fetched is for remote bytes, and as much again for those on their way.
func (b budget) fetched() int64 { return int64(b) / 16 }

// indexes is for the Cache of a batch that was given none.
func (b budget) indexes() int64 { return int64(b) / 8 }

// seenKeys is how many keys a keyHistory may remember.
func (b budget) seenKeys() int {
	const bytesPerKey = 64
	return int(int64(b) / 16 / bytesPerKey)
}

// width is how many tasks that read files run at once.
func width(remote bool) int {
	if remote {
		return max(fetch.Requests, runtime.GOMAXPROCS(0))
	}
	return 2 * runtime.GOMAXPROCS(0)
}

// ledger counts bytes against a limit.
type ledger struct {
	free atomic.Int64
}

func (l *ledger) take(n int64) bool {
	if l.free.Add(-n) >= 0 {
		return true
	}
	l.free.Add(n)
	return false
}

func (l *ledger) give(n int64) { l.free.Add(n) }

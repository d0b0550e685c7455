package keys

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/scratch"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// Cache holds indexes of files' keys, all of one shape. It serves one batch at a time. A nil Cache holds nothing.
type Cache struct {
	room scan.CacheRoom
	dir  string
	// building bounds the hash tables that are in memory only until they are complete.
	building *semaphore.Weighted

	mu      sync.Mutex
	indexes map[indexName]*index
	// unique holds the files that are known to have distinct keys.
	unique map[scan.FileID]bool
	disk   *shelf
	// rows counts those of all indexes.
	rows int64
	// round counts the batches that have asked for an index, and asked means that the present one has.
	round int
	asked bool
	// full means that the present batch found no room for an index.
	full bool
}

type indexName struct {
	file     scan.FileID
	withRows bool
}

// NewCache returns a cache that spills into dir, or into the system's temporary folder.
func NewCache(room scan.CacheRoom, dir string) *Cache {
	return &Cache{
		room: room, dir: dir, building: semaphore.NewWeighted(room.Memory.Size()),
		indexes: map[indexName]*index{}, unique: map[scan.FileID]bool{}, disk: newShelf(room.Disk, dir),
	}
}

// Clear frees all that the cache holds. It can be used again.
func (c *Cache) Clear() {
	for name := range c.indexes {
		c.drop(name)
	}
	c.disk.close()
	c.indexes, c.unique, c.disk, c.full = map[indexName]*index{}, map[scan.FileID]bool{}, newShelf(c.room.Disk, c.dir), false
}

// Begin starts a batch of a table whose files have so many rows, or 0 if that is not known. Nothing says which
// files have left the table, so it drops the indexes that have gone unused longest: down to the table's own
// size once they pass that by a quarter, and all that the last batch did not use if that found no room.
func (c *Cache) Begin(rows int64) {
	if c == nil || !c.asked {
		return
	}
	if c.full || rows > 0 && c.rows > rows+rows/4 {
		byAge := func(a, b indexName) int { return cmp.Compare(c.indexes[a].round, c.indexes[b].round) }
		for _, name := range slices.SortedFunc(maps.Keys(c.indexes), byAge) {
			if c.indexes[name].round == c.round || !c.full && c.rows <= rows {
				break
			}
			c.drop(name)
		}
	}
	c.round, c.asked, c.full = c.round+1, false, false
}

func (c *Cache) drop(name indexName) {
	x := c.indexes[name]
	delete(c.indexes, name)
	c.rows -= x.rows
	c.room.Memory.Give(x.memory)
	c.disk.give(x.place)
}

// has reports whether a file has an index.
func (c *Cache) has(f *scan.File) bool {
	if c == nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	x := c.lookup(indexName{file: f.ID()})
	return x != nil && !x.crowded
}

// lookup prefers an index that has the hashes of whole rows, which serves both purposes.
func (c *Cache) lookup(name indexName) *index {
	return cmp.Or(c.indexes[indexName{name.file, true}], c.indexes[name])
}

// distinct reports whether a file's keys are distinct. It asks check unless it knows that they are.
func (c *Cache) distinct(f *scan.File, check func() bool) bool {
	const mostFiles = 4096
	if c == nil {
		return check()
	}
	name := f.ID()
	c.mu.Lock()
	known := c.unique[name]
	c.mu.Unlock()
	if known || !check() {
		return known
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.unique) == mostFiles {
		clear(c.unique)
	}
	c.unique[name] = true
	return true
}

// index returns a file's index, which fill feeds if it is new. It is nil if there is no room.
// No two calls for one file may overlap.
func (c *Cache) index(ctx context.Context, f *scan.File, withRows bool, fill func(*index) error) (*index, error) {
	if c == nil {
		return nil, nil
	}
	name := indexName{f.ID(), withRows}
	x, isNew := c.reserve(name, f.Rows)
	if !isNew {
		return x, nil
	}
	err := c.build(ctx, x, fill)
	if err == nil {
		return x, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop(name)
	switch {
	case errors.Is(err, errCrowded):
		c.indexes[name] = &index{crowded: true, round: c.round}
	case errors.Is(err, scratch.ErrSpill): // the file can be searched without it
		c.disk.failed = true
	default:
		return nil, err
	}
	return nil, nil
}

func (c *Cache) build(ctx context.Context, x *index, fill func(*index) error) error {
	if x.onDisk {
		if err := c.building.Acquire(ctx, x.slotBytes()); err != nil {
			return context.Cause(ctx)
		}
		defer c.building.Release(x.slotBytes())
	}
	x.begin()
	if err := fill(x); err != nil {
		return err
	}
	return x.end()
}

func (c *Cache) reserve(name indexName, rows int64) (x *index, isNew bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.asked = true
	x = c.lookup(name)
	if x == nil {
		x, isNew = c.place(&index{rows: rows, withRows: name.withRows, disk: c.disk.file}), true
		if x == nil {
			c.full = true
			return nil, false
		}
		c.indexes[name], c.rows = x, c.rows+rows
	}
	x.round = c.round
	if x.crowded {
		return nil, false
	}
	return x, isNew
}

// place takes room for a new index, or returns nil. A hash table goes to disk if it would leave less than
// a quarter of the memory, which the small files and the manifests need more.
func (c *Cache) place(x *index) *index {
	const overhead = 256
	memory := c.room.Memory
	x.onDisk = !x.isSmall() && memory.Free()-x.slotBytes() < memory.Size()/4
	x.memory = overhead + x.memoryBytes()
	if x.onDisk && x.slotBytes() > memory.Size() || !memory.Take(x.memory) {
		return nil
	}
	var fits bool
	x.place, fits = c.disk.take(x.diskBytes())
	if !fits {
		memory.Give(x.memory)
		return nil
	}
	return x
}

package changelog

import (
	"errors"
	"sync"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/scratch"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/rowhash"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
)

// Room is the memory that some caches share.
type Room struct {
	ledger
	size int64
}

// NewRoom returns room for so many bytes.
func NewRoom(bytes int64) *Room {
	r := &Room{size: bytes}
	r.give(bytes)
	return r
}

// Cache remembers a table's files and where their keys are, so that a commit which deletes a few
// need not read them all again. It serves one batch at a time. A nil Cache holds nothing.
type Cache struct {
	room *Room
	dir  string

	mu      sync.Mutex
	shape   *shape.Shape
	indexes map[indexName]*keyIndex
	// unique holds the files that are known to have distinct keys.
	unique map[identity]bool
	disk   *scratch.File
	end    int64
	// taken is the room that all indexes take, and used that of those which the latest batch asked for.
	taken, used int64
	batch       int
	full        bool

	listings listings
}

type indexName struct {
	identity
	withRows bool
}

// NewCache returns a cache that spills into dir, or into the system's temporary folder.
func NewCache(room *Room, dir string) *Cache { return &Cache{room: room, dir: dir} }

// Clear frees all that the cache holds. It can be used again.
func (c *Cache) Clear() {
	if c == nil || c.disk == nil {
		return
	}
	c.disk.Close()
	c.room.give(c.taken + c.listings.bytes)
	c.listings = listings{}
	c.shape, c.indexes, c.disk, c.end, c.taken, c.used, c.full = nil, nil, nil, 0, 0, 0, false
}

// begin starts a batch. A cache that is full of files which nobody asks for, as after a compaction, starts afresh.
func (c *Cache) begin(s *shape.Shape) {
	if c == nil {
		return
	}
	if c.shape != s || c.full && c.used < c.taken/2 {
		c.Clear()
		c.shape, c.indexes, c.unique, c.disk = s, map[indexName]*keyIndex{}, map[identity]bool{}, scratch.New(c.dir)
		c.listings.byName = map[listingName]*listing{}
	}
	c.room.give(c.listings.prune(c.batch))
	c.batch, c.used, c.full = c.batch+1, 0, false
}

// distinct reports whether a file's keys are distinct. It asks check unless it knows that they are.
func (c *Cache) distinct(f *file, check func() bool) bool {
	const mostFiles = 4096
	if c == nil {
		return check()
	}
	name := identityOf(&f.File)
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
func (c *Cache) index(f *file, withRows bool, fill func(add func(positions []uint32, keys, rows []rowhash.Hash) error) error) (*keyIndex, error) {
	if c == nil {
		return nil, nil
	}
	name := indexName{identityOf(&f.File), withRows}
	index, isNew := c.reserve(name, f.Rows)
	if !isNew {
		return index, nil
	}
	err := fill(index.add)
	if err == nil {
		return index, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.indexes[name] = nil; errors.Is(err, errCrowded) {
		return nil, nil
	}
	delete(c.indexes, name)
	return nil, err
}

func (c *Cache) reserve(name indexName, rows int64) (index *keyIndex, isNew bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	index, known := c.indexes[name]
	if whole := c.indexes[indexName{name.identity, true}]; whole != nil {
		index, known = whole, true
	}
	size := indexBytes(rows)
	if !known {
		if !c.room.take(size) {
			c.full = true
			return nil, false
		}
		index = newKeyIndex(rows, c.disk, c.end)
		c.indexes[name], c.taken, c.end = index, c.taken+size, c.end+index.diskBytes()
	}
	if index != nil && index.batch != c.batch {
		index.batch, c.used = c.batch, c.used+size
	}
	return index, !known
}

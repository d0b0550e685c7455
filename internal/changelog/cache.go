package changelog

import (
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/keys"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// Cache remembers a table's files and where their keys are, so that a commit which deletes a few rows
// need not read them all again. It serves one batch at a time. A nil Cache holds nothing.
type Cache struct {
	listings *scan.Listings
	indexes  *keys.Cache
	shape    *shape.Shape
}

// NewCache returns a cache that shares a room with others. It spills into dir, or into the system's temporary folder.
func NewCache(room scan.CacheRoom, dir string) *Cache {
	return &Cache{listings: scan.NewListings(room.Memory), indexes: keys.NewCache(room, dir)}
}

// Clear frees all that the cache holds. It can be used again.
func (c *Cache) Clear() {
	if c != nil {
		c.listings.Clear()
		c.indexes.Clear()
	}
}

// begin starts a batch that leads to a snapshot, which may be nil.
func (c *Cache) begin(s *shape.Shape, to *table.Snapshot) {
	if c == nil {
		return
	}
	if c.shape != s {
		c.Clear()
	}
	c.shape = s
	c.listings.Begin()
	c.indexes.Begin(refs.Figure(to, "total-records") + refs.Figure(to, "total-equality-deletes"))
}

package cli

import (
	"context"
	"reflect"
	"sync"

	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	"github.com/lakeform/terraform-provider-iceberg/internal/catalog/lake"
	"github.com/lakeform/terraform-provider-iceberg/internal/storage"
)

// rotatingCatalog connects anew when the files that the flags name have changed, since a
// worker outlives the secrets that it was started with.
type rotatingCatalog struct {
	flags *catalogFlags

	mu     sync.Mutex
	config lake.Config
	lake   *sharedLake
}

// sharedLake counts the calls that use a lake, so that it is closed only after the last.
type sharedLake struct {
	*lake.Lake
	calls sync.WaitGroup
}

func (l *sharedLake) closeWhenIdle() {
	l.calls.Wait()
	l.Close()
}

func newRotatingCatalog(flags *catalogFlags) (*rotatingCatalog, error) {
	config, err := flags.read()
	return &rotatingCatalog{flags: flags, config: config, lake: &sharedLake{Lake: lake.New(config)}}, err
}

// use returns the present lake, and what to call when done with it.
func (c *rotatingCatalog) use() (_ *lake.Lake, done func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.flags.rereadable() {
		// A file that can't be read may be halfway through its rotation.
		if config, err := c.flags.read(); err == nil && !reflect.DeepEqual(config, c.config) {
			go c.lake.closeWhenIdle()
			c.config, c.lake = config, &sharedLake{Lake: lake.New(config)}
		}
	}
	c.lake.calls.Add(1)
	return c.lake.Lake, c.lake.calls.Done
}

func (c *rotatingCatalog) Load(ctx context.Context, name dotted.Name) (*table.Table, error) {
	l, done := c.use()
	defer done()
	return l.Load(ctx, name)
}

func (c *rotatingCatalog) Poll(ctx context.Context, name dotted.Name, known *table.Table) (*table.Table, error) {
	l, done := c.use()
	defer done()
	return l.Poll(ctx, name, known)
}

func (c *rotatingCatalog) Commit(ctx context.Context, name dotted.Name, decide lake.Decide) (*table.Table, error) {
	l, done := c.use()
	defer done()
	return l.Commit(ctx, name, decide)
}

func (c *rotatingCatalog) Storage(ctx context.Context) (storage.Objects, error) {
	l, done := c.use()
	defer done()
	return l.Storage(ctx)
}

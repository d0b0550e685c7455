package file_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	"github.com/lakeform/terraform-provider-iceberg/internal/catalog/lake"
	"github.com/lakeform/terraform-provider-iceberg/internal/history/historytest"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/lease"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink/sinktest"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

type countingCatalog struct {
	*historytest.Memory
	commits int
}

func (c *countingCatalog) Commit(ctx context.Context, name dotted.Name, decide lake.Decide) (*table.Table, error) {
	c.commits++
	return c.Memory.Commit(ctx, name, decide)
}

type onChunk struct {
	pipeline.Unobserved
	do func()
}

func (o onChunk) Progress(float64) { o.do() }

func TestABacklogIsTaggedInOneCommit(t *testing.T) {
	t.Parallel()
	for _, saveEvery := range []time.Duration{time.Hour, time.Nanosecond} {
		memory := historytest.NewMemory(t, 2, nil)
		w, catalog, b := historytest.NewWriter(t, memory, "s", "t"), &countingCatalog{Memory: memory}, sinktest.NewBed(t, onDisk(t))
		w.Append("main", historytest.Row{})
		b.Definition.RetainCheckpoint = true
		var driver *lease.Driver
		tagged := func() {
			r, _, err := driver.Load(t.Context())
			testbed.Must(t, err)
			for _, id := range r.Progress.Needs() {
				isOn := func(tag refs.Ref) bool { return tag.Head == id }
				if id != refs.None && !slices.ContainsFunc(refs.View(w.Table()).List(refs.Tag), isOn) {
					t.Errorf("the record needs %s, which has no tag", id)
				}
			}
		}
		driver = lease.New(pipeline.New(b.Sink, catalog, pipeline.Options{SaveEvery: saveEvery, Observer: onChunk{do: tagged}}))
		_, err := driver.Define(t.Context(), b.Definition, w.Table(), pipeline.Updated)
		testbed.Must(t, err)
		_, err = driver.Sync(t.Context(), lease.Call{})
		testbed.Must(t, err)

		for id := range int64(14) {
			w.Append("main", historytest.Row{ID: id + 1})
		}
		catalog.commits = 0
		result, err := driver.Sync(t.Context(), lease.Call{})
		testbed.Must(t, err)
		tagged()
		sinktest.Same(t, "batches and tags", fmt.Sprint(result.Batches, len(refs.View(w.Table()).List(refs.Tag))), "5 1")
		if saveEvery == time.Hour {
			sinktest.Same(t, "commits, with the one that clears up", catalog.commits, 2)
		}
	}
}

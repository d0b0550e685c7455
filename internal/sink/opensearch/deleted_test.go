package opensearch_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/history/historytest"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink/sinktest"
)

// The update of row 2 creates its document again, which is taken for a new key of the twin of row 1.
func TestADocumentThatSomebodyDeletedDoesNotCostAnother(t *testing.T) {
	t.Parallel()
	b, search := newBed(t)
	w := historytest.NewWriter(t, historytest.NewMemory(t, 2, nil), "s", "t")
	now := func() sinktest.Stage { return sinktest.Stage{Table: w.Table()} }
	w.Append("main", historytest.Row{ID: 1, Serial: 1})
	old := w.Append("main", historytest.Row{ID: 2, Serial: 2})
	b.Apply(now())
	search.Do(http.MethodDelete, "/"+b.Address+"/_doc/2", "")

	twin := w.Append("main", historytest.Row{ID: 1, Serial: 3})
	w.Commit("main", historytest.Commit{Operation: table.OpOverwrite, Removed: old, Added: w.Data(historytest.Row{ID: 2, Serial: 4})})
	b.Sync(now())
	w.Commit("main", historytest.Commit{Operation: table.OpDelete, Removed: twin})
	b.Sync(now())
	sinktest.Same(t, "keys", fmt.Sprint(slices.Sorted(maps.Keys(b.Rows()))), "[1 2]")
}

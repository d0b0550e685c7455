package keys_test

import (
	"testing"

	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/decode"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/keys"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
	"github.com/lakeform/terraform-provider-iceberg/internal/history/historytest"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

type row = historytest.Row

const memory = 16 << 20

// lastStep plans the newest commit of a table whose key is id.
func lastStep(t *testing.T, w *historytest.Writer) (*decode.Decoder, *scan.History, scan.Change) {
	t.Helper()
	tbl := w.Table()
	keyed, err := shape.Bind(shape.Spec{Key: []string{"id"}}, tbl.Schema())
	if err != nil {
		t.Fatal(err)
	}
	files := scan.Open(tbl, scan.Options{})
	t.Cleanup(files.Close)
	head := tbl.CurrentSnapshot()
	history, err := files.History(t.Context(), []*table.Snapshot{tbl.SnapshotByID(*head.ParentSnapshotID), head})
	if err != nil {
		t.Fatal(err)
	}
	changes, err := history.Changes(t.Context(), scan.Query{})
	if err != nil {
		t.Fatal(err)
	}
	decoder := decode.New(files, keyed)
	if err := decoder.Expect(t.Context(), changes); err != nil {
		t.Fatal(err)
	}
	return decoder, history, changes[0]
}

func TestADeletedKeyKeepsItsOtherLiveRows(t *testing.T) {
	w := historytest.NewWriter(t, historytest.NewMemory(t, 2, nil), "db", "t")
	first := w.Append("main", row{ID: 7, Serial: 1}, row{ID: 8, Serial: 2})
	second := w.Append("main", row{ID: 9, Serial: 3}, row{ID: 7, Serial: 4}, row{ID: 7, Serial: 5})
	w.DeletePosition("main", second[0], 2)
	w.Commit("main", historytest.Commit{Operation: table.OpDelete, Removed: first})

	indexes := keys.NewCache(scan.Budget(memory).CacheRoom(), t.TempDir())
	defer indexes.Clear()
	for _, cache := range []*keys.Cache{nil, indexes, indexes, indexes} { // a cache indexes a file that is asked for again
		cache.Begin(0)
		decoder, history, change := lastStep(t, w)
		finder := keys.NewFinder(keys.Searcher{Decoder: decoder, Cache: cache}, history.Staying(scan.Query{Key: decoder.Key}))
		var found []keys.Live
		err := finder.Find(t.Context(), keys.Question{Change: change, Events: change.Old, Memory: memory}, func(live keys.Live) {
			found = append(found, live)
		})
		if err != nil || len(found) != 1 {
			t.Fatalf("got %+v and %v, want only the key 7", found, err)
		}
		if got := found[0]; got.Event.Position != 0 || got.Count != 1 || got.Last.File.Path != second[0].FilePath() || got.Last.Position != 1 {
			t.Errorf("got %+v, want the second row of the second file", got)
		}
	}
}

func TestDistinctNeverMissesARepeat(t *testing.T) {
	for name, c := range map[string]struct {
		ids      []int64
		distinct bool
	}{"ascending": {[]int64{1, 2, 3}, true}, "in no order": {[]int64{3, 1, 2}, true}, "repeated": {[]int64{3, 1, 3}, false}} {
		t.Run(name, func(t *testing.T) {
			w := historytest.NewWriter(t, historytest.NewMemory(t, 2, nil), "db", "t")
			w.Append("main", row{ID: 100})
			var rows []row
			for i, id := range c.ids {
				rows = append(rows, row{ID: id, Serial: int64(i)})
			}
			w.Append("main", rows...)
			decoder, _, change := lastStep(t, w)
			got, err := keys.Distinct(t.Context(), decoder, change.New, memory)
			if err != nil || got != c.distinct {
				t.Errorf("got %v and %v", got, err)
			}
		})
	}
}

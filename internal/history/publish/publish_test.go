package publish_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/history/historytest"
	"github.com/lakeform/terraform-provider-iceberg/internal/history/publish"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

type (
	row    = historytest.Row
	file   = historytest.File
	writer = historytest.Writer
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func rows(ids ...int64) (made []row) {
	for _, id := range ids {
		made = append(made, row{ID: id, Serial: id})
	}
	return made
}

// forked has the files {0, 2} and {1, 3} in one manifest, on both main and audit.
func forked(t testing.TB, version int) (w *writer, even, odd *file) {
	w = historytest.NewWriter(t, historytest.NewMemory(t, version, historytest.ByPart()), "s", "t")
	files := w.Append("main", rows(0, 1, 2, 3)...)
	w.Branch("audit", "main")
	return w, files[0], files[1]
}

func wantIDs(t *testing.T, w *writer, ref string, want ...int64) {
	t.Helper()
	var got []int64
	for _, r := range w.Rows(ref) {
		got = append(got, r.ID)
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Fatalf("%s has the ids %v, want %v", ref, got, want)
	}
}

func TestConflicts(t *testing.T) {
	type write func(w *writer, branch string, even, odd *file)
	writes := map[string]write{
		"append 4": func(w *writer, branch string, _, _ *file) { w.Append(branch, rows(4)...) },
		"append 0": func(w *writer, branch string, _, _ *file) { w.Append(branch, rows(0)...) },
		"append 5": func(w *writer, branch string, _, _ *file) { w.Append(branch, rows(5)...) },
		"compact": func(w *writer, branch string, even, _ *file) {
			w.Commit(branch, historytest.Commit{Operation: table.OpReplace, Added: w.Data(even.Rows...), Removed: []*file{even}})
		},
		"rewrite 0": func(w *writer, branch string, even, _ *file) {
			w.Commit(branch, historytest.Commit{Operation: table.OpOverwrite, Added: w.Data(rows(2)...), Removed: []*file{even}})
		},
		"position 0": func(w *writer, branch string, even, _ *file) { w.DeletePosition(branch, even, 0) },
		"position 1": func(w *writer, branch string, _, odd *file) { w.DeletePosition(branch, odd, 0) },
		"equality 0": func(w *writer, branch string, _, _ *file) {
			w.Commit(branch, historytest.Commit{Operation: table.OpDelete, Added: w.EqualityDeletes(rows(0)...)})
		},
		"equality 4": func(w *writer, branch string, _, _ *file) {
			w.Commit(branch, historytest.Commit{Operation: table.OpDelete, Added: w.EqualityDeletes(rows(4)...)})
		},
		"overwrite": func(w *writer, branch string, even, _ *file) {
			w.Commit(branch, historytest.Commit{
				Operation: table.OpOverwrite, Added: w.Data(rows(8)...), Removed: []*file{even},
				Summary: iceberg.Properties{"replace-partitions": "true"},
			})
		},
	}
	for _, c := range []struct {
		audit, main string
		// want is nil for a conflict.
		want []int64
	}{
		{"append 4", "compact", []int64{0, 1, 2, 3, 4}},
		{"append 4", "equality 4", []int64{0, 1, 2, 3, 4}},
		{"append 0", "append 0", []int64{0, 0, 0, 1, 2, 3}},
		{"compact", "rewrite 0", []int64{1, 2, 3}},
		{"compact", "position 0", []int64{1, 2, 3}},
		{"compact", "equality 0", []int64{1, 2, 3}},
		{"rewrite 0", "append 4", []int64{1, 2, 3, 4}},
		{"rewrite 0", "position 1", []int64{2, 3}},
		{"rewrite 0", "equality 4", []int64{1, 2, 3}},
		{"rewrite 0", "compact", nil},
		{"rewrite 0", "position 0", nil},
		{"rewrite 0", "equality 0", nil},
		{"position 0", "position 1", []int64{2, 3}},
		{"position 0", "position 0", nil},
		{"position 0", "compact", nil},
		{"equality 0", "compact", []int64{1, 2, 3}},
		{"equality 0", "append 4", []int64{1, 2, 3, 4}},
		{"equality 0", "append 0", nil},
		{"overwrite", "append 5", []int64{1, 3, 5, 8}},
		{"overwrite", "append 4", nil},
	} {
		for _, version := range []int{2, 3} {
			t.Run(fmt.Sprintf("%s over %s in version %d", c.audit, c.main, version), func(t *testing.T) {
				w, even, odd := forked(t, version)
				writes[c.audit](w, "audit", even, odd)
				writes[c.main](w, "main", even, odd)
				ours, theirs := w.Head("audit"), w.Head("main")
				err := w.Publish("audit", "main", refs.None)
				if c.want != nil {
					check(t, err)
					wantIDs(t, w, "main", c.want...)
					wantIDs(t, w, "audit", c.want...)
					return
				}
				for _, phrase := range []string{
					string(publish.ErrConflict), "Snapshot " + ours.String(), "and snapshot " + theirs.String(), ".parquet",
				} {
					if err == nil || !strings.Contains(err.Error(), phrase) {
						t.Fatalf("got the error %v, want one with %q", err, phrase)
					}
				}
			})
		}
	}
}

func TestAReplayKeepsItsSummaryAndCountsAnew(t *testing.T) {
	w, _, _ := forked(t, 2)
	w.Commit("audit", historytest.Commit{Operation: table.OpAppend, Added: w.Data(rows(4, 6)...),
		Summary: iceberg.Properties{"flink.max-committed-checkpoint-id": "7", "wap.id": "job", "total-records": "6"}})
	w.Commit("main", historytest.Commit{
		Operation: table.OpAppend, Added: w.Data(rows(5)...), Summary: iceberg.Properties{"total-records": "5"},
	})
	source := w.Head("audit")
	check(t, w.Publish("audit", "main", refs.None))
	got := maps.Clone(w.Table().CurrentSnapshot().Summary.Properties)
	delete(got, "added-files-size")
	want := iceberg.Properties{"flink.max-committed-checkpoint-id": "7", "published-wap-id": "job", "source-snapshot-id": source.String(),
		"terraform.replay-of": source.String(), "changed-partition-count": "1", "added-data-files": "1", "added-records": "2",
		"total-records": "7"}
	if !maps.Equal(got, want) {
		t.Errorf("the summary is %v, want %v", got, want)
	}
}

func TestACompactionThatIsLeftOutCountsNothing(t *testing.T) {
	w, even, _ := forked(t, 2)
	w.Commit("audit", historytest.Commit{Operation: table.OpReplace, Added: w.Data(even.Rows...), Removed: []*file{even},
		Summary: iceberg.Properties{
			"changed-partition-count": "1", "removed-position-delete-files": "1", "partitions.part=0": "added-data-files=1",
		}})
	w.DeletePosition("main", even, 0)
	check(t, w.Publish("audit", "main", refs.None))
	got := slices.Sorted(maps.Keys(w.Table().CurrentSnapshot().Summary.Properties))
	if !slices.Equal(got, []string{"source-snapshot-id", "terraform.replay-of"}) {
		t.Errorf("the summary has %q", got)
	}
}

func TestAFileThatIsListedTwiceIsRemovedTwice(t *testing.T) {
	w, even, _ := forked(t, 2)
	w.Commit("main", historytest.Commit{Operation: table.OpAppend, Added: []*file{even}})
	w.Branch("audit", "main")
	w.Commit("audit", historytest.Commit{Operation: table.OpDelete, Removed: []*file{even}})
	w.Append("main", rows(5)...)
	check(t, w.Publish("audit", "main", refs.None))
	wantIDs(t, w, "main", 1, 3, 5)
}

func TestAWapIDIsPublishedOnce(t *testing.T) {
	load := func(w *writer, branch string, operations ...table.Operation) {
		for _, operation := range operations {
			w.Commit(branch, historytest.Commit{Operation: operation, Summary: iceberg.Properties{"wap.id": "load-7"}})
		}
	}
	for name, c := range map[string]struct {
		published, audit []table.Operation
		want             error
	}{
		"a retry on another branch":     {[]table.Operation{table.OpAppend}, []table.Operation{table.OpAppend}, refs.ErrWapID},
		"a retry on the same branch":    {nil, []table.Operation{table.OpAppend, table.OpAppend}, refs.ErrWapID},
		"an overwrite in several steps": {nil, []table.Operation{table.OpDelete, table.OpAppend}, nil},
	} {
		w, _, _ := forked(t, 2)
		w.Branch("first", "main")
		load(w, "first", c.published...)
		load(w, "audit", c.audit...)
		w.Append("main", rows(5)...)
		check(t, w.Publish("first", "main", refs.None))
		if err := w.Publish("audit", "main", refs.None); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

// alteringStore adds a byte to every upload.
type alteringStore struct{ icebergio.LocalFS }

func (s alteringStore) WriteFile(path string, data []byte) error {
	return s.LocalFS.WriteFile(path, slices.Concat(data, []byte{0}))
}

func TestAnAlteredUploadIsNeverCommitted(t *testing.T) {
	w, _, _ := forked(t, 2)
	tbl := table.New([]string{"s", "t"}, w.Table().Metadata(),
		"", func(context.Context) (icebergio.IO, error) { return alteringStore{}, nil }, nil)
	if _, err := new(publish.Writer).Change(t.Context(), tbl, refs.View(tbl).Guard()); !errors.Is(err, publish.ErrAltered) {
		t.Errorf("got %v, want %q", err, publish.ErrAltered)
	}
}

func TestARebaseKeepsEveryRowID(t *testing.T) {
	w, even, odd := forked(t, 3)
	firstIDs := func(ref string) map[string]int64 {
		ids := map[string]int64{}
		for _, f := range w.Live(ref) {
			ids[f.FilePath()] = *f.FirstRowID()
		}
		return ids
	}
	added := w.Data(rows(2)...)
	w.Commit("audit", historytest.Commit{Operation: table.OpOverwrite, Added: added, Removed: []*file{even}})
	w.Append("main", rows(5)...)
	before, branched := firstIDs("main"), firstIDs("audit")[added[0].FilePath()]
	check(t, w.Publish("audit", "main", refs.None))
	after := firstIDs("main")
	if after[odd.FilePath()] != 2 || before[odd.FilePath()] != 2 || after[added[0].FilePath()] != branched {
		t.Errorf("first row ids went from %v to %v, with %d on the branch", before, after, branched)
	}
}

func TestMainIsNeverMovedAsASource(t *testing.T) {
	w, _, _ := forked(t, 2)
	w.Append("audit", rows(4)...)
	w.Append("main", rows(5)...)
	check(t, w.Publish("main", "audit", refs.None))
	wantIDs(t, w, "main", 0, 1, 2, 3, 5)
	check(t, w.Publish("audit", "main", refs.None))
	wantIDs(t, w, "main", 0, 1, 2, 3, 4, 5)
}

func TestOnlyAppendsRebaseOnceTheForkHasExpired(t *testing.T) {
	w, even, _ := forked(t, 2)
	fork := w.Head("main")
	w.Branch("deletes", "main")
	w.Append("audit", rows(4)...)
	w.DeletePosition("deletes", even, 0)
	w.Append("main", rows(5)...)
	w.Update(table.NewRemoveSnapshotsUpdate([]int64{int64(fork)}, false))
	check(t, w.Publish("audit", "main", refs.None))
	wantIDs(t, w, "main", 0, 1, 2, 3, 4, 5)
	if err := w.Publish("deletes", "main", refs.None); !errors.Is(err, publish.ErrReplay) {
		t.Errorf("got %v, want %q", err, publish.ErrReplay)
	}
}

func TestARebaseOpensNoManifestThatNeitherSideChanged(t *testing.T) {
	w, _, _ := forked(t, 2)
	untouched, err := w.Table().CurrentSnapshot().Manifests(icebergio.LocalFS{})
	check(t, err)
	later := w.Append("main", rows(4)...)
	w.Branch("audit", "main")
	w.Commit("audit", historytest.Commit{Operation: table.OpDelete, Removed: later})
	w.Append("main", rows(5)...)
	path := untouched[0].FilePath()
	check(t, os.Rename(path, path+".away"))
	check(t, w.Publish("audit", "main", refs.None))
	check(t, os.Rename(path+".away", path))
	wantIDs(t, w, "main", 0, 1, 2, 3, 5)
}

func TestAPreviewWritesNothing(t *testing.T) {
	w, even, _ := forked(t, 2)
	w.DeletePosition("audit", even, 0)
	w.Append("main", rows(5)...)
	count := func() int {
		entries, err := os.ReadDir(w.Table().Location() + "/metadata")
		check(t, err)
		return len(entries)
	}
	before := count()
	preview, after, err := new(publish.Writer).Unpublished(t.Context(), w.Table(), w.Head("main"),
		refs.Request{Name: "main", Target: refs.Point{Ref: new("audit")}, Rebase: true})
	check(t, err)
	scanned, err := preview.Scan(table.WithSnapshotID(int64(after))).ToArrowTable(t.Context())
	check(t, err)
	if scanned.NumRows() != 4 || count() != before {
		t.Errorf("the preview has %d rows, want 4; it wrote %d files", scanned.NumRows(), count()-before)
	}
}

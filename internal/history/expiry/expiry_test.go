package expiry_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	"github.com/lakeform/terraform-provider-iceberg/internal/catalog/lake"
	"github.com/lakeform/terraform-provider-iceberg/internal/history/expiry"
	"github.com/lakeform/terraform-provider-iceberg/internal/history/historytest"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

var nextYear = time.Now().AddDate(1, 0, 0)

// rewritten is a table whose first snapshot has a data file that its second one replaced.
type rewritten struct {
	*historytest.Writer
	catalog *historytest.Memory
	first   refs.ID
	old     *historytest.File
}

func newRewritten(t *testing.T) rewritten {
	r := rewritten{catalog: historytest.NewMemory(t, 2, historytest.ByPart())}
	r.Writer = historytest.NewWriter(t, r.catalog, "s", "t")
	r.old = r.Append("main", historytest.Row{ID: 0, Serial: 1}, historytest.Row{ID: 1, Serial: 2})[0]
	r.first = r.Head("main")
	r.Commit("main", historytest.Commit{Operation: table.OpDelete, Removed: []*historytest.File{r.old}})
	return r
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// commitHook runs something just before each commit.
type commitHook struct {
	expiry.Catalog
	before func() error
}

func (h commitHook) Commit(ctx context.Context, name dotted.Name, decide lake.Decide) (*table.Table, error) {
	if err := h.before(); err != nil {
		return nil, err
	}
	return h.Catalog.Commit(ctx, name, decide)
}

func TestADryRunListsWhatARunDeletes(t *testing.T) {
	r := newRewritten(t)
	listed, err := expiry.DryRun(t.Context(), r.Table(), nextYear)
	if err != nil || len(listed.Files) != 3 {
		t.Fatalf("got %v (%v), want a data file, a manifest and a list", listed.Files, err)
	}
	for _, f := range listed.Files {
		if info, err := os.Stat(f.Path); err != nil || info.Size() != f.Bytes {
			t.Errorf("%+v is not as listed: %v", f, err)
		}
	}
	done, err := expiry.Run(t.Context(), r.catalog, r.Table(), nextYear)
	if err != nil || done.String() != listed.String() || exists(r.old.FilePath()) || len(r.Rows("main")) != 1 {
		t.Errorf("the run removed %s (%v), want %s", done, err, listed)
	}
}

func TestNoFileIsDeletedUnlessThatIsSafe(t *testing.T) {
	failure := errors.New("the catalog is down")
	for name, c := range map[string]struct {
		before, meanwhile func(rewritten) error
		want              error
	}{
		"gc is off": {want: refs.ErrRetention, before: func(r rewritten) error {
			r.Update(table.NewSetPropertiesUpdate(iceberg.Properties{"gc.enabled": "false"}))
			return nil
		}},
		"a rule is not a number": {want: refs.ErrRetention, before: func(r rewritten) error {
			r.Update(table.NewSetPropertiesUpdate(iceberg.Properties{"history.expire.max-snapshot-age-ms": "7d"}))
			return nil
		}},
		"a kept manifest is missing": {want: expiry.ErrUnreadable, before: func(r rewritten) error {
			manifests, err := r.Table().CurrentSnapshot().Manifests(icebergio.LocalFS{})
			return errors.Join(err, os.Remove(manifests[0].FilePath()))
		}},
		"a kept snapshot spells the path otherwise": {before: func(r rewritten) error {
			again, err := iceberg.NewDataFileBuilder(r.Table().Spec(), iceberg.EntryContentData, "file://"+r.old.FilePath(), iceberg.ParquetFile, map[int]any{1000: int64(0)}, nil, nil, 1, 1)
			r.Commit("main", historytest.Commit{Operation: table.OpAppend, Added: []*historytest.File{{DataFile: again.Build()}}})
			return err
		}},
		"the commit fails": {want: failure, meanwhile: func(rewritten) error { return failure }},
		"the snapshot is tagged meanwhile": {meanwhile: func(r rewritten) error {
			r.Update(table.NewSetSnapshotRefUpdate("keep", int64(r.first), table.TagRef, 0, 0, 0))
			return nil
		}},
		"the file is added again meanwhile": {meanwhile: func(r rewritten) error {
			r.Commit("main", historytest.Commit{Operation: table.OpAppend, Added: []*historytest.File{r.old}})
			return nil
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRewritten(t)
			var catalog expiry.Catalog = r.catalog
			if c.before == nil {
				catalog = commitHook{catalog, func() error { return c.meanwhile(r) }}
			} else if err := c.before(r); err != nil {
				t.Fatal(err)
			}
			if _, err := expiry.Run(t.Context(), catalog, r.Table(), nextYear); !errors.Is(err, c.want) {
				t.Errorf("got the error %v, want %v", err, c.want)
			}
			if !exists(r.old.FilePath()) || c.want != nil && r.Table().SnapshotByID(int64(r.first)) == nil {
				t.Error("the old snapshot or its file is gone")
			}
		})
	}
}

func TestStatisticsGoWithTheirSnapshot(t *testing.T) {
	r := newRewritten(t)
	path := r.Table().Location() + "/metadata/old.stats"
	if err := os.WriteFile(path, []byte("PFA1"), 0o600); err != nil {
		t.Fatal(err)
	}
	r.Update(table.NewSetStatisticsUpdate(table.StatisticsFile{SnapshotID: int64(r.first), StatisticsPath: path, FileSizeInBytes: 4}))
	result, err := expiry.Run(t.Context(), r.catalog, r.Table(), nextYear)
	if err != nil || exists(path) || !strings.Contains(result.String(), "4 files") {
		t.Errorf("removed %s (%v)", result, err)
	}
}

func TestABranchThatLosesItsLinkWithMainIsNamed(t *testing.T) {
	w := historytest.NewWriter(t, historytest.NewMemory(t, 2, iceberg.UnpartitionedSpec), "s", "t")
	for _, branch := range []string{"written", "idle", "", "", "recent", "level"} {
		if w.Append("main", historytest.Row{}); branch != "" {
			w.Branch(branch, "main")
		}
	}
	w.Append("written", historytest.Row{})
	w.Append("recent", historytest.Row{})
	w.Update(table.NewSetPropertiesUpdate(iceberg.Properties{"history.expire.min-snapshots-to-keep": "2"}))
	result, err := expiry.DryRun(t.Context(), w.Table(), nextYear)
	if want := []string{"idle", "written"}; err != nil || !slices.Equal(result.Unlinked, want) {
		t.Errorf("got %q with the error %v, want %q", result.Unlinked, err, want)
	}
}

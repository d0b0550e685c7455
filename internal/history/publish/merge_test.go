package publish_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	commits "github.com/lakeform/terraform-provider-iceberg/internal/catalog/commit"
	"github.com/lakeform/terraform-provider-iceberg/internal/catalog/lake"
	"github.com/lakeform/terraform-provider-iceberg/internal/history/historytest"
	"github.com/lakeform/terraform-provider-iceberg/internal/history/publish"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

// racingCatalog lets another writer win so many races, and then ends a commit with failure, if that is set.
type racingCatalog struct {
	*historytest.Memory
	races   int
	race    func()
	failure error
}

func (c *racingCatalog) Commit(ctx context.Context, name dotted.Name, decide lake.Decide) (*table.Table, error) {
	for ; c.races > 0; c.races-- {
		tbl, _ := c.Load(ctx, name)
		if _, err := decide(tbl); err != nil {
			return nil, err
		}
		c.race()
	}
	if c.failure != nil {
		return nil, c.failure
	}
	return c.Memory.Commit(ctx, name, decide)
}

var byID = refs.Merge{Key: []string{"id"}}

// collided has a table whose one file both branches have rewritten: audit to change row 0, and main to change row 1.
func collided(t *testing.T, version int) (*writer, *historytest.Memory) {
	catalog := historytest.NewMemory(t, version, iceberg.UnpartitionedSpec)
	w := historytest.NewWriter(t, catalog, "s", "t")
	w.Append("main", rows(0, 1, 2, 3)...)
	w.Branch("audit", "main")
	update(w, "audit", row{ID: 0, Serial: 10})
	update(w, "main", row{ID: 1, Serial: 11})
	return w, catalog
}

// update rewrites all of a branch's data files.
func update(w *writer, branch string, changed row) {
	kept := slices.DeleteFunc(w.Rows(branch), func(r row) bool { return r.ID == changed.ID })
	w.Commit(branch, historytest.Commit{Operation: table.OpOverwrite, Removed: w.Live(branch), Added: w.Data(append(kept, changed)...)})
}

func wantSerials(t *testing.T, w *writer, ref string, want ...int64) {
	t.Helper()
	if got := historytest.Serials(w.Rows(ref)); !slices.Equal(got, want) {
		t.Fatalf("%s has the serials %v, want %v", ref, got, want)
	}
}

func filesIn(t *testing.T, w *writer, folder string) int {
	entries, err := os.ReadDir(w.Table().Location() + "/" + folder)
	check(t, err)
	return len(entries)
}

func hasDeletes(w *writer) bool {
	return slices.ContainsFunc(w.Live("main"), func(f *file) bool { return !f.IsData() })
}

func TestAMergeGivesDeleteFilesOnlyToATableThatTakesThem(t *testing.T) {
	for version := 1; version <= 3; version++ {
		for _, mode := range []string{"", "copy-on-write", "merge-on-read"} {
			w, _ := collided(t, version)
			w.Update(table.NewSetPropertiesUpdate(iceberg.Properties{"write.merge.mode": mode}))
			check(t, w.Merge("audit", "main", byID))
			wantSerials(t, w, "main", 2, 3, 10, 11)
			if want := version > 1 && mode == "merge-on-read"; hasDeletes(w) != want {
				t.Errorf("version %d with the mode %q: delete files are %t, want %t", version, mode, !want, want)
			}
		}
	}
}

func TestAnotherAttemptKeepsTheFilesThatAreStillRight(t *testing.T) {
	w, catalog := collided(t, 2)
	var firstTry []string
	names := func() (names []string) {
		entries, _ := os.ReadDir(w.Table().Location() + "/data")
		for _, entry := range entries {
			names = append(names, w.Table().Location()+"/data/"+entry.Name())
		}
		return names
	}
	job := &publish.Job{Decide: historytest.Merging("audit", "main", byID)}
	_, err := job.Commit(t.Context(), &racingCatalog{Memory: catalog, races: 1, race: func() {
		w.Append("main", rows(7)...)
		firstTry = names()
	}})
	check(t, err)
	wantSerials(t, w, "main", 2, 3, 7, 10, 11)
	if !slices.Equal(names(), firstTry) {
		t.Errorf("the second attempt changed the data files from %v to %v", firstTry, names())
	}
}

func TestAFailedMergeLeavesFilesOnlyIfItMayHaveLanded(t *testing.T) {
	for failure, mayHaveLanded := range map[error]bool{
		commits.ErrContended: false, commits.ErrUnknown: true, commits.ErrLost: true, os.ErrClosed: true,
	} {
		w, catalog := collided(t, 2)
		before := filesIn(t, w, "data") + filesIn(t, w, "metadata")
		job := &publish.Job{Decide: historytest.Merging("audit", "main", byID)}
		_, err := job.Commit(t.Context(), &racingCatalog{Memory: catalog, races: 2, race: func() {}, failure: failure})
		if left := filesIn(t, w, "data") + filesIn(t, w, "metadata") - before; !errors.Is(err, failure) || (left > 0) != mayHaveLanded {
			t.Errorf("%v left %d files", err, left)
		}
	}
}

func TestAMergeRefusesRowsThatItsPlanDidNotShow(t *testing.T) {
	w, _ := collided(t, 2)
	update(w, "main", row{ID: 0, Serial: 20})
	planned := refs.Merge{Key: byID.Key, OnConflict: refs.KeepTarget}.PlannedOn(w.Head("main"))
	update(w, "main", row{ID: 0, Serial: 0}) // now nothing stands in the way of the source's row
	if err := w.Merge("audit", "main", *planned); !errors.Is(err, refs.ErrMoved) {
		t.Fatalf("got %v, want %v", err, refs.ErrMoved)
	}
	update(w, "main", row{ID: 0, Serial: 21})
	check(t, w.Merge("audit", "main", *planned))
	wantSerials(t, w, "main", 2, 3, 11, 21)
}

func TestAMergeKeepsEachWritersCheckpoint(t *testing.T) {
	w, _ := collided(t, 2)
	for i, job := range []string{"a", "b", "a"} {
		w.Commit("audit", historytest.Commit{Operation: table.OpAppend, Added: w.Data(rows(int64(20 + i))...),
			Summary: iceberg.Properties{"flink.job-id": job, "flink.max-committed-checkpoint-id": string(rune('1' + i))}})
	}
	check(t, w.Merge("audit", "main", byID))
	history, err := refs.View(w.Table()).History(w.Head("audit"), refs.None)
	check(t, err)
	var found []string
	for _, snapshot := range history {
		found = append(found, snapshot.Summary.Properties["flink.job-id"]+snapshot.Summary.Properties["flink.max-committed-checkpoint-id"])
	}
	if got := strings.Join(found, ""); got != "a3b2" {
		t.Errorf("the checkpoints are %q, newest first; want a3b2", got)
	}
}

func TestCommitsAfterAPinnedMergeArePublishedOnce(t *testing.T) {
	w, _ := collided(t, 2)
	w.Append("audit", rows(5)...)
	w.Branch("audited", "audit")
	update(w, "audit", row{ID: 5, Serial: 15})
	check(t, w.Merge("audited", "main", refs.Merge{Key: []string{}}))
	decision, err := historytest.Merging("audit", "main", byID)(refs.View(w.Table()))
	check(t, err)
	if decision.Published.Snapshots != 1 || decision.Dropped.Snapshots != 0 {
		t.Errorf("it would publish %d snapshots and leave out %d, want 1 and 0", decision.Published.Snapshots, decision.Dropped.Snapshots)
	}
	check(t, w.Merge("audit", "main", refs.Merge{Key: []string{}}))
	wantSerials(t, w, "main", 2, 3, 10, 11, 15)
}

func TestAMergeIsNotReplayedOnABranchThatHasAPartOfIt(t *testing.T) {
	w, _ := collided(t, 2)
	w.Branch("side", "audit")
	w.Append("audit", rows(5)...)
	check(t, w.Merge("audit", "main", byID))
	if err := w.Merge("main", "side", refs.Merge{Key: []string{}}); !errors.Is(err, refs.ErrFastForward) {
		t.Errorf("got %v, want %v", err, refs.ErrFastForward)
	}
}

func TestARolledBackMergeStaysOffMain(t *testing.T) {
	w, _ := collided(t, 2)
	before := w.Head("main")
	w.Append("audit", rows(5)...)
	check(t, w.Merge("audit", "main", byID))
	w.Move("main", before)
	w.Append("audit", rows(6)...)
	check(t, w.Merge("audit", "main", byID))
	wantSerials(t, w, "main", 0, 2, 3, 6, 11)
}

func TestRevertOfAFileThatWasAddedTwice(t *testing.T) {
	for version := 1; version <= 3; version++ {
		w := historytest.NewWriter(t, historytest.NewMemory(t, version, iceberg.UnpartitionedSpec), "s", "t")
		w.Update(table.NewSetPropertiesUpdate(iceberg.Properties{"write.merge.mode": "merge-on-read"}))
		files := w.Append("main", rows(1, 2)...)
		w.Commit("main", historytest.Commit{Operation: table.OpAppend, Added: files})
		check(t, w.Revert("main", refs.Merge{}, w.Head("main")))
		wantSerials(t, w, "main", 1, 2)
		// An expiry by Iceberg Java deletes a file that a commit removed, though another entry still lists it.
		if live := w.Live("main"); len(live) != 1 || live[0].FilePath() == files[0].FilePath() {
			t.Errorf("version %d has %d files, want one new one", version, len(live))
		}
	}
}

func TestARevertCanBeRevertedAndMadeAgain(t *testing.T) {
	w, _ := collided(t, 2)
	bad := w.Head("main")
	check(t, w.Revert("main", byID, bad))
	wantSerials(t, w, "main", 0, 1, 2, 3)
	check(t, w.Revert("main", byID, w.Head("main")))
	wantSerials(t, w, "main", 0, 2, 3, 11)
	check(t, w.Revert("main", byID, bad))
	wantSerials(t, w, "main", 0, 1, 2, 3)
	if err := w.Revert("main", byID, w.Head("audit")); !errors.Is(err, refs.ErrRevert) {
		t.Errorf("a commit of another branch gave %v, want %v", err, refs.ErrRevert)
	}
}

func TestOnlyAnAppendOutlivesItsParent(t *testing.T) {
	w, _ := collided(t, 2)
	overwrite, root := w.Head("main"), *w.Table().CurrentSnapshot().ParentSnapshotID
	w.Append("main", rows(5)...)
	appended := w.Head("main")
	update(w, "main", row{ID: 2, Serial: 12})
	w.Update(table.NewRemoveSnapshotsUpdate([]int64{root}, false))
	if err := w.Revert("main", byID, overwrite); !errors.Is(err, publish.ErrReplay) {
		t.Errorf("got %v, want %v", err, publish.ErrReplay)
	}
	w.Update(table.NewRemoveSnapshotsUpdate([]int64{int64(overwrite)}, false))
	check(t, w.Revert("main", byID, appended))
	wantSerials(t, w, "main", 0, 3, 11, 12)
}

func TestAMergePastItsMemoryGivesTheSameRows(t *testing.T) {
	catalog := historytest.NewMemory(t, 2, historytest.ByPart())
	w := historytest.NewWriter(t, catalog, "s", "t")
	const count = 30_000
	var old, changed, want []row
	for id := range int64(count) {
		old, changed = append(old, row{ID: id, Serial: id}), append(changed, row{ID: id, Serial: id + id%3%2*count})
	}
	w.Append("main", old...)
	w.Branch("audit", "main")
	w.Commit("audit", historytest.Commit{Operation: table.OpOverwrite, Removed: w.Live("audit"), Added: w.Data(changed...)})
	update(w, "main", row{ID: 0, Serial: -1})
	job := &publish.Job{Decide: historytest.Merging("audit", "main", byID), Writer: publish.Writer{Memory: 1 << 20}}
	_, err := job.Commit(t.Context(), &racingCatalog{Memory: catalog, races: 1, race: func() { w.Append("main", rows(3*count)...) }})
	check(t, err)
	want = slices.SortedFunc(slices.Values(slices.Concat(changed[1:], rows(3*count), []row{{ID: 0, Serial: -1}})), bySerial)
	if !slices.Equal(w.Rows("main"), want) || job.Counts.Updated != count/3 {
		t.Errorf("the merge %s, and its rows differ or it should update %d", job.Counts, count/3)
	}
}

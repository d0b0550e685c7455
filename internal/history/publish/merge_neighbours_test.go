package publish_test

import (
	"cmp"
	"context"
	"errors"
	"os"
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

// levelPair has the rows 0 and 1 on main and on audit.
func levelPair(t *testing.T) *writer {
	w := historytest.NewWriter(t, historytest.NewMemory(t, 2, iceberg.UnpartitionedSpec), "s", "t")
	w.Append("main", rows(0, 1)...)
	w.Branch("audit", "main")
	return w
}

func TestAnUpsertOfAnEqualRowDoesNotUndoTheTargetsDelete(t *testing.T) {
	w := levelPair(t)
	w.Commit("audit", historytest.Commit{Operation: table.OpOverwrite, Added: append(w.EqualityDeletes(rows(0)...), w.Data(rows(0)...)...)})
	w.Commit("main", historytest.Commit{Operation: table.OpDelete, Added: w.EqualityDeletes(rows(0)...)})
	check(t, w.Merge("audit", "main", byID))
	wantSerials(t, w, "main", 1)
}

func TestAnotherAttemptRefusesRowsThatThePlanDidNotShow(t *testing.T) {
	w, catalog := collided(t, 2)
	update(w, "main", row{ID: 0, Serial: 20})
	planned := refs.Merge{Key: byID.Key, OnConflict: refs.KeepTarget}.PlannedOn(w.Head("main"))
	job := &publish.Job{Decide: historytest.Merging("audit", "main", *planned)}
	_, err := job.Commit(t.Context(), &racingCatalog{Memory: catalog, races: 1, race: func() { update(w, "main", row{ID: 0, Serial: 0}) }})
	if !errors.Is(err, refs.ErrMoved) {
		t.Errorf("got %v and the rows %v, want %v", err, w.Rows("main"), refs.ErrMoved)
	}
}

func TestARollbackAfterThePlanPublishesNoRowThatThePlanLeftOut(t *testing.T) {
	w := levelPair(t)
	fork := w.Head("main")
	update(w, "audit", row{ID: 0, Serial: 10})
	update(w, "main", row{ID: 0, Serial: 20})
	planned := refs.Merge{Key: byID.Key, OnConflict: refs.KeepTarget}.PlannedOn(w.Head("main"))
	w.Move("main", fork)
	if err := w.Merge("audit", "main", *planned); !errors.Is(err, refs.ErrMoved) {
		t.Errorf("got %v and the rows %v, want %v", err, w.Rows("main"), refs.ErrMoved)
	}
}

func TestRevertOfACommitTogetherWithItsRevertLeavesItUndone(t *testing.T) {
	w := levelPair(t)
	w.Append("audit", rows(666)...)
	bad := w.Head("audit")
	check(t, w.Revert("audit", byID, bad))
	undo := w.Head("audit")
	w.Append("audit", rows(5)...)
	check(t, w.Merge("audit", "main", byID))
	check(t, w.Revert("main", byID, bad, undo, w.Head("main"))) // all that the publish reported
	wantSerials(t, w, "main", 0, 1)
}

func TestAMergeCanBeRevertedAfterItsLastCommitWas(t *testing.T) {
	w, _ := collided(t, 2)
	w.Append("audit", rows(5)...)
	last := w.Head("audit")
	w.Branch("audited", "audit")
	check(t, w.Merge("audited", "main", byID))
	merged := w.Head("main")
	check(t, w.Revert("audit", byID, last))
	check(t, w.Merge("audit", "main", byID))
	wantSerials(t, w, "main", 2, 3, 10, 11)
	check(t, w.Revert("main", byID, merged))
	wantSerials(t, w, "main", 0, 2, 3, 11)
}

func TestAnExpiredForkMakesNoConflictOfAKeyThatTheTargetLeftAlone(t *testing.T) {
	w := levelPair(t)
	fork := w.Head("main")
	w.Append("audit", row{ID: 0, Serial: 10})
	w.Append("main", rows(5)...)
	w.Update(table.NewRemoveSnapshotsUpdate([]int64{int64(fork)}, false))
	check(t, w.Merge("audit", "main", refs.Merge{Key: byID.Key, OnConflict: refs.KeepSource}))
	wantSerials(t, w, "main", 0, 1, 5, 10)
}

func TestWithNoKeyAnUpsertOfARowThatTheTargetDeletedIsAConflict(t *testing.T) {
	w := levelPair(t)
	changed := row{ID: 0, Serial: 10}
	w.Commit("audit", historytest.Commit{Operation: table.OpOverwrite, Added: append(w.EqualityDeletes(changed), w.Data(changed)...)})
	w.Commit("main", historytest.Commit{Operation: table.OpOverwrite, Removed: w.Live("main"), Added: w.Data(rows(1)...)})
	if err := w.Merge("audit", "main", refs.Merge{}); !errors.Is(err, publish.ErrMerge) {
		t.Errorf("got %v and the rows %v, want %v", err, w.Rows("main"), publish.ErrMerge)
	}
}

// A proxy that sends a commit twice turns its success into a lost race.
func TestARefusalKeepsTheFilesOfAnAttemptThatTheTableHas(t *testing.T) {
	w, catalog := collided(t, 2)
	job := &publish.Job{Decide: historytest.Merging("audit", "main", byID)}
	if _, err := job.Commit(t.Context(), resendingCatalog{catalog}); err == nil {
		t.Fatal("the commit did not fail")
	}
	if _, err := os.Stat(w.Table().CurrentSnapshot().ManifestList); err != nil {
		t.Errorf("main can't be read: %v", err)
	}
}

// resendingCatalog makes a commit, and then says that it lost its last race.
type resendingCatalog struct{ *historytest.Memory }

func (c resendingCatalog) Commit(ctx context.Context, name dotted.Name, decide lake.Decide) (*table.Table, error) {
	_, err := c.Memory.Commit(ctx, name, decide)
	return nil, cmp.Or[error](err, commits.ErrContended)
}

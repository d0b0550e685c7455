package postgresql_test

import (
	"context"
	"testing"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/history/historytest"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/decide"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/lease"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink/sinktest"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

// loseSecondRow syncs two rows, and deletes the second as an application would. It returns that row's file.
func loseSecondRow(t *testing.T, b *sinktest.Bed, db *testbed.Database) (*historytest.Writer, []*historytest.File) {
	w := historytest.NewWriter(t, historytest.NewMemory(t, 2, nil), "s", "t")
	w.Append("main", historytest.Row{ID: 1, Serial: 1})
	old := w.Append("main", historytest.Row{ID: 2, Serial: 2})
	b.Apply(sinktest.Stage{Table: w.Table()})
	db.Query("DELETE FROM app.orders WHERE id = 2")
	return w, old
}

// The update of row 2 puts it back, and the table's growth by that row is taken for that of the twin of row 1.
func TestARowThatTheApplicationDeletedDoesNotCostAnother(t *testing.T) {
	t.Parallel()
	b, db := newBed(t)
	w, old := loseSecondRow(t, b, db)

	w.Commit("main", historytest.Commit{Operation: table.OpOverwrite, Removed: old, Added: w.Data(historytest.Row{ID: 2, Serial: 3})})
	twin := w.Append("main", historytest.Row{ID: 1, Serial: 4})
	b.Sync(sinktest.Stage{Table: w.Table()})
	w.Commit("main", historytest.Commit{Operation: table.OpDelete, Removed: twin})
	b.Sync(sinktest.Stage{Table: w.Table()})
	sinktest.Same(t, "keys", lines(db, "SELECT id FROM app.orders ORDER BY 1"), "1; 2")
}

func TestADeleteOfARowThatTheApplicationDeletedDoesNotCostAnother(t *testing.T) {
	t.Parallel()
	for _, returns := range []bool{false, true} {
		b, db := newBed(t)
		w, old := loseSecondRow(t, b, db)

		w.Commit("main", historytest.Commit{Operation: table.OpDelete, Removed: old})
		if returns {
			w.Append("main", historytest.Row{ID: 2, Serial: 3})
		}
		twin := w.Append("main", historytest.Row{ID: 1, Serial: 4})
		b.Sync(sinktest.Stage{Table: w.Table()})
		w.Commit("main", historytest.Commit{Operation: table.OpDelete, Removed: twin})
		b.Sync(sinktest.Stage{Table: w.Table()})
		sinktest.Same(t, "the first row", lines(db, "SELECT serial FROM app.orders WHERE id = 1"), "1")
	}
}

func TestVerifyNoticesARepeatOfAKeyThatTheApplicationDeleted(t *testing.T) {
	t.Parallel()
	b, db := newBed(t)
	w := historytest.NewWriter(t, historytest.NewMemory(t, 2, nil), "s", "t")
	w.Append("main", historytest.Row{ID: 1, Serial: 1}, historytest.Row{ID: 2, Serial: 2})
	b.Apply(sinktest.Stage{Table: w.Table()})
	db.Query("DELETE FROM app.orders WHERE id = 2")

	twin := w.Append("main", historytest.Row{ID: 2, Serial: 3})
	b.Sync(sinktest.Stage{Table: w.Table()})
	sinktest.Same(t, "differences", b.Verify(sinktest.Stage{Table: w.Table()}, false).Events(), 0)
	w.Commit("main", historytest.Commit{Operation: table.OpDelete, Removed: twin})
	b.Sync(sinktest.Stage{Table: w.Table()})
	sinktest.Same(t, "keys", lines(db, "SELECT id FROM app.orders ORDER BY 1"), "1; 2")
}

func TestAColumnThatTheApplicationDroppedHasAWayOut(t *testing.T) {
	t.Parallel()
	b, db := newBed(t)
	w := historytest.NewWriter(t, historytest.NewMemory(t, 2, nil), "s", "t")
	w.Append("main", historytest.Row{ID: 1, Serial: 1})
	b.Apply(sinktest.Stage{Table: w.Table()})
	db.Query("ALTER TABLE app.orders DROP COLUMN serial")

	w.Append("main", historytest.Row{ID: 2, Serial: 2})
	stage := sinktest.Stage{Table: w.Table()}
	b.Fails(stage, sink.ErrInvalid, "give the table that column again")
	db.Query("ALTER TABLE app.orders ADD COLUMN serial bigint")
	b.Verify(stage, true)
	b.Sync(stage)
	sinktest.Same(t, "values", lines(db, "SELECT serial FROM app.orders ORDER BY 1"), "1; 2")
}

func TestASmallDeleteDoesNotWaitForLargeBatches(t *testing.T) {
	t.Parallel()
	stages := sinktest.Play(t, "t.append(orders([1, 2, 3, 9]))\nt.append(orders([2], 7))", `t.delete("mv.version = 7")`)
	b, _ := newBed(t)
	b.Apply(stages[0])
	budget := pipeline.NewBudget(scan.DefaultBudget, true)
	for _, export := range []bool{true, true, false} {
		share, err := budget.Admit(t.Context(), decide.Weight{Export: export, Bytes: 1 << 30})
		testbed.Must(t, err)
		defer share.Release()
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	_, err := lease.New(pipeline.New(b.Sink, stages[1], pipeline.Options{Budget: budget})).Sync(ctx, lease.Call{})
	b.Rows().MustEqual(t, stages[1].Rows)
	sinktest.Same(t, "the run's wait after its batch", ctx.Err(), nil)
	testbed.Must(t, err)
}

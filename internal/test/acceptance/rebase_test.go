package acceptance

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/catalog/lake"
	"github.com/lakeform/terraform-provider-iceberg/internal/history/historytest"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

const rebases = `fast_forward_to = "audit"; when_diverged = "rebase"`

// ids is PyIceberg's scan of a table's main.
func ids(l *testbed.Lake, name string) string {
	return strings.TrimSpace(l.Python(fmt.Sprintf(`print(sorted(catalog.load_table(%q).scan().to_arrow()["id"].to_pylist()))`, name)))
}

func TestRebasePublishesWhatThePlanShowedWhileMainMoves(t *testing.T) {
	t.Parallel()
	w := newRefLake(t, 1, 2, 3)
	w.setRef("branch", "audit", w.head("main"), "")
	config := branchBlock("main", rebases)
	w.Apply(config)

	// The plan sees a plain fast-forward. Then both branches get a commit.
	w.append("audit", 10)
	w.onTable(`t.delete("id = 1", branch="audit")`)
	w.savePlan(config).Says("publishes 2 snapshots")
	w.append("main", 20)
	w.append("audit", 11)
	w.applySaved().Exits(0)
	wantSameRefValue(t, "main", ids(w.Lake, "s.t"), "[2, 3, 10, 20]")

	w.savePlan(config).Says(`Rebase onto "main" in s.t`, "replays 1 snapshot, with 1 row added", "which has 1 snapshot of its own")
	w.applySaved().Exits(0)
	wantSameRefValue(t, "main", ids(w.Lake, "s.t"), "[2, 3, 10, 11, 20]")
	wantSameRefValue(t, "audit", w.head("audit"), w.head("main"))
	w.Settled()

	// A conflict that arises after the plan changes nothing, and the next plan finds it.
	w.onTable(`t.delete("id = 2", branch="audit")`)
	w.savePlan(config)
	w.onTable(`t.delete("id = 2")`)
	commits := w.commits()
	w.applySaved().Exits(1).Says("Rebase conflict")
	wantSameRefValue(t, "commits", w.commits(), commits)
	w.Refuses(config, "Rebase conflict", "Snapshot "+w.head("audit"), "snapshot "+w.head("main"), ".parquet")
	w.Refuses(branchBlock("main", `fast_forward_to = "audit"`), "Invalid fast-forward", `when_diverged = "merge"`)
}

func TestAnAuditPinsARebase(t *testing.T) {
	t.Parallel()
	w := newRefLake(t, 1)
	w.setRef("branch", "audit", w.head("main"), "")
	w.append("audit", 2)
	foreign := w.append("main", 3)
	w.setRef("branch", "other", foreign, "")
	w.Refuses(branchBlock("main", fmt.Sprintf("%s; fast_forward_to_snapshot_id = %q", rebases, w.append("other", 9))),
		`is not in the history of "audit"`)

	config := block("data changelog", "a", `table = "s.t"; to = "audit"; unpublished = true`) +
		branchBlock("main", rebases+"; fast_forward_to_snapshot_id = data.iceberg_changelog.a.to_snapshot_id")
	w.Apply(config)
	counts := testbed.State[struct{ Inserted, Deleted int }](w.Workspace, "data.iceberg_changelog.a")
	wantSameRefValue(t, "inserted and deleted", fmt.Sprint(counts), "{1 0}")
	wantSameRefValue(t, "main", ids(w.Lake, "s.t"), "[1, 2, 3]")
}

func TestPublicationMovesAllItsTablesOrNone(t *testing.T) {
	t.Parallel()
	l, proxy := testbed.NewRESTLake(t).ProxyCatalog()
	for name, l := range map[string]*testbed.Lake{"sql": testbed.NewLocalLake(t), "rest": l} {
		w := l.Workspace()
		both := func(script string) { w.Python("for name in ['s.t', 's.u']:\n t = catalog.load_table(name); " + script) }
		w.Python(`for name in ["s.t", "s.u"]: catalog.create_table(name, ORDERS).append(orders([1, 2]))`)
		both(`t.manage_snapshots().create_branch(t.current_snapshot().snapshot_id, "audit").commit()`)
		config := block("publication", "p",
			`when_diverged = "rebase"; tables = [{ table = "s.t", from = "audit" }, { table = "s.u", from = "audit" }]`)
		w.Apply(config)
		proxy.ResetLog()

		both(`t.append(orders([10]), branch="audit"); t.append(orders([20]))`)
		w.Plan(config, "-out=saved").Exits(0).Says(`Rebase onto "main" in s.t`, `Rebase onto "main" in s.u`)
		if name == "rest" {
			proxy.Inject(testbed.Fault{Method: http.MethodPost, Path: "/transactions/commit", Times: 1, Deliver: true, Drop: true})
		}
		w.Terraform("apply", "saved").Exits(0)
		wantSameRefValue(t, name, ids(l, "s.t")+ids(l, "s.u"), "[1, 2, 10, 20][1, 2, 10, 20]")
		w.Settled()

		both(`t.delete("id = 1", branch="audit")`)
		w.Plan(config, "-out=saved").Exits(0)
		w.Python(`catalog.load_table("s.u").delete("id = 2")`)
		w.Terraform("apply", "saved").Exits(1).Says("Rebase conflict", "s.u")
		wantSameRefValue(t, name, ids(l, "s.t")+ids(l, "s.u"), "[1, 2, 10, 20][1, 10, 20]")
		if name == "rest" {
			wantSameRefValue(t, "transactions", proxy.Count(http.MethodPost, "/transactions/commit"), 1)
		}
	}

	proxy.EditReplies("/config", func(_ *http.Request, reply map[string]any) {
		reply["endpoints"] = []string{"GET /v1/{prefix}/namespaces/{namespace}/tables/{table}"}
	})
	l.Workspace().Refuses(block("publication", "p", `tables = [{ table = "s.t", from = "audit" }, { table = "s.u", from = "audit" }]`),
		string(lake.ErrNoTransactions))
	l.Workspace().Refuses(block("publication", "p", `tables = [{ table = "s.t", from = "main" }, { table = "s.t", from = "audit" }]`),
		"to the same branch", "listed twice")
}

func newHistoryWriter(t *testing.T, l *testbed.Lake, name string, version int) *historytest.Writer {
	_, err := l.Client().CreateTable(t.Context(), []string{"s", name}, historytest.Schema(),
		catalog.WithPartitionSpec(historytest.ByPart()), catalog.WithProperties(iceberg.Properties{"format-version": fmt.Sprint(version)}))
	testbed.Must(t, err)
	return historytest.NewWriter(t, l.Client(), "s", name)
}

func trinoIDs(trino *testbed.Trino, from string) string {
	return string(trino.Query("SELECT array_join(array_sort(array_agg(id)), ', ') FROM " + from)[0][0])
}

func TestTrinoAndPyIcebergKeepUsingRebasedTables(t *testing.T) {
	t.Parallel()
	l, trino := testbed.NewLocalLake(t), testbed.StartTrino(t)
	// Trino writes only to main, so its merge-on-read commits are given to the branch by an edit of the metadata.
	source := fmt.Sprintf("rebased%d", rand.Uint32())
	trino.Query("CREATE TABLE iceberg.s." + source + " WITH (partitioning = ARRAY['day', 'price']) AS SELECT id, DATE '2026-01-01' day, " +
		"CAST(id % 2 AS decimal(9, 2)) price FROM UNNEST(sequence(1, 6)) t(id)")
	trino.Share(source, l, "s.t")
	fork := l.Head("s.t", "main")
	trino.Query("DELETE FROM iceberg.s." + source + " WHERE id = 1")
	trino.Query("UPDATE iceberg.s." + source + " SET id = 30 WHERE id = 3")
	trino.Share(source, l, "s.t")
	w := refLake{l.Workspace(), t}
	w.setRef("branch", "audit", w.head("main"), "")
	w.setRef("branch", "main", fork, "")
	w.onTable(`import json, pathlib; path = pathlib.Path(t.metadata_location.removeprefix("file://")); m = json.loads(path.read_text()); ` +
		`m["snapshot-log"] = m["snapshot-log"][-1:]; path.write_text(json.dumps(m))`)
	w.onTable(`t.delete("id = 2")`)
	w.Apply(branchBlock("main", rebases))
	wantSameRefValue(t, "PyIceberg's rows", ids(l, "s.t"), "[4, 5, 6, 30]")
	w.onTable(`t.delete("id = 4")`)
	registered := trino.Register(l, "s.t")
	trino.Query("DELETE FROM " + registered + " WHERE id = 5")
	trino.Query("ALTER TABLE " + registered + " EXECUTE optimize")
	wantSameRefValue(t, "Trino's rows", trinoIDs(trino, registered+" WHERE day = DATE '2026-01-01'"), `"6, 30"`)
}

// Version 2 has an equality delete, and version 1 a manifest that the rebase must write anew.
func TestTrinoReadsARebasedDeleteInEachVersion(t *testing.T) {
	t.Parallel()
	l, trino := testbed.NewLocalLake(t), testbed.StartTrino(t)
	for version, name := range map[int]string{1: "old", 2: "upserts"} {
		writer := newHistoryWriter(t, l, name, version)
		files := writer.Append("main", historytest.Row{ID: 1}, historytest.Row{ID: 2}, historytest.Row{ID: 3})
		writer.Branch("audit", "main")
		writer.Commit("audit", historytest.Commit{Operation: table.OpDelete, Removed: files[:1]})
		writer.Append("main", historytest.Row{ID: 5})
		want := `"1, 3, 5"`
		if version == 2 {
			writer.Commit("audit", historytest.Commit{Operation: table.OpDelete, Added: writer.EqualityDeletes(historytest.Row{ID: 3})})
			want = `"1, 5"`
		}
		testbed.Must(t, writer.Publish("audit", "main", refs.None))
		wantSameRefValue(t, name, trinoIDs(trino, trino.Register(l, "s."+name)), want)
	}
	l.Python(`catalog.load_table("s.old").append(pa.table({"id": [7], "serial": [0], "part": [1]}))`)
	wantSameRefValue(t, "PyIceberg's rows in version 1", ids(l, "s.old"), "[1, 3, 5, 7]")
}

func TestPyIcebergReadsRebasedDeletionVectors(t *testing.T) {
	t.Parallel()
	l := testbed.NewLocalLake(t)
	w := newHistoryWriter(t, l, "t", 3)
	files := w.Append("main", historytest.Row{ID: 2}, historytest.Row{ID: 4}, historytest.Row{ID: 6}, historytest.Row{ID: 1},
		historytest.Row{ID: 3})
	w.Branch("audit", "main")
	w.DeletePosition("audit", files[0], 0)
	w.DeletePosition("audit", files[0], 2) // replaces the first vector
	w.Append("audit", historytest.Row{ID: 8})
	w.DeletePosition("main", files[1], 1)
	w.Append("main", historytest.Row{ID: 5})
	testbed.Must(t, w.Publish("audit", "main", refs.None))
	wantSameRefValue(t, "PyIceberg's rows", ids(l, "s.t"), "[1, 4, 5, 8]")
}

// It runs alone, since the writer could not keep its pace beside the other tests.
func TestEveryPublishLandsBesideABusyWriter(t *testing.T) {
	const publishes = 100
	l := testbed.NewLake(t)
	audit := newHistoryWriter(t, l, "t", 2)
	audit.Append("main", historytest.Row{})
	audit.Branch("audit", "main")

	var serial, commits atomic.Int64
	next := func() historytest.Row {
		n := serial.Add(1)
		return historytest.Row{ID: n, Serial: n}
	}
	var stop atomic.Bool
	var busy sync.WaitGroup
	// It has its own connection, so its commits race with the publishes instead of queueing with them.
	writer := historytest.NewWriter(t, testbed.Connect(t, l.Config).Client(), "s", "t")
	busy.Go(func() {
		// Ten commits a second, and more after a delay. It always rests for a while, or on a slow machine no one else could commit.
		for due := time.Now(); !stop.Load(); time.Sleep(max(time.Until(due), 30*time.Millisecond)) {
			writer.Commit("main", historytest.Commit{Operation: table.OpAppend, Added: writer.Data(next())})
			commits.Add(1)
			due = due.Add(100 * time.Millisecond)
		}
	})
	defer busy.Wait()
	defer stop.Store(true)
	start, deleted := time.Now(), map[int64]bool{}
	var earlier []*historytest.File
	for round := range publishes {
		if round%10 == 9 {
			deleted[earlier[0].Rows[0].Serial] = true
			audit.Commit("audit", historytest.Commit{Operation: table.OpDelete, Removed: earlier})
		}
		earlier = audit.Append("audit", next())
		for diverged := commits.Load() + 1; commits.Load() < diverged; { // so that each publish is a rebase
			time.Sleep(time.Millisecond)
		}
		testbed.Must(t, audit.Publish("audit", "main", refs.None))
	}
	stop.Store(true)
	busy.Wait()

	var want []historytest.Row
	for n := range serial.Load() + 1 {
		if !deleted[n] {
			want = append(want, historytest.Row{ID: n, Serial: n})
		}
	}
	wantSameRefValue(t, "rows", audit.Rows("main"), want)
	history := audit.Table().Metadata().Snapshots()
	replays := len(slices.DeleteFunc(history, func(s table.Snapshot) bool { return s.Summary.Properties[refs.SourceKey] == "" }))
	t.Logf("%d publishes in %s, beside %d commits to main; %d snapshots were replayed", publishes, time.Since(start), commits.Load(), replays)
}

func TestRESTHandlersTakeARebaseOnVersion3(t *testing.T) {
	t.Parallel()
	l := testbed.NewRESTLake(t)
	w := newHistoryWriter(t, l, "t", 3)
	first := w.Append("main", historytest.Row{ID: 1, Serial: 1}, historytest.Row{ID: 1, Serial: 2})
	w.Branch("audit", "main")
	w.DeletePosition("audit", first[0], 0)
	w.Append("audit", historytest.Row{ID: 2, Serial: 3})
	w.Append("main", historytest.Row{ID: 3, Serial: 4})
	l.Workspace().Apply(branchBlock("main", rebases))
	wantSameRefValue(t, "serials", historytest.Serials(w.Rows("main")), []int64{2, 3, 4})
}

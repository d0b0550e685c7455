package acceptance

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

// versions is PyIceberg's scan of main, as each id with its version.
func versions(l *testbed.Lake, name string) string {
	return strings.TrimSpace(l.Python(fmt.Sprintf(`
		rows = catalog.load_table(%q).scan().to_arrow().to_pylist()
		print(*sorted(f"{r['id']}:{r['mv']['version']}" for r in rows))`, name)))
}

// newCollision has tables whose one file audit has rewritten to change order 1, and main to change order 2.
func newCollision(t *testing.T, l *testbed.Lake, names ...string) refLake {
	w := refLake{l.Workspace(), t}
	for _, name := range names {
		w.Python(fmt.Sprintf(`
			t = catalog.create_table(%q, ORDERS)
			t.append(orders([1, 2, 3], 1))
			t.manage_snapshots().create_branch(t.current_snapshot().snapshot_id, "audit").commit()
			t.overwrite(orders([1], 2), "id = 1", branch="audit")
			t.overwrite(orders([2], 3), "id = 2")`, name))
	}
	return w
}

const merges = `fast_forward_to = "audit"; when_diverged = "merge"; identifier_columns = ["id"]`

func TestMergePublishesWhatThePlanShowedWhileMainMoves(t *testing.T) {
	t.Parallel()
	w := newCollision(t, testbed.NewLake(t), "s.t")
	w.Apply(branchBlock("main", ""))
	config := branchBlock("main", merges)
	w.savePlan(config).Says(`Merge by rows into "main" in s.t`, "inserts 0 rows, updates 1 and deletes 0")
	w.onTable(`t.overwrite(orders([3], 4), "id = 3"); t.append(orders([9], 1), branch="audit")`)
	w.applySaved().Exits(0)
	wantSameRefValue(t, "main", versions(w.Lake, "s.t"), "1:2 2:3 3:4")
	w.Apply(config)
	wantSameRefValue(t, "main", versions(w.Lake, "s.t"), "1:2 2:3 3:4 9:1")
	wantSameRefValue(t, "audit", w.head("audit"), w.head("main"))
}

func TestMergeConflictFailsThePlanUntilASideIsChosen(t *testing.T) {
	t.Parallel()
	w := newCollision(t, testbed.NewLake(t), "s.t")
	w.onTable(`t.overwrite(orders([1], 5), "id = 1")`)
	w.Refuses(branchBlock("main", merges), "Merge conflict", "1 key differently", `id = "1"`)
	w.Refuses(branchBlock("main", `fast_forward_to = "audit"; when_diverged = "merge"; on_conflict = "source"`),
		"Merge conflict", "has no key", `{"id":1,`)
	w.Refuses(branchBlock("main", rebases+`; on_conflict = "source"`), "Only a merge can choose a side")
	w.Refuses(branchBlock("main", strings.Replace(merges, `"id"`, `"idd"`, 1)), "idd", "identifier_columns")
	w.Apply(branchBlock("main", merges+`; on_conflict = "source"`)).Says("with 1 conflict decided")
	wantSameRefValue(t, "main", versions(w.Lake, "s.t"), "1:2 2:3 3:1")
}

func TestTheAuditOfAMergeCountsItsResult(t *testing.T) {
	t.Parallel()
	w := newCollision(t, testbed.NewLake(t), "s.t")
	w.onTable(`t.append(orders([4, 5], 1), branch="audit"); t.append(orders([4], 1)); t.delete("id = 3", branch="audit")`)
	commits := w.commits()
	w.Apply(block("data changelog", "a", `table = "s.t"; to = "audit"; unpublished = true; when_diverged = "merge"; `+
		`identifier_columns = ["id"]; limits = { inserted = 1, deleted = 0 }`))
	audit := testbed.State[struct {
		Inserted, Updated, Deleted int
		OverLimit                  map[string][]string `json:"over_limit"`
	}](w.Workspace, "data.iceberg_changelog.a")
	wantSameRefValue(t, "counts", []int{audit.Inserted, audit.Updated, audit.Deleted, len(audit.OverLimit), w.commits()},
		[]int{1, 1, 1, 1, commits})
	wantSameRefValue(t, "the deleted row", audit.OverLimit["deleted"][0][:8], `{"id":3,`)
}

func TestRevertActionKeepsLaterCommits(t *testing.T) {
	t.Parallel()
	w := newRefLake(t, 1, 2)
	bad := w.append("main", 666)
	w.append("main", 3)
	revert := func(id string) string {
		return fmt.Sprintf("action \"iceberg_revert\" \"x\" {\nconfig {\ntable = \"s.t\"\nsnapshot_ids = [%q]\n}\n}\n", id)
	}
	w.Plan(revert("42"), "-invoke=action.iceberg_revert.x").Exits(1).Says("has no snapshot 42")
	w.Plan(revert(bad), "-invoke=action.iceberg_revert.x").Exits(0).Says("inserts 0 rows, updates 0 and deletes 1")
	for _, says := range []string{"undoes 1 snapshot", "undone already"} {
		w.Terraform("apply", "-auto-approve", "-invoke=action.iceberg_revert.x").Exits(0).Says(says)
		wantSameRefValue(t, "main", ids(w.Lake, "s.t"), "[1, 2, 3]")
	}
}

type publishReport struct {
	Table, Action string
	Snapshots     []string
}

func reportsOf(t *testing.T, result testbed.Result) (reports []publishReport) {
	for line := range strings.Lines(result.Exits(0).Stdout) {
		reports = append(reports, publishReport{})
		testbed.Must(t, json.Unmarshal([]byte(line), &reports[len(reports)-1]))
	}
	return reports
}

func TestAnOrchestratorPublishesAndRevertsWithNoState(t *testing.T) {
	t.Parallel()
	l, proxy := testbed.NewRESTLake(t).ProxyCatalog()
	w := newCollision(t, l, "s.t", "s.u")
	both := func() string { return versions(l, "s.t") + ", " + versions(l, "s.u") }
	publish := []string{"publish", "s.t", "s.u", "--from", "audit", "--when-diverged", "merge", "--identifier-column", "s.t=id", "--json",
		"--snapshot", "s.t=" + l.Head("s.t", "audit")}
	w.Worker(publish...).Exits(2).Says("once for each table")
	publish = append(publish, "--snapshot", "s.u="+l.Head("s.u", "audit"))
	w.append("audit", 9)
	w.Worker(append(publish, "--dry-run")...).Exits(0).Says(`"rows":{"inserted":0,"updated":1`, `"rows":{"inserted":1,"updated":0`)
	wantSameRefValue(t, "after a dry run", both(), "1:1 2:3 3:1, 1:1 2:3 3:1")

	proxy.Inject(testbed.Fault{Method: http.MethodPost, Path: "/transactions/commit", Times: 1, Deliver: true, Drop: true})
	reports := reportsOf(t, w.Worker(publish...))
	wantSameRefValue(t, "published", both(), "1:2 2:3 3:1, 1:2 2:3 3:1")
	wantSameRefValue(t, "a second run", reportsOf(t, w.Worker(publish...))[0].Action, "none")

	for _, report := range reports {
		w.Worker(append([]string{"revert", report.Table}, report.Snapshots...)...).Exits(0)
	}
	wantSameRefValue(t, "reverted", both(), "1:1 2:3 3:1, 1:1 2:3 3:1")
	w.Worker("restart", "s.t", "s.u", "--branch", "audit").Exits(0).Says("discards its unpublished commits")
	wantSameRefValue(t, "audit", w.head("audit"), w.head("main"))
}

func TestHalfOfAnOverwriteIsRevertedOnlyWhenAskedFor(t *testing.T) {
	t.Parallel()
	w := newCollision(t, testbed.NewLocalLake(t), "s.t")
	appended := w.head("main")
	w.Worker("revert", "s.t", appended).Exits(1).Says("committed together", "--allow-partial")
	w.Worker("revert", "s.t", appended, "--allow-partial").Exits(0)
	w.onTable(`t.transaction().set_properties({"history.expire.max-snapshot-age-ms": "1"}).commit_transaction()`)
	w.Worker("expire", "s.t", "--never-published", "audit").Exits(0)
	w.Worker("revert", "s.t", appended).Exits(0).Says("undone already")
	wantSameRefValue(t, "main", versions(w.Lake, "s.t"), "1:1 3:1")
}

func TestPublishRefusesALoadThatARestartHasHalved(t *testing.T) {
	t.Parallel()
	w := newCollision(t, testbed.NewLocalLake(t), "s.t", "s.u")
	w.Worker("publish", "s.u", "--from", "audit").Exits(1).Says("--when-diverged merge")
	w.Worker("restart", "s.t", "--branch", "audit").Exits(0)
	w.Worker("publish", "s.t", "s.u", "--from", "audit", "--when-diverged", "merge").Exits(1).Says("half of a load")
	w.Worker("restart", "s.t", "s.u", "--branch", "audit").Exits(0)
	w.append("audit", 7)
	w.Worker("publish", "s.t", "s.u", "--from", "audit").Exits(0)
	wantSameRefValue(t, "rows", ids(w.Lake, "s.t")+ids(w.Lake, "s.u"), "[1, 2, 3, 7][1, 2, 3]")
}

func TestATableWithNoColumnsManagesOnlyItsSettings(t *testing.T) {
	t.Parallel()
	w := newRefLake(t, 1)
	const age = "history.expire.max-snapshot-age-ms"
	config := func(name string, ms int) string {
		return block("table", "t", fmt.Sprintf(`namespace = ["s"]; name = %q; user_properties = { %q = %d }`, name, age, ms))
	}
	w.Refuses(strings.Replace(config("t", 1000), "1000", `"7d"`, 1), "whole number")
	w.Refuses("import {\nto = iceberg_table.t\nid = \"s.t\"\n}\n"+config("typo", 1000), "renames none")
	w.Apply(config("t", 1000))
	w.onTable(`t.update_schema().add_column("extra", t.schema().find_type("id")).commit()`)
	w.Settled()
	w.Apply(config("t", 2000))
	w.TryApply(config("typo", 2000)).Exits(1).Says("declare its columns")
	w.Apply(config("t", 3000))
	w.Terraform("destroy", "-auto-approve").Exits(0)
	wantSameRefValue(t, "what is left", w.Table("s.t").Properties()[age]+ids(w.Lake, "s.t"), "3000[1]")
}

func TestATableThatLosesItsColumnsAttributeKeepsItsFields(t *testing.T) {
	t.Parallel()
	w := testbed.NewWorkspace(t)
	const name = `namespace = ["s"]; name = "t"; allow_column_drop = true`
	declared := block("table", "t", name+`; columns = [{ name = "id", type = "long" }, { name = "n", type = "int" }]; partition_by = ["n"]`)
	w.Apply(declared)
	before := w.Table("s.t").MetadataLocation()
	w.Apply(block("table", "t", name))
	w.Apply(declared)
	wantSameRefValue(t, "metadata", w.Table("s.t").MetadataLocation(), before)
}

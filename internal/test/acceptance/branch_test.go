package acceptance

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

// refLake is a workspace with the table s.t, which PyIceberg writes.
type refLake struct {
	*testbed.Workspace
	t *testing.T
}

// newRefLake gives main one snapshot for each id.
func newRefLake(t *testing.T, ids ...int) refLake {
	t.Helper()
	w := refLake{testbed.NewWorkspace(t), t}
	w.Python(`catalog.create_table("s.t", ORDERS)`)
	for _, id := range ids {
		w.append("main", id)
	}
	return w
}

func (w refLake) onTable(script string) string {
	w.t.Helper()
	return w.Python(`t = catalog.load_table("s.t")` + "\n" + script)
}

// append commits one row and returns the new head.
func (w refLake) append(branch string, id int) string {
	w.t.Helper()
	w.onTable(fmt.Sprintf("t.append(orders([%d]), branch=%q)", id, branch))
	return w.head(branch)
}

// setRef points a ref at a snapshot as another engine would. options are Python keyword arguments.
func (w refLake) setRef(kind, name, snapshot, options string) {
	w.t.Helper()
	w.onTable(fmt.Sprintf(`
from pyiceberg.table.update import SetSnapshotRefUpdate
catalog.commit_table(t, (), (SetSnapshotRefUpdate(ref_name=%q, type=%q, snapshot_id=%s, %s),))`, name, kind, snapshot, options))
}

func (w refLake) head(ref string) string {
	w.t.Helper()
	return w.Head("s.t", ref)
}

// refs describes each ref as PyIceberg reads it: its kind, head and the retention that it has.
func (w refLake) refs() map[string]string {
	w.t.Helper()
	return testbed.PythonJSON[map[string]string](w.Lake, `
		rules = lambda r: {"ref": r.max_ref_age_ms, "age": r.max_snapshot_age_ms, "keep": r.min_snapshots_to_keep}
		show({name: " ".join([r.snapshot_ref_type.value, str(r.snapshot_id)] + [f"{k}={v}" for k, v in rules(r).items() if v])
		      for name, r in catalog.load_table("s.t").refs().items()})`)
}

func (w refLake) wantRefs(want map[string]string) {
	w.t.Helper()
	wantSameRefValue(w.t, "refs", w.refs(), want)
}

func (w refLake) commits() int {
	return len(slices.Collect(w.Table("s.t").Metadata().PreviousFiles()))
}

func wantSameRefValue[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func refBlock(kind, name, extra string) string {
	return block(kind, name, fmt.Sprintf(`table = "s.t"; name = %q; %s`, name, extra))
}

func branchBlock(name, extra string) string { return refBlock("branch", name, extra) }

type refState struct {
	ID         string
	Head       string `json:"head_snapshot_id"`
	CreationMs *int64 `json:"creation_time_ms"`
}

func TestBranchCreateMoveRenameDrop(t *testing.T) {
	t.Parallel()
	w := newRefLake(t)
	first, second := w.append("main", 1), w.append("main", 2)
	firstTime := time.UnixMilli(slices.Collect(w.Table("s.t").Metadata().SnapshotLogs())[0].TimestampMs)
	w.setRef("branch", "kept", first, "max_ref_age_ms=5000")
	w.setRef("branch", "moved", first, "min_snapshots_to_keep=4")
	rest := branchBlock("plain", "") +
		refBlock("tag", "v1", fmt.Sprintf(`as_of = %q; max_ref_age = "1h"`, firstTime.Format(time.RFC3339Nano))) +
		branchBlock("of_tag", "from_ref = iceberg_tag.v1.name") +
		branchBlock("kept", `if_exists = "adopt"`) + branchBlock("moved", `if_exists = "replace"; max_ref_age = "1s"`) + branchBlock("main", "")
	const retention = `; max_ref_age = "168h"; max_snapshot_age = "2s"; min_snapshots_to_keep = 3`
	w.Apply(rest + branchBlock("b", fmt.Sprintf("snapshot_id = %q", first)+retention))
	want := map[string]string{
		"main": "branch " + second, "plain": "branch " + second, "v1": "tag " + first + " ref=3600000", "of_tag": "branch " + first,
		"kept": "branch " + first + " ref=5000", "moved": "branch " + second + " ref=1000 keep=4",
		"b": "branch " + first + " ref=604800000 age=2000 keep=3",
	}
	w.wantRefs(want)
	created := testbed.State[refState](w.Workspace, "iceberg_branch.b").CreationMs
	if created == nil || *created < firstTime.UnixMilli() {
		t.Fatalf("creation_time_ms is %v", created)
	}
	wantSameRefValue(t, "an adopted branch", testbed.State[refState](w.Workspace, "iceberg_branch.kept"),
		refState{ID: "s.t:kept", Head: first})

	// A new start, name and retention are one commit.
	commits := w.commits()
	renamed := block("branch", "b", `table = "s.t"; name = "pr/7.é: x"; from_ref = "main"; max_ref_age = "7d"; min_snapshots_to_keep = 3`)
	w.Apply(rest + renamed)
	delete(want, "b")
	want["pr/7.é: x"] = "branch " + second + " ref=604800000 keep=3"
	w.wantRefs(want)
	wantSameRefValue(t, "commits", w.commits(), commits+1)
	wantSameRefValue(t, "the renamed branch", testbed.State[refState](w.Workspace, "iceberg_branch.b"),
		refState{"s.t:pr/7.é: x", second, created})

	written := w.append("plain", 3)
	w.Settled()
	w.Plan(strings.Replace(rest, `name = "plain"`, `name = "plain"`+"\n"+`from_ref = "v1"`, 1)+renamed).Exits(0).
		Says("Moving the branch leaves 1 snapshot unreachable", "tag snapshot "+written)

	w.Write("main.tf", rest+renamed)
	w.Terraform("plan", "-destroy", "-out=saved").Exits(0).Says("Dropping the branch leaves 1 snapshot unreachable")
	w.onTable(`t.manage_snapshots().remove_branch("of_tag").commit()`)
	late := w.append("moved", 4)
	w.Terraform("apply", "saved").Exits(0).Says("tag snapshot " + late)
	w.wantRefs(map[string]string{"main": "branch " + second})
	for key := range w.Table("s.t").Properties() {
		if strings.HasPrefix(key, "terraform.") {
			t.Errorf("the property %s is left", key)
		}
	}
}

func TestBranchDrift(t *testing.T) {
	t.Parallel()
	w := newRefLake(t)
	first, second := w.append("main", 1), w.append("main", 2)
	config := branchBlock("dropped", "") + branchBlock("erased", `max_ref_age = "1s"`) + branchBlock("added", "") +
		refBlock("tag", "v1", fmt.Sprintf("snapshot_id = %q", first))
	w.Apply(config)
	want := w.refs()

	w.onTable(`t.manage_snapshots().remove_branch("dropped").commit()`)
	w.setRef("branch", "erased", second, "")
	w.setRef("branch", "added", second, "min_snapshots_to_keep=9")
	w.setRef("tag", "v1", second, "")
	w.Apply(config).Says("1 added, 3 changed, 0 destroyed")
	w.wantRefs(want)

	// Neither a forced replacement nor a tainted resource is a name clash.
	w.append("added", 3)
	w.Terraform("taint", "iceberg_tag.v1").Exits(0)
	w.Terraform("apply", "-auto-approve", "-replace=iceberg_branch.added").Exits(0).Says("2 added, 0 changed, 2 destroyed",
		"1 snapshot unreachable")
	w.wantRefs(want)
}

func TestBranchFollowsItsTable(t *testing.T) {
	t.Parallel()
	w := newRefLake(t, 1)
	on := func(table string) string { return block("branch", "b", fmt.Sprintf(`table = %q; name = "b"`, table)) }
	w.Apply(on("s.t"))
	written := w.append("b", 2)

	w.Python(`catalog.rename_table("s.t", "s.u")`)
	w.Apply(on("s.u")).Says("0 added, 1 changed, 0 destroyed")
	wantSameRefValue(t, "head", w.Head("s.u", "b"), written)

	w.Python(`catalog.create_table("s.t", ORDERS).append(orders([3]))`)
	w.Apply(on("s.t")).Says("1 added, 0 changed, 1 destroyed", "1 snapshot unreachable")
	wantSameRefValue(t, "head on another table", w.head("b"), w.head("main"))
	wantSameRefValue(t, "left on the old table", w.Table("s.u").SnapshotByName("b") != nil, false)

	// The branch of that name on a table made again is someone else's.
	w.Python(`catalog.drop_table("s.t"); catalog.create_table("s.t", ORDERS).append(orders([4]))`)
	w.setRef("branch", "b", w.head("main"), "")
	w.Refuses(on("s.t"), "Branch already exists")

	w.Python(`catalog.drop_table("s.t")`)
	w.TryApply(on("s.t")).Exits(1).Says("The catalog no longer has s.t", "Error: Table not found")
	w.Terraform("destroy", "-auto-approve").Exits(0)
}

func TestBranchesInTheApplyThatMakesTheTable(t *testing.T) {
	t.Parallel()
	w := refLake{testbed.NewWorkspace(t), t}
	config := func(table, more string) string {
		return block("table", "t",
			fmt.Sprintf(`namespace = ["s"]; name = %q; force_destroy = true; columns = [{ name = "id", type = "long" }%s]`, table, more)) +
			block("branch", "a", `table = iceberg_table.t.id; name = "a"`) +
			block("branch", "b", `table = iceberg_table.t.id; name = "b"; from_ref = iceberg_branch.a.name`) +
			block("branch", "main", `table = iceberg_table.t.id; name = "main"; min_snapshots_to_keep = 2`)
	}
	w.Apply(config("t", ""))
	empty := w.head("a")
	w.wantRefs(map[string]string{"a": "branch " + empty, "b": "branch " + empty})

	w.onTable(`t.append(pa.table({"id": [1]}), branch="b")`)
	written := w.head("b")
	w.Apply(config("renamed", `, { name = "note", type = "string" }`)).Says("0 added, 4 changed, 0 destroyed")
	wantSameRefValue(t, "head", w.Head("s.renamed", "b"), written)
	wantSameRefValue(t, "rows of main, a and b", testbed.PythonJSON[[]int](w.Lake, `
		t = catalog.load_table("s.renamed")
		show([len(scan.to_arrow()) for scan in (t.scan(), t.scan().use_ref("a"), t.scan().use_ref("b"))])`), []int{0, 0, 1})

	w.Terraform("apply", "-auto-approve", "-replace=iceberg_table.t").Exits(0).Says("4 added, 0 changed, 4 destroyed")
	w.Settled()
}

func TestTrinoReadsBranchesAndTags(t *testing.T) {
	t.Parallel()
	w := refLake{testbed.NewLocalLake(t).Workspace(), t}
	w.Python(`catalog.create_table("s.t", ORDERS)`)
	w.Apply(branchBlock("empty", "") + branchBlock("b", ""))
	w.append("b", 1)
	w.Apply(branchBlock("empty", "") + branchBlock("b", "") + refBlock("tag", "v1", `from_ref = "b"`) +
		block("column", "note", `table = "s.t"; path = "note"; type = "string"; depends_on = [iceberg_tag.v1]`))

	trino := testbed.StartTrino(t)
	name := trino.Register(w.Lake, "s.t")
	wantSameRefValue(t, "rows of main", len(trino.Query("SELECT * FROM "+name)), 0)
	wantSameRefValue(t, "rows of an empty branch", len(trino.Query("SELECT * FROM "+name+" FOR VERSION AS OF 'empty'")), 0)
	wantSameRefValue(t, "columns of a tag", len(trino.Query("SELECT * FROM " + name + " FOR VERSION AS OF 'v1'")[0]), 3)

	// The branch has the table's schema, so a writer can fill the new column there.
	wantSameRefValue(t, "notes on the branch", testbed.PythonJSON[[]string](w.Lake, `
		t = catalog.load_table("s.t")
		t.append(orders([2]).append_column("note", pa.array(["new"])), branch="b")
		show(sorted(map(str, t.scan().use_ref("b").to_arrow()["note"].to_pylist())))`), []string{"None", "new"})
}

func TestBranchBadInput(t *testing.T) {
	t.Parallel()
	w := newRefLake(t, 1)
	w.setRef("branch", "taken", w.head("main"), "")
	w.setRef("tag", "v1", w.head("main"), "")
	w.Python(`catalog.create_table("s.empty", ORDERS)`)
	before := w.commits()

	// Terraform reports every resource's fault, so one plan holds all the cases of a phase.
	for _, phase := range []map[string][]string{{
		branchBlock("a", `snapshot_id = "1"; from_ref = "main"`):         {"cannot be configured together: [snapshot_id,from_ref,as_of]"},
		branchBlock("b", `when_diverged = "squash"`):                     {"when_diverged value must be one of"},
		branchBlock("c", `max_ref_age = "0s"; max_snapshot_age = "-1h"`): {`"0s" is not more than zero`, `"-1h" is not more than zero`},
		branchBlock("d", `min_snapshots_to_keep = 0`):                    {"min_snapshots_to_keep value must be between 1 and"},
		branchBlock("e", `snapshot_id = "1e3"; if_exists = "keep"`):      {"Invalid snapshot id", "if_exists value must be one of"},
		branchBlock("f", `as_of = "yesterday"`):                          {"Invalid time"},
		block("tag", "g", `table = "t"; name = ""`):                      {"Invalid table name", "Invalid ref name"},
	}, {
		branchBlock("taken", ""):                                                       {"Branch already exists"},
		branchBlock("v1", `if_exists = "replace"`):                                     {`"v1" already exists as a tag`},
		block("tag", "again", `table = "s.t"; name = "v1"`):                            {"Tag already exists"},
		branchBlock("a", `from_ref = "takne"`):                                         {"Branch not found", `Did you mean "taken"?`},
		branchBlock("main", `fast_forward_to = "nope"`):                                {`no branch or tag "nope"`},
		branchBlock("b", `snapshot_id = "77"`):                                         {"Snapshot not found", "no snapshot 77"},
		branchBlock("c", `as_of = "2001-01-01T00:00:00Z"`):                             {"is before the first snapshot"},
		block("tag", "e", `table = "s.empty"; name = "e"`):                             {"no snapshot to tag"},
		block("data snapshots", "f", `table = "s.t"; ref = "lost"`):                    {`no branch or tag "lost"`},
		block("data snapshots", "g", `table = "s.t"; since_snapshot_id = "78"`):        {"no snapshot 78"},
		"import {\n to = iceberg_tag.h\n id = \"s.t\"\n}\n" + refBlock("tag", "h", ""): {"Invalid import id"},
	}} {
		w.Refuses(strings.Join(slices.Collect(maps.Keys(phase)), ""), slices.Concat(slices.Collect(maps.Values(phase))...)...)
	}
	wantSameRefValue(t, "commits", w.commits(), before)
}

// makeView puts a view called s.t into a SQLite catalog.
const makeView = `
		from sqlalchemy import inspect, text
		with catalog.engine.begin() as db:
		    if "iceberg_type" not in [c["name"] for c in inspect(db).get_columns("iceberg_tables")]:
		        db.execute(text("ALTER TABLE iceberg_tables ADD COLUMN iceberg_type VARCHAR(5)"))
		    db.execute(text("INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location, iceberg_type) "
		                    "VALUES ('default', 's', 't', 'view.metadata.json', 'VIEW')"))`

func TestBranchOfAView(t *testing.T) {
	t.Parallel()
	w := testbed.NewLocalLake(t).Workspace()
	w.Python(makeView)
	w.Refuses(branchBlock("b", ""), "Table does not support branches")
}

func TestBranchWithUnknownSettings(t *testing.T) {
	t.Parallel()
	w := newRefLake(t, 1)
	config := func(round int) string {
		return fmt.Sprintf(`
			resource "terraform_data" "later" {
			  input = { uri = %q, table = "s.t", name = "b", ref = "main", age = "1s", keep = 2, round = %d }
			}
			provider "iceberg" {
			  alias       = "later"
			  catalog_uri = terraform_data.later.output.uri
			}
			locals { later = terraform_data.later.output }
			`, w.Config.URI, round) +
			branchBlock("a", `provider = iceberg.later; fast_forward_to = "main"`) +
			block("branch", "b", `table = "s.t"; name = local.later.name; from_ref = local.later.ref; fast_forward_to = local.later.ref; `+
				`max_ref_age = local.later.age; min_snapshots_to_keep = local.later.keep`) +
			block("tag", "c", `table = local.later.table; name = "c"`)
	}
	w.Apply(config(1))
	first := w.head("main")
	second := w.append("main", 2)
	w.Apply(config(2))
	w.wantRefs(map[string]string{
		"main": "branch " + second, "a": "branch " + second, "b": "branch " + second + " ref=1000 keep=2", "c": "tag " + first,
	})
}

func TestAPlanOfRefsLoadsTheTableOnce(t *testing.T) {
	t.Parallel()
	l, proxy := testbed.NewRESTLake(t).ProxyCatalog()
	w := refLake{l.Workspace(), t}
	w.Python(`catalog.create_table("s.t", ORDERS).append(orders([1]))`)
	config := func(count int) string {
		many := fmt.Sprintf(`count = %d; table = "s.t"; `, count)
		return block("branch", "b", many+`name = "b${count.index}"; fast_forward_to = "main"`) + block("tag", "v",
			many+`name = "v${count.index}"`) +
			block("data branches", "x", `table = "s.t"`) + block("data tags", "x", `table = "s.t"`) + block("data snapshots", "x", `table = "s.t"`)
	}
	w.TryApply(config(20)).Exits(0)
	audited := w.append("main", 2)
	proxy.ResetLog()
	w.savePlan(config(25)).Says("10 to add, 20 to change")
	wantSameRefValue(t, "loads", proxy.Count("GET", "/tables/t") <= 4, true) // the resources share one, and each data source has its own

	w.append("main", 3)
	w.applySaved().Exits(0)
	wantSameRefValue(t, "one of many fast-forwards", w.head("b19"), audited)
}

func TestManyBranchesBesideAWriter(t *testing.T) {
	t.Parallel()
	const branches = 200
	w := newRefLake(t)
	w.onTable(`t.transaction().set_properties({"write.metadata.previous-versions-max": "5000"}).commit_transaction()`)
	w.append("main", 0)
	before := w.commits()

	stop, appended := make(chan struct{}), make(chan int)
	go func() {
		for count := 0; ; {
			select {
			case <-stop:
				appended <- count
				return
			case <-time.After(100 * time.Millisecond):
			}
			if _, err := w.TryPython(`catalog.load_table("s.t").append(orders([1]))`); err == nil { // PyIceberg does not retry
				count++
			}
		}
	}()
	result := w.TryApply(block("branch", "many", fmt.Sprintf(`count = %d; table = "s.t"; name = "pr/${count.index}"`, branches)))
	close(stop)
	appends := <-appended
	result.Exits(0)

	wantSameRefValue(t, "refs", len(w.refs()), branches+1)
	wantSameRefValue(t, "rows", strings.TrimSpace(w.onTable("show(len(t.scan().to_arrow()))")), fmt.Sprint(appends+1))
	ours := w.commits() - before - appends
	t.Logf("%d commits for %d branches, beside %d appends", ours, branches, appends)
	if ours > branches*3/4 {
		t.Errorf("%d branches took %d commits", branches, ours)
	}
	w.Settled()
}

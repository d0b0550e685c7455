package acceptance

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

func (w refLake) savePlan(hcl string) testbed.Result {
	w.t.Helper()
	return w.Plan(hcl, "-out=saved").Exits(0)
}

func (w refLake) applySaved() testbed.Result {
	w.t.Helper()
	return w.Terraform("apply", "saved")
}

// newPublisher manages main and audit at one commit, and returns the configuration that publishes audit.
func newPublisher(t *testing.T) (w refLake, first, publish string) {
	w = newRefLake(t)
	first = w.append("main", 1)
	w.setRef("branch", "main", first, "min_snapshots_to_keep=7")
	w.Apply(branchBlock("audit", "") + branchBlock("main", ""))
	return w, first, branchBlock("audit", "") + branchBlock("main", "fast_forward_to = iceberg_branch.audit.name")
}

func TestSavedPlanPublishesWhatItShowed(t *testing.T) {
	t.Parallel()
	w, _, publish := newPublisher(t)
	w.append("audit", 2)
	audited := w.append("audit", 3)
	w.savePlan(publish).Says(`-> "`+audited, "publishes 2 snapshots, with 2 rows added and 0 rows removed")
	late := w.append("audit", 4)
	w.applySaved().Exits(0)
	w.wantRefs(map[string]string{"main": "branch " + audited + " keep=7", "audit": "branch " + late})
}

func TestSavedPlanPublishesATargetThatWasRolledBack(t *testing.T) {
	t.Parallel()
	w, first, publish := newPublisher(t)
	late := w.append("audit", 2)
	w.savePlan(publish)
	w.setRef("branch", "audit", first, "")
	w.applySaved().Exits(0)
	wantSameRefValue(t, "main", w.head("main"), late)
	w.Settled() // main is now ahead of its target
}

func TestSavedPlanLeavesWhatAnotherPublished(t *testing.T) {
	t.Parallel()
	w, _, publish := newPublisher(t)
	audited := w.append("audit", 5)
	w.savePlan(publish)
	w.setRef("branch", "main", audited, "")
	base := w.append("main", 6)
	w.applySaved().Exits(0)
	wantSameRefValue(t, "main", w.head("main"), base)
}

func TestSavedPlanFailsIfTheBranchDiverges(t *testing.T) {
	t.Parallel()
	w, base, publish := newPublisher(t)
	audited := w.append("audit", 7)
	w.savePlan(publish)
	diverged := w.append("main", 8)
	commits := w.commits()
	w.applySaved().Exits(1).Says("Invalid fast-forward")
	wantSameRefValue(t, "commits", w.commits(), commits)
	w.Refuses(publish, "Invalid fast-forward", "diverged at snapshot "+base, "1 snapshot, up to "+diverged, "1 snapshot, up to "+audited)

	// The way out that the error gives works.
	w.Apply(branchBlock("audit", "") + branchBlock("main", fmt.Sprintf(`fast_forward_to = "audit"; snapshot_id = %q`, audited))).
		Says("1 snapshot unreachable")
	wantSameRefValue(t, "main", w.head("main"), audited)
	w.Refuses(branchBlock("audit", "")+block("branch", "main", `table = "s.t"; name = "trunk"`), "can't be renamed")
}

func TestTheGuidesWaysOutOfADivergenceWork(t *testing.T) {
	t.Parallel()
	w, _, publish := newPublisher(t)
	w.Apply(publish)
	w.append("audit", 9)
	diverged := w.append("main", 10)
	w.Write("main.tf", publish)
	w.Terraform("apply", "-auto-approve", "-replace=iceberg_branch.audit").Exits(0)
	w.wantRefs(map[string]string{"main": "branch " + diverged, "audit": "branch " + diverged})
	w.append("audit", 11)
	diverged = w.append("main", 12)
	w.Terraform("destroy", "-auto-approve").Exits(1).Says("Invalid fast-forward", "-refresh=false")
	w.Terraform("destroy", "-auto-approve", "-refresh=false").Exits(0)
	w.wantRefs(map[string]string{"main": "branch " + diverged})
}

func TestSavedPlanWithTargetsOfTheSameApply(t *testing.T) {
	t.Parallel()
	w := newRefLake(t, 1)
	w.Apply(branchBlock("audit", "") + branchBlock("staging", "") + branchBlock("main", ""))
	chain := branchBlock("audit", "") + branchBlock("staging", "fast_forward_to = iceberg_branch.audit.name")

	// One apply publishes along a chain, and a new branch that is pinned gets that same snapshot.
	audited := w.append("audit", 2)
	w.savePlan(chain + branchBlock("main", "fast_forward_to = iceberg_branch.staging.name") +
		branchBlock("pinned", fmt.Sprintf(`from_ref = "main"; fast_forward_to_snapshot_id = %q`, audited)) +
		branchBlock("floating", `fast_forward_to = "audit"`)).Says("resolves at apply")
	late := w.append("audit", 3)
	w.applySaved().Exits(0)
	w.wantRefs(map[string]string{
		"audit": "branch " + late, "staging": "branch " + audited, "main": "branch " + audited,
		"pinned": "branch " + audited, "floating": "branch " + late,
	})

	// The target is a tag that the apply makes.
	w.savePlan(chain + refBlock("tag", "release", `from_ref = "audit"`) + branchBlock("main",
		"fast_forward_to = iceberg_tag.release.name")).Says("resolves at apply")
	w.applySaved().Exits(0)
	w.wantRefs(map[string]string{"audit": "branch " + late, "staging": "branch " + late, "main": "branch " + late, "release": "tag " + late})
	w.Settled()

	// A change of retention alone neither minds nor undoes a writer's commit.
	w.savePlan(branchBlock("audit", `max_ref_age = "1s"`))
	last := w.append("audit", 4)
	w.applySaved().Exits(0)
	w.wantRefs(map[string]string{"audit": "branch " + last + " ref=1000", "main": "branch " + late})
}

func TestBranchActions(t *testing.T) {
	t.Parallel()
	w := newRefLake(t)
	w.CLI = "terraform"
	first := w.append("main", 1)
	w.setRef("branch", "audit", first, "")
	w.setRef("branch", "main", first, "min_snapshots_to_keep=7")
	audited := w.append("audit", 2)
	invoke := func(kind, arguments string) testbed.Result {
		w.Write("main.tf", fmt.Sprintf("action \"iceberg_%s\" \"x\" {\nconfig {\ntable = \"s.t\"\n%s\n}\n}\n", kind, arguments))
		return w.Terraform("apply", "-auto-approve", "-invoke=action.iceberg_"+kind+".x")
	}

	invoke("rollback", `to_ref = "audit"`).Exits(1).Says("Invalid rollback")
	invoke("fast_forward", "").Exits(1).Says("Exactly one of these attributes must be configured")
	invoke("fast_forward", `to_ref = "audit"`).Exits(0).Says("is now at snapshot " + audited)
	w.wantRefs(map[string]string{"main": "branch " + audited + " keep=7", "audit": "branch " + audited})
	invoke("rollback", fmt.Sprintf("to_snapshot_id = %q", first)).Exits(0).Says("It was at " + audited)
	w.wantRefs(map[string]string{"main": "branch " + first + " keep=7", "audit": "branch " + audited})
	invoke("fast_forward", `to_ref = "audit"`).Exits(0).Says("stays where it is", "held and dropped 1 snapshot")
	w.append("audit", 4)
	w.append("main", 3)
	invoke("fast_forward", `to_ref = "audit"`).Exits(1).Says("Invalid fast-forward")

	w.CLI = "tofu" // which has no actions, and must still load the provider
	w.Apply(branchBlock("b", ""))
}

func TestBranchModules(t *testing.T) {
	t.Parallel()
	l := testbed.NewLake(t)
	l.Python(`
		catalog.create_namespace("sales")
		t = catalog.create_table("sales.orders", ORDERS)
		t.append(orders([1, 2]))
		head = t.current_snapshot().snapshot_id
		t.manage_snapshots().create_branch(head, "audit").create_branch(head, "purge").commit()
		t.append(orders([10, 11]), branch="audit")
		t.delete("id = 1", branch="purge")`)
	audited := l.Head("sales.orders", "audit")
	for module, verdict := range map[string]string{
		"write-audit-publish": "7 passed, 0 failed", "pull-request-branches": "2 passed, 0 failed",
	} {
		w := l.Workspace()
		testbed.Must(t, os.Remove(filepath.Join(w.Dir, "versions.tf")))
		testbed.Must(t, os.CopyFS(w.Dir, os.DirFS(filepath.Join(testbed.Root(), "examples", "modules", module))))
		w.Terraform("test").Exits(0).Says(verdict)
	}
	wantSameRefValue(t, "main", l.Head("sales.orders", "main"), audited)
}

func publishModule(inputs string) string {
	return "module \"m\" {\nsource = \"./publish\"\n" + inputs + "\n}\n"
}

// TestPublishModuleThroughAWeek follows the guide.
func TestPublishModuleThroughAWeek(t *testing.T) {
	t.Parallel()
	w := newRefLake(t, 1)
	w.Python(`
		with catalog.load_table("s.t").update_schema() as u:
		    u.set_identifier_fields("id")
		catalog.create_table("s.u", ORDERS).append(orders([1]))`)
	config := publishModule("tables = [\"s.t\", " +
		"\"s.u\"]\nbad_rows_by_table = { \"s.t\" = \"mv.version > id\" }\nidentifier_columns = { \"s.u\" = [\"id\"] }")
	testbed.Must(t, os.CopyFS(filepath.Join(w.Dir, "publish"),
		os.DirFS(filepath.Join(testbed.Root(), "examples", "modules", "write-audit-publish"))))
	w.Write("main.tf", config)
	w.Terraform("get").Exits(0)
	w.Apply(config)
	restart := func() {
		w.Terraform("apply", "-auto-approve", "-replace=module.m.terraform_data.restart").Exits(0).Says("An audit on it still runs")
		wantSameRefValue(t, "the other table's rows", ids(w.Lake, "s.u"), "[1, 2]")
		wantSameRefValue(t, "audit", w.head("audit"), w.head("main"))
	}

	w.append("audit", 2)
	w.append("main", 3)
	w.Python(`catalog.load_table("s.u").append(orders([2]), branch="audit")`)
	w.Apply(config).Says("Rebase onto")
	wantSameRefValue(t, "rows", ids(w.Lake, "s.t")+ids(w.Lake, "s.u"), "[1, 2, 3][1, 2]")

	idle := w.append("main", 4)
	w.Apply(config).Says(`"audit" catches up with "main" in s.t`)
	wantSameRefValue(t, "an idle branch", w.head("audit"), idle)

	w.append("audit", 5)
	w.append("audit", 5)
	w.onTable(`t.append(orders([6], 7), branch="audit")`)
	w.Python(`catalog.load_table("s.u").append(orders([2, 5]), branch="audit")`)
	w.Refuses(config, "s.t has duplicate_keys = 1 (limit 0), such as: {\"id\":5,", "s.u has duplicate_keys = 1 (limit 0), such as: {\"id\":2,",
		"s.t gets 1 rows that match bad_rows, such as: {\"id\":6,")
	restart()

	w.onTable(`t.overwrite(orders([1, 2, 3, 4], 0))`)
	w.Apply(config)
	w.onTable(`t.overwrite(orders([3], 1), "id = 3", branch="audit"); t.overwrite(orders([4], 2), "id = 4")`)
	w.Apply(config).Says("Merge by rows", "updates 1 and deletes 0")
	wantSameRefValue(t, "merged rows", versions(w.Lake, "s.t"), "1:0 2:0 3:1 4:2")

	w.onTable(`t.delete("id = 1", branch="audit"); t.overwrite(orders([1], 1), "id = 1")`)
	w.Refuses(config, "Merge conflict", `id = "1"`)
	restart()

	load := func() {
		w.append("audit", 7)
		w.Python(`catalog.load_table("s.u").append(orders([7]), branch="audit")`)
	}
	drop := func() { w.onTable(`t.manage_snapshots().remove_branch("audit").commit()`) }
	drop()
	w.TryApply(config).Exits(0).Says("A branch was started again by itself")
	load()
	w.Terraform("plan", "-out=saved").Exits(0)
	drop()
	w.Terraform("apply", "saved").Exits(1).Says("don't make that one alone")
	w.Refuses(config, "half of a load", "terraform_data.restart")
	w.Terraform("apply", "-auto-approve", "-refresh-only").Exits(0)
	w.Refuses(config, "half of a load")
	restart()
	load()
	w.Terraform("apply", "-auto-approve", `-replace=module.m.iceberg_branch.audit["s.t"]`).Exits(1).Says("half of a load")
	wantSameRefValue(t, "the other table's rows", ids(w.Lake, "s.u"), "[1, 2]")
	w.Terraform("state rm", "module.m.iceberg_publication.this").Exits(0)
	w.Apply(config)
	wantSameRefValue(t, "the half that was asked for", ids(w.Lake, "s.u"), "[1, 2, 7]")

	w.Terraform("destroy", "-auto-approve").Exits(0)
	wantSameRefValue(t, "refs", slices.Sorted(maps.Keys(w.refs())), []string{"main", refs.GuardTag})
}

func TestSavedPlanRenameMovesNoRefThatStartedThere(t *testing.T) {
	t.Parallel()
	w := newRefLake(t)
	first := w.append("main", 1)
	config := func(name string) string {
		return block("branch", "source", fmt.Sprintf(`table = "s.t"; name = %q`, name)) +
			refBlock("tag", "release", "from_ref = iceberg_branch.source.name") + branchBlock("work", "from_ref = iceberg_branch.source.name")
	}
	w.Apply(config("old"))
	source := w.append("old", 2)
	w.append("work", 3)
	w.savePlan(config("new"))
	work := w.append("work", 4)
	w.applySaved().Exits(0)
	w.wantRefs(map[string]string{"main": "branch " + first, "new": "branch " + source, "release": "tag " + first, "work": "branch " + work})
	w.Settled()

	w.savePlan(config("new") + refBlock("tag", "year_end", `as_of = "2999-01-01T00:00:00Z"`)).Says("2999-01-01T00:00:00Z is in the future")
}

func TestDestroyAfterTheTargetIsDropped(t *testing.T) {
	t.Parallel()
	w := newRefLake(t)
	first := w.append("main", 1)
	w.setRef("branch", "audit", first, "")
	w.Apply(branchBlock("main", `fast_forward_to = "audit"`) + branchBlock("work", ""))
	w.onTable(`t.manage_snapshots().remove_branch("audit").commit()`)
	w.Terraform("destroy", "-auto-approve").Exits(1).Says("Branch not found", "-refresh=false")
	w.Terraform("destroy", "-auto-approve", "-refresh=false").Exits(0)
	w.wantRefs(map[string]string{"main": "branch " + first})
}

package ref

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

// warnFutureStart warns of a time that has not come: nothing waits for it.
func warnFutureStart(start refs.Point, diags *diag.Diagnostics) {
	if start.Time != nil && time.Until(*start.Time) > time.Minute {
		at := start.Time.Format(time.RFC3339)
		diags.AddAttributeWarning(path.Root(start.Attribute), at+" is in the future",
			`An apply before then starts the ref at the head that "main" has at that moment, and no later apply moves it. `+
				`Check the time, or apply once it has passed.`)
	}
}

// The summaries of these warnings name the ref, because Terraform shows only the first of those that share one.

// warnFastForward says what a fast-forward publishes. If unpinned is set, the apply resolves the target anew.
func warnFastForward(table, branch types.String, target refs.Point, decision refs.Decision, unpinned bool, diags *diag.Diagnostics) {
	if target.IsZero() {
		return
	}
	where := fmt.Sprintf("%s in %s", branch, cmp.Or(table.ValueString(), "a table not yet known"))
	summary := "Fast-forward of " + where
	if dropped := decision.Dropped; dropped.Snapshots > 0 {
		diags.AddWarning("Commits stay off "+where, fmt.Sprintf("The history of %s has %s which %s has held and then dropped, "+
			"by a rollback or a replacement of the table. No publish brings those back. "+
			"If you want them, move %[3]s to their snapshot with the snapshot_id of an iceberg_branch.",
			target, refs.Count(dropped.Snapshots, "snapshot"), branch))
	}
	switch {
	case decision.Rebase != nil && decision.Rebase.ByRows != "":
		diags.AddWarning("Merge by rows into "+where, fmt.Sprintf("%s has changed some of the same files or keys as %s. "+
			"So one commit takes the place of its %s, and %s.%s", target, branch, refs.Count(decision.Published.Snapshots, "snapshot"),
			decision.Rebase.ByRows, describeEnd(decision.Rebase, unpinned)))
	case decision.Rebase != nil:
		diags.AddWarning("Rebase onto "+where, describeRebase(branch, target, decision, unpinned))
	case unpinned && strings.HasSuffix(target.Attribute, "snapshot_id"):
		diags.AddWarning(summary,
			target.Attribute+" is not known yet, so this resolves at apply, and publishes the snapshot that it names then. "+
				"Terraform reads a data source only at apply while a resource that it refers to has a change pending. "+
				"An audit on it still runs before the publish. "+
				"To see the snapshot in a plan, apply that change first, with -target.")
	case unpinned:
		detail := fmt.Sprintf("The fast-forward to %s resolves at apply, so it also publishes what is committed until then.", target)
		if decision.Published.Snapshots > 0 {
			detail += fmt.Sprintf(" Now that would be %s.", decision.Published)
		}
		diags.AddWarning(summary, detail+" A snapshot id that is known at plan time pins it.")
	case decision.Published.Snapshots > 0:
		diags.AddWarning(summary,
			fmt.Sprintf("The fast-forward to %s publishes %s. It stops at snapshot %s, whatever is committed after this plan.",
				target, decision.Published, decision.After.Head))
	case decision.Source != nil:
		diags.AddWarning(fmt.Sprintf("%q catches up with %s", decision.Source.Name, where),
			"It has nothing left to publish, so it moves to the head of that branch.")
	}
}

func describeRebase(branch types.String, target refs.Point, decision refs.Decision, unpinned bool) string {
	r := decision.Rebase
	text := fmt.Sprintf("From %s, the apply replays %s. They go on top of snapshot %s of %s, which has %s of its own.",
		target, decision.Published, r.Onto, branch, refs.Count(len(r.Over), "snapshot"))
	if r.Merge == nil {
		text += " No data file is rewritten."
	}
	return text + describeEnd(r, unpinned)
}

func describeEnd(r *refs.Rebase, unpinned bool) string {
	if unpinned {
		return " The source resolves at apply, so what is committed to it until then is published too. A snapshot id pins it."
	}
	return fmt.Sprintf(" It stops at snapshot %d, whatever is committed after this plan.", r.Replayed[len(r.Replayed)-1].SnapshotID)
}

// warnRewound says what a move takes off a branch. Its readers lose that even if another ref keeps it.
// If unpinned is set, the apply has no head from the plan to compare with.
func warnRewound(t *refs.Table, decision refs.Decision, unpinned bool, diags *diag.Diagnostics) {
	later := ""
	if unpinned {
		later = " It also undoes whatever is committed to the branch before the apply."
	}
	if lost := t.Rewound(decision); lost.Snapshots > 0 {
		if gained := t.Relate(decision.After.Head, decision.Before.Head).Ahead; gained > 0 {
			later = fmt.Sprintf(" The branch gains the rows of %s that it does not have now.", refs.Count(gained, "snapshot")) + later
		}
		diags.AddWarning(fmt.Sprintf("Move of %q in %s", decision.Before.Name, t.Name), fmt.Sprintf(
			"Moving the branch to snapshot %s undoes %s.%s", decision.After.Head, lost.Undone(), later))
	}
}

// warnStranded warns if a move or a drop leaves snapshots that no ref reaches. heads are the table's others.
func warnStranded(t *refs.Table, decision refs.Decision, heads map[string]refs.ID, diags *diag.Diagnostics) {
	before, verb := decision.Before, "Dropping"
	if before == nil || decision.After != nil && !decision.Restarts {
		return
	}
	delete(heads, before.Name)
	leaves := "leaves"
	if after := decision.After; after != nil {
		heads[after.Name], verb = after.Head, "Moving"
		if after.Head == refs.Pending {
			leaves = "may leave"
		}
	}
	if count := t.Stranded(before.Head, heads); count > 0 {
		diags.AddWarning(fmt.Sprintf("Unreachable snapshots of %q in %s", before.Name, t.Name), fmt.Sprintf(
			"%s the %s %s %s unreachable from any branch or tag, for snapshot expiry to delete. To keep that history, tag snapshot %s.",
			verb, before.Kind, leaves, refs.Count(count, "snapshot"), before.Head))
	}
}

// warnOverdue warns of a ref that is too old from the start. Iceberg counts its age from its snapshot, not from its creation.
func warnOverdue(t *refs.Table, decision refs.Decision, diags *diag.Diagnostics) {
	after := decision.After
	if !decision.Moves() && after.MaxRefAgeMs == decision.Before.MaxRefAgeMs {
		return
	}
	if committed, overdue := t.Overdue(*after, time.Now().UnixMilli()); overdue {
		diags.AddAttributeWarning(path.Root("max_ref_age"), fmt.Sprintf("%q of %s is due to expire", after.Name, t.Name), fmt.Sprintf(
			"max_ref_age counts from the commit of the %s's snapshot, at %s, which is more than %s ago. "+
				"The next snapshot expiry removes the %[1]s, "+
				"and may delete its data. To keep it, raise or remove max_ref_age.", after.Kind, refs.FormatTime(committed),
			refs.FormatAge(after.MaxRefAgeMs)))
	}
}

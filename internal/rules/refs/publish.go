package refs

import (
	"fmt"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
)

// publish returns the branch's new head. A branch that holds its target already stays where it is.
func (t *Table) publish(branch Ref, r Request, d *Decision) (ID, error) {
	to, err := t.Locate(r.Target)
	head := branch.Head
	switch {
	case err != nil:
		return None, err
	case to == Pending || head == Pending:
		return Pending, nil
	case branch.Name == Main && t.held().err != nil:
		return None, t.held().err
	case !t.Contains(head, to) && !t.graph().byID[to].isEmptyRoot(): // so an empty main stays empty
		head, err = t.advance(branch, to, r, d)
		if err != nil {
			return None, fault.Blame(r.Target.Attribute, err)
		}
	}
	if branch.Name == Main && to != None {
		d.toMain = new(r.Target.Pin(to))
	}
	if (d.Rebase != nil || r.Level) && head != to && (head != None || !t.graph().byID[to].isEmptyRoot()) {
		d.Source = t.sourceToLevel(r, to)
	}
	return head, nil
}

// advance returns the head of a branch once it has the commits of to that it has never had.
func (t *Table) advance(branch Ref, to ID, r Request, d *Decision) (ID, error) {
	rebase, linked := t.rebase(branch, to)
	forward := t.Contains(to, branch.Head) && len(rebase.Dropped) == 0 && (branch.Head != None || linked && len(rebase.Replayed) > 0)
	if !forward && (!linked || !r.Rebase && len(rebase.Replayed) > 0) {
		return None, t.diverged(branch, r.Target, to, rebase, linked)
	}
	if rebase.overlap != nil && !forward {
		return None, ErrFastForward.Errorf("Snapshot %d of %s merged several commits into one, and %q has had only some of those. "+
			"Publish the others to %[3]q from their own branch first, or start %[3]q again.", rebase.overlap.SnapshotID, t.Name, branch.Name)
	}
	if err := t.checkWapIDs(branch, rebase.Replayed); err != nil {
		return None, err
	}
	d.Published, d.Dropped = Measure(rebase.Replayed...), Measure(rebase.Dropped...)
	switch {
	case forward:
		return to, t.checkPlanned(branch, r.Merge)
	case len(rebase.Replayed) > 0:
		d.Rebase, rebase.Merge = rebase, r.Merge
		return Pending, nil
	}
	return branch.Head, nil
}

// sourceToLevel returns the branch that a publish takes its commits from, if all of them are
// published. It is never main, whose readers would get the other branch's commits.
func (t *Table) sourceToLevel(r Request, published ID) *Ref {
	if r.Target.Ref == nil || *r.Target.Ref == Main || *r.Target.Ref == r.Name {
		return nil
	}
	if source, _ := t.Lookup(*r.Target.Ref); source.Kind == Branch && source.Head == published {
		return &source
	}
	return nil
}

// RestartAdvice follows the advice to start a source branch again.
const RestartAdvice = "The command restart does that, and so does a -replace of its resource. " +
	"If it is published together with other tables, start all their branches again. " +
	"In the write-audit-publish module, replace terraform_data.restart."

// MoveAdvice says how to put a branch at a snapshot, whatever it has now.
func MoveAdvice(branch string, to ID) string {
	return fmt.Sprintf(`set snapshot_id = "%s" on the iceberg_branch of %q, with if_exists = "replace" if that resource is new`, to, branch)
}

func (t *Table) diverged(branch Ref, target Point, to ID, rebase *Rebase, linked bool) error {
	r, move := t.Relate(branch.Head, to), MoveAdvice(branch.Name, to)
	opening := fmt.Sprintf("Branch %q of %s can't fast-forward to %s", branch.Name, t.Name, target)
	restart := fmt.Sprintf("Start the source branch again from %q, and repeat any writes that it had not published. %s",
		branch.Name, RestartAdvice)
	dropped, fresh := Count(len(rebase.Dropped), "snapshot"), Count(len(rebase.Replayed), "newer snapshot")
	switch {
	case len(rebase.Dropped) > 0 && linked:
		return ErrFastForward.Errorf("%s: that would bring back %s which a rollback or a replacement took off %q.\n\n"+
			`To publish only the source's %s, set when_diverged = "rebase". To bring everything back instead, %s.`,
			opening, dropped, branch.Name, fresh, move)
	case branch.Head == None && len(rebase.Dropped) == 0:
		return ErrFastForward.Errorf("%s: %q is empty, and the source's history does not start from an empty table. "+
			"So it may hold rows that a replacement of the table has removed.\n\n%s\n\nTo publish all of its rows instead, %s.",
			opening, branch.Name, restart, move)
	case len(rebase.Dropped) > 0:
		return ErrFastForward.Errorf("%s: the table was replaced, and the source has %s on top of the old rows.\n\n%s",
			opening, fresh, restart)
	case !linked:
		return ErrFastForward.Errorf("%s: its head %s and the source's %s have no common ancestor in the history that is left. "+
			"Either the snapshots that link them have expired, or they are unrelated, "+
			"as when a writer has made a dropped branch again from nothing.\n\n"+
			"%s\n\nTo discard every row that only %q has instead, which may be all of its rows, %s.",
			opening, branch.Head, to, restart, branch.Name, move)
	case r.Base == None:
		return ErrFastForward.Errorf(`%s: each has commits that the other lacks. To keep both, set when_diverged = "merge". `+
			"To discard what %q has, %s.", opening, branch.Name, move)
	}
	return ErrFastForward.Errorf("%s: they diverged at snapshot %s. Since then %q has %s, up to %s, and the source has %s, up to %s.\n\n"+
		`To keep both, set when_diverged = "merge" or "rebase", which put the source's commits on top of %[3]q. `+
		"To discard the %[4]s of %[3]q instead, %[8]s.",
		opening, r.Base, branch.Name, Count(r.Ahead, "snapshot"), branch.Head, Count(r.Behind, "snapshot"), to, move)
}

package refs

import (
	"fmt"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
)

// IfExists says what creating a ref does when the name is in use.
type IfExists string

// The choices. The zero value means Fail.
const (
	Fail    IfExists = "error"
	Adopt   IfExists = "adopt"
	Replace IfExists = "replace"
)

// Request is what a user wants of one ref.
type Request struct {
	Kind     Kind
	Name     string
	IfExists IfExists
	// Start is where a new ref begins. In an update it moves the ref, unless it is zero.
	Start Point
	// Target is what the branch then fast-forwards to, unless it is zero.
	Target Point
	// Rebase replays the target's commits on a branch that has diverged from it.
	Rebase bool
	// Merge, if set, lets that go by rows.
	Merge *Merge
	// Level also moves a target branch that is wholly published to the new head. A rebase always does.
	Level bool
	// Retention holds the rules that the user names, and FormerRetention those named before.
	Retention, FormerRetention Retention
}

// Planned narrows an update to the move that its plan showed, from one head to another.
func (r Request) Planned(from, to ID) Request {
	switch {
	case to == Pending:
	case to == from:
		r.Start, r.Target = Point{}, Point{}
	case r.Start.IsZero():
		r.Target = r.Target.Pin(to)
	default:
		r.Start, r.Target = r.Start.Pin(to), Point{}
	}
	return r
}

// Decision is one atomic edit of one ref. A plan prints it, and an apply commits its Updates.
type Decision struct {
	// Before is nil for a new ref, and After for a dropped one.
	Before, After *Ref
	// Published is what a fast-forward adds to the branch.
	Published Work
	// Dropped is what it leaves out, because main has held that and dropped it.
	Dropped Work
	// Restarts is set if the ref goes to its start, or back, and so may leave history behind.
	Restarts bool
	// Rebase is set if After's head is a replay, which the commit must write.
	Rebase *Rebase
	// Revert is set if After's head undoes commits, and the commit must write it.
	Revert *Revert
	// Source is the published branch, if it moves to After's head too.
	Source *Ref
	// Discards is set if a Restart takes unpublished commits off the branch.
	Discards bool
	// toMain is what is published, if the branch is main.
	toMain *Point
	// anew is set if a branch that exists counts as made now.
	anew bool
}

// WritesHead reports whether After's head is a snapshot that the commit writes on top of the present one.
func (d Decision) WritesHead() bool { return d.Rebase != nil || d.Revert != nil }

// NeedsEmptySnapshot reports whether the ref starts at a snapshot that the commit must add.
func (d Decision) NeedsEmptySnapshot() bool {
	return d.After != nil && d.After.Head == None && d.After.Name != Main
}

// Moves reports whether the decision points the ref's name at a snapshot that it did not point at.
func (d Decision) Moves() bool {
	return d.After != nil && (d.Before == nil || d.Before.Name != d.After.Name || d.Before.Head != d.After.Head)
}

// Create decides how to make a ref, or take over the one that has its name.
func (t *Table) Create(r Request) (Decision, error) {
	existing, found := t.Lookup(r.Name)
	if !found {
		return t.CreateAnew(r)
	}
	if existing.Kind != r.Kind || r.Name != Main && r.IfExists != Adopt && r.IfExists != Replace {
		return Decision{}, t.taken(existing, r.Kind,
			`Import it, or set if_exists to "adopt" to take it as it is, or to "replace" to move it to its start.`)
	}
	return t.decide(&existing, r, r.IfExists == Replace || existing.Head == None)
}

// CreateAnew decides how to make a ref once its name is free.
func (t *Table) CreateAnew(r Request) (Decision, error) { return t.decide(nil, r, true) }

// Restart decides how to start a branch again at another ref, or to make it there. It keeps its retention.
func (t *Table) Restart(name, from string) (Decision, error) {
	if name == Main || name == from {
		return Decision{}, ErrName.Errorf("%q of %s can't be started again from %q. Name the branch that writers commit to.", name, t.Name, from)
	}
	d, err := t.Create(Request{Kind: Branch, Name: name, IfExists: Replace, Start: Point{Ref: &from}})
	d.anew = true
	if err == nil && d.Before != nil {
		d.Discards = !t.Holds(t.refs[from], d.Before.Head)
	}
	return d, err
}

// Update decides how to rename, move, fast-forward and retain a ref, all in one step.
func (t *Table) Update(current Ref, r Request) (Decision, error) {
	if r.Name != current.Name {
		if r.Name == Main || current.Name == Main {
			return Decision{}, ErrName.Errorf("%q of %s can't be renamed to %q: every table keeps its %q. Use a resource for each, "+
				"with fast_forward_to to publish a branch or from_ref to copy one.", current.Name, t.Name, r.Name, Main).At("name")
		}
		if existing, found := t.Lookup(r.Name); found {
			return Decision{}, t.taken(existing, r.Kind, fmt.Sprintf("Drop it first, or choose another name for %q.", current.Name))
		}
	}
	return t.decide(&current, r, !r.Start.IsZero())
}

// CheckUnseen refuses a move that would undo commits which came after the head that its plan saw.
func (t *Table) CheckUnseen(d Decision, seen ID) error {
	if !d.Restarts || d.Before == nil || d.Before.Kind != Branch {
		return nil
	}
	head, start := d.Before.Head, d.After.Head
	if d.Rebase != nil {
		start = d.Rebase.Onto
	}
	if t.Contains(seen, head) || t.Contains(start, head) {
		return nil
	}
	return ErrMoved.Errorf("%q of %s has moved from snapshot %s to %s since the plan, and this move would undo those commits too. "+
		"Nothing was changed. "+
		"Plan again. To move a branch that never stands still, use the action iceberg_rollback.", d.Before.Name, t.Name, seen, head)
}

// Drop decides how to remove a ref. It leaves main, and a ref that is gone is no fault.
func (t *Table) Drop(kind Kind, name string) Decision {
	if ref, found := t.Lookup(name); found && ref.Kind == kind && name != Main {
		return Decision{Before: &ref}
	}
	return Decision{}
}

func (t *Table) taken(existing Ref, wanted Kind, wayOut string) error {
	if existing.Kind != wanted {
		return ErrWrongKind.Errorf("%q already exists as a %s of %s, so it can't be a %s: the two share one set of names. Choose another name.",
			existing.Name, existing.Kind, t.Name, wanted).At("name")
	}
	return pick(wanted, ErrBranchExists, ErrTagExists).Errorf("%s already has a %s %q, at snapshot %s. %s",
		t.Name, wanted, existing.Name, existing.Head, wayOut).At("name")
}

func (t *Table) decide(before *Ref, r Request, move bool) (d Decision, err error) {
	after := Ref{Kind: r.Kind}
	if before != nil {
		after = *before
	}
	after.Name, after.Retention = r.Name, after.Edit(r.FormerRetention, r.Retention)
	if move {
		after.Head, err = t.start(r)
		if err != nil {
			return Decision{}, err
		}
	}
	if !r.Target.IsZero() {
		after.Head, err = t.publish(after, r, &d)
		if err != nil {
			return Decision{}, err
		}
	}
	d.Before, d.After, d.Restarts = before, &after, move
	return d, nil
}

func (t *Table) start(r Request) (ID, error) {
	head, err := t.Locate(r.Start)
	switch {
	case err != nil || head != None || r.Name == Main:
		return head, err
	case r.Kind == Tag:
		return None, ErrNoSnapshot.Errorf("%q of %s has no snapshot to tag. Write to the table first, or set from_ref to a branch that has one.",
			Main, t.Name).At(r.Start.Attribute)
	}
	return t.emptyRoot(), nil
}

// Rollback decides how to move a branch back to one of its ancestors. A time means
// the newest ancestor that was committed by then.
func (t *Table) Rollback(branch Ref, target Point) (Decision, error) {
	to, err := t.Locate(target)
	if target.Time != nil {
		to, err = t.ancestorAsOf(branch, *target.Time)
	}
	switch {
	case err != nil:
		return Decision{}, fault.Blame(target.Attribute, err)
	case to == None:
		return Decision{}, ErrNoSnapshot.Errorf("%s of %s has no snapshot to roll back to. Give a snapshot id.",
			target, t.Name).At(target.Attribute)
	case to != Pending && branch.Head != Pending && !t.Contains(branch.Head, to):
		return Decision{}, ErrRollback.Errorf("Snapshot %s is not an ancestor of %s, the head of %q in %s, in the history that is left. "+
			"Choose one that the data source iceberg_snapshots lists for that ref, or move the branch with the snapshot_id of iceberg_branch.",
			to, branch.Head, branch.Name, t.Name).At(target.Attribute)
	}
	after := branch
	after.Head = to
	return Decision{Before: &branch, After: &after, Restarts: true}, nil
}

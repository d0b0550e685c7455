package postgresql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// Commit implements sink.Sink. The record moves first, so a process that has lost its lease touches nothing else.
func (s *Sink) Commit(ctx context.Context, target sink.Target, commit sink.Commit) (revision sink.Revision, err error) {
	if commit.Complete {
		revisions, err := s.CommitGroup(ctx, []sink.Part{{ID: s.ID(), Target: target, Commit: commit}})
		if failure, blames := errors.AsType[*sink.MemberError](err); blames {
			return "", failure.Err
		} else if err != nil {
			return "", err
		}
		return revisions[0], nil
	}
	next, err := stateOf(target)
	if err != nil {
		return "", err
	}
	st, err := s.stageOf(target)
	if err != nil {
		return "", err
	}
	if target.Phase == sink.New || commit.Discard {
		next.Staged = nil
	}
	next.Staged = slices.Concat(next.Staged, commit.Receipts)
	err = s.rows.transact(ctx, func(tx pgx.Tx) error {
		var change tableChange
		// The table of a generation that is still filling is the last one's, and stays as it is until its rows are ready.
		if commit.Fit || commit.Old != nil && target.Phase > sink.Filling {
			change, err = s.planChange(ctx, tx, target, st.columns, &next)
			if err != nil {
				return err
			}
		}
		revision, err = s.store(ctx, tx, commit.Record(next.encode()), commit.At)
		if err == nil {
			err = s.arrangeStages(ctx, tx, target, commit, st)
		}
		if err == nil {
			err = s.makeChange(ctx, tx, change, target.Approved)
		}
		return err
	})
	return revision, s.explain(ctx, "changing "+s.table(), err)
}

// arrangeStages does a commit's work on the staging tables.
func (s *Sink) arrangeStages(ctx context.Context, tx pgx.Tx, target sink.Target, commit sink.Commit, st stage) error {
	switch {
	case commit.Old != nil:
		target.Layout = *commit.Old
		old, err := s.stageOf(target)
		if err != nil {
			return err
		}
		return old.become(ctx, tx, st)
	case commit.Discard:
		return st.empty(ctx, tx, true)
	case target.Phase == sink.New:
		return s.dropOtherStages(ctx, tx, st)
	default:
		return nil
	}
}

// tableChange is a change to the columns of a table that the sync made.
type tableChange struct {
	alteration
	statements []string
}

// planChange returns what fits the table to some columns, and notes the outcome in the state. An adopted table must fit already.
func (s *Sink) planChange(ctx context.Context, tx pgx.Tx, target sink.Target, next columns, held *state) (change tableChange, err error) {
	r, err := s.describe(ctx, tx, target)
	switch {
	case err != nil:
		return change, err
	case r == nil && target.Phase > sink.Filling:
		return change, s.gone()
	case r == nil:
		return change, nil
	case !r.Own:
		return change, s.checkAdopted(r, next)
	}
	change.alteration = held.changeTo(r, next, target.TableUUID)
	if change.rekeys {
		change.statements, held.FormerKey = s.droppingKey(r, change.old.key()), change.formerKey()
	}
	change.statements = append(change.statements, change.alteration.statements(s.table())...)
	held.Columns, held.Source = next, target.TableUUID
	return change, nil
}

// makeChange locks readers out, so it is the last thing that its transaction does.
func (s *Sink) makeChange(ctx context.Context, tx pgx.Tx, change tableChange, approved []string) error {
	if len(change.statements) == 0 {
		return nil
	}
	if err := lockDefinition(ctx, tx, s.table()); err != nil {
		return err
	}
	hazards, err := s.hazards(ctx, tx, change.alteration)
	if err != nil {
		return err
	}
	waiting := slices.DeleteFunc(hazards, func(hazard string) bool { return slices.Contains(approved, hazard) })
	if len(waiting) > 0 {
		return sink.ErrWaiting.Errorf("%s has not been altered. %s Run terraform apply to let the change through.",
			s.table(), strings.Join(waiting, " "))
	}
	return runAndCommit(ctx, tx, change.statements...)
}

// CommitGroup implements sink.Grouper.
func (s *Sink) CommitGroup(ctx context.Context, parts []sink.Part) ([]sink.Revision, error) {
	revisions, members, err := s.commitOnce(ctx, parts)
	// Each table may need each of the two remedies once.
	for range 2 * len(parts) {
		culprit := members.blame(err)
		if culprit == nil {
			break
		}
		remedied, failure := culprit.remedy(ctx, err)
		if failure != nil {
			err = failure
		}
		if !remedied || failure != nil {
			return nil, &sink.MemberError{ID: culprit.ID(), Err: culprit.explainMerge(ctx, err)}
		}
		revisions, members, err = s.commitOnce(ctx, parts)
	}
	if err != nil {
		return nil, s.explain(ctx, fmt.Sprint("changing ", members), err)
	}
	for i, m := range members {
		if grew := parts[i].Commit.Grew; grew != nil && !m.replaces {
			grew(m.grew)
		}
		if m.newKey {
			_ = m.promoteKey(ctx, m.stage.columns.key()) // the commit stands, and the next Prepare tries again
		}
	}
	return revisions, nil
}

func (s *Sink) commitOnce(ctx context.Context, parts []sink.Part) (revisions []sink.Revision, all members, err error) {
	for i, part := range parts {
		m, err := s.newMember(part, i)
		if err != nil {
			return nil, all, err
		}
		all = append(all, m)
	}
	err = s.rows.transact(ctx, func(tx pgx.Tx) error {
		for i, m := range all {
			next := state{Columns: m.stage.columns, Source: m.target.TableUUID}
			revision, err := m.store(ctx, tx, parts[i].Commit.Record(next.encode()), parts[i].Commit.At)
			if err != nil {
				return err
			}
			revisions = append(revisions, revision)
		}
		return all.commit(ctx, tx)
	})
	return revisions, all, err
}

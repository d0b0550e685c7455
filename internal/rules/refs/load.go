package refs

import (
	"fmt"
	"slices"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
)

// ErrHalfLoad means that a publication of several tables could publish only a part of what was written together.
const ErrHalfLoad fault.Kind = "Branches were not started again together"

// ReloadAdvice is for a publication of several tables, one of which has lost its source's commits.
const ReloadAdvice = "Start the branches of all the tables again, and repeat the load. " +
	"In the write-audit-publish module, replace terraform_data.restart."

// Source is a branch that a publication of several tables takes commits from.
type Source struct {
	Table, Branch string
	// CreatedMs is when the branch was made, or 0 if it is gone or was made elsewhere.
	CreatedMs int64
	// Restarted means that it is no longer the branch that the last publication saw.
	Restarted bool
	Published Work
}

// Source describes a branch for CheckLoad. seen is its CreatedMs at the last publication, or nil.
func (t *Table) Source(branch string, seen *int64, published Work) Source {
	s := Source{Table: t.Name.String(), Branch: branch, Published: published}
	_, exists := t.Lookup(branch)
	if created, _ := t.CreationTimeMs(branch); exists && created != nil {
		s.CreatedMs = *created
	}
	s.Restarted = seen != nil && (*seen != s.CreatedMs || !exists)
	return s
}

// SourceWithNoState is Source for a caller that remembers nothing. It knows only of a Restart that discarded commits.
func (t *Table) SourceWithNoState(branch string, published Work) Source {
	s := t.Source(branch, nil, published)
	record, _ := t.record(branch) // a newer one says nothing
	s.Restarted = record.Discarded
	return s
}

// predates reports whether s has unpublished commits from before the restart of another branch.
func (s Source) predates(restarted Source) bool {
	switch first := s.Published.FirstMs; {
	case s.Published.Snapshots == 0:
		return false
	case s.Restarted: // it may have been started from commits that are older than itself
		return s.CreatedMs != 0 && s.CreatedMs <= first && first < restarted.CreatedMs
	default:
		return restarted.CreatedMs == 0 || first < restarted.CreatedMs
	}
}

// CheckLoad refuses to publish commits that are older than the restart of another table's
// branch. What was written to that table with them went with its old branch.
// wayOut says what to do then.
func CheckLoad(sources []Source, wayOut string) error {
	for _, lost := range sources {
		for _, kept := range sources {
			if lost.Restarted && kept.predates(lost) {
				return ErrHalfLoad.Errorf("Branch %q of %s was dropped, was started again or has expired since the last publication. "+
					"Branch %q of %s has commits that may belong with its lost ones, so this could publish half of a load.\n\n%s",
					lost.Branch, lost.Table, kept.Branch, kept.Table, wayOut)
			}
		}
	}
	return nil
}

// LoadWarning is for a branch that started again by itself, when no other has commits from before that.
// A load may still have been under way. It is empty if all started again, or none.
func LoadWarning(sources []Source) string {
	lost := slices.IndexFunc(sources, func(s Source) bool { return s.Restarted })
	if lost < 0 || !slices.ContainsFunc(sources, func(s Source) bool { return !s.Restarted }) {
		return ""
	}
	return fmt.Sprintf("Branch %q of %s was dropped, or has expired, since the last publication, and any unpublished commits went with it. "+
		"If a load was under way then, it is incomplete. "+ReloadAdvice, sources[lost].Branch, sources[lost].Table)
}

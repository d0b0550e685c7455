package publish

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	"github.com/lakeform/terraform-provider-iceberg/internal/catalog/commit"
	"github.com/lakeform/terraform-provider-iceberg/internal/catalog/lake"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

// Committer commits to one table.
type Committer interface {
	Load(context.Context, dotted.Name) (*table.Table, error)
	Commit(context.Context, dotted.Name, lake.Decide) (*table.Table, error)
}

// Job is one decision about one table, through the attempts at its commit.
type Job struct {
	Table dotted.Name
	// Decide runs on the table as each attempt finds it.
	Decide func(*refs.Table) (refs.Decision, error)
	// Decision is the last that it gave. After the commit, it has the id of a head that the commit wrote.
	Decision refs.Decision
	Writer
}

func (j *Job) change(ctx context.Context, tbl *table.Table) (lake.Change, error) {
	decision, err := j.Decide(refs.View(tbl))
	if err != nil {
		return lake.Change{}, err // an earlier decision may yet turn out to have landed
	}
	j.Decision = decision
	return j.Change(ctx, tbl, decision)
}

func (j *Job) end(ctx context.Context, committed *table.Table) {
	written := j.Finish(ctx, committed)
	if j.Decision.NeedsEmptySnapshot() || j.Decision.WritesHead() {
		j.Decision.After.Head = written
	}
}

// abandon deletes all that was written, if no attempt has landed or still may.
// refusal is the error of the last attempt's own checks, if they failed. A commit in doubt fails with another.
func (j *Job) abandon(ctx context.Context, catalog Committer, failure, refusal error) {
	sure := []error{refusal, commit.ErrContended, lake.ErrDenied, lake.ErrRefused}
	if len(j.attempts) == 0 || !slices.ContainsFunc(sure, func(cause error) bool { return errors.Is(failure, cause) }) {
		return
	}
	// A proxy that sends a commit twice gets a refusal for one that landed.
	if now, err := catalog.Load(context.WithoutCancel(ctx), j.Table); err == nil && j.landedIn(now) == nil {
		j.removeWritten(ctx, func(string) bool { return true })
	}
}

// Commit returns the table after the job.
func (j *Job) Commit(ctx context.Context, catalog Committer) (*table.Table, error) {
	var refusal error
	committed, err := catalog.Commit(ctx, j.Table, func(tbl *table.Table) (change lake.Change, _ error) {
		change, refusal = j.change(ctx, tbl)
		return change, refusal
	})
	if err != nil {
		j.abandon(ctx, catalog, err, refusal)
		return nil, err
	}
	j.end(ctx, committed)
	return committed, nil
}

// CommitAll commits jobs on several tables in one transaction, unless check refuses their decisions.
func CommitAll(ctx context.Context, l *lake.Lake, jobs []*Job, check func([]*table.Table) error) ([]*table.Table, error) {
	names := make([]dotted.Name, len(jobs))
	for i, job := range jobs {
		names[i] = job.Table
	}
	var refusal error
	committed, err := l.CommitTables(ctx, names, func(tables []*table.Table) ([]lake.Change, error) {
		changes := make([]lake.Change, len(tables))
		for i, tbl := range tables {
			changes[i], refusal = jobs[i].change(ctx, tbl)
			if refusal != nil {
				return nil, refusal
			}
		}
		refusal = check(tables)
		return changes, refusal
	})
	for i, job := range jobs {
		if err != nil {
			job.abandon(ctx, l, err, refusal)
		} else {
			job.end(ctx, committed[i])
		}
	}
	return committed, err
}

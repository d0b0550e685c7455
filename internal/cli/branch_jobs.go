package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"
	"github.com/spf13/cobra"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	"github.com/lakeform/terraform-provider-iceberg/internal/catalog/lake"
	"github.com/lakeform/terraform-provider-iceberg/internal/history/merge"
	"github.com/lakeform/terraform-provider-iceberg/internal/history/publish"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

// branchJobs is what publish, revert and restart share: each moves one branch of some tables.
type branchJobs struct {
	catalog        *catalogFlags
	memory         *memoryFlag
	dryRun, asJSON bool
	// separately lets the tables move one by one, in a catalog that has no transactions.
	separately bool
	// check, if set, may refuse the decisions about all the tables together.
	check func([]*table.Table, []*publish.Job) error
}

func addBranchJobFlags(command *cobra.Command, catalog *catalogFlags) *branchJobs {
	j := &branchJobs{catalog: catalog, memory: addMemoryFlag(command)}
	command.Flags().BoolVar(&j.dryRun, "dry-run", false, "say what would happen, and change nothing")
	command.Flags().BoolVar(&j.asJSON, "json", false, "print a line of JSON for each table")
	return j
}

// branchReport is what happened to one table.
type branchReport struct {
	Table  string `json:"table"`
	Branch string `json:"branch"`
	DryRun bool   `json:"dry_run"`
	// Before and Head are null for an empty or missing branch, and Head also if only a real run can tell it.
	Before *refs.ID `json:"previous_snapshot_id"`
	Head   *refs.ID `json:"head_snapshot_id"`
	// Source is the snapshot that was published.
	Source *refs.ID `json:"source_snapshot_id,omitempty"`
	Action string   `json:"action"`
	// Snapshots are those that the branch gained, oldest first.
	Snapshots []refs.ID `json:"snapshots"`
	// Rows is null unless it went by rows.
	Rows *merge.Counts `json:"rows"`

	decision refs.Decision
}

func knownID(id refs.ID) *refs.ID {
	if !id.Known() {
		return nil
	}
	return &id
}

// run commits what decide makes of each table, and prints a report for each. describe completes it, and says it in words.
func (j *branchJobs) run(
	command *cobra.Command, names []dotted.Name, decide func(index int, t *refs.Table) (refs.Decision, error),
	describe func(index int, report *branchReport) string,
) error {
	memory, err := j.memory.apply()
	if err != nil {
		return err
	}
	l, err := j.catalog.lake()
	if err != nil {
		return err
	}
	jobs := make([]*publish.Job, len(names))
	for i, name := range names {
		jobs[i] = &publish.Job{Table: name, Writer: publish.Writer{Memory: memory}, Decide: func(t *refs.Table) (refs.Decision, error) {
			return decide(i, t)
		}}
	}
	tables, err := j.commit(command, l, jobs)
	if err != nil {
		return blameFlag(err)
	}
	for i, job := range jobs {
		report := j.report(job, tables[i])
		line := []byte(describe(i, report))
		if j.asJSON {
			line, _ = json.Marshal(report) // it holds only text and numbers
		}
		if _, err := fmt.Fprintf(command.OutOrStdout(), "%s\n", line); err != nil {
			return err
		}
	}
	return nil
}

func (j *branchJobs) commit(command *cobra.Command, l *lake.Lake, jobs []*publish.Job) (tables []*table.Table, err error) {
	ctx := command.Context()
	if len(jobs) > 1 {
		err = l.CheckTransactions(ctx)
	}
	check := func(tables []*table.Table) error {
		if j.check == nil {
			return nil
		}
		return j.check(tables, jobs)
	}
	oneByOne := j.separately && errors.Is(err, lake.ErrNoTransactions)
	switch {
	case err != nil && !oneByOne:
		return nil, err
	case !j.dryRun && !oneByOne:
		return publish.CommitAll(ctx, l, jobs, check)
	}
	// Every table is checked before any moves.
	tables = make([]*table.Table, len(jobs))
	for i, job := range jobs {
		tables[i], err = l.Load(ctx, job.Table)
		if err == nil {
			job.Decision, err = job.Decide(refs.View(tables[i]))
		}
		if err == nil {
			job.Counts, err = job.Check(ctx, tables[i], job.Decision)
		}
		if err != nil {
			return nil, err
		}
	}
	err = check(tables)
	for i := 0; i < len(jobs) && !j.dryRun && err == nil; i++ {
		tables[i], err = jobs[i].Commit(ctx, l)
	}
	return tables, err
}

func (j *branchJobs) report(job *publish.Job, after *table.Table) *branchReport {
	d := job.Decision
	r := &branchReport{
		Table: job.Table.String(), Branch: d.After.Name, DryRun: j.dryRun, Head: knownID(d.After.Head), Action: "none",
		Snapshots: []refs.ID{}, Rows: job.Counts, decision: d,
	}
	previous := refs.None
	if d.Before != nil {
		previous, r.Before = d.Before.Head, knownID(d.Before.Head)
	}
	if r.Head != nil && !d.Restarts {
		gained, _ := refs.View(after).History(d.After.Head, previous) // it is empty if an expiry was quicker
		for _, snapshot := range slices.Backward(gained) {
			r.Snapshots = append(r.Snapshots, refs.ID(snapshot.SnapshotID))
		}
	}
	return r
}

// gained ends a report's sentence with the branch's new snapshots.
func (r *branchReport) gained() string {
	if r.DryRun {
		return " Nothing was changed."
	}
	return " Snapshots: " + strings.Trim(fmt.Sprint(r.Snapshots), "[]")
}

func parseTables(arguments []string) (names []dotted.Name, err error) {
	names = make([]dotted.Name, len(arguments))
	for i, text := range arguments {
		names[i], err = lake.ParseTable(text)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(names[:i], func(other dotted.Name) bool { return slices.Equal(other, names[i]) }) {
			return nil, fmt.Errorf("%s is named twice", names[i])
		}
	}
	return names, nil
}

package cli

import (
	"cmp"
	"fmt"

	"github.com/apache/iceberg-go/table"
	"github.com/spf13/cobra"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
	"github.com/lakeform/terraform-provider-iceberg/internal/history/merge"
	"github.com/lakeform/terraform-provider-iceberg/internal/history/publish"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

type publishOptions struct {
	jobs      *branchJobs
	diverged  *divergedFlags
	key       *keyFlags
	from, to  string
	pins      []string
	keepLevel bool

	names    []dotted.Name
	requests []refs.Request
}

func newPublishCommand(catalog *catalogFlags) *cobra.Command {
	o := &publishOptions{}
	command := &cobra.Command{
		Use:   "publish TABLE... --from REF",
		Short: "Publish a branch of some tables, in one transaction",
		Long: "Give a branch the commits of --from that it has never had. Several tables move together or not at all.\n" +
			"It needs no Terraform state, and it is safe to run again. It prints the snapshots that the branch gained, which revert takes.",
		Example: `  terraform-provider-iceberg publish sales.orders --from audit --when-diverged merge

  # Two tables, each up to the snapshot that was audited
  terraform-provider-iceberg publish sales.orders sales.lines --from audit --when-diverged merge \
    --snapshot sales.orders=8744736658442914487 --snapshot sales.lines=3051729675574597004`,
		Args: func(_ *cobra.Command, tables []string) error { return o.parse(tables) },
		RunE: func(command *cobra.Command, _ []string) error {
			return o.jobs.run(command, o.names, o.decide, o.describe)
		},
	}
	flags := command.Flags()
	flags.StringVar(&o.from, "from", "", "the branch or tag to publish, as `REF`")
	flags.StringVar(&o.to, "to", refs.Main, "the `BRANCH` to publish it to")
	flags.StringArrayVar(&o.pins, "snapshot", nil,
		"the snapshot of --from to stop at, as `[TABLE=]ID`; give one for every table or for none (default: its head)")
	flags.BoolVar(&o.keepLevel, "keep-level", false, "also move a --from branch that has nothing to publish to the head of --to")
	o.diverged, o.key = addDivergedFlags(command, refs.FailDiverged), addKeyFlags(command, "; TABLE=PATH is for one table")
	o.jobs = addBranchJobFlags(command, catalog)
	o.jobs.check = o.checkLoad
	return command
}

func (o *publishOptions) parse(tables []string) (err error) {
	if len(tables) == 0 || o.from == "" || o.from == o.to {
		return fmt.Errorf("name a table, and give --from a branch or tag other than %q", o.to)
	}
	o.names, err = parseTables(tables)
	err = cmp.Or(err, o.diverged.check())
	if err != nil {
		return err
	}
	for _, name := range tables {
		request := refs.Request{Kind: refs.Branch, Name: o.to, Target: refs.Point{Ref: &o.from, Attribute: "from"}, Level: o.keepLevel}
		// A table that is left without a pin would publish what no audit saw.
		if pins := valuesFor(o.pins, name, tables); len(o.pins) > 0 {
			if len(pins) != 1 || len(o.pins) != len(tables) {
				return fmt.Errorf("give --snapshot once for each table, as %s=ID", name)
			}
			id, err := refs.ParseID(pins[0])
			if err != nil {
				return err
			}
			request.Target.Attribute = "snapshot_id"
			request.Target = request.Target.Pin(id)
		}
		o.requests = append(o.requests, o.diverged.apply(request, o.key.of(name, tables)))
	}
	return nil
}

// decide fixes the source at the first attempt, so that a retry publishes no later commit.
func (o *publishOptions) decide(index int, t *refs.Table) (refs.Decision, error) {
	request := &o.requests[index]
	branch, err := t.Get(refs.Branch, o.to)
	if err != nil {
		return refs.Decision{}, fault.Blame("to", err)
	}
	source, err := t.Locate(request.Target)
	err = cmp.Or(err, t.CheckPin(request.Target, branch), merge.CheckKey(t.Iceberg, request.Merge))
	if err != nil {
		return refs.Decision{}, err
	}
	request.Target = request.Target.Pin(source)
	return t.Update(branch, *request)
}

func (o *publishOptions) checkLoad(tables []*table.Table, jobs []*publish.Job) error {
	sources := make([]refs.Source, len(tables))
	for i, tbl := range tables {
		sources[i] = refs.View(tbl).SourceWithNoState(o.from, jobs[i].Decision.Published)
	}
	return refs.CheckLoad(sources,
		"Run restart on all the tables, and repeat the load. To publish what is there instead, publish each by itself.")
}

func (o *publishOptions) describe(index int, r *branchReport) string {
	d := r.decision
	r.Source = knownID(*o.requests[index].Target.Snapshot)
	opening, commits := fmt.Sprintf("%s: %q", r.Table, r.Branch), refs.Count(d.Published.Snapshots, "snapshot")
	dropped := ""
	if d.Dropped.Snapshots > 0 {
		dropped = fmt.Sprintf(" It leaves out %s that it has held and dropped.", refs.Count(d.Dropped.Snapshots, "snapshot"))
	}
	switch {
	case !d.Moves():
		return fmt.Sprintf("%s has nothing to take from %q.%s", opening, o.from, dropped)
	case r.Rows != nil:
		r.Action = "merge"
		return fmt.Sprintf("%s merges %s of %q by rows, which %s.%s%s", opening, commits, o.from, r.Rows, dropped, r.gained())
	case d.Rebase != nil:
		r.Action = "rebase"
		return fmt.Sprintf("%s replays %s of %q.%s%s", opening, commits, o.from, dropped, r.gained())
	}
	r.Action = "fast-forward"
	return fmt.Sprintf("%s fast-forwards by %s of %q.%s", opening, commits, o.from, r.gained())
}

package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

type revertOptions struct {
	jobs    *branchJobs
	key     *keyFlags
	branch  string
	side    refs.OnConflict
	partial bool

	names []dotted.Name
	ids   []refs.ID
}

func newRevertCommand(catalog *catalogFlags) *cobra.Command {
	o := &revertOptions{}
	command := &cobra.Command{
		Use:   "revert TABLE SNAPSHOT...",
		Short: "Undo some commits with a new one, and keep those that came later",
		Long: "Add one commit that takes back the row changes of the given snapshots.\n" +
			"It passes over a snapshot that is undone already, so it is safe to run again.",
		Example: "  terraform-provider-iceberg revert sales.orders 8744736658442914487 --dry-run",
		Args:    func(_ *cobra.Command, arguments []string) error { return o.parse(arguments) },
		RunE: func(command *cobra.Command, _ []string) error {
			return o.jobs.run(command, o.names, o.decide, o.describe)
		},
	}
	command.Flags().StringVar(&o.branch, "branch", refs.Main, "the `BRANCH` that has the commits")
	addOnConflict(command, &o.side,
		"for a key that a later commit changed too, target keeps the later row and source the older: `fail|source|target`")
	command.Flags().BoolVar(&o.partial, "allow-partial", false, "undo a snapshot without the one that was committed together with it")
	o.key, o.jobs = addKeyFlags(command, ""), addBranchJobFlags(command, catalog)
	return command
}

func (o *revertOptions) parse(arguments []string) (err error) {
	if len(arguments) < 2 {
		return errors.New("name a table, and the snapshots to undo")
	}
	for _, text := range arguments[1:] {
		id, err := refs.ParseID(text)
		if err != nil {
			return err
		}
		o.ids = append(o.ids, id)
	}
	o.names, err = parseTables(arguments[:1])
	return err
}

func (o *revertOptions) decide(_ int, t *refs.Table) (refs.Decision, error) {
	branch, err := t.Get(refs.Branch, o.branch)
	if err != nil {
		return refs.Decision{}, fault.Blame("branch", err)
	}
	return t.Revert(branch, o.ids, refs.Merge{Key: o.key.all(), OnConflict: o.side}, o.partial)
}

func (*revertOptions) describe(_ int, r *branchReport) string {
	if r.decision.Revert == nil {
		return fmt.Sprintf("%s: %q stays where it is. Those commits are undone already, or changed no row.", r.Table, r.Branch)
	}
	r.Action = "revert"
	return fmt.Sprintf("%s: %q undoes %s, which %s.%s",
		r.Table, r.Branch, refs.Count(len(r.decision.Revert.Commits), "snapshot"), r.Rows, r.gained())
}

package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

func newRestartCommand(catalog *catalogFlags) *cobra.Command {
	var jobs *branchJobs
	var names []dotted.Name
	var branch, from string
	command := &cobra.Command{
		Use:   "restart TABLE... --branch BRANCH",
		Short: "Start a branch again from main, and discard what it has not published",
		Long: "Move a branch of each table to the head of --from, or make it there. It keeps its retention.\n" +
			"The tables move in one transaction if the catalog has them. Name all the tables that are published together.",
		Example: "  terraform-provider-iceberg restart sales.orders sales.lines --branch audit",
		Args: func(_ *cobra.Command, tables []string) (err error) {
			if len(tables) == 0 || branch == "" {
				return errors.New("name a table, and give --branch")
			}
			if _, err := refs.ParseName(branch); err != nil {
				return err
			}
			names, err = parseTables(tables)
			return err
		},
		RunE: func(command *cobra.Command, _ []string) error {
			return jobs.run(command, names, func(_ int, t *refs.Table) (refs.Decision, error) { return t.Restart(branch, from) },
				func(_ int, r *branchReport) string { return describeRestart(r, from) })
		},
	}
	command.Flags().StringVar(&branch, "branch", "", "the `BRANCH` that writers commit to")
	command.Flags().StringVar(&from, "from", refs.Main, "the branch or tag to start it at, as `REF`")
	jobs = addBranchJobFlags(command, catalog)
	jobs.separately = true
	return command
}

func describeRestart(r *branchReport, from string) string {
	r.Action = "restart"
	text := fmt.Sprintf("%s: %q starts at the head of %q.", r.Table, r.Branch, from)
	if r.decision.Discards {
		text += fmt.Sprintf(" That discards its unpublished commits, up to snapshot %s.", r.Before)
	}
	if r.DryRun {
		text += " Nothing was changed."
	}
	return text
}

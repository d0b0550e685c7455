package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/execute"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

const errDiffers fault.Kind = "Sink and table differ"

var differenceNames = map[changelog.Op]string{changelog.Insert: "missing", changelog.Update: "differs", changelog.Delete: "extra"}

func newVerifyCommand(catalog *catalogFlags) *cobra.Command {
	command := &cobra.Command{
		Use:   "verify ID",
		Short: "Compare a sink with its table, and mend it if asked",
		Long: `Compare every row of a sink with the table at the checkpoint. Each difference is a
line on stdout: missing, differs or extra, and the id, or the row if it has no key.
It holds the lease meanwhile, and first finishes a batch that has begun.`,
		Example: `  terraform-provider-iceberg verify opensearch:orders
  terraform-provider-iceberg verify opensearch:orders --repair`,
		Args: cobra.ExactArgs(1),
	}
	flags := addWorkFlags(command, catalog, false)
	repair := command.Flags().Bool("repair", false, "write the events that mend the differences, then compare again")
	allFiles := command.Flags().Bool("all-files", false, "count the rows of removed event files or messages as missing")
	command.RunE = func(command *cobra.Command, args []string) error {
		err := runVerify(command, flags, args[0], *repair, *allFiles)
		if _, hasCode := errors.AsType[exitError](err); err != nil && !hasCode && !errors.Is(err, errDiffers) {
			return exitError{err, exitUnverified}
		}
		return err
	}
	return command
}

func runVerify(command *cobra.Command, flags *workFlags, id string, repair, allFiles bool) error {
	bar := newProgressBar(command.ErrOrStderr())
	options, err := flags.options(bar, []string{id})
	if err != nil {
		return err
	}
	w, err := newWorker(flags.sinkFlags, []string{id}, options)
	if err != nil {
		return err
	}
	w.bar = bar
	s, err := w.Open(w.named[0])
	if err != nil {
		return err
	}
	v := execute.Verification{AllFiles: allFiles}
	if shared, err := flags.temporal.start(command.Context(), w); err != nil {
		return err
	} else if shared != nil {
		defer shared.Close()
		v.Spread = shared.Spread(s)
	}
	pass := func(repair bool) (execute.Report, error) {
		out := bufio.NewWriter(command.OutOrStdout())
		v.Repair, v.Visit = repair, func(difference sink.Held) {
			bar.clear()
			name := string(difference.Row)
			if difference.Keyed {
				name = strconv.Quote(difference.ID)
			}
			fmt.Fprintln(out, differenceNames[difference.Op], name)
		}
		report, err := s.Verify(command.Context(), v)
		bar.clear()
		return report, cmp.Or(err, out.Flush())
	}
	report, err := pass(repair)
	if err == nil && repair && report.Differences.Events() > 0 {
		s.Log.Info("repaired", "differences", report.Differences.Events())
		earlier := report.Warnings
		report, err = pass(false)
		report.Warnings = slices.Compact(slices.Sorted(slices.Values(append(earlier, report.Warnings...))))
	}
	if err != nil {
		return err
	}
	for _, warning := range report.Warnings {
		s.Log.Warn(warning)
	}
	if d := report.Differences; d.Events() > 0 {
		advice := "Run verify --repair to mend the sink."
		if repair {
			advice = "The repair left them: the sink refuses them, or something else writes to it."
		} else if allFiles {
			advice = "Run verify --repair --all-files to mend the sink."
		}
		return errDiffers.Errorf("Rows missing: %d; different: %d; extra: %d. %s", d.Inserted, d.Updated, d.Deleted, advice)
	}
	outcome := "the sink equals the table"
	if report.Tail && !allFiles {
		outcome = "the events that remain agree with the table"
	}
	s.Log.Info(outcome, "snapshot_id", snapshotText(report.Snapshot), "rows", report.Rows)
	return nil
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/apache/iceberg-go/table"
	"github.com/spf13/cobra"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
	"github.com/lakeform/terraform-provider-iceberg/internal/base/pause"
	"github.com/lakeform/terraform-provider-iceberg/internal/catalog/lake"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/debezium"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/eventjson"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
	"github.com/lakeform/terraform-provider-iceberg/internal/history/publish"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/fleet"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

type changesOptions struct {
	catalog *catalogFlags
	memory  *memoryFlag
	// from is nil for the empty table.
	from               *string
	to, filter, format string
	net, follow        bool
	unpublished        bool
	poll               *pollFlags
	fields             []string
	key                *keyFlags
	diverged           *divergedFlags
}

func newChangesCommand(catalog *catalogFlags) *cobra.Command {
	o := &changesOptions{catalog: catalog}
	command := &cobra.Command{
		Use:   "changes TABLE",
		Short: "Print a table's row changes, one JSON event on each line",
		Long: "Print the row changes of each snapshot after --from, up to and including --to, one JSON event\n" +
			"on each line. Rows have the table's current schema. Nothing is written to the table or a sink.",
		Example: `  # What a publish of audit would change on main
  terraform-provider-iceberg changes sales.orders --to audit --unpublished

  # Stream each commit from now on into another program
  terraform-provider-iceberg changes sales.orders --from main --follow | jq .row

  # The history of one order
  terraform-provider-iceberg changes sales.orders --filter "id = 42" --field id --field mv.version`,
		Args: cobra.MatchAll(cobra.ExactArgs(1), func(command *cobra.Command, _ []string) error {
			if flags := command.Flags(); !o.unpublished && (flags.Changed("when-diverged") || flags.Changed("on-conflict")) {
				return errors.New("--when-diverged and --on-conflict need --unpublished")
			}
			if o.unpublished && o.to == *cmp.Or(o.from, new(refs.Main)) {
				return errors.New("--unpublished needs --to, the branch that would be published")
			}
			return o.diverged.check()
		}),
		RunE: func(command *cobra.Command, args []string) error {
			return o.run(command.Context(), args[0], command.OutOrStdout(), command.ErrOrStderr())
		},
	}
	flags := command.Flags()
	flags.Func("from", "the branch, tag or snapshot id to start after, as `REF|ID` (default: the empty table)", func(text string) error {
		o.from = &text
		return nil
	})
	flags.StringVar(&o.to, "to", table.MainBranch, "the branch, tag or snapshot id to end at, as `REF|ID`")
	flags.BoolVar(&o.net, "net", false, "print only the difference between the two ends")
	flags.BoolVar(&o.unpublished, "unpublished", false,
		"print the net changes that a publish of --to would make to --from, which then defaults to main")
	flags.StringVar(&o.format, "format", "events", "events, or debezium for Debezium's envelope, in which an update has its old row too")
	flags.StringVar(&o.filter, "filter", "", "a SQL-like `PREDICATE`; rows that don't match count as absent")
	flags.StringArrayVar(&o.fields, "field", nil,
		"the `PATH` of a column or nested field to print; repeat it for more (default: every column)")
	o.key, o.diverged = addKeyFlags(command, ""), addDivergedFlags(command, refs.MergeDiverged)
	flags.BoolVar(&o.follow, "follow", false, "go on printing the changes of the branch --to as they are committed, until a signal")
	o.poll = addPollFlags(command)
	command.MarkFlagsMutuallyExclusive("unpublished", "follow")
	o.memory = addMemoryFlag(command)
	return command
}

func (o *changesOptions) run(ctx context.Context, text string, stdout, stderr io.Writer) (err error) {
	if o.format != "events" && o.format != debezium.Name {
		return exitError{fmt.Errorf("--format is %q, and must be events or debezium", o.format), exitUsage}
	}
	request := changelog.Request{Before: o.format == debezium.Name}
	request.Memory, err = o.memory.apply()
	if err != nil {
		return err
	}
	pace, err := o.poll.pace()
	if err != nil {
		return err
	}
	name, err := lake.ParseTable(text)
	if err != nil {
		return err
	}
	catalog, err := newRotatingCatalog(o.catalog)
	if err != nil {
		return err
	}
	tbl, err := catalog.Load(ctx, name)
	if err != nil {
		return err
	}
	if o.unpublished {
		return o.printUnpublished(ctx, tbl, request, stdout)
	}
	from := refs.None
	if o.from != nil {
		from, err = refs.Resolve(tbl, *o.from)
		if err != nil {
			return blameFlag(fault.Blame("from", err))
		}
	}
	var kept []changelog.SavedSnapshot
	for changed := (time.Time{}); ; changed = time.Now() {
		readable := changelog.Restore(tbl, kept)
		request.Steps, from, err = o.steps(readable, from)
		if err != nil {
			return blameFlag(err)
		}
		stats, err := changelog.Changes(ctx, readable, o.spec(), request, o.lines(readable, request.Steps, stdout))
		if warning := stats.DuplicateWarning(); warning != "" {
			fmt.Fprintln(stderr, "Warning:", warning)
		}
		if err != nil || !o.follow {
			return blameFlag(err)
		}
		request.BaseVersion, kept = request.BaseVersion+int64(len(request.Steps)), changelog.Save(tbl, from)
		tbl, err = awaitChange(ctx, catalog, tbl, stderr, func() time.Duration { return pace.Pause(time.Since(changed)) })
		if tbl == nil {
			return err
		}
	}
}

// lines returns the encoder that prints the events of some steps.
func (o *changesOptions) lines(tbl *table.Table, steps []changelog.Step, stdout io.Writer) changelog.Encoder {
	if o.format == debezium.Name {
		return changelog.WithSource(tbl, len(steps) > 0 && steps[0].From == refs.None, debezium.Lines(stdout))
	}
	return eventjson.Lines(stdout)
}

func (o *changesOptions) printUnpublished(ctx context.Context, tbl *table.Table, request changelog.Request, stdout io.Writer) error {
	branch := *cmp.Or(o.from, new(refs.Main))
	from, err := refs.Resolve(tbl, branch)
	if err != nil {
		return blameFlag(fault.Blame("from", err))
	}
	source, err := refs.Resolve(tbl, o.to)
	to := from
	if err == nil {
		writer, publishing := publish.Writer{Memory: request.Memory}, refs.Request{Name: branch, Target: refs.Point{Snapshot: &source}}
		tbl, to, err = writer.Unpublished(ctx, tbl, from, o.diverged.apply(publishing, o.spec().Key))
	}
	if err != nil {
		return blameFlag(fault.Blame("to", err))
	}
	if from != to {
		request.Steps = []changelog.Step{{From: from, To: to}}
	}
	lines := o.lines(tbl, nil, stdout)
	_, err = changelog.Changes(ctx, tbl, o.spec(), request, func(chunk *changelog.Chunk) func() error {
		chunk.Snapshot = source // the published snapshot does not exist yet
		return lines(chunk)
	})
	return blameFlag(err)
}

// awaitChange polls a table through outages. It returns no table if ctx ends.
func awaitChange(
	ctx context.Context, catalog fleet.Catalog, known *table.Table, stderr io.Writer, wait func() time.Duration,
) (*table.Table, error) {
	for pause.For(ctx, wait()) == nil {
		tbl, err := catalog.Poll(ctx, known.Identifier(), known)
		switch {
		case errors.Is(err, lake.ErrNoTable):
			return nil, err
		case err != nil && ctx.Err() == nil:
			fmt.Fprintln(stderr, "Warning:", err)
		case err != nil:
		case tbl.Metadata().TableUUID() != known.Metadata().TableUUID():
			return nil, pipeline.ErrOtherTable.Errorf("%s was dropped and made again, so its changes can't be followed. "+
				"Start again without --from.", dotted.Name(known.Identifier()))
		case fleet.Changed(known, tbl):
			return tbl, nil
		}
	}
	return nil, nil
}

func (o *changesOptions) spec() shape.Spec {
	spec := shape.Spec{Filter: o.filter, Key: o.key.all()}
	for _, source := range o.fields {
		spec.Fields = append(spec.Fields, shape.Field{Source: source})
	}
	return spec
}

// steps leads from a snapshot to the one that --to names now.
func (o *changesOptions) steps(tbl *table.Table, from refs.ID) (steps []changelog.Step, to refs.ID, err error) {
	if o.follow {
		to, err = refs.Head(tbl, o.to)
	} else {
		to, err = refs.Resolve(tbl, o.to)
	}
	if err != nil {
		return nil, to, fault.Blame("to", err)
	}
	if o.net && from != to {
		return []changelog.Step{{From: from, To: to}}, to, nil
	}
	steps, err = changelog.Steps(refs.View(tbl), from, to)
	return steps, to, err
}

package sync

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/apache/iceberg-go/table"
	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/eventjson"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/filter"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/render"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
	"github.com/lakeform/terraform-provider-iceberg/internal/history/publish"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/connection"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/tfkit"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

var _ datasource.DataSourceWithConfigure = (*changelogDataSource)(nil)

// A sample is kept in the state, so it is bounded in events and in bytes.
const (
	maxSampleSize  = 1000
	maxSampleBytes = 4 << 20
)

type changelogDataSource struct{ connection.DataSource }

func newChangelogDataSource() datasource.DataSource { return &changelogDataSource{} }

type changelogModel struct {
	Table             types.String      `tfsdk:"table"`
	From              types.String      `tfsdk:"from"`
	To                types.String      `tfsdk:"to"`
	Unpublished       types.Bool        `tfsdk:"unpublished"`
	WhenDiverged      types.String      `tfsdk:"when_diverged"`
	OnConflict        types.String      `tfsdk:"on_conflict"`
	SampleSize        types.Int64       `tfsdk:"sample_size"`
	Fields            []changelogField  `tfsdk:"fields"`
	Filter            types.String      `tfsdk:"filter"`
	IdentifierColumns []string          `tfsdk:"identifier_columns"`
	Limits            map[string]*int64 `tfsdk:"limits"`

	FromSnapshotID types.String        `tfsdk:"from_snapshot_id"`
	ToSnapshotID   types.String        `tfsdk:"to_snapshot_id"`
	Inserted       types.Int64         `tfsdk:"inserted"`
	Updated        types.Int64         `tfsdk:"updated"`
	Deleted        types.Int64         `tfsdk:"deleted"`
	DuplicateKeys  types.Int64         `tfsdk:"duplicate_keys"`
	Sample         []string            `tfsdk:"sample"`
	OverLimit      map[string][]string `tfsdk:"over_limit"`
}

type changelogField struct {
	Source types.String `tfsdk:"source"`
	As     types.String `tfsdk:"as"`
	Cast   types.String `tfsdk:"cast"`
}

func (*changelogDataSource) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_changelog"
}

func (*changelogDataSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	notEmpty := []validator.String{stringvalidator.LengthAtLeast(1)}
	resp.Schema = schema.Schema{
		MarkdownDescription: "The exact net row changes between two states of a table, which need not share a branch. " +
			"It is the audit of write-audit-publish: a `precondition` on its counts guards a fast-forward to its `to_snapshot_id`. " +
			"Each plan reads the files that differ between the two states. See the [changelog guide](../guides/changelog.md).",
		Attributes: map[string]schema.Attribute{
			"table": schema.StringAttribute{
				Required: true, MarkdownDescription: tfkit.TableDescription, Validators: []validator.String{tfkit.TableName()},
			},
			"from": schema.StringAttribute{
				Optional: true, Validators: notEmpty,
				MarkdownDescription: "The state to start from: a branch, a tag or a snapshot id. " +
					"By default it is the empty table, so every row is an insert.",
			},
			"to": schema.StringAttribute{
				Optional: true, Validators: notEmpty,
				MarkdownDescription: "The state to end at: a branch, a tag or a snapshot id. The default is `main`.",
			},
			"unpublished": schema.BoolAttribute{
				Optional: true,
				MarkdownDescription: "Count only what a publish of `to` would add to `from`, which then defaults to `main`. " +
					"Commits that only `from` has are left out. It fails where that publish would.",
			},
			"when_diverged": schema.StringAttribute{
				Optional: true, Validators: []validator.String{tfkit.WhenDiverged(), stringvalidator.AlsoRequires(path.MatchRoot("unpublished"))},
				MarkdownDescription: "With `unpublished`, the setting of the publish, so that the counts are exactly its own. " +
					"A merge takes `identifier_columns` as its key. By default they are those of a rebase, or of a merge if a rebase would fail.",
			},
			"on_conflict": schema.StringAttribute{
				Optional: true, Validators: []validator.String{tfkit.OnMergeConflict()},
				MarkdownDescription: "With `unpublished`, the setting of the merge.",
			},
			"sample_size": schema.Int64Attribute{
				Optional: true, Validators: []validator.Int64{int64validator.Between(0, maxSampleSize)},
				MarkdownDescription: fmt.Sprintf("How many events to put in `sample`, from 0 to %d. "+
					"The default is 0, since Terraform keeps them in its state and plans.", maxSampleSize),
			},
			"fields": schema.ListNestedAttribute{
				Optional: true, Validators: []validator.List{listvalidator.SizeAtLeast(1), listvalidator.NoNullValues()},
				MarkdownDescription: "The members of a row, as in `iceberg_changelog_sync`. A change to any other column is not counted. " +
					"The default is every column.",
				NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
					"source": schema.StringAttribute{Required: true, MarkdownDescription: "The dotted path of a column or nested field."},
					"as":     schema.StringAttribute{Optional: true, Validators: notEmpty, MarkdownDescription: "Its name in a row, if not its own."},
					"cast": schema.StringAttribute{
						Optional: true, Validators: []validator.String{stringvalidator.OneOf(string(shape.CastString))},
						MarkdownDescription: "`string` writes the value as text.",
					},
				}},
			},
			"filter": schema.StringAttribute{
				Optional: true, Validators: []validator.String{tfkit.ParsedBy("a filter", filter.Parse)},
				MarkdownDescription: "A SQL-like predicate, such as `mv.version >= 2`. Rows that don't match count as absent.",
			},
			"identifier_columns": schema.ListAttribute{
				Optional: true, ElementType: types.StringType, Validators: []validator.List{listvalidator.NoNullValues()},
				MarkdownDescription: "The paths that identify a row. " +
					"The default is the table's identifier columns. With none, a changed row is a delete and an insert.",
			},
			"limits": limitsAttribute(),
			"over_limit": schema.MapAttribute{
				Computed: true, ElementType: types.ListType{ElemType: types.StringType},
				MarkdownDescription: "The counts that pass their `limits`, each with the start of up to three of its rows as JSON. " +
					"It is empty if the audit passes.",
			},
			"from_snapshot_id": schema.StringAttribute{
				Computed: true, MarkdownDescription: "The snapshot that `from` named, or null for the empty table.",
			},
			"to_snapshot_id": schema.StringAttribute{
				Computed: true, MarkdownDescription: "The snapshot that `to` named, or null if it is `main` and the table has none.",
			},
			"inserted": schema.Int64Attribute{Computed: true, MarkdownDescription: "The number of rows that only `to` has."},
			"updated":  schema.Int64Attribute{Computed: true, MarkdownDescription: "The number of keys whose row differs."},
			"deleted":  schema.Int64Attribute{Computed: true, MarkdownDescription: "The number of rows that only `from` has."},
			"duplicate_keys": schema.Int64Attribute{
				Computed: true, MarkdownDescription: "How many of the inserted and updated keys have more than one row afterwards. " +
					"It is 0 with no identifier columns.",
			},
			"sample": schema.ListAttribute{
				Computed: true, ElementType: types.StringType,
				MarkdownDescription: fmt.Sprintf("The first `sample_size` events as JSON, or as many of them as fit in %d MiB.", maxSampleBytes>>20),
			},
		},
	}
}

func (d *changelogDataSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var model changelogModel
	resp.Diagnostics.Append(req.Config.Get(ctx, &model)...)
	if resp.Diagnostics.HasError() {
		return
	}
	tbl, err := d.LoadTable(ctx, model.Table)
	if tfkit.Failed(&resp.Diagnostics, err) {
		return
	}
	stats, err := model.read(ctx, tbl)
	if tfkit.Failed(&resp.Diagnostics, err) {
		if model.Unpublished.ValueBool() {
			tfkit.HintDestroy(&resp.Diagnostics)
		}
		return
	}
	if warning := stats.DuplicateWarning(); warning != "" {
		resp.Diagnostics.AddWarning(tfkit.About("Duplicate keys", model.Table.ValueString()), warning)
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, &model)...)
}

// read fills in the results.
func (m *changelogModel) read(ctx context.Context, tbl *table.Table) (stats changelog.Stats, err error) {
	step := changelog.Step{From: refs.None}
	if !m.From.IsNull() || m.Unpublished.ValueBool() {
		step.From, err = changelogEnd(tbl, "from", m.From)
		if err != nil {
			return stats, err
		}
	}
	step.To, err = changelogEnd(tbl, "to", m.To)
	if err != nil {
		return stats, err
	}
	m.FromSnapshotID, m.ToSnapshotID = tfkit.SnapshotValue(step.From), tfkit.SnapshotValue(step.To)
	named := step.To // a published snapshot does not exist yet
	if m.Unpublished.ValueBool() {
		published, after, err := m.publish(ctx, tbl, step)
		if err != nil {
			return stats, fault.Blame("to", err)
		}
		tbl, step.To = published, after
	}
	sample := eventSample{events: []string{}, size: int(m.SampleSize.ValueInt64()), room: maxSampleBytes}
	request, first := changelog.Request{CountRepeats: true}, examples{m.Limits, map[string][]string{}}
	if step.From != step.To {
		request.Steps = []changelog.Step{step}
	}
	stats, err = changelog.Changes(ctx, tbl, m.spec(), request, func(chunk *changelog.Chunk) func() error {
		return func() error {
			chunk.Snapshot = named
			first.add(chunk)
			sample.add(chunk)
			return nil
		}
	})
	m.DuplicateKeys = types.Int64Value(stats.RepeatedKeys)
	m.Sample, m.OverLimit = sample.events, first.over(stats)
	m.Inserted, m.Updated, m.Deleted = types.Int64Value(stats.Inserted), types.Int64Value(stats.Updated), types.Int64Value(stats.Deleted)
	return stats, err
}

// publish previews that of a step's end. If it is not told how, it shows a rebase wherever one works:
// a merge would hide the repeated keys that a rebase publishes.
func (m *changelogModel) publish(ctx context.Context, tbl *table.Table, step changelog.Step) (*table.Table, refs.ID, error) {
	request := refs.Request{Name: cmp.Or(m.From.ValueString(), refs.Main), Target: refs.Point{Snapshot: &step.To}}
	request = request.Diverged(cmp.Or(refs.WhenDiverged(m.WhenDiverged.ValueString()), refs.MergeDiverged),
		refs.Merge{Key: m.IdentifierColumns, OnConflict: refs.OnConflict(m.OnConflict.ValueString())})
	writer := publish.Writer{PreferFiles: m.WhenDiverged.IsNull()}
	return writer.Unpublished(ctx, tbl, step.From, request)
}

func (m *changelogModel) spec() shape.Spec {
	spec := shape.Spec{Filter: m.Filter.ValueString(), Key: m.IdentifierColumns}
	for _, field := range m.Fields {
		spec.Fields = append(spec.Fields, shape.Field{
			Source: field.Source.ValueString(), As: field.As.ValueString(), Cast: shape.Cast(field.Cast.ValueString()),
		})
	}
	return spec
}

// changelogEnd resolves from or to. A null one is main.
func changelogEnd(tbl *table.Table, attribute string, value types.String) (refs.ID, error) {
	if value.IsNull() {
		value = types.StringValue(table.MainBranch)
	}
	id, err := refs.Resolve(tbl, value.ValueString())
	return id, fault.Blame(attribute, err)
}

// eventSample keeps the first events that it sees.
type eventSample struct {
	events     []string
	size, room int
}

func (s *eventSample) add(chunk *changelog.Chunk) {
	chunk.Events = chunk.Events[:min(len(chunk.Events), s.size-len(s.events))]
	if len(chunk.Events) == 0 || s.room < 0 {
		return
	}
	for line := range bytes.Lines(eventjson.AppendChunk(nil, render.NewEncoder(chunk.Shape, false), chunk)) {
		s.room -= len(line) - 1
		if s.room >= 0 {
			s.events = append(s.events, string(line[:len(line)-1]))
		}
	}
}

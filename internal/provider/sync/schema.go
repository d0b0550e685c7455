package sync

import (
	"github.com/apache/iceberg-go/table"
	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/booldefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64default"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/quantity"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/filter"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/record"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/tfkit"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink/registry"
)

const (
	defaultSyncTimeout = "60m"
	// A batch's steps are kept in the sink's record.
	mostSnapshotsPerBatch = 10_000

	// The values of breaking_changes.
	followBreaking = "follow"
	waitOnBreaking = "wait"

	syncMemoryDescription = "The memory budget of this run, such as `\"2GiB\"`. Defaults to 512 MiB; " +
		"larger work spills into the temporary folder. " +
		"A worker has its own, in `--memory`."
)

const idDescription = "The kind of sink and its address: " +
	"`opensearch:orders`, `postgresql:public.orders`, `kafka:orders`, `file:/data/orders` or `file:s3://feeds/orders`."

const syncOrderDescription = " If this configuration manages the table, refer to its resource, " +
	"and list any `iceberg_column` that the sync needs in `depends_on`: only then is the sync planned and run after them."

func syncSchema() schema.Schema {
	flag := func(value bool, description string) schema.Attribute {
		return schema.BoolAttribute{Optional: true, Computed: true, Default: booldefault.StaticBool(value), MarkdownDescription: description}
	}
	choice := func(value, description string, check validator.String) schema.Attribute {
		attribute := syncText(description, check)
		attribute.Computed, attribute.Default = true, stringdefault.StaticString(value)
		return attribute
	}
	timeout := func(verb string) schema.Attribute {
		return syncText("How long "+verb+" may take. Defaults to `\""+defaultSyncTimeout+"\"`.",
			tfkit.ParsedBy("a duration", quantity.ParseDuration))
	}
	s := schema.Schema{
		MarkdownDescription: "Keeps an OpenSearch index, a PostgreSQL table, a Kafka topic or a folder of events equal to a branch of a table. " +
			"An apply catches the sink up; " +
			"the same binary, run as `terraform-provider-iceberg sync ID --follow`, does so continuously. " +
			"The definition and checkpoint live in the sink.",
		Attributes: map[string]schema.Attribute{
			"table": schema.StringAttribute{
				Required: true, MarkdownDescription: tfkit.TableDescription + syncOrderDescription, Validators: []validator.String{tfkit.TableName()},
			},
			"branch": choice(table.MainBranch, "The branch to follow. Defaults to `main`. "+
				"A change sends the difference between the two branches.", stringvalidator.LengthAtLeast(1)),
			"aliases": schema.MapAttribute{
				Optional: true, ElementType: types.StringType, Validators: []validator.Map{mapvalidator.NoNullValues()},
				MarkdownDescription: "The names that fields have in the sink, by their dotted paths in the table, at any depth. " +
					"When a field is renamed in the table, an alias of its old name keeps the sink as it is, with no rebuild.",
			},
			"paused": flag(false, "Keep the sink as it is: neither an apply nor a worker moves it. Defaults to `false`."),
			"rebuild_trigger": syncText("Any text. A change of it rebuilds the sink, which readers can go on using meanwhile.",
				stringvalidator.LengthAtLeast(1)),
			"retain_checkpoint": flag(false,
				"Keep tags named `terraform.sync.*` on the snapshots that the sync needs, so that no engine expires them. "+
					"Workers then commit to the table, and need the right to. Defaults to `false`."),
			"destroy_warning": schema.StringAttribute{
				Computed: true, MarkdownDescription: "What destroying the sync would delete, or null. " +
					"It is here so that the plan of a `-replace` shows it: Terraform hides a provider's warnings there.",
			},
			"fields": syncFieldsAttribute(),
			"identifier_columns": schema.ListAttribute{
				Optional: true, ElementType: types.StringType, Validators: []validator.List{listvalidator.NoNullValues()},
				MarkdownDescription: "The columns that identify a row, which may be optional or nested. Defaults to the table's. " +
					"With none, events have no `id` and no `update`, and OpenSearch takes appends only.",
			},
			"filter": syncText("A SQL-like predicate, such as `mv.version >= 2 AND status IN ('paid', 'sent')`. A row that leaves it is a delete, "+
				"and one that enters it an insert.", tfkit.ParsedBy("a filter", filter.Parse)),
			"start": choice(string(record.StartExport),
				"Where a new sink begins: `export` (the default: all rows, then changes), `latest`, or after a snapshot id. "+
					"Changing it to `export` later fills in the earlier rows; any other change leaves the sink as it is.", tfkit.ParsedBy("a start",
					record.ParseStart)),
			"on_expired_checkpoint": choice(string(record.Fail),
				"What to do when the checkpoint's snapshot has expired, or the sink has lost its checkpoint: `fail` (the default), "+
					"or `resync`, which rebuilds the sink from the table.", stringvalidator.OneOf(string(record.Fail), string(record.Resync))),
			"breaking_changes": choice(followBreaking,
				"What a worker does when a synced column is renamed, dropped or given another type: "+
					"`follow` (the default), or `wait` until an apply whose plan shows the change.",
				stringvalidator.OneOf(followBreaking, waitOnBreaking)),
			"max_snapshots_per_batch": schema.Int64Attribute{
				Optional: true, Computed: true, Default: int64default.StaticInt64(100),
				Validators: []validator.Int64{int64validator.Between(1, mostSnapshotsPerBatch)},
				MarkdownDescription: "The most snapshots that share one read plan and one checkpoint, from 1 to 10,000. Defaults to 100. " +
					"PostgreSQL's readers get all the batches of a catch-up at once.",
			},
			"net_changes": flag(false, "Report only each batch's net effect. For `file` only. Defaults to `false`."),
			"catch_up_on_apply": flag(true, "Whether an apply catches the sink up. "+
				"With `false` that is left to a worker, and new commits are not drift. Defaults to `true`."),
			"force_destroy": flag(false, "Let destroy delete the sink's data. By default the data and checkpoint stay, workers stop, "+
				"and creating the same sync again resumes."),
			"memory": syncText(syncMemoryDescription, tfkit.ParsedBy("a size", quantity.ParseMemory)),
			"id":     schema.StringAttribute{Computed: true, MarkdownDescription: idDescription + " The worker and import take it."},
			"synced_snapshot_id": schema.StringAttribute{
				Computed: true, MarkdownDescription: "The snapshot that the sink equals. Null while the branch is empty, or an export is unfinished.",
			},
			"generation": schema.Int64Attribute{Computed: true, MarkdownDescription: "A number that grows whenever the sink is rebuilt."},
		},
		Blocks: map[string]schema.Block{"timeouts": schema.SingleNestedBlock{
			MarkdownDescription: "Limits on an apply, as durations. " +
				"One that runs out of time keeps its finished work, and the next goes on from there.",
			Attributes: map[string]schema.Attribute{
				"create": timeout("the first catch-up"), "update": timeout("a later one"), "delete": timeout("destroy"),
			},
		}},
	}
	for _, kind := range registry.Kinds {
		s.Attributes[kind.Name] = sinkBlock(kind)
	}
	return s
}

func syncText(description string, check validator.String) schema.StringAttribute {
	return schema.StringAttribute{Optional: true, MarkdownDescription: description, Validators: []validator.String{check}}
}

func syncRequiredText(description string, check validator.String) schema.StringAttribute {
	return schema.StringAttribute{Required: true, MarkdownDescription: description, Validators: []validator.String{check}}
}

func syncFieldsAttribute() schema.ListNestedAttribute {
	return schema.ListNestedAttribute{
		Optional: true, Validators: []validator.List{listvalidator.SizeAtLeast(1), listvalidator.NoNullValues()},
		MarkdownDescription: "The members of each row. Defaults to every column. Only what they, the filter and the key need is read.",
		NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
			"source": syncRequiredText("A column's dotted path, such as `mv.version` or `items.element.sku`.", stringvalidator.LengthAtLeast(1)),
			"as": syncText("Its name in the row. Defaults to the path's last part, or to the list or map that the path passes through.",
				stringvalidator.LengthAtLeast(1)),
			"cast": syncText("`string` renders the value as text: a struct as `{v1, v2}`, a list as `[e1, e2]`, a map as `{k1 -> v1}`.",
				stringvalidator.OneOf(string(shape.CastString))),
		}},
	}
}

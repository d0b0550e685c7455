package table

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	tf "github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	"github.com/lakeform/terraform-provider-iceberg/internal/catalog/lake"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/tfkit"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/schema"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/schema/evolve"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/schema/layout"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/schema/properties"
)

const columnsDescription = "The table's fields, in order, as a flat list. " +
	"Leave it out to manage only settings, such as retention, of a table that exists: the resource then never makes, renames or drops it. " +
	"Each entry is an object with these keys:\n" +
	"  - `name` (required): a dotted path. `element` steps into a list and `value` into a map. " +
	"Put backticks round a part that holds a dot.\n" +
	"  - `type`: a type expression, such as `long`, `decimal(9, 2)` or `list<struct<sku: string>>`, in the Iceberg, Spark, " +
	"Trino or Paimon spelling. " +
	"A bare `struct` takes its fields from the entries below it. An entry with no `type` refines a field that its parent's type declares.\n" +
	"  - `required`: `true` if the field can't be null.\n" +
	"  - `doc`: the field's comment.\n" +
	"  - `default`: the value in rows that are written without the field, and, if it is set when the field is added, in older rows. " +
	"Needs format version 3.\n" +
	"  - `renamed_from`: the old last segment of `name`, or its earlier names, newest first, as in `\"customer, cust\"`. " +
	"The field keeps its id and its data. It may stay after the rename."

const datePromotionDescription = "Let a `date` that holds rows become a timestamp. " +
	"Iceberg Java then misreads the older files' bounds and skips them in filtered queries, until they are rewritten."

const unmanagedList = " Leave it unset to keep what the table has; `[]`, or removing it once it was set, means none."

func (*tableResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	texts := func(description string, each validator.String) tf.ListAttribute {
		return tf.ListAttribute{Optional: true, ElementType: types.StringType, MarkdownDescription: description,
			Validators: []validator.List{listvalidator.NoNullValues(), listvalidator.ValueStringsAre(each)}}
	}
	flag := func(description string) tf.BoolAttribute {
		return tf.BoolAttribute{Optional: true, MarkdownDescription: description}
	}
	resp.Schema = tf.Schema{
		Version: 1, // 0 is the Apache provider's
		MarkdownDescription: "An Iceberg table, whose nested schema evolves in place by field id. No change replaces the table. " +
			"Columns that `columns` never named are left alone. The [schema evolution guide](../guides/schema-evolution.md) has the rules.",
		Attributes: map[string]tf.Attribute{
			"id": tf.StringAttribute{
				Computed: true, MarkdownDescription: "The dotted name, such as `sales.orders`, which other resources take as `table`.",
			},
			"uuid": tf.StringAttribute{Computed: true, MarkdownDescription: "The table's UUID. It survives a rename."},
			"namespace": tf.ListAttribute{Required: true, ElementType: types.StringType, Validators: []validator.List{tfkit.NamespaceParts{}},
				MarkdownDescription: "The levels of the table's namespace. A change moves the table in place."},
			"name": tf.StringAttribute{Required: true, Validators: []validator.String{tfkit.ParsedBy("a table's own name", parseOwnName)},
				MarkdownDescription: "The table's name. A change renames it in place."},
			// Terraform diffs a list of nested objects by position, so one insert would print every later column.
			"columns": tf.ListAttribute{Optional: true, ElementType: columnEntryType, MarkdownDescription: columnsDescription},
			"unmanaged_columns": texts("Paths of fields to let go of. "+
				"When one leaves `columns`, it stays in the table with its data, for an `iceberg_column` or a writer to own.",
				tfkit.ParsedBy("a column path", schema.ParsePath)),
			"field_ids": tf.MapAttribute{
				Computed: true, ElementType: types.Int64Type, MarkdownDescription: "The id of each declared field, by its path.",
			},
			"identifier_columns": texts("Paths of the fields that identify a row: required primitives other than `float` and `double`, "+
				"outside lists, maps and optional structs."+unmanagedList,
				tfkit.ParsedBy("a column path", schema.ParsePath)),
			"partition_by": texts("Partition fields for new files: a path, or `year(c)`, `month(c)`, `day(c)`, `hour(c)`, "+
				"`bucket(16, c)` or `truncate(4, c)`."+unmanagedList,
				tfkit.ParsedBy("a partition field", layout.ParsePartition)),
			"sort_by": texts("Sort keys for new files: as in `partition_by`, then `asc` or `desc`, then `nulls first` or `nulls last`. "+
				"Nulls sort as the least value by default."+unmanagedList,
				tfkit.ParsedBy("a sort key", layout.ParseSort)),
			"format_version": tf.Int64Attribute{Optional: true, Computed: true,
				Validators:          []validator.Int64{int64validator.Between(1, evolve.NewestVersion)},
				MarkdownDescription: "1, 2 or 3. A new table has 2 by default. It can only go up."},
			"location": tf.StringAttribute{Optional: true, Computed: true, Validators: []validator.String{stringvalidator.LengthAtLeast(1)},
				MarkdownDescription: "Where the table's files are written. The catalog chooses by default. No other table may be there. " +
					"A change moves no files."},
			"user_properties": tf.MapAttribute{Optional: true, ElementType: types.StringType,
				Validators:          []validator.Map{mapvalidator.KeysAre(tfkit.ParsedBy("a property key", properties.CheckKey))},
				MarkdownDescription: "Table properties to manage. Others are left alone."},
			"server_properties": tf.MapAttribute{Computed: true, ElementType: types.StringType,
				MarkdownDescription: "The table's properties, except the name mapping and this provider's own `terraform.*` records."},
			"allow_column_drop": flag("Let a field that leaves `columns` be dropped, with its data. Otherwise the plan fails."),
			"allow_not_null": flag(
				"Let an optional field become required, once the data of every branch and tag is found to hold no null there."),
			"allow_date_promotion": flag(datePromotionDescription),
			"force_destroy":        flag("Let destroy drop a table that has snapshots. It must be applied before the destroy."),
			"purge":                flag("Make destroy delete the table's files too. It must be applied before the destroy."),
		},
	}
}

func parseOwnName(name string) (string, error) {
	return name, lake.CheckTable(dotted.Name{"NAMESPACE", name})
}

func (*tableResource) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema = identityschema.Schema{Attributes: map[string]identityschema.Attribute{
		"namespace": identityschema.ListAttribute{
			RequiredForImport: true, ElementType: types.StringType, Description: "The levels of the table's namespace.",
		},
		"name": identityschema.StringAttribute{RequiredForImport: true, Description: "The table's name."},
	}}
}

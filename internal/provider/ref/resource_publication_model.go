package ref

import (
	"cmp"
	"context"
	"net/url"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/lakeform/terraform-provider-iceberg/internal/catalog/lake"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/tfkit"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

const publicationIDDescription = "`TABLE:FROM:TO` for each table, with commas between them."

func (*publicationResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		Version: 1,
		MarkdownDescription: "Publishes a branch of each of several tables in one transaction: all of them move, or none. " +
			"More than one table takes a SQL catalog, or a REST catalog that has transactions. Destroying it changes no table. " +
			"See the [write-audit-publish guide](../guides/write-audit-publish.md).",
		Attributes: map[string]schema.Attribute{
			"id": schema.StringAttribute{Computed: true, MarkdownDescription: publicationIDDescription + " It is also the import id."},
			"tables": schema.ListNestedAttribute{
				Required: true, Validators: []validator.List{listvalidator.SizeAtLeast(1), listvalidator.NoNullValues()},
				MarkdownDescription: "What to publish. Each table may be listed once.",
				NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
					"table": schema.StringAttribute{
						Required: true, Validators: []validator.String{tfkit.TableName()}, MarkdownDescription: tfkit.TableDescription,
					},
					"from": schema.StringAttribute{
						Required: true, Validators: []validator.String{validRefName()}, MarkdownDescription: "The branch or tag to publish.",
					},
					"to": optionalRefString("The branch to publish it to. The default is `main`.", validRefName()),
					"snapshot_id": optionalRefString("The snapshot of `from` to stop at, such as the one that an audit read. "+
						"By default it is the head that the plan showed. "+
						"The apply that adds a table takes the head as it is then.", validSnapshotID()),
					"identifier_columns": mergeKeyAttribute(),
				}},
			},
			"when_diverged": optionalRefString(tfkit.WhenDivergedDescription, tfkit.WhenDiverged()),
			"on_conflict":   optionalRefString(tfkit.OnConflictDescription, tfkit.OnMergeConflict()),
			"keep_level": schema.BoolAttribute{
				Optional: true,
				MarkdownDescription: "Also move a `from` branch that has nothing to publish to the head of `to`, " +
					"so that its writers start from current rows. `main` is never moved this way.",
			},
			"head_snapshot_ids": schema.MapAttribute{
				Computed: true, ElementType: types.StringType, MarkdownDescription: "The head of each `to` branch, by its table's name.",
			},
		},
	}
}

func (*publicationResource) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema = identityschema.Schema{Attributes: map[string]identityschema.Attribute{
		"id": identityschema.StringAttribute{RequiredForImport: true, Description: publicationIDDescription},
	}}
}

type publicationModel struct {
	ID           types.String `tfsdk:"id"`
	Tables       types.List   `tfsdk:"tables"`
	WhenDiverged types.String `tfsdk:"when_diverged"`
	OnConflict   types.String `tfsdk:"on_conflict"`
	KeepLevel    types.Bool   `tfsdk:"keep_level"`
	Heads        types.Map    `tfsdk:"head_snapshot_ids"`
}

type publicationIdentity struct {
	ID types.String `tfsdk:"id"`
}

// publicationMemory is what a refresh saw of each table, by its name.
type publicationMemory struct {
	Tables map[string]refs.Memory `json:"tables"`
	// Created is when each source branch was made, as the last apply saw it. A refresh leaves it.
	Created map[string]*int64 `json:"created,omitempty"`
}

// source describes an entry's source branch, for the check that no half of a load is published.
func (m publicationMemory) source(t *refs.Table, e published, decision refs.Decision) refs.Source {
	return t.Source(e.from.ValueString(), m.Created[e.sourceKey()], decision.Published)
}

var publicationState = tfkit.Private[publicationMemory]{Key: "publication", Version: 1}

// published is one entry of tables.
type published struct {
	table, from, to, snapshotID types.String
	key                         types.List
}

var publishedType = types.ObjectType{AttrTypes: map[string]attr.Type{
	"table": types.StringType, "from": types.StringType, "to": types.StringType, "snapshot_id": types.StringType,
	"identifier_columns": types.ListType{ElemType: types.StringType},
}}

// entries returns the entries whose names are known, and whether that is all of them.
func (m *publicationModel) entries() (entries []published, all bool) {
	all = !m.Tables.IsUnknown()
	for _, element := range m.Tables.Elements() {
		object, _ := element.(types.Object)
		get := func(name string) types.String {
			text, _ := object.Attributes()[name].(types.String)
			return text
		}
		key, _ := object.Attributes()["identifier_columns"].(types.List)
		e := published{get("table"), get("from"), get("to"), get("snapshot_id"), key}
		if !object.IsUnknown() && tfkit.Known(e.table, e.from, e.to) {
			entries = append(entries, e)
		} else {
			all = false
		}
	}
	return entries, all
}

func (e published) name() string   { return tableName(e.table).String() }
func (e published) branch() string { return cmp.Or(e.to.ValueString(), refs.Main) }

func (e published) sourceKey() string {
	return idEscaper.Replace(e.name()) + ":" + idEscaper.Replace(e.from.ValueString())
}

func (m *publicationModel) request(e published) refs.Request {
	return tfkit.Diverged(refs.Request{
		Kind: refs.Branch, Name: e.branch(), Level: m.KeepLevel.ValueBool(),
		Target: pointOf(pointAttribute{"snapshot_id", e.snapshotID}, pointAttribute{"from", e.from}, pointAttribute{}),
	}, m.WhenDiverged, m.OnConflict, e.key)
}

var idEscaper = strings.NewReplacer("%", "%25", ",", "%2C", ":", "%3A")

func publicationID(entries []published) types.String {
	parts := make([]string, len(entries))
	for i, e := range entries {
		parts[i] = e.sourceKey() + ":" + idEscaper.Replace(e.branch())
	}
	return types.StringValue(strings.Join(parts, ","))
}

// parsePublicationID returns the tables attribute that an id stands for. TO may be left out.
func parsePublicationID(id string) (types.List, error) {
	var elements []attr.Value
	for part := range strings.SplitSeq(id, ",") {
		names, ok := splitPublished(part)
		if !ok {
			return types.List{}, errRefImportID.Errorf(`%q does not name a publication. `+
				`Write it as "sales.orders:audit:main,sales.lines:audit:main". `+
				"In a name, write %%2C for a comma, %%3A for a colon and %%25 for a percent sign.", id)
		}
		to := types.StringNull()
		if len(names) == 3 && names[2] != refs.Main {
			to = types.StringValue(names[2])
		}
		elements = append(elements, types.ObjectValueMust(publishedType.AttrTypes, map[string]attr.Value{
			"table": types.StringValue(names[0]), "from": types.StringValue(names[1]), "to": to, "snapshot_id": types.StringNull(),
			"identifier_columns": types.ListNull(types.StringType),
		}))
	}
	return types.ListValueMust(publishedType, elements), nil
}

func splitPublished(text string) (names []string, ok bool) {
	for escaped := range strings.SplitSeq(text, ":") {
		name, err := url.PathUnescape(escaped)
		if err != nil || name == "" {
			return nil, false
		}
		names = append(names, name)
	}
	_, err := lake.ParseTable(names[0])
	return names, err == nil && (len(names) == 2 || len(names) == 3)
}

package ref

import (
	"context"
	"maps"
	"math"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/resourcevalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/lakeform/terraform-provider-iceberg/internal/provider/tfkit"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

const (
	maxRefAgeDescription      = "Snapshot expiry removes the ref once its newest snapshot is older than this, such as `7d`."
	maxSnapshotAgeDescription = "Snapshot expiry may remove the branch's snapshots that are older than this, such as `24h`."
	minSnapshotsDescription   = "Snapshot expiry keeps at least this many of the branch's snapshots, whatever their age."
	creationTimeDescription   = "When this provider made the branch, in milliseconds since 1970. Null for a branch made elsewhere."
)

func (r *refResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = tagSchemaV1()
	if r.kind == refs.Branch {
		resp.Schema = branchSchemaV1()
	}
}

func optionalRefString(description string, check validator.String) schema.StringAttribute {
	return schema.StringAttribute{Optional: true, MarkdownDescription: description, Validators: []validator.String{check}}
}

func mergeKeyAttribute() schema.ListAttribute {
	return schema.ListAttribute{
		Optional: true, ElementType: types.StringType, MarkdownDescription: tfkit.MergeKeyDescription, Validators: tfkit.MergeKey(),
	}
}

func refAttributesV1(kind refs.Kind) map[string]schema.Attribute {
	noun := string(kind)
	moves := " A change moves the " + noun + " in one commit; removing it does not."
	return map[string]schema.Attribute{
		"table": schema.StringAttribute{
			Required: true, Validators: []validator.String{tfkit.TableName()},
			MarkdownDescription: tfkit.TableDescription + " A renamed table keeps its " + noun + "; another table replaces it.",
		},
		"name": schema.StringAttribute{
			Required: true, Validators: []validator.String{validRefName()},
			MarkdownDescription: "The " + noun + "'s name. A change renames it in one commit.",
		},
		"snapshot_id": optionalRefString("Start at this snapshot. With none of `snapshot_id`, `from_ref` and `as_of`, "+
			"the start is the head of `main`."+moves, validSnapshotID()),
		"from_ref": optionalRefString("Start at the head of this branch or tag. Its later commits are not followed."+moves, validRefName()),
		"as_of":    optionalRefString("Start where `main` was at this RFC 3339 time."+moves, validRefTime()),
		"if_exists": optionalRefString("What to do on create if the "+noun+" exists: `error` (the default), `adopt` to take it where it is, "+
			"or `replace` to move it to its start. Both keep the retention that this resource does not name.",
			stringvalidator.OneOf(string(refs.Fail), string(refs.Adopt), string(refs.Replace))),
		"max_ref_age": optionalRefString(maxRefAgeDescription, validRefAge()),
		"skip_destroy": schema.BoolAttribute{
			Optional: true,
			MarkdownDescription: "Leave the " + noun + " in the table when this resource is destroyed. It must be applied before the destroy. " +
				"A change of `name` then makes a new " + noun + " at its start, and leaves the old one.",
		},
		"destroy_warning": schema.StringAttribute{
			Computed: true,
			MarkdownDescription: "What dropping the " + noun + " would lose, or null. " +
				"It is here so that the plan of a `-replace` shows it: Terraform hides a provider's warnings there.",
		},
		"id":               schema.StringAttribute{Computed: true, MarkdownDescription: "`TABLE:NAME`, which is also the import id."},
		"table_uuid":       schema.StringAttribute{Computed: true, MarkdownDescription: "The identity of the table."},
		"head_snapshot_id": schema.StringAttribute{Computed: true, MarkdownDescription: "The snapshot that the " + noun + " points at."},
	}
}

func tagSchemaV1() schema.Schema {
	return schema.Schema{
		Version: 1,
		MarkdownDescription: "A tag: a name for one snapshot, which keeps it from expiry. " +
			"A tag that something else removes is put back at the same snapshot. With `snapshot_id` set, a tag that was moved is moved back too.",
		Attributes: refAttributesV1(refs.Tag),
	}
}

func branchSchemaV1() schema.Schema {
	attributes := refAttributesV1(refs.Branch)
	maps.Copy(attributes, map[string]schema.Attribute{
		"fast_forward_to": optionalRefString("A branch or tag to fast-forward to whenever it is ahead. "+
			"An apply publishes the snapshot that its plan showed; the apply that creates this resource resolves it then.", validRefName()),
		"fast_forward_to_snapshot_id": optionalRefString("A snapshot to fast-forward to. Unlike `fast_forward_to`, it pins the first apply too. "+
			"With both set, it must be a snapshot of that branch.", validSnapshotID()),
		"when_diverged":      optionalRefString(tfkit.WhenDivergedDescription, tfkit.WhenDiverged()),
		"on_conflict":        optionalRefString(tfkit.OnConflictDescription, tfkit.OnMergeConflict()),
		"identifier_columns": mergeKeyAttribute(),
		"max_snapshot_age":   optionalRefString(maxSnapshotAgeDescription, validRefAge()),
		"min_snapshots_to_keep": schema.Int64Attribute{
			Optional: true, MarkdownDescription: minSnapshotsDescription,
			Validators: []validator.Int64{int64validator.Between(1, math.MaxInt32)},
		},
		"head_snapshot_id": schema.StringAttribute{
			Computed: true, MarkdownDescription: "The branch's newest snapshot. Null for a `main` that has none.",
		},
		"creation_time_ms": schema.Int64Attribute{Computed: true, MarkdownDescription: creationTimeDescription},
	})
	return schema.Schema{
		Version: 1,
		MarkdownDescription: "A branch of a table. Writers commit to it, and their commits are not drift. " +
			"`main` is always adopted and never dropped.",
		Attributes: attributes,
	}
}

func (*refResource) ConfigValidators(context.Context) []resource.ConfigValidator {
	return []resource.ConfigValidator{
		resourcevalidator.Conflicting(path.MatchRoot("snapshot_id"), path.MatchRoot("from_ref"), path.MatchRoot("as_of")),
	}
}

func (r *refResource) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	// Its version is 0, which is also what Terraform takes a state with no identity to have.
	resp.IdentitySchema = identityschema.Schema{Attributes: map[string]identityschema.Attribute{
		"table": identityschema.StringAttribute{RequiredForImport: true, Description: "The table's dotted name."},
		"name":  identityschema.StringAttribute{RequiredForImport: true, Description: "The " + string(r.kind) + "'s name."},
	}}
}

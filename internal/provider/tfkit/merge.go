package tfkit

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

// The descriptions of the settings of a publish.
const (
	WhenDivergedDescription = "What to do if the branch has commits that its source lacks: `fail` (the default), " +
		"`rebase` to replay the source's commits on top of them, or `merge`, which also goes by rows where both changed a file or a key. " +
		"Both move the source branch to the new head, unless it has newer commits or is `main`."
	OnConflictDescription = "What a merge does with a key that both sides changed differently: " +
		"`fail` (the default), or keep the row of the `source` or of the `target`."
	MergeKeyDescription = "The paths that identify a row in a merge. The default is the table's identifier columns, and `[]` is no key."
)

const errSetting fault.Kind = "Invalid merge setting"

// WhenDiverged checks that attribute.
func WhenDiverged() validator.String {
	return stringvalidator.OneOf(string(refs.FailDiverged), string(refs.RebaseDiverged), string(refs.MergeDiverged))
}

// OnConflict checks that attribute.
func OnConflict() validator.String {
	return stringvalidator.OneOf(string(refs.FailConflict), string(refs.KeepSource), string(refs.KeepTarget))
}

// OnMergeConflict is OnConflict for an attribute that has when_diverged beside it.
func OnMergeConflict() validator.String { return stringvalidator.All(OnConflict(), needsMerge{}) }

// MergeKey checks identifier_columns.
func MergeKey() []validator.List {
	return []validator.List{listvalidator.NoNullValues(), listvalidator.UniqueValues()}
}

type needsMerge struct{}

func (needsMerge) Description(context.Context) string {
	return `a side can be chosen only with when_diverged = "merge"`
}

func (v needsMerge) MarkdownDescription(ctx context.Context) string { return v.Description(ctx) }

func (needsMerge) ValidateString(ctx context.Context, req validator.StringRequest, resp *validator.StringResponse) {
	var when types.String
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("when_diverged"), &when)...)
	side := refs.OnConflict(req.ConfigValue.ValueString())
	if (side == refs.KeepSource || side == refs.KeepTarget) && !when.IsUnknown() && when.ValueString() != string(refs.MergeDiverged) {
		Failed(&resp.Diagnostics, errSetting.Errorf(`Only a merge can choose a side. Set when_diverged = "merge", or remove on_conflict.`).
			At("on_conflict"))
	}
}

// Merge reads on_conflict and identifier_columns.
func Merge(onConflict types.String, key types.List) refs.Merge {
	merge := refs.Merge{OnConflict: refs.OnConflict(onConflict.ValueString()), Undecided: onConflict.IsUnknown() || key.IsUnknown()}
	if !key.IsNull() {
		merge.Key = []string{}
	}
	for _, element := range key.Elements() {
		column, _ := element.(types.String)
		merge.Key, merge.Undecided = append(merge.Key, column.ValueString()), merge.Undecided || column.IsUnknown()
	}
	return merge
}

// Diverged sets what a request does with a branch that has diverged. A choice that only the apply can tell may be a merge.
func Diverged(request refs.Request, when, onConflict types.String, key types.List) refs.Request {
	if when.IsUnknown() {
		return request.Diverged(refs.MergeDiverged, refs.Merge{Undecided: true})
	}
	return request.Diverged(refs.WhenDiverged(when.ValueString()), Merge(onConflict, key))
}

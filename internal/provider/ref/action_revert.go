package ref

import (
	"cmp"
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/action/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
	"github.com/lakeform/terraform-provider-iceberg/internal/history/publish"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/connection"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/tfkit"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

var (
	_ action.ActionWithConfigure  = (*revertAction)(nil)
	_ action.ActionWithModifyPlan = (*revertAction)(nil)
)

type revertAction struct{ connection.Action }

type revertModel struct {
	Table             types.String `tfsdk:"table"`
	Branch            types.String `tfsdk:"branch"`
	SnapshotIDs       types.List   `tfsdk:"snapshot_ids"`
	IdentifierColumns types.List   `tfsdk:"identifier_columns"`
	OnConflict        types.String `tfsdk:"on_conflict"`
	AllowPartial      types.Bool   `tfsdk:"allow_partial"`
}

func (*revertAction) Metadata(_ context.Context, req action.MetadataRequest, resp *action.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_revert"
}

func (*revertAction) Schema(_ context.Context, _ action.SchemaRequest, resp *action.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Undoes some commits of a branch with a new one, and keeps those that came later. " +
			"It does nothing for a commit that is undone already. See the [guide to merges and reverts](../guides/merge.md).",
		Attributes: map[string]schema.Attribute{
			"table": schema.StringAttribute{
				Required: true, MarkdownDescription: tfkit.TableDescription, Validators: []validator.String{tfkit.TableName()},
			},
			"branch": branchActionString("The branch that has the commits, `main` by default.", validRefName()),
			"snapshot_ids": schema.ListAttribute{
				Required: true, ElementType: types.StringType, MarkdownDescription: "The commits to undo, in any order.",
				Validators: []validator.List{
					listvalidator.SizeAtLeast(1), listvalidator.NoNullValues(), listvalidator.ValueStringsAre(validSnapshotID()),
				},
			},
			"allow_partial": schema.BoolAttribute{
				Optional: true, MarkdownDescription: "Undo one half of an overwrite that was committed as a delete and an append.",
			},
			"identifier_columns": actionMergeKey(),
			"on_conflict": branchActionString("What to do with a key that a later commit changed too: `fail` (the default), "+
				"`target` to keep the later row, or `source` to put back the older one.", tfkit.OnConflict()),
		},
	}
}

func (m revertModel) branch() string { return cmp.Or(m.Branch.ValueString(), refs.Main) }

func (m revertModel) decide(t *refs.Table) (refs.Decision, error) {
	branch, err := t.Get(refs.Branch, m.branch())
	if err != nil {
		return refs.Decision{}, fault.Blame("branch", err)
	}
	var ids []refs.ID
	for _, element := range m.SnapshotIDs.Elements() {
		text, _ := element.(types.String)
		ids = append(ids, tfkit.SnapshotID(text))
	}
	decision, err := t.Revert(branch, ids, tfkit.Merge(m.OnConflict, m.IdentifierColumns), m.AllowPartial.ValueBool())
	return decision, fault.Blame("snapshot_ids", err)
}

func (a *revertAction) ModifyPlan(ctx context.Context, req action.ModifyPlanRequest, resp *action.ModifyPlanResponse) {
	var config revertModel
	diags := &resp.Diagnostics
	diags.Append(req.Config.Get(ctx, &config)...)
	if diags.HasError() || a.Connection == nil || !req.Config.Raw.IsFullyKnown() {
		return
	}
	_, err := planOnRefs(ctx, a.Connection, config.Table, func(t *refs.Table) error {
		if _, moves := a.Plan.Refs(t.UUID()).Planned()[config.branch()]; moves {
			return nil // only the apply can tell where it will be
		}
		decision, err := config.decide(t)
		if err != nil || decision.Revert == nil {
			return err
		}
		counts, err := new(publish.Writer).Check(ctx, t.Iceberg, decision)
		if err == nil {
			diags.AddWarning(fmt.Sprintf("Revert on %q in %s", config.branch(), t.Name),
				fmt.Sprintf("Undoing %s %s.", refs.Count(len(decision.Revert.Commits), "snapshot"), counts))
		}
		return err
	})
	if !connection.AwaitTable(diags, tableName(config.Table), err) {
		tfkit.Failed(diags, err)
	}
}

func (a *revertAction) Invoke(ctx context.Context, req action.InvokeRequest, resp *action.InvokeResponse) {
	var config revertModel
	resp.Diagnostics.Append(req.Config.Get(ctx, &config)...)
	if resp.Diagnostics.HasError() {
		return
	}
	t, decision, err := commitRef(ctx, a.Connection, tableName(config.Table), config.decide)
	if tfkit.Failed(&resp.Diagnostics, err) {
		return
	}
	message := fmt.Sprintf("Branch %q of %s stays where it is: those commits are undone already, or changed no row.", config.branch(), t.Name)
	if decision.Revert != nil {
		message = fmt.Sprintf("Snapshot %s of %q in %s undoes %s.",
			decision.After.Head, config.branch(), t.Name, refs.Count(len(decision.Revert.Commits), "snapshot"))
	}
	resp.SendProgress(action.InvokeProgressEvent{Message: message})
}

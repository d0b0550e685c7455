package ref

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework-validators/actionvalidator"
	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/action/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/connection"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/tfkit"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

var (
	_ action.ActionWithConfigure        = (*branchAction)(nil)
	_ action.ActionWithConfigValidators = (*branchAction)(nil)
	_ action.ActionWithModifyPlan       = (*branchAction)(nil)
)

// branchAction moves a branch once: iceberg_fast_forward or iceberg_rollback.
type branchAction struct {
	connection.Action
	name, description string
	// targets are the attributes that say where to, of which a configuration sets one.
	targets map[string]schema.Attribute
	// options are its other attributes.
	options map[string]schema.Attribute
	decide  func(t *refs.Table, branch refs.Ref, move branchMove) (refs.Decision, error)
}

func newFastForwardAction() action.Action {
	return &branchAction{
		name:        "fast_forward",
		description: "Publishes a branch, tag or snapshot to a branch, once. It does nothing if the branch holds it already.",
		targets: map[string]schema.Attribute{
			"to_ref":         branchActionString("The branch or tag to publish, as it is when the action runs.", validRefName()),
			"to_snapshot_id": branchActionString("The snapshot to publish.", validSnapshotID()),
		},
		options: map[string]schema.Attribute{
			"when_diverged":      branchActionString(tfkit.WhenDivergedDescription, tfkit.WhenDiverged()),
			"on_conflict":        branchActionString(tfkit.OnConflictDescription, tfkit.OnMergeConflict()),
			"identifier_columns": actionMergeKey(),
		},
		decide: func(t *refs.Table, branch refs.Ref, move branchMove) (refs.Decision, error) {
			return t.Update(branch, move.request())
		},
	}
}

func newRollbackAction() action.Action {
	return &branchAction{
		name: "rollback",
		description: "Moves a branch back to one of its ancestors. The snapshots after it stay until snapshot expiry deletes them. " +
			"No publish brings them back to `main`. On another branch, a `fast_forward_to` would, so change that too.",
		targets: map[string]schema.Attribute{
			"to_ref":         branchActionString("Go back to the head of this branch or tag.", validRefName()),
			"to_snapshot_id": branchActionString("Go back to this snapshot.", validSnapshotID()),
			"to_time":        branchActionString("Go back to the newest ancestor that was committed by this RFC 3339 time.", validRefTime()),
		},
		decide: func(t *refs.Table, branch refs.Ref, move branchMove) (refs.Decision, error) {
			return t.Rollback(branch, move.target)
		},
	}
}

func branchActionString(description string, check validator.String) schema.Attribute {
	return schema.StringAttribute{Optional: true, MarkdownDescription: description, Validators: []validator.String{check}}
}

func actionMergeKey() schema.Attribute {
	return schema.ListAttribute{
		Optional: true, ElementType: types.StringType, MarkdownDescription: tfkit.MergeKeyDescription, Validators: tfkit.MergeKey(),
	}
}

func (a *branchAction) Metadata(_ context.Context, req action.MetadataRequest, resp *action.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_" + a.name
}

func (a *branchAction) Schema(_ context.Context, _ action.SchemaRequest, resp *action.SchemaResponse) {
	attributes := map[string]schema.Attribute{
		"table": schema.StringAttribute{
			Required: true, MarkdownDescription: tfkit.TableDescription, Validators: []validator.String{tfkit.TableName()},
		},
		"branch": branchActionString("The branch to move, `main` by default. It keeps its retention.", validRefName()),
	}
	maps.Copy(attributes, a.targets)
	maps.Copy(attributes, a.options)
	resp.Schema = schema.Schema{MarkdownDescription: a.description + " Set exactly one `to_` attribute.", Attributes: attributes}
}

func (a *branchAction) ConfigValidators(context.Context) []action.ConfigValidator {
	var targets []path.Expression
	for _, name := range slices.Sorted(maps.Keys(a.targets)) {
		targets = append(targets, path.MatchRoot(name))
	}
	return []action.ConfigValidator{actionvalidator.ExactlyOneOf(targets...)}
}

// branchMove is the configuration of a branchAction.
type branchMove struct {
	table, branch types.String
	target        refs.Point

	whenDiverged, onConflict types.String
	key                      types.List
}

func (m branchMove) request() refs.Request {
	return tfkit.Diverged(refs.Request{Kind: refs.Branch, Name: m.branch.ValueString(), Target: m.target}, m.whenDiverged, m.onConflict, m.key)
}

func (a *branchAction) read(ctx context.Context, config tfsdk.Config, diags *diag.Diagnostics) branchMove {
	get := func(name string) pointAttribute {
		attribute := pointAttribute{name: name}
		if _, has := config.Schema.GetAttributes()[name]; has {
			diags.Append(config.GetAttribute(ctx, path.Root(name), &attribute.value)...)
		}
		return attribute
	}
	move := branchMove{
		table: get("table").value, branch: get("branch").value, target: pointOf(get("to_snapshot_id"), get("to_ref"), get("to_time")),
		whenDiverged: get("when_diverged").value, onConflict: get("on_conflict").value,
	}
	if _, has := a.options["identifier_columns"]; has {
		diags.Append(config.GetAttribute(ctx, path.Root("identifier_columns"), &move.key)...)
	}
	if move.branch.IsNull() {
		move.branch = types.StringValue(refs.Main)
	}
	return move
}

func (a *branchAction) decideOn(t *refs.Table, move branchMove) (refs.Decision, error) {
	branch, err := t.Get(refs.Branch, move.branch.ValueString())
	if err != nil {
		return refs.Decision{}, fault.Blame("branch", err)
	}
	return a.decide(t, branch, move)
}

func (a *branchAction) ModifyPlan(ctx context.Context, req action.ModifyPlanRequest, resp *action.ModifyPlanResponse) {
	diags := &resp.Diagnostics
	move := a.read(ctx, req.Config, diags)
	if diags.HasError() || a.Connection == nil || move.branch.IsUnknown() {
		return
	}
	_, err := planOnRefs(ctx, a.Connection, move.table, func(t *refs.Table) error {
		forecast := a.Plan.Refs(t.UUID())
		planned, pinned := forecast.Planned(), move
		if _, moves := planned[move.branch.ValueString()]; moves {
			return nil // only the apply can tell where it will be
		}
		pinned.target = pinToPlanned(move.target, planned)
		decision, err := a.decideOn(t, pinned)
		if err == nil {
			err = checkPublish(ctx, t, move.request(), decision)
		}
		switch {
		case err != nil:
		case decision.Restarts:
			warnRewound(t, decision, true, diags)
			warnStranded(t, decision, forecast.Outcome(t), diags)
		default:
			warnFastForward(move.table, move.branch, move.target, decision, !move.target.IsFixed(), diags)
		}
		return err
	})
	if !connection.AwaitTable(diags, tableName(move.table), err) {
		tfkit.Failed(diags, err)
	}
}

func (a *branchAction) Invoke(ctx context.Context, req action.InvokeRequest, resp *action.InvokeResponse) {
	move := a.read(ctx, req.Config, &resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	t, decision, err := commitRef(ctx, a.Connection, tableName(move.table),
		func(t *refs.Table) (refs.Decision, error) { return a.decideOn(t, move) })
	if tfkit.Failed(&resp.Diagnostics, err) {
		return
	}
	message := fmt.Sprintf("Branch %s of %s stays where it is.", move.branch, t.Name)
	if dropped := decision.Dropped.Snapshots; dropped > 0 {
		message += fmt.Sprintf(" It has held and dropped %s of its source, and does not take them again.", refs.Count(dropped, "snapshot"))
	}
	if decision.Moves() {
		message = fmt.Sprintf("Branch %s of %s is now at snapshot %s.", move.branch, t.Name, decision.After.Head)
		if decision.Before.Head.Known() {
			message += fmt.Sprintf(" It was at %s.", decision.Before.Head)
		}
	}
	resp.SendProgress(action.InvokeProgressEvent{Message: message})
}

package ref

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/lakeform/terraform-provider-iceberg/internal/catalog/lake"
	"github.com/lakeform/terraform-provider-iceberg/internal/history/publish"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/connection"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/plancheck"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/tfkit"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

func (r *refResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	var plan, state refModel
	diags := &resp.Diagnostics
	if !req.Plan.Raw.IsNull() {
		diags.Append(req.Plan.Get(ctx, plan.as(r.kind))...)
	}
	if !req.State.Raw.IsNull() {
		diags.Append(req.State.Get(ctx, state.as(r.kind))...)
	}
	memory, remembers := refMemory.Load(ctx, req.Private, diags)
	switch {
	case diags.HasError() || r.Connection == nil:
		return
	case req.Plan.Raw.IsNull():
		r.planDrop(ctx, &state, diags)
		return
	case req.State.Raw.IsNull():
		r.planCreate(ctx, &plan, remembers, diags) // under -replace, Terraform hands on the private state
	case plan.keepsOldRef(&state):
		r.planCreate(ctx, &plan, false, diags)
	case !r.planUpdate(ctx, &plan, &state, memory, diags):
		plan.TableUUID, resp.RequiresReplace = types.StringUnknown(), path.Paths{path.Root("table"), path.Root("table_uuid")}
		refMemory.Clear(ctx, resp.Private, diags)
		r.planDrop(ctx, &state, diags)
	default:
		tfkit.Failed(diags, r.claim(state.TableUUID.ValueString(), &plan, &state))
	}
	plan.setID()
	if r.onlyPinMoved(plan, state) {
		plan = state
	}
	diags.Append(resp.Plan.Set(ctx, plan.as(r.kind))...)
}

// onlyPinMoved reports whether the plan does no more than pin another snapshot that the branch holds already.
// A rebase moves the source branch, so a pin that an audit supplies changes after every publish.
func (r *refResource) onlyPinMoved(plan, state refModel) bool {
	pin := plan.FastForwardToSnapshotID
	plan.FastForwardToSnapshotID = state.FastForwardToSnapshotID
	return reflect.DeepEqual(plan, state) && plan.createRequest(r.kind).Rebase && !pin.IsNull() && !pin.IsUnknown() &&
		!state.FastForwardToSnapshotID.IsNull() && r.Plan.Refresh(state.subject()) != plancheck.NotRefreshed
}

// planCreate checks a new ref against the table as it is now. Nothing carries a head from
// this plan to the apply's, so the head stays unknown unless the configuration gives it.
func (r *refResource) planCreate(ctx context.Context, plan *refModel, replacing bool, diags *diag.Diagnostics) {
	request := plan.createRequest(r.kind)
	mayAdopt := plan.IfExists.IsUnknown() || plan.Name.IsUnknown() || request.IfExists == refs.Adopt || request.Name == refs.Main
	if !plan.SnapshotID.IsNull() && request.Target.IsZero() && !mayAdopt {
		plan.Head = tfkit.SnapshotValue(tfkit.SnapshotID(plan.SnapshotID))
	}
	var decision refs.Decision
	var err error
	checked, uuid := false, ""
	if !plan.Name.IsUnknown() && !plan.IfExists.IsUnknown() {
		checked, err = planOnRefs(ctx, r.Connection, plan.Table, func(t *refs.Table) (err error) {
			uuid = t.UUID()
			decision, err = r.checkCreate(ctx, t, plan, diags)
			return err
		})
	}
	if connection.AwaitTable(diags, plan.table(), err) {
		err = nil
	}
	// Terraform plans again during a create_before_destroy, and leaves the old one deposed if that fails.
	const deposed = " If the state holds it as deposed by create_before_destroy, run `terraform state rm` on it first."
	if tfkit.Failed(diags, refs.ErrTagExists.Advise(refs.ErrBranchExists.Advise(err, deposed), deposed)) {
		if r.Plan.Refresh(plancheck.Subject{Table: uuid, Ref: request.Name}) == plancheck.Gone {
			tfkit.HintDestroy(diags)
		}
		return
	}
	// Under -replace, the first plan has made the claim.
	if !replacing && !plan.Table.IsUnknown() && tfkit.Failed(diags, r.claim(cmp.Or(uuid, plan.table().String()), plan, nil)) {
		return
	}
	if !checked || decision.Moves() || request.Target.Ref != nil {
		r.Plan.Table(plan.table()).WillMove(request.Name)
	}
	warnFutureStart(request.Start, diags)
	r.WarnOfRefOnS3Tables(diags, plan.Table, plan.Name)
	if before := decision.Before; before != nil && before.Name == refs.Main && before.Head != refs.None && !request.Start.IsZero() &&
		request.IfExists == "" {
		diags.AddAttributeWarning(path.Root(request.Start.Attribute), tfkit.About("The start of main is not used", plan.Table.ValueString()),
			`"main" is adopted where it is. Set if_exists = "replace" to move it to its start.`)
	}
	warnFastForward(plan.Table, plan.Name, request.Target, decision, !request.Target.IsFixed(), diags)
}

func (r *refResource) checkCreate(ctx context.Context, t *refs.Table, plan *refModel, diags *diag.Diagnostics) (refs.Decision, error) {
	request, forecast := plan.createRequest(r.kind), r.Plan.Refs(t.UUID())
	// A ref that the state has, and that is planned as new, is being replaced: the apply drops it first.
	old, inState := r.Plan.InState(plancheck.Subject{Table: t.UUID(), Ref: request.Name})
	decision, err := previewCreate(t, request, forecast.Planned(), inState && !old.SkipDestroy)
	if made, _ := t.CreationTimeMs(request.Name); made != nil && !inState && errors.Is(err, refs.ErrBranchExists) {
		// This may be the apply's own plan of a create_before_destroy, where an error would leave the old resource deposed.
		diags.AddAttributeWarning(path.Root("name"), tfkit.About(refs.ErrBranchExists, t.Name.String()+":"+request.Name),
			"Terraform made a branch of this name earlier, so the apply will fail here. Import it, or set if_exists."+replaceAdvice)
		return refs.Decision{}, nil
	}
	if err != nil {
		return decision, err
	}
	existing, _ := t.Lookup(request.Name)
	if err := cmp.Or(checkPin(t, request.Target, existing, forecast), checkPublish(ctx, t, request, decision)); err != nil {
		return decision, err
	}
	if decision.Moves() || request.Target.Ref != nil {
		forecast.WillSet(request.Name, tfkit.SnapshotID(plan.Head))
	}
	warnStranded(t, decision, forecast.Outcome(t), diags)
	warnRewound(t, decision, true, diags)
	warnOverdue(t, decision, diags)
	return decision, r.Plan.NeedRefs(t.UUID(), t.Name, request, request.Name)
}

// checkPin is Table.CheckPin, unless the run moves the pinned ref first.
func checkPin(t *refs.Table, target refs.Point, branch refs.Ref, forecast *plancheck.Refs) error {
	if target.Ref != nil {
		if _, moves := forecast.Planned()[*target.Ref]; moves {
			return nil
		}
	}
	return t.CheckPin(target, branch)
}

func previewCreate(t *refs.Table, request refs.Request, planned map[string]refs.ID, recreates bool) (refs.Decision, error) {
	if request.Start.IsZero() {
		request.Start.Ref = new(refs.Main)
	}
	request.Start, request.Target = pinToPlanned(request.Start, planned), pinToPlanned(request.Target, planned)
	existing, found := t.Lookup(request.Name)
	if !recreates || !found || request.Name == refs.Main {
		return t.Create(request)
	}
	decision, err := t.CreateAnew(request)
	decision.Before = &existing
	return decision, err
}

// pinToPlanned fixes a point to the head that the run will give its ref, if it will give one.
func pinToPlanned(p refs.Point, planned map[string]refs.ID) refs.Point {
	if p.Ref != nil && p.Snapshot == nil {
		if head, moves := planned[*p.Ref]; moves {
			return p.Pin(head)
		}
	}
	return p
}

// planUpdate reports false if the ref is to be on another table. It takes every head from
// the state and the memory, which the apply's own plan gets too.
func (r *refResource) planUpdate(ctx context.Context, plan, state *refModel, memory refs.Memory, diags *diag.Diagnostics) (sameTable bool) {
	forecast := r.Plan.Refs(state.TableUUID.ValueString())
	request, current := plan.updateRequest(r.kind, state, forecast), state.ref(r.kind)
	plan.TableUUID, plan.CreationTimeMs, plan.Head, plan.DestroyWarning = state.TableUUID, state.CreationTimeMs, state.Head,
		state.DestroyWarning
	if r.LakeUnknown {
		if !request.Start.IsZero() || !request.Target.IsZero() || memory.Lost != nil {
			plan.Head = types.StringUnknown()
			warnFastForward(plan.Table, plan.Name, request.Target, refs.Decision{}, true, diags)
		}
		return true
	}
	// A replacement would drop the ref, though the table may well turn out to be the same.
	table := plan.Table
	if table.IsUnknown() {
		table = state.Table
		diags.AddAttributeWarning(path.Root("table"), "The table of "+state.ID.ValueString()+" is not known yet",
			"This plan takes it to be the same table, under any name. "+
				"If it is another, Terraform refuses the plan as inconsistent and the "+string(r.kind)+" stays as it is. Then plan again.")
	}
	_, err := planOnRefs(ctx, r.Connection, table, func(t *refs.Table) error {
		sameTable = t.UUID() == state.TableUUID.ValueString()
		if !sameTable {
			return nil
		}
		decision, err := previewUpdate(ctx, t, current, request, memory, forecast, diags)
		if err != nil {
			return err
		}
		unpinned := decision.After.Head == refs.Pending || decision.NeedsEmptySnapshot()
		// If a writer commits to the branch before the apply, even a plain fast-forward becomes a rebase.
		rebases := request.Rebase && decision.Published.Snapshots > 0
		plan.Head = tfkit.SnapshotValue(decision.After.Head)
		if unpinned || rebases {
			plan.Head = types.StringUnknown()
		}
		if decision.Moves() {
			forecast.WillSet(request.Name, tfkit.SnapshotID(plan.Head))
			r.Plan.Table(plan.table()).WillMove(request.Name)
		}
		if request.Name != current.Name {
			forecast.WillRename(current.Name, request.Name)
		}
		warnFastForward(table, plan.Name, request.Target, decision, unpinned && decision.Rebase == nil, diags)
		warnOverdue(t, decision, diags)
		warnRewound(t, decision, false, diags)
		warnStranded(t, decision, forecast.Outcome(t), diags)
		return r.Plan.NeedRefs(t.UUID(), t.Name, request, current.Name)
	})
	if connection.IsGone(err) && table.Equal(state.Table) {
		// An error would also stop a destroy, which plans this way first.
		plan.Head = types.StringUnknown()
		diags.AddAttributeWarning(path.Root("table"), tfkit.About(lake.ErrNoTable, table.ValueString()),
			fmt.Sprintf("The catalog no longer has %s, so applying this %s will fail. "+
				"If the table was renamed, change table to match. If it was dropped, make it again or remove this resource.", table.ValueString(),
				r.kind))
		return true
	}
	warnFutureStart(request.Start, diags)
	if tfkit.Failed(diags, err) && (request.Start.IsZero() && request.Target.Equal(state.target()) ||
		errors.Is(err, refs.ErrFastForward) || errors.Is(err, publish.ErrConflict) || errors.Is(err, publish.ErrMerge)) {
		tfkit.HintDestroy(diags)
	}
	return err != nil || sameTable
}

func previewUpdate(
	ctx context.Context, t *refs.Table, current refs.Ref, request refs.Request, memory refs.Memory, forecast *plancheck.Refs,
	diags *diag.Diagnostics,
) (refs.Decision, error) {
	if lost := memory.Lost; lost != nil {
		if request.Start.IsZero() {
			if _, err := t.Locate(refs.Point{Snapshot: lost}); err != nil {
				return refs.Decision{},
					refs.ErrNoSnapshot.Errorf("The tag %q of %s is gone, and so is snapshot %s, which it named. Remove this resource. "+
						"To use the name for other rows, give it a new snapshot_id, from_ref or as_of, or taint it.", current.Name, t.Name, *lost).At("name")
			}
			diags.AddWarning(fmt.Sprintf("Tag %q of %s was removed", current.Name, t.Name), fmt.Sprintf(
				"Something else removed the tag, or it expired. The apply puts it back at snapshot %s, where it was.", *lost))
		}
		decision, err := memory.Update(t, current, restoreRequest(request, *lost), forecast.Planned())
		decision.Before = nil
		return decision, err
	}
	decision, err := memory.Update(t, current, request, forecast.Planned())
	if err != nil {
		return decision, err
	}
	if decision.Moves() {
		err = checkPin(t, request.Target, current, forecast)
	}
	return decision, cmp.Or(err, checkPublish(ctx, t, request, decision))
}

// claim takes the planned name in a table, given by its UUID or its name, and the state's name if that is another.
func (r *refResource) claim(table string, plan, state *refModel) error {
	by, name := &plancheck.Claim{Words: "an iceberg_" + string(r.kind)}, plan.table()
	if plan.Name.IsUnknown() {
		return nil
	}
	if state != nil && name == nil {
		name = state.table()
	}
	if err := r.Plan.ClaimRef(table, name, plan.Name.ValueString(), by); err != nil || state == nil || state.Name.Equal(plan.Name) {
		return err
	}
	return r.Plan.ClaimRef(table, name, state.Name.ValueString(), &plancheck.Claim{Ends: "renames"})
}

func (r *refResource) planDrop(ctx context.Context, state *refModel, diags *diag.Diagnostics) {
	if r.LakeUnknown || state.SkipDestroy.ValueBool() || r.Plan.Created(state.subject()) {
		return
	}
	tbl := tableToDropFrom(ctx, r.Connection, state, diags)
	if tbl == nil {
		return
	}
	t := r.View(tbl)
	if decision := t.Drop(r.kind, state.Name.ValueString()); decision.Before != nil {
		forecast := r.Plan.Refs(t.UUID())
		forecast.WillDrop(decision.Before.Name)
		tfkit.Failed(diags, r.Plan.ClaimRef(t.UUID(), t.Name, decision.Before.Name, &plancheck.Claim{Ends: "drops"}))
		warnStranded(t, decision, forecast.Outcome(t), diags)
	}
}

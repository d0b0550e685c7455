package ref

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/apache/iceberg-go/table"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
	"github.com/lakeform/terraform-provider-iceberg/internal/history/publish"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/connection"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/plancheck"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/tfkit"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

var (
	_ resource.ResourceWithConfigure      = (*publicationResource)(nil)
	_ resource.ResourceWithIdentity       = (*publicationResource)(nil)
	_ resource.ResourceWithImportState    = (*publicationResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*publicationResource)(nil)
	_ resource.ResourceWithValidateConfig = (*publicationResource)(nil)
)

const errPublication fault.Kind = "Invalid publication"

const halfLoadAdvice = refs.ReloadAdvice + " To publish what is there instead, run `terraform state rm` on this resource, and apply."

type publicationResource struct{ connection.Resource }

func (*publicationResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_publication"
	resp.ResourceBehavior.MutableIdentity = true
}

func (*publicationResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var config publicationModel
	resp.Diagnostics.Append(req.Config.Get(ctx, &config)...)
	entries, _ := config.entries()
	listed := map[string]bool{}
	for _, e := range entries {
		switch {
		case tableName(e.table) == nil: // its own validator reports it
		case listed[e.name()]:
			tfkit.Failed(&resp.Diagnostics, errPublication.Errorf("%s is listed twice. "+
				"List it once, and publish its other branch with another resource.", e.name()).At("tables"))
		case e.from.ValueString() == e.branch():
			tfkit.Failed(&resp.Diagnostics, errPublication.Errorf("%s is to be published from %q to the same branch. "+
				"Set from to the branch that writers commit to.", e.name(), e.branch()).At("tables"))
		}
		listed[e.name()] = true
	}
}

func (r *publicationResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() || r.Connection == nil {
		return
	}
	var plan, state publicationModel
	diags := &resp.Diagnostics
	diags.Append(req.Plan.Get(ctx, &plan)...)
	if !req.State.Raw.IsNull() {
		diags.Append(req.State.Get(ctx, &state)...)
	}
	memory, _ := publicationState.Load(ctx, req.Private, diags)
	if diags.HasError() {
		return
	}
	if req.State.Raw.IsNull() {
		memory = publicationMemory{} // the apply of a -replace won't have it
	}
	entries, all := plan.entries()
	plan.ID = types.StringUnknown()
	if all {
		plan.ID = publicationID(entries)
	}
	if len(plan.Tables.Elements()) > 1 && !r.LakeUnknown && tfkit.FailedAt(diags, "tables", r.Lake.CheckTransactions(ctx)) {
		return
	}
	due := !all
	var sources []refs.Source
	for _, e := range entries {
		planned, err := r.planTable(ctx, &plan, e, memory, diags)
		if planned.source != (refs.Source{}) {
			sources = append(sources, planned.source)
		}
		if connection.AwaitTable(diags, tableName(e.table), err) {
			err = nil
		}
		tfkit.Failed(diags, plan.explain(err))
		due = due || planned.moves || planned.notes
		if planned.moves {
			r.Plan.Table(tableName(e.table)).WillMove(e.branch())
		}
	}
	if warning := refs.LoadWarning(sources); !tfkit.Failed(diags, plan.explain(refs.CheckLoad(sources, halfLoadAdvice))) && warning != "" {
		diags.AddWarning("A branch was started again by itself", warning)
	}
	if r.refreshed(&state) {
		tfkit.HintDestroy(diags)
	}
	if !due && r.unchanged(&plan, &state) {
		resp.Plan.Raw = req.State.Raw
		return
	}
	plan.Heads = types.MapUnknown(types.StringType)
	diags.Append(resp.Plan.Set(ctx, &plan)...)
}

// tablePlan is what a publication's apply does to one table.
type tablePlan struct {
	// moves means that it may move a branch, and notes that it records what main has held.
	moves, notes bool
	// source is zero if only the apply can know it.
	source refs.Source
}

func (r *publicationResource) planTable(
	ctx context.Context, plan *publicationModel, e published, all publicationMemory, diags *diag.Diagnostics,
) (p tablePlan, err error) {
	request, memory := plan.request(e), all.Tables[e.name()]
	p.moves = true
	var decision refs.Decision
	pinned := request.Target.IsFixed()
	_, err = planOnRefs(ctx, r.Connection, e.table, func(t *refs.Table) error {
		forecast := r.Plan.Refs(t.UUID())
		planned := forecast.Planned()
		pinned = memory.Pins(t, request.Target, planned)
		if _, changing := planned[request.Name]; !changing {
			branch, err := t.Get(refs.Branch, request.Name)
			if err == nil {
				decision, err = memory.Update(t, branch, request, planned)
			}
			if err != nil {
				return err
			}
			_, exists := t.Lookup(e.from.ValueString())
			if _, mayRestart := planned[e.from.ValueString()]; !mayRestart || !exists {
				p.source = all.source(t, e, plan.likelyDecision(t, branch, e, decision))
			}
			p.moves = decision.Moves() || decision.Source != nil
			if !p.moves {
				p.notes = request.Name == refs.Main && t.LacksNote(e.from.ValueString())
				return r.Plan.NeedRefs(t.UUID(), t.Name, request, request.Name)
			}
			if err := cmp.Or(checkPin(t, request.Target, branch, forecast), checkPublish(ctx, t, request, decision)); err != nil {
				return err
			}
		}
		forecast.WillSet(request.Name, refs.Pending)
		return r.Plan.NeedRefs(t.UUID(), t.Name, request, request.Name)
	})
	if err == nil && (p.moves || !pinned || decision.Dropped.Snapshots > 0) {
		warnFastForward(e.table, types.StringValue(request.Name), request.Target, decision, !pinned, diags)
	}
	return p, err
}

// likelyDecision takes a snapshot_id that is not known yet for the head of the source.
func (m *publicationModel) likelyDecision(t *refs.Table, branch refs.Ref, e published, planned refs.Decision) refs.Decision {
	if !e.snapshotID.IsUnknown() {
		return planned
	}
	e.snapshotID = types.StringNull()
	decision, _ := t.Update(branch, m.request(e)) // the apply reports any fault
	return decision
}

// refreshed is false in the plan that Terraform makes again during an apply.
func (r *publicationResource) refreshed(state *publicationModel) bool {
	return r.Plan.Refresh(plancheck.Subject{Publication: state.ID.ValueString()}) != plancheck.NotRefreshed
}

// unchanged reports whether a plan that publishes nothing can be empty. A rebase moves the source
// branch, so a snapshot_id that an audit supplies changes after every publish. As with a table's
// spelling, only a plan that follows a refresh overlooks that.
func (r *publicationResource) unchanged(plan, state *publicationModel) bool {
	if !plan.ID.Equal(state.ID) || !plan.WhenDiverged.Equal(state.WhenDiverged) || !plan.OnConflict.Equal(state.OnConflict) ||
		!plan.KeepLevel.Equal(state.KeepLevel) {
		return false
	}
	refreshed := r.refreshed(state)
	now, _ := plan.entries()
	before, _ := state.entries()
	return slices.EqualFunc(now, before, func(a, b published) bool {
		if refreshed && !a.snapshotID.IsNull() && !b.snapshotID.IsNull() {
			a.snapshotID = b.snapshotID
		}
		return a.table == b.table && a.from == b.from && a.to == b.to && a.snapshotID == b.snapshotID && a.key.Equal(b.key)
	})
}

// explain blames the one attribute that holds all of an entry's values. It also keeps
// a user from mending one table's source, and then publishing half of a load.
func (m *publicationModel) explain(err error) error {
	if len(m.Tables.Elements()) > 1 {
		const advice = "\n\nIf a source branch was dropped, don't make that one alone. " + refs.ReloadAdvice
		err = refs.ErrNoSnapshot.Advise(refs.ErrNoBranch.Advise(err, advice), advice)
	}
	if f, ok := errors.AsType[*fault.Error](err); ok {
		return f.At("tables")
	}
	return err
}

func (r *publicationResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	r.apply(ctx, req.Plan, publicationMemory{}, &resp.State, resp.Identity, resp.Private, &resp.Diagnostics)
}

func (r *publicationResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	memory, _ := publicationState.Load(ctx, req.Private, &resp.Diagnostics)
	r.apply(ctx, req.Plan, memory, &resp.State, resp.Identity, resp.Private, &resp.Diagnostics)
}

func (r *publicationResource) apply(
	ctx context.Context, from tfsdk.Plan, memory publicationMemory, state *tfsdk.State, identity *tfsdk.ResourceIdentity,
	private tfkit.PrivateState, diags *diag.Diagnostics,
) {
	var plan publicationModel
	diags.Append(from.Get(ctx, &plan)...)
	if diags.HasError() {
		return
	}
	tables, err := r.commit(ctx, &plan, memory)
	if tfkit.Failed(diags, plan.explain(err)) {
		return
	}
	memory.Created = nil
	publicationState.Save(ctx, private, plan.observe(tables, memory, func(*refs.Table) map[string]refs.ID { return nil }), diags)
	diags.Append(state.Set(ctx, &plan)...)
	diags.Append(identity.Set(ctx, publicationIdentity{plan.ID})...)
}

func (r *publicationResource) commit(ctx context.Context, plan *publicationModel, memory publicationMemory) ([]*refs.Table, error) {
	entries, _ := plan.entries()
	names, jobs := make([]dotted.Name, len(entries)), make([]*publish.Job, len(entries))
	for i, e := range entries {
		names[i] = tableName(e.table)
		jobs[i] = &publish.Job{Table: names[i], Decide: func(t *refs.Table) (refs.Decision, error) {
			branch, err := t.Get(refs.Branch, e.branch())
			if err != nil {
				return refs.Decision{}, err
			}
			return memory.Tables[e.name()].Resolve(t, branch, plan.request(e), r.Plan.Refs(t.UUID()).Planned())
		}}
	}
	if len(entries) == 1 { // one table needs no transaction
		t, _, err := commitRef(ctx, r.Connection, names[0], jobs[0].Decide)
		return []*refs.Table{t}, err
	}
	defer r.Forget(names...)
	committed, err := publish.CommitAll(ctx, r.Lake, jobs, func(tables []*table.Table) error {
		sources := make([]refs.Source, len(tables))
		for i, tbl := range tables {
			sources[i] = memory.source(refs.View(tbl), entries[i], jobs[i].Decision)
		}
		return refs.CheckLoad(sources, halfLoadAdvice)
	})
	if err != nil {
		return nil, err
	}
	views := make([]*refs.Table, len(committed))
	for i, tbl := range committed {
		views[i] = r.View(tbl)
	}
	return views, nil
}

// observe takes the heads from each entry's table, which is nil if it is gone, and returns the memory to keep.
func (m *publicationModel) observe(
	tables []*refs.Table, before publicationMemory, planned func(*refs.Table) map[string]refs.ID,
) publicationMemory {
	entries, _ := m.entries()
	heads, after := map[string]attr.Value{}, publicationMemory{map[string]refs.Memory{}, map[string]*int64{}}
	for i, e := range entries {
		if t := tables[i]; t != nil {
			branch, _ := t.Lookup(e.branch())
			memory := before.Tables[e.name()]
			memory.Observe(t, branch, m.request(e).Target, planned(t))
			heads[e.name()], after.Tables[e.name()] = tfkit.SnapshotValue(branch.Head), memory
			after.Created[e.sourceKey()] = cmp.Or(before.Created[e.sourceKey()], new(before.source(t, e, refs.Decision{}).CreatedMs))
		}
	}
	m.ID, m.Heads = publicationID(entries), types.MapValueMust(types.StringType, heads)
	return after
}

func (r *publicationResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var state publicationModel
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	memory, _ := publicationState.Load(ctx, req.Private, &resp.Diagnostics)
	resp.Diagnostics.Append(resp.Identity.Set(ctx, publicationIdentity{state.ID})...)
	if resp.Diagnostics.HasError() || r.LakeUnknown {
		return
	}
	entries, _ := state.entries()
	tables := make([]*refs.Table, len(entries))
	for i, e := range entries {
		tbl, err := r.Cached(ctx, tableName(e.table))
		if connection.IsGone(err) {
			continue // the plan has the configuration, which may no longer list it
		}
		if tfkit.Failed(&resp.Diagnostics, err) {
			return
		}
		tables[i] = r.View(tbl)
	}
	memory = state.observe(tables, memory, func(t *refs.Table) map[string]refs.ID { return r.Plan.Refs(t.UUID()).Planned() })
	r.Plan.NoteRefresh(plancheck.Subject{Publication: state.ID.ValueString()}, plancheck.Unchanged)
	publicationState.Save(ctx, resp.Private, memory, &resp.Diagnostics)
	resp.Diagnostics.Append(resp.State.Set(ctx, &state)...)
}

// Delete changes no table: what was published stays published.
func (*publicationResource) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {
}

func (r *publicationResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	identity := publicationIdentity{types.StringValue(req.ID)}
	if req.ID == "" && req.Identity != nil {
		resp.Diagnostics.Append(req.Identity.Get(ctx, &identity)...)
	}
	tables, err := parsePublicationID(identity.ID.ValueString())
	if tfkit.Failed(&resp.Diagnostics, err) {
		return
	}
	state := publicationModel{Tables: tables, Heads: types.MapNull(types.StringType)}
	entries, _ := state.entries()
	for _, e := range entries {
		_, err := loadRefs(ctx, r.Connection, e.table)
		tfkit.Failed(&resp.Diagnostics, state.explain(err))
	}
	state.ID = publicationID(entries)
	resp.Diagnostics.Append(resp.State.Set(ctx, &state)...)
	resp.Diagnostics.Append(resp.Identity.Set(ctx, publicationIdentity{state.ID})...)
}

package table

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
	"github.com/lakeform/terraform-provider-iceberg/internal/catalog/lake"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/connection"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/plancheck"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/tfkit"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/schema"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/schema/evolve"
)

var (
	_ resource.ResourceWithValidateConfig = (*tableResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*tableResource)(nil)
	_ resource.ResourceWithIdentity       = (*tableResource)(nil)
	_ resource.ResourceWithImportState    = (*tableResource)(nil)
	_ resource.ResourceWithMoveState      = (*tableResource)(nil)
	_ resource.ResourceWithUpgradeState   = (*tableResource)(nil)
)

const errTableHasData fault.Kind = "Table has data"

const columnsAdvice = "To create the table, declare its columns."

type tableResource struct{ connection.Resource }

func (*tableResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_table"
	resp.ResourceBehavior.MutableIdentity = true
}

func (r *tableResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var plan tableModel
	resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	if resp.Diagnostics.HasError() {
		return
	}
	memory, err := writeTable(&plan, &tableModel{}, evolve.Memory{}, func(want evolve.Table) (*table.Table, error) {
		if !plan.borrowed() {
			return r.create(ctx, plan.name(), want)
		}
		tbl, err := commitSchema(ctx, r.Connection, plan.name(), "", want.Evolve)
		return tbl, lake.ErrNoTable.Advise(err, " "+columnsAdvice)
	})
	if tfkit.Failed(&resp.Diagnostics, err) {
		return
	}
	fieldsState.Save(ctx, resp.Private, storedFields{Memory: memory}, &resp.Diagnostics)
	resp.Diagnostics.Append(resp.State.Set(ctx, &plan)...)
	resp.Diagnostics.Append(resp.Identity.Set(ctx, plan.identity())...)
}

// writeTable passes the wanted table to apply, and fills in the plan's unknown values from the result.
func writeTable(plan, prior *tableModel, memory evolve.Memory, apply func(evolve.Table) (*table.Table, error)) (evolve.Memory, error) {
	columns, _ := plan.columns()
	declared, err := evolve.Declare(columns)
	if err != nil {
		return memory, err
	}
	want, err := plan.wanted(declared, prior, memory)
	if err != nil {
		return memory, err
	}
	tbl, err := apply(want)
	if err != nil {
		return memory, err
	}
	owned, err := declared.Own(tbl.Schema())
	plan.observe(tbl, owned)
	return owned.Memory, err
}

func (r *tableResource) create(ctx context.Context, name dotted.Name, want evolve.Table) (*table.Table, error) {
	blueprint, err := want.Blueprint()
	if err != nil {
		return nil, err
	}
	planned := blueprint.PartitionSpec()
	var fields []iceberg.PartitionField
	for _, field := range planned.Fields() {
		fields = append(fields, field)
	}
	spec := iceberg.NewPartitionSpec(fields...)
	properties := iceberg.Properties{table.PropertyFormatVersion: strconv.Itoa(blueprint.Version())}
	maps.Copy(properties, want.Properties)
	options := []catalog.CreateTableOpt{
		catalog.WithPartitionSpec(&spec), catalog.WithSortOrder(blueprint.SortOrder()), catalog.WithProperties(properties),
	}
	if want.Location != "" {
		options = append(options, catalog.WithLocation(blueprint.Location()))
	}
	defer r.Plan.Table(name).Settle()
	defer r.Forget(name)
	return r.Lake.CreateTable(ctx, name, blueprint.CurrentSchema(), options...)
}

func (r *tableResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var state tableModel
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	stored, _ := fieldsState.Load(ctx, req.Private, &resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	// The framework wants an identity even of a resource that is gone, and OpenTofu stores none.
	resp.Diagnostics.Append(resp.Identity.Set(ctx, state.identity())...)
	if r.LakeUnknown {
		return
	}
	tbl, err := r.Locate(ctx, state.name(), state.UUID.ValueString())
	if tfkit.Failed(&resp.Diagnostics, err) {
		return
	}
	if tbl == nil {
		r.Plan.NoteRefresh(state.subject(), plancheck.Gone)
		removeFromState(ctx, resp)
		return
	}
	state.setName(tbl.Identifier())
	columns := state.Columns
	stored.Memory, err = state.refresh(tbl, stored.Memory)
	if tfkit.Failed(&resp.Diagnostics, err) {
		return
	}
	r.Plan.NoteRefresh(state.subject(), refreshed(!columns.Equal(state.Columns)))
	fieldsState.Save(ctx, resp.Private, stored, &resp.Diagnostics)
	resp.Diagnostics.Append(resp.State.Set(ctx, &state)...)
	resp.Diagnostics.Append(resp.Identity.Set(ctx, state.identity())...)
}

func (r *tableResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var plan, state tableModel
	resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	stored, _ := fieldsState.Load(ctx, req.Private, &resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	// No catalog renames and commits in one step. The rename goes first, since it is the more likely to fail.
	if name := plan.name(); !slices.Equal(name, state.name()) {
		if tfkit.Failed(&resp.Diagnostics, r.rename(ctx, &state, name)) {
			return
		}
		resp.Diagnostics.Append(resp.State.Set(ctx, &state)...)
	}
	resp.Diagnostics.Append(resp.Identity.Set(ctx, state.identity())...)
	memory, err := writeTable(&plan, &state, stored.Memory, func(want evolve.Table) (*table.Table, error) {
		return commitSchema(ctx, r.Connection, plan.name(), state.UUID.ValueString(), want.Evolve)
	})
	if tfkit.Failed(&resp.Diagnostics, err) {
		return
	}
	fieldsState.Save(ctx, resp.Private, storedFields{Memory: memory}, &resp.Diagnostics)
	resp.Diagnostics.Append(resp.State.Set(ctx, &plan)...)
}

func (r *tableResource) rename(ctx context.Context, state *tableModel, to dotted.Name) error {
	tbl, err := r.Load(ctx, state.name())
	if err != nil {
		return err
	}
	if err := connection.CheckUUID(tbl, state.UUID.ValueString()); err != nil {
		return err
	}
	defer r.Forget(state.name(), to)
	if _, err := r.Lake.RenameTable(ctx, state.name(), to); err != nil {
		return err
	}
	state.setName(to)
	return nil
}

func (r *tableResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var state tableModel
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	if resp.Diagnostics.HasError() || state.borrowed() {
		return
	}
	r.Forget(state.name()) // a writer may have committed since the plan
	tbl, err := r.toDrop(ctx, &state)
	if !tfkit.Failed(&resp.Diagnostics, err) && tbl != nil {
		defer r.Forget(state.name())
		tfkit.Failed(&resp.Diagnostics, r.Lake.DropTable(ctx, state.name(), state.Purge.ValueBool()))
	}
}

// toDrop returns the table that a destroy would drop, or nil if it is gone already.
func (r *tableResource) toDrop(ctx context.Context, state *tableModel) (*table.Table, error) {
	tbl, err := r.Locate(ctx, state.name(), state.UUID.ValueString())
	if tbl == nil {
		return nil, err
	}
	if now := dotted.Name(tbl.Identifier()); !slices.Equal(now, state.name()) {
		return nil, schema.ErrStale.Errorf("Something has renamed %s to %s, so it was not dropped. Plan again, with a refresh.",
			state.name(), now)
	}
	return tbl, checkDestroy(tbl, state.ForceDestroy.ValueBool())
}

func checkDestroy(tbl *table.Table, force bool) error {
	if n := refs.View(tbl).WrittenSnapshots(); n > 0 && !force {
		return errTableHasData.Errorf("%s has snapshots (%d), which a destroy would lose. "+
			"To drop it, set force_destroy = true and apply that first, after terraform untaint if it is tainted. "+
			"To keep it and only stop managing it, use a removed { } block with lifecycle { destroy = false }. "+
			"If its block only has a new label or module, add a moved { } block.", dotted.Name(tbl.Identifier()), n)
	}
	return nil
}

func refreshed(drifted bool) plancheck.Refresh {
	if drifted {
		return plancheck.Drifted
	}
	return plancheck.Unchanged
}

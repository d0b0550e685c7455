package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/iceberg-go/table"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	"github.com/lakeform/terraform-provider-iceberg/internal/catalog/lake"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/connection"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/plancheck"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/tfkit"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/schema"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/schema/evolve"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/schema/properties"
)

func (*tableResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var config tableModel
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("user_properties"), &config.UserProperties)...)
	for key, value := range tfkit.StringsByKey(config.UserProperties) {
		tfkit.Failed(&resp.Diagnostics, properties.CheckValue(key, value))
	}
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("columns"), &config.Columns)...)
	if resp.Diagnostics.HasError() || config.Columns.IsNull() {
		return
	}
	columns, unknown := config.columns()
	switch {
	case hidesShape(unknown):
		for _, column := range columns {
			if tfkit.FailedAt(&resp.Diagnostics, "columns", column.Check()) {
				return
			}
		}
	case len(columns) == 0:
		tfkit.FailedAt(&resp.Diagnostics, "columns", schema.ErrColumn.Errorf(`A table needs a column, such as { name = "id", type = "long" }.`))
	default:
		_, err := evolve.Declare(columns)
		tfkit.FailedAt(&resp.Diagnostics, "columns", err)
	}
}

// hidesShape reports whether these unknown keys leave it open which fields the table has.
func hidesShape(unknown map[string]bool) bool {
	return unknown[evolve.KeyName] || unknown[evolve.KeyType] || unknown[evolve.KeyRenamedFrom]
}

// tablePlanner plans one table. Every planned value comes from the configuration and the
// state, so the plan during apply agrees with the first. The catalog is read only to
// refuse a change early, and to describe it.
type tablePlanner struct {
	*tableResource
	diags *diag.Diagnostics
	// state is empty on create.
	plan, state tableModel
	stored      storedFields
	creating    bool
	// replacing means that Terraform has planned the resource already, and asks again because of -replace.
	// Only then does a plan with no state get private state.
	replacing bool
}

func (r *tableResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	p := tablePlanner{tableResource: r, diags: &resp.Diagnostics, creating: req.State.Raw.IsNull()}
	if !p.creating {
		resp.Diagnostics.Append(req.State.Get(ctx, &p.state)...)
	}
	if !req.Plan.Raw.IsNull() {
		resp.Diagnostics.Append(req.Config.Get(ctx, &p.plan)...)
	}
	stored, found := fieldsState.Load(ctx, req.Private, &resp.Diagnostics)
	p.stored, p.replacing = stored, found && p.creating
	if resp.Diagnostics.HasError() {
		return
	}
	if req.Plan.Raw.IsNull() {
		tfkit.Failed(p.diags, p.planDestroy(ctx))
		return
	}
	if p.state.borrowed() && !slices.Equal(p.plan.name(), p.state.name()) {
		// Another name is another table. Terraform plans again, as for a new resource.
		resp.RequiresReplace = path.Paths{path.Root("namespace"), path.Root("name")}
		fieldsState.Clear(ctx, resp.Private, p.diags)
		p.diags.AddWarning(tfkit.About("The table is only let go", p.state.ID.ValueString()), keptNote)
		return
	}
	if !p.creating && p.plan.Columns.IsNull() && !p.state.Columns.IsNull() && !p.letGo() {
		return
	}
	p.fillComputed()
	if !p.creating && req.Config.Raw.IsFullyKnown() && p.unchanged() {
		p.claim(p.state.fieldIDs())
		resp.Plan.Raw = req.State.Raw
		return
	}
	r.WarnOfPropertiesOnS3Tables(p.diags, p.plan.ID, p.state.UserProperties, p.plan.UserProperties)
	p.planChanges(ctx)
	if p.Plan.Refresh(p.state.subject()) == plancheck.Drifted {
		tfkit.HintDestroy(p.diags)
	}
	resp.Diagnostics.Append(resp.Plan.Set(ctx, &p.plan)...)
}

const keptNote = "With no columns, this resource manages only settings. The table keeps its name, its fields and its rows."

// letGo plans the end of the management of a table's columns, as after an import. It reports false if that would rename the table.
func (p *tablePlanner) letGo() bool {
	if name := p.plan.name(); name != nil && !slices.Equal(name, p.state.name()) {
		return !tfkit.Failed(p.diags, schema.ErrColumn.Errorf("The state has the table %s, and a resource with no columns renames none. "+
			"Give it that name, or declare its columns to rename it to %s.", p.state.name(), name).At("name"))
	}
	p.diags.AddWarning(tfkit.About("The columns are only let go", p.state.ID.ValueString()), keptNote)
	return true
}

// planDestroy refuses a destroy, or says what it costs.
func (p *tablePlanner) planDestroy(ctx context.Context) error {
	if p.LakeUnknown || p.state.borrowed() {
		return nil
	}
	name := p.state.name()
	tbl, err := p.toDrop(ctx, &p.state)
	if tbl == nil || err != nil {
		return err
	}
	if n := refs.View(tbl).WrittenSnapshots(); n > 0 {
		change := schema.Change{
			Op: schema.OpDrop, Words: "drop the table, with " + refs.Count(n, "snapshot"), Hazard: "its files stay under " + tbl.Location(),
		}
		if p.state.Purge.ValueBool() {
			change.Hazard = "the files that it refers to are deleted, and that can't be undone"
		}
		announceChanges(p.diags, name.String(), []schema.Change{change})
	}
	// A block that was given a new label comes back as a new table, which has only its name.
	by := &plancheck.Claim{Ends: "drops"}
	return cmp.Or(p.Plan.ClaimTable(connection.UUID(tbl), name, by), p.Plan.ClaimTable(name.String(), name, by))
}

func (p *tablePlanner) fillComputed() {
	plan, state := &p.plan, &p.state
	plan.ID, plan.UUID = types.StringUnknown(), types.StringUnknown()
	plan.FieldIDs, plan.ServerProperties = types.MapUnknown(types.Int64Type), types.MapUnknown(types.StringType)
	if name := plan.name(); name != nil {
		plan.ID = types.StringValue(name.String())
	}
	version, location := types.Int64Value(evolve.DefaultVersion), types.StringUnknown()
	if !p.creating {
		plan.UUID, version, location = state.UUID, state.FormatVersion, state.Location
	} else if plan.borrowed() {
		version = types.Int64Unknown()
	}
	if plan.FormatVersion.IsNull() {
		plan.FormatVersion = version
	}
	if plan.Location.IsNull() {
		plan.Location = location
	}
	followsColumns := slices.ContainsFunc(slices.Collect(maps.Keys(state.ServerProperties.Elements())), properties.NamesColumn)
	if !p.creating && plan.UserProperties.Equal(state.UserProperties) && plan.FormatVersion.Equal(state.FormatVersion) &&
		(!followsColumns || plan.Columns.Equal(state.Columns)) {
		plan.ServerProperties = state.ServerProperties
	}
}

// unchanged reports whether the configuration says what the state does, in whatever spelling.
func (p *tablePlanner) unchanged() bool {
	plan, state := &p.plan, &p.state
	if !plan.ID.Equal(state.ID) || !plan.FormatVersion.Equal(state.FormatVersion) || !plan.UserProperties.Equal(state.UserProperties) ||
		!plan.UnmanagedColumns.Equal(state.UnmanagedColumns) || !plan.AllowColumnDrop.Equal(state.AllowColumnDrop) ||
		!plan.AllowNotNull.Equal(state.AllowNotNull) || !plan.AllowDatePromotion.Equal(state.AllowDatePromotion) ||
		!plan.ForceDestroy.Equal(state.ForceDestroy) || !plan.Purge.Equal(state.Purge) {
		return false
	}
	sameColumns := plan.Columns.Equal(state.Columns)
	if sameColumns && plan.Location.Equal(state.Location) && plan.IdentifierColumns.Equal(state.IdentifierColumns) &&
		plan.PartitionBy.Equal(state.PartitionBy) && plan.SortBy.Equal(state.SortBy) {
		return true
	}
	// Only a plan that follows a refresh keeps the state's spelling. Terraform plans again as it
	// applies, with no refresh, and then expects the spelling that the first plan showed.
	return p.Plan.Refresh(state.subject()) != plancheck.NotRefreshed &&
		evolve.SameLocation(plan.Location.ValueString(), state.Location.ValueString()) &&
		plan.layout().Equal(state.layout(), int(state.FormatVersion.ValueInt64())) &&
		(sameColumns || sameDeclaration(plan, state))
}

func sameDeclaration(a, b *tableModel) bool {
	mine, _ := a.columns()
	theirs, _ := b.columns()
	one, err := evolve.Declare(mine)
	other, otherErr := evolve.Declare(theirs)
	return err == nil && otherErr == nil && one.Equal(other)
}

func (p *tablePlanner) claim(fields map[string]int) bool {
	name := p.plan.name()
	if name == nil || p.replacing {
		return true
	}
	by := &plancheck.Claim{Words: "its iceberg_table"}
	err := p.Plan.ClaimTable(name.String(), name, by)
	if uuid := p.state.UUID.ValueString(); err == nil && uuid != "" {
		err = p.Plan.ClaimTable(uuid, name, by)
	}
	// A resource that takes the old name, and was planned before this one, would not wait for the rename.
	if old := p.state.name(); err == nil && !p.creating && !slices.Equal(old, name) && p.Plan.Claimed(plancheck.Subject{Table: old.String()}) {
		err = plancheck.ErrClaimed.Errorf("This resource renames the table %s while another takes that name.%s", old, nameHandover)
	}
	return !tfkit.Failed(p.diags, err) && !tfkit.Failed(p.diags, p.Plan.ClaimFields(name, fields, by))
}

func (p *tablePlanner) planChanges(ctx context.Context) {
	if !p.creating && p.state.unread() {
		tfkit.Failed(p.diags, schema.ErrStale.Errorf("The state of %s came from elsewhere and has not been read yet. "+
			"Plan with a refresh, and with a catalog that is known.", p.state.name()))
		return
	}
	want, complete, err := p.wanted()
	if tfkit.FailedAt(p.diags, "columns", err) {
		return
	}
	fields := map[string]int{}
	if want.Target != nil {
		fields = want.Target.IDs()
		if !p.creating {
			p.plan.setFieldIDs(fields)
		}
	}
	if !p.claim(fields) || tfkit.FailedAt(p.diags, "name", p.planName(ctx)) || tfkit.Failed(p.diags, p.checkLocation(ctx, want.Location)) {
		return
	}
	var preview plancheck.Preview
	switch {
	case p.creating && p.plan.borrowed():
		preview, err = p.borrow(ctx, want, complete)
	case p.creating && complete:
		preview.Meta, err = want.Blueprint()
	case p.creating:
	case complete && !p.LakeUnknown:
		preview, err = p.evolve(ctx, p.state.name(), want)
	default:
		announceDeferred(p.diags, p.state.name().String())
	}
	known := preview.Meta != nil || preview.Present == nil && !p.plan.borrowed()
	if name := p.plan.name(); !tfkit.FailedAt(p.diags, "columns", err) && name != nil && known {
		tfkit.FailedAt(p.diags, "columns", p.Plan.Table(name).WillBe(preview))
	}
}

// borrow plans the first change to a table that exists. A missing one only warns, since the apply may make it first.
func (p *tablePlanner) borrow(ctx context.Context, want evolve.Table, complete bool) (preview plancheck.Preview, err error) {
	name := p.plan.name()
	if name == nil || !complete || p.LakeUnknown {
		return preview, nil
	}
	preview, err = p.evolve(ctx, name, want)
	if connection.IsGone(err) {
		p.diags.AddAttributeWarning(path.Root("name"), tfkit.About(lake.ErrNoTable, name.String()), fmt.Sprintf(
			"The catalog has no table %s, so the apply will fail here unless something in depends_on makes it. %s", name, columnsAdvice))
		return preview, nil
	}
	return preview, err
}

// wanted also reports whether everything that a rule depends on is known.
func (p *tablePlanner) wanted() (want evolve.Table, complete bool, err error) {
	plan := &p.plan
	columns, unknown := plan.columns()
	if hidesShape(unknown) {
		return want, false, nil
	}
	declared, err := evolve.Declare(columns)
	if err != nil {
		return want, false, err
	}
	memory := p.stored.Memory
	if p.creating {
		memory = evolve.Memory{}
	}
	want, err = plan.wanted(declared, &p.state, memory)
	if plan.UserProperties.IsUnknown() {
		want.OldProperties = nil
	}
	return want, len(unknown) == 0 && tfkit.Known(plan.IdentifierColumns, plan.PartitionBy, plan.SortBy, plan.UnmanagedColumns,
		plan.AllowColumnDrop, plan.AllowNotNull, plan.AllowDatePromotion) && (!plan.FormatVersion.IsUnknown() || plan.borrowed()), err
}

// planName checks that the table's new name is free, and tells dependants that it is on its way.
func (p *tablePlanner) planName(ctx context.Context) error {
	name := p.plan.name()
	switch {
	case name == nil || p.creating && p.plan.borrowed() || !p.creating && slices.Equal(name, p.state.name()):
		return nil
	case p.replacing:
		return p.planReplace(ctx, name)
	case p.creating:
		p.Plan.Table(name).WillArrive(nil)
	default:
		p.Plan.Table(name).WillArrive(p.state.name())
	}
	p.warnOfNoNamespace(ctx, name[:len(name)-1])
	return p.checkNameIsFree(ctx, name)
}

// planReplace refuses a -replace whose destroy would be refused, after the table's branches were dropped.
func (p *tablePlanner) planReplace(ctx context.Context, name dotted.Name) error {
	old, renamed := p.Plan.Table(name).Arrival()
	if !renamed || old == nil {
		old = name
	}
	p.Plan.Table(name).WillArrive(nil)
	if p.LakeUnknown {
		return nil
	}
	tbl, err := p.Cached(ctx, old)
	if connection.IsGone(err) {
		return nil
	} else if err != nil {
		return err
	}
	stored, _ := p.Plan.InState(plancheck.Subject{Table: connection.UUID(tbl)})
	return checkDestroy(tbl, stored.ForceDestroy)
}

// warnOfNoNamespace only warns: something that Terraform plans later may create it in time.
func (p *tablePlanner) warnOfNoNamespace(ctx context.Context, namespace dotted.Name) {
	if p.Plan.Claimed(plancheck.Subject{Namespace: namespace.String()}) || p.LakeUnknown {
		return
	}
	if _, err := p.Lake.Namespace(ctx, namespace); errors.Is(err, lake.ErrNoNamespace) {
		p.diags.AddAttributeWarning(path.Root("namespace"), tfkit.About(lake.ErrNoNamespace, namespace.String()), fmt.Sprintf(
			"The catalog has no namespace %s, and most catalogs refuse a table without one. Correct the name, or declare it and "+
				"write namespace = iceberg_namespace.NAME.name, so that it is created first.", namespace))
	}
}

const nameHandover = " To take a name that another resource gives up, list that one in depends_on, or apply its rename first."

func (p *tablePlanner) checkNameIsFree(ctx context.Context, name dotted.Name) error {
	if p.LakeUnknown {
		return nil
	}
	other, err := p.Cached(ctx, name)
	// Leave other errors to the apply, which may first create the catalog or grant access to it.
	if errors.Is(err, lake.ErrNotIceberg) || errors.Is(err, lake.ErrConfig) {
		return err
	}
	if other == nil {
		return nil
	}
	holder := plancheck.Subject{Table: connection.UUID(other)}
	switch stored, inState := p.Plan.InState(holder); {
	case p.Plan.Claimed(holder): // its own resource was planned first, and renames it
		p.diags.AddAttributeWarning(path.Root("name"), tfkit.About("Name changes hands", name.String()),
			"Another resource of this plan renames the table that has this name. Unless this one depends on it, the apply may stop between the two.")
		return nil
	case p.creating && inState: // this resource is tainted, or else the two claims will clash
		return errTableHasData.Advise(checkDestroy(other, stored.ForceDestroy), nameHandover)
	}
	return lake.ErrTableExists.Errorf("The catalog has a table %s already. Import it with the id %q, or choose another name. "+
		"If the state holds an earlier table of that name, or this one as deposed by create_before_destroy, "+
		"run `terraform state rm` on it first.%s", name, name.String(), nameHandover)
}

// evolve checks and announces the changes. The preview has no metadata if there are none.
func (p *tablePlanner) evolve(ctx context.Context, from dotted.Name, want evolve.Table) (preview plancheck.Preview, err error) {
	preview.Present, err = p.Cached(ctx, from)
	if err != nil {
		return preview, err
	}
	if err := connection.CheckUUID(preview.Present, p.state.UUID.ValueString()); err != nil {
		return preview, err
	}
	planned, err := want.Evolve(preview.Present.Metadata())
	if err != nil {
		return preview, err
	}
	if err := p.Nulls.Check(ctx, preview.Present, planned.Tightened()); err != nil {
		return preview, err
	}
	if !p.creating && !p.plan.ID.Equal(p.state.ID) {
		to := schema.UnknownText
		if name := p.plan.name(); name != nil {
			to = name.String()
		}
		planned.Changes = slices.Insert(planned.Changes, 0,
			schema.Change{Op: schema.OpSettings, Words: fmt.Sprintf("rename the table to %s, data kept", to)})
	}
	announceChanges(p.diags, from.String(), planned.Changes)
	if len(planned.Changes) > 0 {
		preview.Meta, err = table.UpdateTableMetadata(preview.Present.Metadata(), planned.Updates, "")
	}
	return preview, err
}

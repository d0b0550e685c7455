package ref

import (
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/plancheck"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/tfkit"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

// tagModel holds the attributes that tags and branches share.
type tagModel struct {
	ID         types.String `tfsdk:"id"`
	Table      types.String `tfsdk:"table"`
	TableUUID  types.String `tfsdk:"table_uuid"`
	Name       types.String `tfsdk:"name"`
	SnapshotID types.String `tfsdk:"snapshot_id"`
	FromRef    types.String `tfsdk:"from_ref"`
	AsOf       types.String `tfsdk:"as_of"`
	IfExists   types.String `tfsdk:"if_exists"`
	MaxRefAge  types.String `tfsdk:"max_ref_age"`
	Head       types.String `tfsdk:"head_snapshot_id"`

	SkipDestroy    types.Bool   `tfsdk:"skip_destroy"`
	DestroyWarning types.String `tfsdk:"destroy_warning"`
}

// refModel is a branch, or a tag with the rest left null.
type refModel struct {
	tagModel
	FastForwardTo           types.String `tfsdk:"fast_forward_to"`
	FastForwardToSnapshotID types.String `tfsdk:"fast_forward_to_snapshot_id"`
	WhenDiverged            types.String `tfsdk:"when_diverged"`
	OnConflict              types.String `tfsdk:"on_conflict"`
	IdentifierColumns       types.List   `tfsdk:"identifier_columns"`
	MaxSnapshotAge          types.String `tfsdk:"max_snapshot_age"`
	MinSnapshotsToKeep      types.Int64  `tfsdk:"min_snapshots_to_keep"`
	CreationTimeMs          types.Int64  `tfsdk:"creation_time_ms"`
}

type refIdentity struct {
	Table types.String `tfsdk:"table"`
	Name  types.String `tfsdk:"name"`
}

// as returns the part of the model that a kind's schema has, to get or set.
func (m *refModel) as(kind refs.Kind) any {
	if kind == refs.Tag {
		return &m.tagModel
	}
	if m.IdentifierColumns.IsNull() { // the zero value has no element type
		m.IdentifierColumns = types.ListNull(types.StringType)
	}
	return m
}

func (m *refModel) identity() refIdentity { return refIdentity{m.Table, m.Name} }

func (m *refModel) table() dotted.Name { return tableName(m.Table) }

func (m *refModel) subject() plancheck.Subject {
	return plancheck.Subject{Table: m.TableUUID.ValueString(), Ref: m.Name.ValueString()}
}

func (m *refModel) setID() {
	m.ID = types.StringUnknown()
	if !m.Table.IsUnknown() && !m.Name.IsUnknown() {
		m.ID = types.StringValue(m.table().String() + ":" + m.Name.ValueString())
	}
}

func (m *refModel) start() refs.Point {
	return pointOf(pointAttribute{"snapshot_id", m.SnapshotID}, pointAttribute{"from_ref", m.FromRef}, pointAttribute{"as_of", m.AsOf})
}

func (m *refModel) target() refs.Point {
	return pointOf(pointAttribute{"fast_forward_to_snapshot_id", m.FastForwardToSnapshotID},
		pointAttribute{"fast_forward_to", m.FastForwardTo}, pointAttribute{})
}

func (m *refModel) retention() refs.Retention {
	return refs.Retention{
		MaxRefAgeMs: ageOf(m.MaxRefAge), MaxSnapshotAgeMs: ageOf(m.MaxSnapshotAge), MinSnapshotsToKeep: m.MinSnapshotsToKeep.ValueInt64(),
	}
}

// setRetention keeps the user's spelling of an age that has not changed.
func (m *refModel) setRetention(r refs.Retention) {
	if ageOf(m.MaxRefAge) != r.MaxRefAgeMs {
		m.MaxRefAge = ageValue(r.MaxRefAgeMs)
	}
	if ageOf(m.MaxSnapshotAge) != r.MaxSnapshotAgeMs {
		m.MaxSnapshotAge = ageValue(r.MaxSnapshotAgeMs)
	}
	m.MinSnapshotsToKeep = keepCountValue(r.MinSnapshotsToKeep)
}

func (m *refModel) createRequest(kind refs.Kind) refs.Request {
	return tfkit.Diverged(refs.Request{
		Kind: kind, Name: m.Name.ValueString(), IfExists: refs.IfExists(m.IfExists.ValueString()),
		Start: m.start(), Target: m.target(), Retention: m.retention(),
	}, m.WhenDiverged, m.OnConflict, m.IdentifierColumns)
}

// updateRequest has a start only if the start has changed. Following a renamed from_ref is no change.
func (m *refModel) updateRequest(kind refs.Kind, state *refModel, forecast *plancheck.Refs) refs.Request {
	request := m.createRequest(kind)
	request.FormerRetention = state.retention()
	if request.Start.Equal(state.start()) || forecast.FollowsRename(state.start(), request.Start) {
		request.Start = refs.Point{}
	}
	if m.Name.IsUnknown() {
		request.Name = state.Name.ValueString()
	}
	return request
}

// ref is the ref as the model last saw it.
func (m *refModel) ref(kind refs.Kind) refs.Ref {
	return refs.Ref{Name: m.Name.ValueString(), Kind: kind, Head: tfkit.SnapshotID(m.Head), Retention: m.retention()}
}

// refresh takes the ref's values from the table. inherited are the rules to leave out.
func (m *refModel) refresh(t *refs.Table, ref refs.Ref, inherited refs.Retention) error {
	if ref.Kind == refs.Tag && !m.SnapshotID.IsNull() && ref.Head != tfkit.SnapshotID(m.Head) {
		m.SnapshotID = tfkit.SnapshotValue(ref.Head) // no writer moves a tag, so this is drift
	}
	if ref.Head != refs.None { // an empty main has no place for its retention yet
		m.setRetention(ref.Without(inherited))
	}
	created, err := t.CreationTimeMs(ref.Name)
	m.TableUUID, m.Head, m.CreationTimeMs = types.StringValue(t.UUID()), tfkit.SnapshotValue(ref.Head), types.Int64PointerValue(created)
	m.setID()
	m.setDestroyWarning(t, ref)
	return err
}

func (m *refModel) setDestroyWarning(t *refs.Table, ref refs.Ref) {
	others := t.Heads()
	delete(others, ref.Name)
	m.DestroyWarning = types.StringNull()
	if ref.Name == refs.Main || m.SkipDestroy.ValueBool() {
		return
	}
	if count := t.Stranded(ref.Head, others); count > 0 {
		m.DestroyWarning = types.StringValue(fmt.Sprintf("Dropping or replacing this %s leaves %s unreachable. "+
			"To keep that history, tag snapshot %s.",
			ref.Kind, refs.Count(count, "snapshot"), ref.Head))
	}
}

// keepsOldRef reports whether a change of name makes a new ref and keeps the old one, as it does under skip_destroy.
func (m *refModel) keepsOldRef(state *refModel) bool {
	return (m.SkipDestroy.IsUnknown() || m.SkipDestroy.ValueBool()) && !m.Name.Equal(state.Name)
}

// restoreRequest makes a tag again that something else removed: where it was, unless the configuration has a new start.
func restoreRequest(request refs.Request, lost refs.ID) refs.Request {
	if request.Start.IsZero() {
		request.Start = refs.Point{Attribute: "name"}.Pin(lost)
	}
	return request
}

var refMemory = tfkit.Private[refs.Memory]{Key: "ref", Version: 1}

package table

import (
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/connection"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/plancheck"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/tfkit"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/schema"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/schema/evolve"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/schema/layout"
)

// tableModel keeps collections as framework values and converts them by hand:
// reflection over 20,000 entries would cost more than the rest of the plan.
type tableModel struct {
	ID                 types.String `tfsdk:"id"`
	UUID               types.String `tfsdk:"uuid"`
	Namespace          types.List   `tfsdk:"namespace"`
	Name               types.String `tfsdk:"name"`
	Columns            types.List   `tfsdk:"columns"`
	UnmanagedColumns   types.List   `tfsdk:"unmanaged_columns"`
	FieldIDs           types.Map    `tfsdk:"field_ids"`
	IdentifierColumns  types.List   `tfsdk:"identifier_columns"`
	PartitionBy        types.List   `tfsdk:"partition_by"`
	SortBy             types.List   `tfsdk:"sort_by"`
	FormatVersion      types.Int64  `tfsdk:"format_version"`
	Location           types.String `tfsdk:"location"`
	UserProperties     types.Map    `tfsdk:"user_properties"`
	ServerProperties   types.Map    `tfsdk:"server_properties"`
	AllowColumnDrop    types.Bool   `tfsdk:"allow_column_drop"`
	AllowNotNull       types.Bool   `tfsdk:"allow_not_null"`
	AllowDatePromotion types.Bool   `tfsdk:"allow_date_promotion"`
	ForceDestroy       types.Bool   `tfsdk:"force_destroy"`
	Purge              types.Bool   `tfsdk:"purge"`
}

type tableIdentity struct {
	Namespace types.List   `tfsdk:"namespace"`
	Name      types.String `tfsdk:"name"`
}

var columnEntryType = types.MapType{ElemType: types.StringType}

// namedTableModel is the state of a table of which only the name is known. A read fills it.
func namedTableModel(name dotted.Name) tableModel {
	none := types.ListNull(types.StringType)
	m := tableModel{
		Columns: types.ListNull(columnEntryType), FieldIDs: types.MapNull(types.Int64Type),
		UnmanagedColumns: none, IdentifierColumns: none, PartitionBy: none, SortBy: none,
		UserProperties: types.MapNull(types.StringType), ServerProperties: types.MapNull(types.StringType),
	}
	m.setName(name)
	return m
}

// unread reports whether a state has only the table's name, as after an import.
func (m *tableModel) unread() bool { return m.FieldIDs.IsNull() }

// borrowed reports whether the resource manages only settings of a table that is another's to make and drop.
func (m *tableModel) borrowed() bool { return m.Columns.IsNull() && !m.unread() }

// name is nil until it is known.
func (m *tableModel) name() dotted.Name {
	if !tfkit.Known(m.Namespace, m.Name) {
		return nil
	}
	return append(tfkit.Strings(m.Namespace), m.Name.ValueString())
}

func (m *tableModel) setName(name dotted.Name) {
	m.ID, m.Namespace, m.Name = types.StringValue(name.String()), tfkit.StringList(name[:len(name)-1]), types.StringValue(name[len(name)-1])
}

func (m *tableModel) identity() tableIdentity { return tableIdentity{m.Namespace, m.Name} }

func (m *tableModel) subject() plancheck.Subject {
	return plancheck.Subject{Table: m.UUID.ValueString()}
}

// columns returns the entries without their unknown values, and the keys that had one.
// An unknown entry, or an unknown list, counts as an unknown name.
func (m *tableModel) columns() (columns []evolve.Column, unknown map[string]bool) {
	unknown = map[string]bool{}
	if m.Columns.IsUnknown() {
		unknown[evolve.KeyName] = true
	}
	for _, element := range m.Columns.Elements() {
		entry, _ := element.(types.Map)
		if entry.IsUnknown() {
			unknown[evolve.KeyName] = true
		}
		column := evolve.Column{}
		for key, value := range entry.Elements() {
			switch text, _ := value.(types.String); {
			case text.IsUnknown() && key == evolve.KeyDoc:
				column[key] = schema.UnknownText // no rule depends on a doc
			case text.IsUnknown():
				unknown[key] = true
			case !text.IsNull():
				column[key] = text.ValueString()
			}
		}
		columns = append(columns, column)
	}
	return columns, unknown
}

func (m *tableModel) setColumns(columns []evolve.Column) {
	entries := make([]attr.Value, len(columns))
	for i, column := range columns {
		entries[i] = tfkit.StringMap(column)
	}
	m.Columns = types.ListValueMust(columnEntryType, entries)
}

func (m *tableModel) fieldIDs() map[string]int {
	values := m.FieldIDs.Elements()
	ids := make(map[string]int, len(values))
	for path, value := range values {
		id, _ := value.(types.Int64)
		ids[path] = int(id.ValueInt64())
	}
	return ids
}

// setFieldIDs leaves only the new ids unknown. A wholly unknown map would print every field as removed.
func (m *tableModel) setFieldIDs(ids map[string]int) {
	values := make(map[string]attr.Value, len(ids))
	for path, id := range ids {
		values[path] = types.Int64Value(int64(id))
		if id == 0 {
			values[path] = types.Int64Unknown()
		}
	}
	m.FieldIDs = types.MapValueMust(types.Int64Type, values)
}

func (m *tableModel) owned(memory evolve.Memory) evolve.Owned {
	columns, _ := m.columns()
	return evolve.Owned{Columns: columns, IDs: m.fieldIDs(), Memory: memory}
}

func (m *tableModel) layout() layout.Layout {
	return layout.Layout{
		Identifiers: tfkit.Strings(m.IdentifierColumns), PartitionBy: tfkit.Strings(m.PartitionBy), SortBy: tfkit.Strings(m.SortBy),
	}
}

func (m *tableModel) setLayout(l layout.Layout) {
	m.IdentifierColumns, m.PartitionBy, m.SortBy = tfkit.StringList(l.Identifiers), tfkit.StringList(l.PartitionBy), tfkit.StringList(l.SortBy)
}

// wanted ties the planned table to the prior one, which is empty on create.
func (m *tableModel) wanted(declared *evolve.Declaration, prior *tableModel, memory evolve.Memory) (evolve.Table, error) {
	var released []dotted.Name
	for _, text := range tfkit.Strings(m.UnmanagedColumns) {
		if path, err := schema.ParsePath(text); err == nil { // the validator reports the others
			released = append(released, path)
		}
	}
	owned, letsGo := prior.owned(memory), m.Columns.IsNull() && !prior.Columns.IsNull()
	if letsGo {
		owned = evolve.Owned{}
	}
	target, err := declared.Match(owned, released)
	want := evolve.Table{
		Target: target, Layout: m.layout(),
		Consent: evolve.Consent{
			Drop: m.AllowColumnDrop.ValueBool(), NotNull: m.AllowNotNull.ValueBool(), DatePromotion: m.AllowDatePromotion.ValueBool(),
		},
		Properties: tfkit.StringsByKey(m.UserProperties), OldProperties: tfkit.StringsByKey(prior.UserProperties),
	}
	// Ask only for what differs from the state, or the apply could silently undo a change made since the plan.
	if !m.FormatVersion.Equal(prior.FormatVersion) {
		want.Version = int(m.FormatVersion.ValueInt64())
	}
	if !m.Location.Equal(prior.Location) {
		want.Location = m.Location.ValueString()
	}
	if !memory.Imported && !letsGo {
		want.Layout = want.Replacing(prior.layout())
	}
	return want, err
}

// observe fills what the plan left unknown from the applied table.
func (m *tableModel) observe(tbl *table.Table, owned evolve.Owned) {
	m.UUID = types.StringValue(connection.UUID(tbl))
	m.setFieldIDs(owned.IDs)
	if m.Location.IsUnknown() {
		m.Location = types.StringValue(tbl.Location())
	}
	if m.FormatVersion.IsUnknown() {
		m.FormatVersion = types.Int64Value(int64(tbl.Metadata().Version()))
	}
	if m.ServerProperties.IsUnknown() {
		m.ServerProperties = steadyProperties(tbl)
	}
}

// refresh brings the state up to date with the table. An unread one takes all its columns.
func (m *tableModel) refresh(tbl *table.Table, memory evolve.Memory) (evolve.Memory, error) {
	meta := tbl.Metadata()
	before := m.owned(memory)
	var now evolve.Owned
	if m.unread() {
		now = evolve.Import(meta)
		m.setLayout(layout.Of(meta))
	} else {
		var err error
		now, err = before.Refresh(meta.CurrentSchema())
		if err != nil {
			return memory, err
		}
		now.Imported = false
		m.setLayout(m.layout().Refresh(meta))
	}
	if m.unread() || !slices.EqualFunc(before.Columns, now.Columns, maps.Equal) || !maps.Equal(before.IDs, now.IDs) {
		m.setColumns(now.Columns)
		m.setFieldIDs(now.IDs)
	}
	m.UUID, m.FormatVersion = types.StringValue(connection.UUID(tbl)), types.Int64Value(int64(meta.Version()))
	if m.Location.IsNull() || !evolve.SameLocation(m.Location.ValueString(), meta.Location()) {
		m.Location = types.StringValue(meta.Location())
	}
	m.UserProperties, m.ServerProperties = presentProperties(m.UserProperties, meta.Properties()), steadyProperties(tbl)
	return now.Memory, nil
}

// presentProperties has the table's values of the managed keys. A key set to null is not managed.
func presentProperties(managed types.Map, live map[string]string) types.Map {
	if managed.IsNull() {
		return managed
	}
	values := managed.Elements()
	for key := range tfkit.StringsByKey(managed) {
		if text, ok := live[key]; ok {
			values[key] = types.StringValue(text)
		} else {
			delete(values, key)
		}
	}
	return types.MapValueMust(types.StringType, values)
}

// steadyProperties leaves out the properties that change with columns and branches.
func steadyProperties(tbl *table.Table) types.Map {
	properties := maps.Clone(tbl.Properties())
	maps.DeleteFunc(properties, func(key, _ string) bool {
		return key == table.DefaultNameMappingKey || strings.HasPrefix(key, "terraform.")
	})
	return tfkit.StringMap(properties)
}

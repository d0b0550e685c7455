package sink

import (
	"reflect"
	"slices"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/debezium"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/eventjson"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/render"
)

// The options that mean the same in every log that has them.
const (
	FormatOption  = "format"
	SchemasOption = "schemas"
	restateOption = "restate_on_schema_change"
)

// RestateAttribute is the option that LogRebuildReason heeds.
var RestateAttribute = Attribute{
	Name: restateOption, Bool: true,
	Description: "When a column is renamed, dropped or changed, the sync appends an update of every row that this alters, " +
		"so that a replay gives the table. " +
		"Set `false` to have the earlier events of a sync with a key keep the columns of their day.",
}

// Debezium reports whether events have Debezium's format. Updates then carry their old rows,
// and the rows and ids that a Scan gives are those of render.NewConnectEncoder.
func (l Layout) Debezium() bool { return l.Options[FormatOption] == debezium.Name }

// Schemas reports whether each event carries the schema of its rows.
func (l Layout) Schemas() bool { return l.Options[SchemasOption] == "true" }

// LogRebuildReason is the RebuildReason of a log.
func LogRebuildReason(old, next Layout) string {
	if next.Debezium() && render.KeyLabel(old.Shape) != render.KeyLabel(next.Shape) {
		return "an identifier column has another name or type, and both are part of each key"
	}
	was, now := old.Shape.Spec, next.Shape.Spec
	sameFields := slices.Equal(was.Fields, now.Fields) && reflect.DeepEqual(was.Aliases, now.Aliases)
	if next.Options[restateOption] == "false" && next.Keyed() && sameFields {
		return ""
	}
	return old.RowsDiffer(next)
}

// HeldOf is an event that a log has read back.
func HeldOf(event eventjson.Parsed) Held {
	held := Held{Op: event.Op, Version: event.Version, Row: event.Row}
	if event.ID != nil {
		held.Keyed, held.ID = true, *event.ID
	}
	return held
}

package ref

import (
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	"github.com/lakeform/terraform-provider-iceberg/internal/catalog/lake"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/tfkit"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

// These convert between attributes and the values of refs. They ignore the parsers'
// errors because the validators here have refused such text already.

func validRefName() validator.String {
	return tfkit.ParsedBy("the name of a branch or tag", refs.ParseName)
}
func validSnapshotID() validator.String { return tfkit.ParsedBy("a snapshot id", refs.ParseID) }
func validRefTime() validator.String    { return tfkit.ParsedBy("an RFC 3339 time", refs.ParseTime) }
func validRefAge() validator.String     { return tfkit.ParsedBy("a positive duration", refs.ParseAge) }

func ageValue(ms int64) types.String {
	if ms == 0 {
		return types.StringNull()
	}
	return types.StringValue(refs.FormatAge(ms))
}

func ageOf(value types.String) int64 {
	ms, _ := refs.ParseAge(value.ValueString())
	return ms
}

func keepCountValue(n int64) types.Int64 {
	if n == 0 {
		return types.Int64Null()
	}
	return types.Int64Value(n)
}

// pointAttribute is one of the attributes that can name a snapshot.
type pointAttribute struct {
	name  string
	value types.String
}

// pointOf reads whichever of the attributes are set. An unknown one gives a pending point.
func pointOf(snapshot, ref, at pointAttribute) refs.Point {
	for _, attribute := range []pointAttribute{snapshot, ref, at} {
		if attribute.value.IsUnknown() {
			return refs.Point{Attribute: attribute.name}.Pin(refs.Pending)
		}
	}
	switch {
	case !snapshot.value.IsNull():
		return refs.Point{Attribute: snapshot.name, Ref: ref.value.ValueStringPointer()}.Pin(tfkit.SnapshotID(snapshot.value))
	case !ref.value.IsNull():
		return refs.Point{Attribute: ref.name, Ref: ref.value.ValueStringPointer()}
	case !at.value.IsNull():
		parsed, _ := refs.ParseTime(at.value.ValueString())
		return refs.Point{Attribute: at.name, Time: &parsed}
	}
	return refs.Point{}
}

// tableName is nil until the attribute is known.
func tableName(attribute types.String) dotted.Name {
	name, _ := lake.ParseTable(attribute.ValueString())
	return name
}

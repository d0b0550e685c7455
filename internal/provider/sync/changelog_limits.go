package sync

import (
	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/render"
)

const duplicateKeys = "duplicate_keys"

var countNames = map[changelog.Op]string{changelog.Insert: "inserted", changelog.Update: "updated", changelog.Delete: "deleted"}

func limitsAttribute() schema.Attribute {
	return schema.MapAttribute{
		Optional: true, ElementType: types.Int64Type,
		Validators: []validator.Map{
			mapvalidator.KeysAre(stringvalidator.OneOf("inserted", "updated", "deleted", duplicateKeys)),
			mapvalidator.ValueInt64sAre(int64validator.AtLeast(0)),
		},
		MarkdownDescription: "The most that each of `inserted`, `updated`, `deleted` and `duplicate_keys` may be. Null is no limit.",
	}
}

// examples keeps the first rows behind each count that has a limit.
type examples struct {
	limits map[string]*int64
	rows   map[string][]string
}

func (x *examples) add(chunk *changelog.Chunk) {
	const most = 3
	var rows *render.Rows
	note := func(count string, event changelog.Event) {
		if x.limits[count] == nil || len(x.rows[count]) == most {
			return
		}
		if rows == nil {
			rows = render.NewEncoder(chunk.Shape, false).Bind(chunk.Columns)
		}
		x.rows[count] = append(x.rows[count], render.Excerpt(rows.AppendRow(nil, int(event.Row))))
	}
	for i := 0; i < len(chunk.Events) && len(x.limits) > 0; i++ {
		event := chunk.Events[i]
		note(countNames[event.Op], event)
		if event.Repeated {
			note(duplicateKeys, event)
		}
	}
}

// over keeps the rows of only the counts that pass their limits, so that an audit which passes puts none in the state.
func (x *examples) over(stats changelog.Stats) map[string][]string {
	failed := map[string][]string{}
	for name, count := range map[string]int64{
		"inserted": stats.Inserted, "updated": stats.Updated, "deleted": stats.Deleted, duplicateKeys: stats.RepeatedKeys,
	} {
		if limit := x.limits[name]; limit != nil && count > *limit {
			failed[name] = x.rows[name]
		}
	}
	return failed
}

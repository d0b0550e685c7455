package ref

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/iceberg-go/table"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
	"github.com/lakeform/terraform-provider-iceberg/internal/catalog/lake"
	"github.com/lakeform/terraform-provider-iceberg/internal/history/merge"
	"github.com/lakeform/terraform-provider-iceberg/internal/history/publish"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/connection"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/tfkit"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

// loadRefs indexes the table that a table attribute names.
func loadRefs(ctx context.Context, c *connection.Connection, attribute types.String) (*refs.Table, error) {
	tbl, err := c.LoadTable(ctx, attribute)
	if err != nil {
		return nil, refTableFault(tableName(attribute), err)
	}
	return c.View(tbl), nil
}

// tableToDropFrom is the table that a destroy takes a ref from, or nil. A table whose name
// went to another, as a rebuilt table's does, keeps its refs: it is now an archive.
func tableToDropFrom(ctx context.Context, c *connection.Connection, m *refModel, diags *diag.Diagnostics) *table.Table {
	tbl, err := c.Locate(ctx, m.table(), m.TableUUID.ValueString())
	if tfkit.Failed(diags, err) || tbl == nil {
		return nil
	}
	if named, err := c.Cached(ctx, m.table()); err == nil && connection.UUID(named) != connection.UUID(tbl) {
		archive := dotted.Name(tbl.Identifier())
		diags.AddWarning(fmt.Sprintf("%s stays on %s", m.Name, archive), fmt.Sprintf(
			"The table was renamed, and %s is now another table. The ref is left on %s, and is no longer managed there.", m.table(), archive))
		return nil
	}
	return tbl
}

// refTableFault blames the table attribute if it names no Iceberg table.
func refTableFault(name dotted.Name, err error) error {
	switch {
	case errors.Is(err, lake.ErrNotIceberg):
		return refs.ErrUnsupported.Errorf("%s is a view, or a table of another format. "+
			"Only Iceberg tables have branches, tags and snapshots: name one.",
			name).At("table")
	case connection.IsGone(err):
		return fault.Blame("table", err)
	}
	return err
}

// planOnRefs runs a plan's checks on the table that an attribute will name once the run's
// renames are done. It reports false, and runs nothing, if that table can't be read yet.
func planOnRefs(ctx context.Context, c *connection.Connection, attribute types.String, check func(*refs.Table) error) (bool, error) {
	if c.LakeUnknown || attribute.IsUnknown() {
		return false, nil
	}
	name, err := lake.ParseTable(attribute.ValueString())
	if err != nil {
		return false, fault.Blame("table", err)
	}
	if from, arriving := c.Plan.Table(name).Arrival(); arriving {
		name = from
		if name == nil {
			return false, nil
		}
	}
	// If a branch or snapshot is missing, look again: a job that this apply ran may have made it since the table was cached.
	for _, load := range []func(context.Context, dotted.Name) (*table.Table, error){c.Cached, c.Load} {
		tbl, loadErr := load(ctx, name)
		if loadErr != nil {
			return false, refTableFault(tableName(attribute), loadErr)
		}
		err = check(c.View(tbl))
		if !errors.Is(err, refs.ErrNoBranch) && !errors.Is(err, refs.ErrNoSnapshot) {
			break
		}
	}
	return true, err
}

// commitRef commits what decide makes of the table as it is then. It returns that
// decision, and the table after the commit.
func commitRef(
	ctx context.Context, c *connection.Connection, name dotted.Name, decide func(*refs.Table) (refs.Decision, error),
) (*refs.Table, refs.Decision, error) {
	job := &publish.Job{Table: name, Decide: decide}
	committed, err := job.Commit(ctx, c)
	if err != nil {
		return nil, refs.Decision{}, refTableFault(name, err)
	}
	return c.View(committed), job.Decision, nil
}

// checkPublish finds a conflict at plan time, and notes in the decision what a merge by rows would change. It writes nothing.
func checkPublish(ctx context.Context, t *refs.Table, request refs.Request, decision refs.Decision) error {
	if decision.Published.Snapshots == 0 || request.Merge != nil && request.Merge.Undecided {
		return nil
	}
	// Even a fast-forward needs the key if a writer commits to the branch before the apply.
	if err := merge.CheckKey(t.Iceberg, request.Merge); err != nil || decision.Rebase == nil {
		return err
	}
	counts, err := new(publish.Writer).Check(ctx, t.Iceberg, decision)
	if err == nil && counts != nil {
		decision.Rebase.ByRows = counts.String()
	}
	return err
}

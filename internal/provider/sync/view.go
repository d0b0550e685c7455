package sync

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/decide"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/record"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/connection"
	"github.com/lakeform/terraform-provider-iceberg/internal/provider/tfkit"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

var views = tfkit.Private[syncView]{Key: "sync", Version: 2} // version 1 lacks Awaited

// syncView is what a refresh saw. It is kept in private state, so that the plan which
// Terraform makes again during the apply rests on the same facts as the first.
type syncView struct {
	TableUUID string `json:"table_uuid"`
	// Head is nil if the table or branch is gone, or the table is another.
	Head  *refs.ID `json:"head"`
	Reach refs.ID  `json:"reach"`
	// HasPendingWork means that a catch-up has work even if the branch has not moved.
	HasPendingWork bool `json:"owed"`
	// Lost means that what the sync had built was deleted, and no apply has ordered it again.
	Lost bool `json:"lost"`
	// Missing means that the sync's record is gone, though it had a checkpoint.
	Missing bool `json:"missing,omitempty"`
	// ColumnNameStale means that a name in the definition no longer stands for its column.
	ColumnNameStale bool `json:"strayed,omitempty"`
	// Awaited are the changes that wait for an apply to approve them.
	Awaited []string `json:"awaited,omitempty"`
}

// viewAfterApply agrees with the new state, so that a plan without a refresh is empty.
func viewAfterApply(m *syncModel, stored record.Record) syncView {
	head := tfkit.SnapshotID(m.Synced)
	view := syncView{TableUUID: stored.Definition.TableUUID, Reach: head}
	if m.runs() {
		view.Head = &head
	}
	return view
}

// needsCheckpoint reports whether starting again would give readers something other than going on would.
// A log's readers would miss the deletes since, and a sync that began late would miss changes.
// With catch_up_on_apply off, a worker may have synced since the state was written.
func needsCheckpoint(m *syncModel, run *syncRun) bool {
	imported := m.Table.IsNull()
	mayHaveSynced := !m.Synced.IsNull() || !m.CatchUp.ValueBool()
	return !imported && mayHaveSynced && (run.id.Kind.Traits.Log || m.Start.ValueString() != string(record.StartExport))
}

func lostCheckpoint(id string) error {
	return decide.ErrExpired.Errorf("%s has lost its checkpoint: the state has the sync, but the sink has no record of it. "+
		"Starting again would hide changes from those who have read it. "+
		`Restore the record, and keep a folder where it outlives this machine. `+
		`To start again with every row, set on_expired_checkpoint = "resync".`, id).At("on_expired_checkpoint")
}

// view looks at a sync. What is wrong with it is left for the plan to say, which knows the new configuration.
func (r *syncResource) view(ctx context.Context, run *syncRun, stored record.Record) (syncView, error) {
	definition, progress := stored.Definition, stored.Progress
	view := syncView{TableUUID: definition.TableUUID, Reach: progress.Reach(), HasPendingWork: progress.Unfinished()}
	err := run.Inspect(ctx, stored)
	if err != nil && !errors.Is(err, sink.ErrForeign) && !errors.Is(err, sink.ErrGone) {
		return view, err
	}
	view.Lost = err != nil && stored.Lost != progress.Generation

	name, err := run.TableName(stored)
	if err != nil {
		return view, err
	}
	t, err := r.tableFor(ctx, name, stored)
	if connection.IsGone(err) || (err == nil && t.UUID() != definition.TableUUID) {
		return view, nil
	} else if err != nil {
		return view, err
	}
	if head, err := t.Head(definition.Branch); err == nil {
		view.Head = &head
	}
	s := run.Situation(stored, t)
	reason, err := s.RebuildReason()
	view.ColumnNameStale = s.CheckNames() != nil
	view.Awaited = run.awaited(ctx, s)
	view.HasPendingWork = view.HasPendingWork || view.ColumnNameStale || len(view.Awaited) > 0 || reason != "" || err != nil
	return view, nil
}

// checkOwner refuses a live record that follows neither the table that the state knows, nor any of this catalog's.
// The provider has then been pointed at another environment's sink.
func (r *syncResource) checkOwner(ctx context.Context, run *syncRun, before syncView, stored record.Record) error {
	if before.TableUUID == "" || before.TableUUID == stored.Definition.TableUUID || stored.Stopped {
		return nil
	}
	name, err := run.TableName(stored)
	if err != nil {
		return err
	}
	t, err := r.tableFor(ctx, name, stored)
	if connection.IsGone(err) || err == nil && t.UUID() != stored.Definition.TableUUID {
		return run.Taken(stored)
	}
	return err
}

// checkStale refuses to fill a sink from another checkpoint, table or column than the plan knew of.
func (r *syncResource) checkStale(
	ctx context.Context, run *syncRun, before syncView, definition record.Definition, tbl *table.Table,
) (pipeline.Arrival, error) {
	stored, _, err := run.Load(ctx)
	if errors.Is(err, sink.ErrNoSync) {
		if definition.OnExpired != record.Resync && (run.id.Kind.Traits.Log || definition.Start != record.StartExport) {
			return 0, lostCheckpoint(run.ID())
		}
		return pipeline.Resynced, nil
	}
	if err == nil {
		err = r.checkOwner(ctx, run, before, stored)
	}
	if _, evolves := r.Plan.Table(tableOf(definition)).SchemaAfter(nil); err != nil || evolves || before.Head == nil ||
		stored.Definition.Table != definition.Table {
		return pipeline.Updated, err
	}
	const wayOut = "The sink is as it was. Plan again, with a refresh."
	if connection.UUID(tbl) != before.TableUUID {
		return 0, connection.ErrTableReplaced.Errorf("%s is no longer the table that the plan saw: it was dropped and made again. %s",
			definition.Table, wayOut).At("table")
	}
	for _, change := range run.awaited(ctx, run.Situation(stored, decide.View(tbl))) {
		if !slices.Contains(before.Awaited, change) {
			return 0, sink.ErrWaiting.Errorf("%s The plan did not show that. %s", change, wayOut)
		}
	}
	stored.Definition = definition
	if err := run.Situation(stored, decide.View(tbl)).CheckNames(); errors.Is(err, decide.ErrOtherColumn) && !before.ColumnNameStale {
		return 0, decide.ErrOtherColumn.Advise(err, "\n\nThis has happened since the plan. "+wayOut)
	}
	return pipeline.Updated, nil
}

// tableFor shares the plan's load of a table, unless a worker has got ahead of that.
func (r *syncResource) tableFor(ctx context.Context, name dotted.Name, stored record.Record) (*decide.Table, error) {
	tbl, err := r.Cached(ctx, name)
	if err == nil && stored.Exists() && !decide.View(tbl).Covers(stored.Progress) {
		tbl, err = r.Load(ctx, name)
	}
	if err != nil {
		return nil, err
	}
	return decide.View(tbl), nil
}

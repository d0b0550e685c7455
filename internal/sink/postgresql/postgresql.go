// Package postgresql is the sink that keeps a PostgreSQL table equal to an Iceberg table.
//
// Writers copy events into a staging table, each flush under a number of its own. One transaction
// then moves the records of a group and merges the flushes that they name. So readers see only
// states that the catalog showed, and a writer that has lost its lease can change nothing.
//
// The database is the application's. A lock that would stop its readers is waited for only briefly,
// and is held in a transaction that does nothing long.
package postgresql

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

var (
	_ sink.Advisor    = (*Sink)(nil)
	_ sink.Preparer   = (*Sink)(nil)
	_ sink.Judge      = (*Sink)(nil)
	_ sink.Assessor   = (*Sink)(nil)
	_ sink.KeyCounter = (*Sink)(nil)
	_ sink.Grouper    = (*Sink)(nil)
)

// Sink is one table.
type Sink struct {
	*database
	schema, name string
}

// state is the sink's part of the record.
type state struct {
	// Columns are those that the table has, from the Iceberg table Source.
	Columns columns `json:"columns,omitempty"`
	Source  string  `json:"source,omitempty"`
	// FormerKey names the columns that tell rows apart until a rebuild has filled in a new key.
	FormerKey []string `json:"former_key,omitempty"`
	// Staged are the flushes that have not been merged.
	Staged []sink.Receipt `json:"staged,omitempty"`
}

func (s state) encode() sink.State {
	text, _ := json.Marshal(s) // plain values
	return text
}

func stateOf(target sink.Target) (s state, err error) {
	if len(target.State) > 0 {
		err = json.Unmarshal(target.State, &s)
	}
	return s, err
}

func (s *Sink) table() string { return quote(s.schema, s.name) }

// ID implements sink.Sink.
func (s *Sink) ID() string { return idPrefix + dotted.Name{s.schema, s.name}.String() }

// Traits implements sink.Sink.
func (*Sink) Traits() sink.Traits { return Kind.Traits }

// Check implements sink.Judge.
func (*Sink) Check(next sink.Layout, _ sink.Options) error {
	all, err := columnsOf(next.Shape)
	if err != nil {
		return err
	}
	size := all.fixedSize(func(i int) bool { return all[i].isRequired(next.Shape) })
	if size > largestRow {
		return ErrColumn.Errorf("The required columns take %d bytes of each row, and PostgreSQL has room for %d. Choose fewer with fields.",
			size, largestRow).At("fields")
	}
	return nil
}

// Inspect implements sink.Sink.
func (s *Sink) Inspect(ctx context.Context, target sink.Target) error {
	var exists, own bool
	err := s.look(ctx, func(db querier) (err error) {
		exists, own, err = s.find(ctx, db)
		return err
	})
	switch {
	case err != nil:
		return s.explain(ctx, "looking for the table", err)
	case exists && !own && !adopts(target.Options):
		return s.foreign()
	case !exists && target.Phase > sink.Filling:
		return s.gone()
	default:
		return nil
	}
}

// Prepare implements sink.Preparer. The record's revision is all the fence that it needs.
func (s *Sink) Prepare(ctx context.Context, target sink.Target) error {
	st, err := s.stageOf(target)
	if err != nil {
		return err
	}
	var hasStage, hasNewKey, isOld bool
	err = s.look(ctx, func(db querier) error {
		return db.QueryRow(ctx, "SELECT to_regclass($2) IS NOT NULL, to_regclass($3) IS NOT NULL, "+
			"EXISTS (SELECT "+s.stages()+" AND "+hasOldMark+")",
			s.schema, st.table(), quote(s.schema, s.newKeyIndex())).Scan(&hasStage, &hasNewKey, &isOld)
	})
	if err == nil && isOld {
		err = s.upgrade(ctx)
	}
	if err == nil && !hasStage {
		err = s.createStage(ctx, st)
	}
	if err == nil && hasNewKey && target.Phase > sink.Filling && target.Keyed() {
		err = s.promoteKey(ctx, st.columns.key())
	}
	return s.explain(ctx, "preparing "+s.table(), err)
}

// Drop implements sink.Sink. An adopted table stays, with its rows.
func (s *Sink) Drop(ctx context.Context) error {
	return sink.Patiently(ctx, func() error {
		return s.explain(ctx, "dropping "+s.table(), s.rows.transact(ctx, func(tx pgx.Tx) error { return s.drop(ctx, tx) }))
	}, nil)
}

func (s *Sink) drop(ctx context.Context, tx pgx.Tx) error {
	_, own, err := s.find(ctx, tx)
	if err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, "DELETE FROM "+s.recordTable()+" WHERE name = $1", s.name); err != nil {
		return err
	}
	stages, err := s.listStages(ctx, tx, "true")
	for _, st := range stages {
		if err == nil {
			err = st.drop(ctx, tx)
		}
	}
	if err != nil || !own {
		return err
	}
	err = lockDefinition(ctx, tx, s.table())
	if err == nil {
		err = runAndCommit(ctx, tx, "DROP TABLE "+s.table())
	}
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Code == hasDependents {
		return sink.ErrInvalid.Errorf("PostgreSQL can't drop %s: %s. The sync has stopped, and its rows are still there. "+
			"Drop what depends on the table, and apply again. To keep the table, apply force_destroy = false first.",
			s.table(), failure.Detail).At("force_destroy")
	}
	return err
}

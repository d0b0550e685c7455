// Package postgresql is the sink that keeps a PostgreSQL table equal to an Iceberg table.
//
// Writers copy events into a staging table, each flush under a number of its own. One
// transaction then moves the record and merges the flushes that it names. So readers see
// whole batches, and a writer that has lost its lease can change nothing.
package postgresql

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

var _ sink.Advisor = (*Sink)(nil)

// ownerMark is a constraint that checks nothing. It shows that a sync made a table, and outlasts a dump and restore.
const ownerMark = "made_by_iceberg_sync"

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
	// Staged are the flushes of an unfinished batch.
	Staged []sink.Receipt `json:"staged,omitempty"`
}

func stateOf(target sink.Target) (s state, err error) {
	if len(target.State) > 0 {
		err = json.Unmarshal(target.State, &s)
	}
	return s, err
}

func (s *Sink) table() string { return quote(s.schema, s.name) }

// ID implements sink.Sink.
func (s *Sink) ID() string { return Kind.Name + ":" + dotted.Name{s.schema, s.name}.String() }

// Traits implements sink.Sink.
func (*Sink) Traits() sink.Traits { return Kind.Traits }

// Check implements sink.Sink.
func (*Sink) Check(next sink.Layout, _ sink.Options) error {
	_, err := columnsOf(next.Shape)
	return err
}

// Advise implements sink.Advisor.
func (s *Sink) Advise(old *sink.Layout, next sink.Layout) []string {
	now, _ := columnsOf(next.Shape) // Check has seen both
	statements := []string{"CREATE TABLE " + s.table() + " (\n  " + strings.Join(now.definitions(), ",\n  ") + "\n)"}
	if old != nil {
		was, _ := columnsOf(old.Shape)
		change := s.alter(was, now, old.TableUUID == next.TableUUID)
		statements = slices.Concat(change.before, change.after)
	}
	if len(statements) == 0 {
		return nil
	}
	return []string{"The sync will run these statements:\n\n" + strings.Join(statements, ";\n") + ";"}
}

// querier is a pool or a transaction.
type querier interface {
	Exec(ctx context.Context, statement string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, query string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, query string, args ...any) pgx.Row
}

// queryTexts runs a query that returns one column of text.
func queryTexts(ctx context.Context, db querier, query string, args ...any) ([]string, error) {
	rows, _ := db.Query(ctx, query, args...) // the rows hold its error
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// exists reports whether the table is there, and refuses one that no sync made.
func (s *Sink) exists(ctx context.Context, db querier) (bool, error) {
	var own bool
	err := db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND conname = $3)
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 AND relname = $2`, s.schema, s.name, ownerMark).Scan(&own)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return false, nil
	case err == nil && !own:
		return true, sink.ErrForeign.Errorf("PostgreSQL already has %s, which no sync created, and it has been left as it is. "+
			"Choose another name, or drop it first.", s.table()).At("postgresql")
	default:
		return true, err
	}
}

func (s *Sink) gone() error {
	return sink.ErrGone.Errorf("The table %s was dropped. Run terraform apply to rebuild it.", s.table())
}

// Inspect implements sink.Sink.
func (s *Sink) Inspect(ctx context.Context, target sink.Target) error {
	pool, err := s.records()
	if err != nil {
		return err
	}
	exists, err := s.exists(ctx, pool)
	if err == nil && !exists && target.Phase > sink.Filling {
		return s.gone()
	}
	return explain(ctx, "looking for the table", err)
}

// Prepare implements sink.Sink. The record's revision is all the fence that it needs.
func (s *Sink) Prepare(ctx context.Context, target sink.Target) error {
	st, err := s.stageOf(target)
	if err != nil {
		return err
	}
	pool, err := s.records()
	if err != nil {
		return err
	}
	return explain(ctx, "creating the staging table", createOnce(ctx, pool, st.definition()))
}

// transact runs work in a transaction. A process that stalls in one must not hold its locks for long.
func (s *Sink) transact(ctx context.Context, doing string, work func(pgx.Tx) error) error {
	pool, err := s.rows()
	if err != nil {
		return err
	}
	begin := pgx.TxOptions{BeginQuery: "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '10s'; " +
		"SET LOCAL lock_timeout = '30s'; SET LOCAL extra_float_digits = 3"}
	return explain(ctx, doing, pgx.BeginTxFunc(ctx, pool, begin, work))
}

// Drop implements sink.Sink.
func (s *Sink) Drop(ctx context.Context) error {
	return s.transact(ctx, "dropping "+s.table(), func(tx pgx.Tx) error {
		exists, err := s.exists(ctx, tx)
		if err == nil && exists {
			_, err = tx.Exec(ctx, "DROP TABLE "+s.table())
		}
		if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Code == hasDependents {
			return sink.ErrInvalid.Errorf("PostgreSQL can't drop %s: %s. The sync has stopped, and its rows are still there. "+
				"Drop what depends on the table, and apply again. To keep the table, apply force_destroy = false first.", s.table(), failure.Detail).At("force_destroy")
		}
		if err == nil || errors.Is(err, sink.ErrForeign) {
			err = s.dropStages(ctx, tx, "")
		}
		if err == nil {
			_, err = tx.Exec(ctx, "DELETE FROM "+quote(s.schema, recordTable)+" WHERE name = $1", s.name)
		}
		return err
	})
}

package postgresql

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// The columns that a staging table has after the row's.
const (
	flushColumn   = ownPrefix + "flush"
	versionColumn = ownPrefix + "version"
	deleteColumn  = ownPrefix + "delete"
)

// stage is the staging table of one generation and one set of columns.
type stage struct {
	schema, name string
	columns      columns
}

func digest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

func (s *Sink) stagePrefix() string { return ownPrefix + "stage_" + digest(s.name) + "_" }

func (s *Sink) stageOf(target sink.Target) (stage, error) {
	all, err := columnsOf(target.Shape)
	return stage{s.schema, s.stagePrefix() + digest(fmt.Sprint(target.Generation, all.definitions())), all}, err
}

func (st stage) table() string { return quote(st.schema, st.name) }

// creation makes the table. An unlogged one is in no publication, so no subscriber needs it.
func (st stage) creation(logged bool) string {
	kind := "UNLOGGED TABLE"
	if logged {
		kind = "TABLE"
	}
	return fmt.Sprintf("CREATE %s %s (%s, %s bigint, %s bigint, %s boolean)",
		kind, st.table(), strings.Join(st.columns.definitions()[:len(st.columns)], ", "), flushColumn, versionColumn, deleteColumn)
}

func (st stage) unlogging() string { return "ALTER TABLE " + st.table() + " SET UNLOGGED" }

// evict ends this role's copies into a staging table. They are those of writers that have lost
// their lease, and one that has stalled would hold its lock for ever.
func (st stage) evict(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, `SELECT pg_terminate_backend(pid) FROM (
		SELECT pid FROM pg_locks JOIN pg_stat_activity USING (pid)
		WHERE relation = to_regclass($1) AND datname = current_database() AND mode = 'RowExclusiveLock'
			AND usename = session_user AND pid <> pg_backend_pid()
		OFFSET 0) writers`, st.table())
	return err
}

// createStage makes a staging table. That of a first export is logged, so that it can become the table,
// unless a publication takes in every new table. One that does so has the table of records.
func (s *Sink) createStage(ctx context.Context, st stage) error {
	var logged bool
	err := s.look(ctx, func(db querier) error {
		return db.QueryRow(ctx, `SELECT to_regclass($1) IS NULL
			AND NOT EXISTS (SELECT FROM pg_publication_tables WHERE schemaname = $2 AND tablename = $3)`,
			s.table(), s.schema, recordTable).Scan(&logged)
	})
	if err != nil {
		return err
	}
	return s.createPrivate(ctx, st.table(), st.creation(logged))
}

// empty removes every row. With many, it truncates unless a backup has the table locked.
func (st stage) empty(ctx context.Context, tx pgx.Tx, many bool) error {
	if many {
		if err := st.evict(ctx, tx); err != nil {
			return err
		}
		done, err := try(ctx, tx, []string{"TRUNCATE " + st.table()}, lockTimeout)
		if done {
			_, err = try(ctx, tx, []string{st.unlogging()}, wrongState) // a publication that names the table forbids it
		}
		if done || err != nil {
			return err
		}
	}
	// A publication forbids it while the table is still logged. No receipt names the rows that stay.
	_, err := try(ctx, tx, []string{"DELETE FROM " + st.table()}, wrongState)
	return err
}

func (st stage) drop(ctx context.Context, tx pgx.Tx) error {
	if err := st.evict(ctx, tx); err != nil {
		return err
	}
	return run(ctx, tx, "SET LOCAL lock_timeout = '2s'", "DROP TABLE IF EXISTS "+st.table()) // long enough for an autovacuum to give way
}

// become changes the staging table into that of other columns, and keeps its rows.
func (st stage) become(ctx context.Context, tx pgx.Tx, next stage) error {
	if st.name == next.name {
		return nil
	}
	if err := st.evict(ctx, tx); err != nil {
		return err
	}
	if err := next.drop(ctx, tx); err != nil { // a late writer may have made it
		return err
	}
	return run(ctx, tx, append(alter(st.columns, next.columns, true).statements(st.table()),
		"ALTER TABLE "+st.table()+" RENAME TO "+quote(next.name))...)
}

// stages ends a query about the sync's staging tables, each as c. Its argument $1 is the schema.
func (s *Sink) stages() string {
	return fmt.Sprintf(`FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE nspname = $1 AND c.relname BETWEEN '%s' AND '%[1]sg' AND c.relkind = 'r'`, s.stagePrefix())
}

// listStages returns the sync's staging tables that meet a condition, without their columns.
func (s *Sink) listStages(ctx context.Context, db querier, condition string) (stages []stage, err error) {
	names, err := queryTexts(ctx, db, "SELECT c.relname "+s.stages()+" AND "+condition, s.schema)
	for _, name := range names {
		stages = append(stages, stage{schema: s.schema, name: name})
	}
	return stages, err
}

// dropOtherStages drops the staging tables of earlier generations. One that a backup has locked
// is left for the next rebuild, and one with the old mark until the table has the new.
func (s *Sink) dropOtherStages(ctx context.Context, tx pgx.Tx, keep stage) error {
	stages, err := s.listStages(ctx, tx, "NOT "+hasOldMark)
	for _, st := range stages {
		if err == nil && st.name != keep.name {
			err = st.evict(ctx, tx)
			if err == nil {
				_, err = try(ctx, tx, []string{"DROP TABLE " + st.table()}, lockTimeout)
			}
		}
	}
	return err
}

// updateBit is set in the flush's number of a staged update, and clear in that of any other event.
const updateBit = 1

// receiptForm is a receipt: the number of its flush, and its counts of events, inserts and deletes.
const receiptForm = "%d:%d:%d:%d"

// flushes sums up some receipts.
type flushes struct {
	// condition is true for their rows of a staging table.
	condition                string
	events, inserts, deletes int64
}

func flushesOf(receipts []sink.Receipt) (f flushes, err error) {
	numbers := make([]string, len(receipts))
	for i, receipt := range receipts {
		var number, events, inserts, deletes int64
		if _, err := fmt.Sscanf(string(receipt), receiptForm, &number, &events, &inserts, &deletes); err != nil {
			return f, fmt.Errorf("the receipt %q is damaged: %w", receipt, err)
		}
		numbers[i] = fmt.Sprint(number, ",", number|updateBit)
		f.events, f.inserts, f.deletes = f.events+events, f.inserts+inserts, f.deletes+deletes
	}
	f.condition = flushColumn + " = ANY ('{" + strings.Join(numbers, ",") + "}'::bigint[])"
	return f, nil
}

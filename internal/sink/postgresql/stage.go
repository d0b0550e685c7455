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

func (st stage) definition() string {
	return fmt.Sprintf("%s (%s, %s bigint, %s bigint, %s boolean, CONSTRAINT %s CHECK (true))",
		st.table(), strings.Join(st.columns.definitions()[:len(st.columns)], ", "), flushColumn, versionColumn, deleteColumn, ownerMark)
}

// evict ends this role's copies into a staging table. They are those of writers that have lost
// their lease, and one that has stalled would hold its lock for ever.
func (st stage) evict(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, `SELECT pg_terminate_backend(pid) FROM (
		SELECT pid FROM pg_locks JOIN pg_stat_activity USING (pid)
		WHERE relation = to_regclass($1) AND datname = current_database() AND mode = 'RowExclusiveLock' AND usename = session_user AND pid <> pg_backend_pid()
		OFFSET 0) writers`, st.table())
	return err
}

// dropStages drops the sync's staging tables, but for one.
func (s *Sink) dropStages(ctx context.Context, tx pgx.Tx, keep string) error {
	names, err := queryTexts(ctx, tx, `SELECT relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE nspname = $1 AND relname BETWEEN $2::name AND ($2 || 'g')::name AND relname <> $3 AND relkind = 'r'`, s.schema, s.stagePrefix(), keep)
	for _, name := range names {
		st := stage{schema: s.schema, name: name}
		if err == nil {
			err = st.evict(ctx, tx)
		}
		if err == nil {
			_, err = tx.Exec(ctx, "DROP TABLE "+st.table())
		}
	}
	return err
}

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
		numbers[i], f.events, f.inserts, f.deletes = fmt.Sprint(number), f.events+events, f.inserts+inserts, f.deletes+deletes
	}
	f.condition = flushColumn + " = ANY ('{" + strings.Join(numbers, ",") + "}'::bigint[])"
	return f, nil
}

package postgresql

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// recordTable holds the records of a schema's syncs.
const recordTable = ownPrefix + "syncs"

// Load implements sink.Sink.
func (s *Sink) Load(ctx context.Context) (record []byte, revision sink.Revision, err error) {
	pool, err := s.records()
	if err != nil {
		return nil, "", err
	}
	var text string
	err = pool.QueryRow(ctx, "SELECT record, revision FROM "+quote(s.schema, recordTable)+" WHERE name = $1", s.name).Scan(&text, &revision)
	if errors.Is(err, pgx.ErrNoRows) || hasCode(err, noTable, noSchema) {
		return nil, "", sink.ErrNoSync.Errorf("The PostgreSQL database has no sync into %s. Check its address, or apply an iceberg_changelog_sync that names the table.", s.table())
	}
	return []byte(text), revision, explain(ctx, "reading the sync's record", err)
}

// Store implements sink.Sink.
func (s *Sink) Store(ctx context.Context, record []byte, at sink.Revision) (revision sink.Revision, err error) {
	pool, err := s.records()
	if err != nil {
		return "", err
	}
	if revision, err = s.store(ctx, pool, record, at); at == "" && hasCode(err, noTable) {
		err = createOnce(ctx, pool, quote(s.schema, recordTable)+" (name text PRIMARY KEY, revision text NOT NULL, record text NOT NULL)")
		if err == nil {
			revision, err = s.store(ctx, pool, record, at)
		}
	}
	return revision, explain(ctx, "writing the sync's record", err)
}

// store makes up a revision, since a number could come again after a transaction is rolled back.
func (s *Sink) store(ctx context.Context, db querier, record []byte, at sink.Revision) (sink.Revision, error) {
	next, table := rand.Text(), quote(s.schema, recordTable)
	statement, args := "INSERT INTO "+table+" VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", []any{s.name, next, string(record)}
	if at != "" {
		statement, args = "UPDATE "+table+" SET revision = $2, record = $3 WHERE name = $1 AND revision = $4", append(args, string(at))
	}
	done, err := db.Exec(ctx, statement, args...)
	if err == nil && done.RowsAffected() == 0 || at != "" && hasCode(err, noTable) {
		return "", sink.ErrConflict
	}
	return sink.Revision(next), err
}

// createOnce makes a table unless it is there, or somebody else is making it.
func createOnce(ctx context.Context, db querier, definition string) error {
	const duplicateTable, duplicateObject = "42P07", "42710"
	if _, err := db.Exec(ctx, "CREATE TABLE IF NOT EXISTS "+definition); !hasCode(err, uniqueViolation, duplicateTable, duplicateObject) {
		return err
	}
	return nil
}

package postgresql

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// merger moves staged events into the table. After its first error it does nothing.
type merger struct {
	*Sink
	tx         pgx.Tx
	stage      stage
	flushes    flushes
	old        state
	sameSource bool
	// strays counts the staged rows that no receipt names.
	strays int64
	err    error
}

func (m *merger) try(work func() error) {
	if m.err == nil {
		m.err = work()
	}
}

func (m *merger) run(ctx context.Context, statements ...string) {
	for _, statement := range statements {
		m.try(func() error {
			_, err := m.tx.Exec(ctx, statement)
			return err
		})
	}
}

// count makes sure that the staging table has every row that was flushed.
func (m *merger) count(ctx context.Context) {
	m.try(func() error {
		var found, all int64
		err := m.tx.QueryRow(ctx, "SELECT count(*) FILTER (WHERE "+m.flushes.condition+"), count(*) FROM "+m.stage.table()).Scan(&found, &all)
		if m.strays = all - found; err == nil && found != m.flushes.events {
			return sink.ErrInvalid.Errorf("%s has %d of the %d rows that were copied into it, so something else has changed it. "+
				"Change rebuild_trigger to start again.", m.stage.table(), found, m.flushes.events).At("rebuild_trigger")
		}
		return err
	})
}

// events is a query for the staged events: all of them with no key, or else each key's last.
func (m *merger) events() string {
	from := " * FROM " + m.stage.table() + " WHERE " + m.flushes.condition
	if key := m.stage.columns.key().names(); key != "" {
		return "(SELECT DISTINCT ON (" + key + ")" + from + " ORDER BY " + key + ", " + versionColumn + " DESC, " + deleteColumn + ") s"
	}
	return "(SELECT" + from + ") s"
}

func (m *merger) insertion() string {
	names := m.stage.columns.names()
	return "INSERT INTO " + m.table() + " AS t (" + names + ") SELECT " + names + " FROM " + m.events() + " WHERE NOT " + deleteColumn
}

func (m *merger) upsert() string {
	all := m.stage.columns
	return m.insertion() + " ON CONFLICT (" + all.key().names() + ") DO UPDATE SET " + all.list("%[1]s = excluded.%[1]s", ", ")
}

func (m *merger) sameKey() string { return m.stage.columns.key().list("t.%[1]s = s.%[1]s", " AND ") }

// rowText is all of a row as one text, which is how rows with no key are told apart.
func (m *merger) rowText(table string) string {
	return "ROW(" + m.stage.columns.list(table+".%s", ", ") + ")::text"
}

// applyEvents merges a batch of changes.
func (m *merger) applyEvents(ctx context.Context) {
	m.try(func() error {
		_, err := m.exists(ctx, m.tx)
		return err
	})
	m.count(ctx)
	keyed := len(m.stage.columns.key()) > 0
	if keyed && m.flushes.deletes > 0 {
		m.run(ctx, "DELETE FROM "+m.table()+" t USING "+m.events()+" WHERE s."+deleteColumn+" AND "+m.sameKey())
	}
	switch {
	case m.flushes.events == m.flushes.deletes:
	case keyed && m.flushes.inserts == m.flushes.events:
		// New keys need neither a sort nor a look for conflicts, which would take as long again.
		names := m.stage.columns.names()
		m.runOrFallBack(ctx, "INSERT INTO "+m.table()+" ("+names+") SELECT "+names+" FROM "+m.stage.table()+" WHERE "+m.flushes.condition, m.upsert())
	case keyed:
		m.run(ctx, m.upsert())
	default:
		m.run(ctx, m.insertion())
	}
	if !keyed && m.flushes.deletes > 0 {
		m.run(ctx, fmt.Sprintf(`DELETE FROM %[1]s WHERE ctid IN (SELECT place FROM (
			SELECT t.ctid AS place, gone.copies, row_number() OVER (PARTITION BY gone.content) AS copy
			FROM %[1]s t JOIN (SELECT %[2]s AS content, count(*) AS copies FROM %[3]s WHERE %[4]s GROUP BY 1) gone ON %[5]s = gone.content
		) matches WHERE copy <= copies)`, m.table(), m.rowText("s"), m.events(), deleteColumn, m.rowText("t")))
	}
	m.emptyStage(ctx)
}

func (m *merger) emptyStage(ctx context.Context) {
	const fewRows = 10_000 // deleting them takes no lock that a stalled writer could hold up
	if m.flushes.events+m.strays <= fewRows {
		m.run(ctx, "DELETE FROM "+m.stage.table())
		return
	}
	m.try(func() error { return m.stage.evict(ctx, m.tx) })
	m.run(ctx, "TRUNCATE "+m.stage.table())
}

// replaceRows makes the staged rows all that the table has.
func (m *merger) replaceRows(ctx context.Context) {
	var exists bool
	m.try(func() (err error) {
		exists, err = m.exists(ctx, m.tx)
		return err
	})
	if !exists {
		m.adoptStage(ctx)
		return
	}
	if m.old.Columns == nil {
		m.try(func() error { return m.readColumns(ctx) })
	}
	m.count(ctx)
	change := m.alter(m.old.Columns, m.stage.columns, m.sameSource)
	if change.rekeys || len(m.stage.columns.key()) == 0 {
		m.run(ctx, "DELETE FROM "+m.table()) // TRUNCATE would show an empty table to a reader with an older snapshot
		if change.rekeys {
			m.try(func() error { return m.dropPrimaryKey(ctx) })
		}
		m.run(ctx, change.before...)
		m.run(ctx, m.insertion())
		m.run(ctx, change.after...)
	} else {
		m.run(ctx, change.before...)
		m.run(ctx, "ANALYZE "+m.stage.table(),
			"DELETE FROM "+m.table()+" t WHERE NOT EXISTS (SELECT FROM "+m.stage.table()+" s WHERE "+m.flushes.condition+" AND NOT "+deleteColumn+" AND "+m.sameKey()+")",
			m.upsert()+" WHERE "+m.rowText("t")+" <> "+m.rowText("excluded"))
	}
	m.emptyStage(ctx)
}

func (m *merger) dropPrimaryKey(ctx context.Context) error {
	names, err := queryTexts(ctx, m.tx, "SELECT conname FROM pg_constraint WHERE conrelid = to_regclass($1) AND contype = 'p'", m.table())
	if err == nil && len(names) > 0 {
		_, err = m.tx.Exec(ctx, "ALTER TABLE "+m.table()+" DROP CONSTRAINT "+quote(names[0]))
	}
	return err
}

// readColumns is for a table whose record was lost. Columns that the sync does not need may be the user's, and stay.
func (m *merger) readColumns(ctx context.Context) error {
	rows, _ := m.tx.Query(ctx, `SELECT attname, format_type(atttypid, atttypmod), coalesce(array_position(conkey, attnum), 0)
		FROM pg_attribute LEFT JOIN pg_constraint ON conrelid = attrelid AND contype = 'p'
		WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, m.table())
	needed := map[string]bool{}
	for _, c := range m.stage.columns {
		needed[c.Name] = true
	}
	var c column
	_, err := pgx.ForEachRow(rows, []any{&c.Name, &c.Type, &c.Key}, func() error {
		if needed[c.Name] || c.Key > 0 {
			m.old.Columns = append(m.old.Columns, c)
		}
		return nil
	})
	return err
}

// adoptStage turns the staging table into the table, which saves copying its rows.
func (m *merger) adoptStage(ctx context.Context) {
	m.try(func() error { return m.stage.evict(ctx, m.tx) })
	m.run(ctx, "LOCK TABLE "+m.stage.table())
	if m.count(ctx); m.strays+m.flushes.deletes > 0 {
		m.run(ctx, "DELETE FROM "+m.stage.table()+" WHERE "+deleteColumn+" OR NOT "+m.flushes.condition)
	}
	m.run(ctx, "ALTER TABLE "+m.stage.table()+" RENAME TO "+quote(m.name))
	if key := m.stage.columns.key().names(); key != "" {
		m.addPrimaryKey(ctx, key)
	}
	m.run(ctx, "ALTER TABLE "+m.table()+" DROP COLUMN "+strings.Join([]string{flushColumn, versionColumn, deleteColumn}, ", DROP COLUMN "))
}

func (m *merger) addPrimaryKey(ctx context.Context, key string) {
	addKey := "ALTER TABLE " + m.table() + " ADD PRIMARY KEY (" + key + ")"
	// Two shards may each have had a row of one key.
	m.runOrFallBack(ctx, addKey, fmt.Sprintf(`DELETE FROM %[1]s WHERE ctid IN (SELECT place FROM (
		SELECT ctid AS place, row_number() OVER (PARTITION BY %[2]s ORDER BY %[3]s DESC) AS copy FROM %[1]s) numbered WHERE copy > 1)`,
		m.table(), key, versionColumn), addKey)
}

// runOrFallBack runs a statement. If that fails on a repeated key, it undoes it and runs the fallback.
func (m *merger) runOrFallBack(ctx context.Context, statement string, fallback ...string) {
	if m.run(ctx, "SAVEPOINT unique_keys"); m.err != nil {
		return
	}
	if m.run(ctx, statement); hasCode(m.err, uniqueViolation) {
		m.err = nil
		m.run(ctx, "ROLLBACK TO unique_keys")
		m.run(ctx, fallback...)
	}
}

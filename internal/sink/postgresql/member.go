package postgresql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// member is one table's part in a commit that shows staged rows.
type member struct {
	*Sink
	// number tells its names in a statement from the other members'.
	number  int
	target  sink.Target
	held    state
	stage   stage
	flushes flushes
	// replaces means that the staged rows are all that the table is to have.
	replaces bool

	// relation is nil if the commit creates the table.
	relation *relation
	// stageRows counts the rows of the staging table, with those that no receipt names.
	stageRows     int64
	stageIsLogged bool
	// nullInKey says, for each part of the key, whether a staged row has a null there.
	nullInKey []bool
	// appends means that the staged rows are inserted with no look at the table.
	appends bool
	// ordered are updates that must come after the others, in this order.
	ordered []update
	// newKey means that the commit has built the index of a new primary key.
	newKey bool
	// grew is the merge's sink.Tally.Grew.
	grew int64
	// failed means that the commit's error is this member's.
	failed bool
}

// members are the tables of one commit.
type members []*member

func (all members) String() string {
	names := make([]string, len(all))
	for i, m := range all {
		names[i] = m.table()
	}
	return strings.Join(names, ", ")
}

func (d *database) newMember(part sink.Part, number int) (m *member, err error) {
	m = &member{Sink: d.open(strings.TrimPrefix(part.ID, idPrefix)), number: number, target: part.Target}
	m.replaces = part.Target.Phase <= sink.Filling
	m.held, err = stateOf(part.Target)
	if err != nil {
		return nil, err
	}
	if part.Target.Phase == sink.New {
		m.held.Staged = nil
	}
	m.stage, err = m.stageOf(part.Target)
	if err != nil {
		return nil, err
	}
	m.flushes, err = flushesOf(slices.Concat(m.held.Staged, part.Commit.Receipts))
	return m, err
}

// each does some work for every member, and notes which one fails.
func (all members) each(work func(*member) error) error {
	for _, m := range all {
		if err := work(m); err != nil {
			m.failed = true
			return err
		}
	}
	return nil
}

// commit moves the staged rows of every member into its table.
func (all members) commit(ctx context.Context, tx pgx.Tx) error {
	if err := all.each(func(m *member) error { return m.survey(ctx, tx) }); err != nil {
		return err
	}
	existing := slices.DeleteFunc(slices.Clone(all), func(m *member) bool { return m.relation == nil })
	err := all.each(func(m *member) error {
		if m.relation == nil {
			return m.create(ctx, tx)
		}
		return nil
	})
	if err == nil {
		err = existing.merge(ctx, tx)
	}
	if err == nil {
		err = existing.each(func(m *member) error { return m.indexKey(ctx, tx) })
	}
	if err != nil {
		return err
	}
	return all.each(func(m *member) error { return m.tidy(ctx, tx) })
}

// survey locks the table against changes of its definition, and looks at it and at the staged rows.
func (m *member) survey(ctx context.Context, tx pgx.Tx) (err error) {
	if _, err := try(ctx, tx, []string{"LOCK " + m.table() + " IN ROW EXCLUSIVE MODE"}, noTable); err != nil {
		return err
	}
	m.relation, err = m.describe(ctx, tx, m.target)
	switch {
	case err != nil:
		return err
	case m.relation == nil && !m.replaces:
		return m.gone()
	case m.relation != nil && !m.relation.Own:
		if err := m.checkAdopted(m.relation, m.stage.columns); err != nil {
			return err
		}
	}
	return m.count(ctx, tx)
}

// count makes sure that the staging table has every row that was flushed. A crash of the server empties it.
func (m *member) count(ctx context.Context, tx pgx.Tx) error {
	key := m.stage.columns.key()
	m.nullInKey = make([]bool, len(key))
	var found int64
	staged := "count(*) FILTER (WHERE " + m.flushes.condition
	selected := []string{"(SELECT relpersistence = 'p' FROM pg_class WHERE oid = to_regclass($1))", "count(*)", staged + ")"}
	results := []any{&m.stageIsLogged, &m.stageRows, &found}
	for i, c := range key {
		selected, results = append(selected, staged+" AND "+quote(c.Name)+" IS NULL) > 0"), append(results, &m.nullInKey[i])
	}
	err := tx.QueryRow(ctx, "SELECT "+strings.Join(selected, ", ")+" FROM "+m.stage.table(), m.stage.table()).Scan(results...)
	if err == nil && found != m.flushes.events {
		return sink.ErrUnstaged.Errorf("%s has %d of the %d rows that were copied into it. The next run copies them again.",
			m.stage.table(), found, m.flushes.events)
	}
	return err
}

// indexKey gives the sync's own table an index for its new key. Reads go on meanwhile.
func (m *member) indexKey(ctx context.Context, tx pgx.Tx) error {
	key, r := m.stage.columns.key(), m.relation
	if !m.replaces || !r.Own || len(key) == 0 || r.index(func(i index) bool { return i.on(key.plainNames()) }) != nil {
		return nil
	}
	name := m.keyIndex()
	m.newKey = !slices.Contains(m.nullInKey, true) && r.index(func(i index) bool { return i.Primary }) == nil
	if m.newKey {
		name = m.newKeyIndex()
	}
	return run(ctx, tx, m.indexing(name, key))
}

// tidy clears away the staged rows.
func (m *member) tidy(ctx context.Context, tx pgx.Tx) error {
	const fewRows = 10_000 // deleting them is quicker than a TRUNCATE
	if m.replaces {
		if err := m.dropOtherStages(ctx, tx, m.stage); err != nil {
			return err
		}
	}
	if m.stageRows == 0 && !m.stageIsLogged {
		return nil
	}
	return m.stage.empty(ctx, tx, m.stageRows > fewRows || m.stageIsLogged)
}

// blame returns the member that an error is about, or nil.
func (all members) blame(err error) *member {
	if err == nil || errors.Is(err, sink.ErrConflict) {
		return nil
	}
	tests := []func(*member) bool{func(m *member) bool { return m.failed || len(all) == 1 }}
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		tests = append(tests,
			func(m *member) bool { return m.schema == failure.SchemaName && m.name == failure.TableName },
			func(m *member) bool { return strings.Contains(failure.Message, `table "`+m.name+`"`) })
	}
	for _, test := range tests {
		if at := slices.IndexFunc(all, test); at >= 0 {
			return all[at]
		}
	}
	return nil
}

// remedy changes what the sync itself made, if that is why valid rows were refused. It reports whether it was.
func (m *member) remedy(ctx context.Context, err error) (bool, error) {
	r, key := m.relation, m.stage.columns.key()
	switch {
	case r == nil || !r.Own:
		return false, nil
	case hasCode(err, nullViolation) && slices.Contains(m.nullInKey, true) && m.droppingPrimaryKey(r, key) != nil:
		return true, m.admitNulls(ctx, r, key)
	case hasCode(err, wrongState) && r.KeyIsIdentity && r.index(func(i index) bool { return i.Primary }) == nil:
		return true, m.alterBriefly(ctx, m.fullIdentity())
	default:
		return false, nil
	}
}

// explainMerge is explain, with what only the staged rows can tell.
func (m *member) explainMerge(ctx context.Context, err error) error {
	doing, key := "changing "+m.table(), m.stage.columns.key()
	switch {
	case errors.Is(err, errSwap):
		return rejected(doing, words(err), "Rows trade values in a circle, which no order of updates allows. "+
			"Make the constraint DEFERRABLE. For a plain index, use ALTER TABLE ... ADD UNIQUE USING INDEX ... DEFERRABLE.")
	case hasCode(err, overLimit) && len(key) > 0:
		var start string
		var size int
		failure := m.rows.transact(ctx, func(tx pgx.Tx) error {
			return tx.QueryRow(ctx, fmt.Sprintf("SELECT left(id, 80), octet_length(id) FROM (SELECT concat_ws('|', %s) AS id FROM %s s "+
				"WHERE NOT %s) ids ORDER BY 2 DESC LIMIT 1", key.names(), m.netEvents(), deleteColumn)).Scan(&start, &size)
		})
		if failure == nil && size > longKey {
			return rejected(doing, words(err), fmt.Sprintf("The longest key has %d bytes, and starts with %q. "+
				"Delete that row, leave it out with filter, or choose other identifier_columns.", size, start))
		}
	}
	return m.explain(ctx, doing, err)
}

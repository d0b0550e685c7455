package postgresql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// atPlace joins a table's changes, as p, to its rows.
const atPlace = "t.ctid = p.place AND t.tableoid = p.rel"

// errSkipped means that a table has had fewer changes than it was given.
var errSkipped = errors.New("some changes were skipped")

// merge changes the rows of all the tables in one statement. PostgreSQL checks foreign keys, and runs their
// cascades, at a statement's end. So they meet only the final rows, whatever cycles the keys have.
//
// It starts with the quickest form of the statement, and takes more care after each failure that care can mend.
func (all members) merge(ctx context.Context, tx pgx.Tx) error {
	busy := slices.DeleteFunc(slices.Clone(all), (*member).idle)
	if len(busy) == 0 {
		return nil
	}
	if err := run(ctx, tx, busy.ready()...); err != nil {
		return err
	}
	var locked, ordered bool
	for {
		err := all.parentsFirst().attempt(ctx, tx)
		collides := hasCode(err, uniqueViolation, exclusionViolation)
		appending := slices.ContainsFunc(busy, func(m *member) bool { return m.appends && m.target.Keyed() })
		switch {
		case err == nil:
			return run(ctx, tx, "SET CONSTRAINTS ALL IMMEDIATE", "SET LOCAL lock_timeout = '"+briefWait+"'")
		case errors.Is(err, errSkipped) && locked:
			return rejected("changing "+all.blame(err).table(), "a trigger or row-level security skipped some of the changes",
				"Let the sync's role change every row.")
		case !errors.Is(err, errSkipped) && (!collides || ordered):
			return err
		}
		if err := run(ctx, tx, "ROLLBACK TO merge"); err != nil {
			return err
		}
		for _, m := range busy {
			m.appends, m.failed = m.appends && !m.target.Keyed(), false
		}
		if collides && appending {
			continue
		}
		// A row that the application updates gets another place. Once the rows are locked, none moves.
		if err := busy.each(func(m *member) error { return m.lockRows(ctx, tx) }); err != nil {
			return err
		}
		locked, ordered = true, collides
		if ordered {
			if err := busy.order(ctx, tx, err); err != nil {
				return err
			}
		}
	}
}

func (m *member) idle() bool { return m.flushes.events == 0 && !m.replaces }

// ready chooses each member's quickest form, and returns the statements that come before a merge.
func (all members) ready() (statements []string) {
	const manyEvents, eventsPerMillisecond, longestWait = 1000, 20, 30_000
	var events int64
	for _, m := range all {
		key := m.stage.columns.key().plainNames()
		// New keys need neither a sort nor a look for their rows, so long as an index refuses one that is not new.
		guard := m.relation.index(func(i index) bool { return i.within(key) && !i.Deferrable })
		guarded := guard != nil && !slices.Contains(m.nullInKey, true)
		m.appends = !m.replaces && m.flushes.inserts == m.flushes.events && (len(key) == 0 || guarded)
		if !m.appends && (m.flushes.events > manyEvents || len(key) > 0 && !guarded) {
			statements = append(statements, "ANALYZE (SKIP_LOCKED) "+m.stage.table()+" ("+flushColumn+", "+deleteColumn+")")
		}
		events += m.flushes.events
	}
	// No reader queues behind a wait for a row. A small merge gives way before PostgreSQL looks for
	// a deadlock, so that the application is not its victim. A large one has more work to lose.
	return append(statements, fmt.Sprintf("SET LOCAL lock_timeout = %d", min(500+events/eventsPerMillisecond, longestWait)))
}

// parentsFirst orders the members so that, outside a cycle, each comes after those that it refers to.
// Foreign keys don't need that, but the application's own triggers may.
func (all members) parentsFirst() (sorted members) {
	seen := map[*member]bool{}
	var visit func(*member)
	visit = func(m *member) {
		if m == nil || seen[m] {
			return
		}
		seen[m] = true
		for _, key := range m.relation.ForeignKeys {
			visit(all.withOID(key.Parent))
		}
		sorted = append(sorted, m)
	}
	for _, m := range all {
		visit(m)
	}
	return sorted
}

func (all members) withOID(oid int64) *member {
	if at := slices.IndexFunc(all, func(m *member) bool { return m.relation.OID == oid }); at >= 0 {
		return all[at]
	}
	return nil
}

// statement is a merge. Its counts are taken in order, and each runs the part of the statement that it reads.
type statement struct {
	parts, counts []string
	// judges are given the counts.
	judges []func(count int64) error
}

func (st *statement) count(query string, judge func(int64) error) {
	st.counts, st.judges = append(st.counts, "(SELECT count(*) FROM "+query+")"), append(st.judges, judge)
}

// attempt runs the merge after a savepoint.
func (all members) attempt(ctx context.Context, tx pgx.Tx) error {
	st, done, own := &statement{}, map[*member]int64{}, map[*member]tally{}
	// each is what one changed row adds to the member's tally.
	change := func(m *member, name, text string, each tally) {
		if text == "" {
			return
		}
		name = fmt.Sprint(name, m.number)
		st.parts = append(st.parts, name+" AS ("+text+" RETURNING 1)")
		st.count(name, func(count int64) error {
			done[m] += count
			own[m] = tally{own[m].lost + count*each.lost, own[m].updated + count*each.updated}
			return nil
		})
	}
	for _, m := range all {
		st.parts = append(st.parts, m.changesName()+" AS MATERIALIZED ("+m.changes()+")")
	}
	all.guardCascades(st)
	// Deletes come first and inserts last, so that a unique value is free before another row takes it.
	for _, m := range slices.Backward(all) {
		change(m, "deleted", m.deletion(), tally{lost: 1})
	}
	for _, m := range all {
		change(m, "updated", m.updating(), tally{updated: 1})
		change(m, "ordered", m.orderedUpdating(), tally{updated: 1})
		change(m, "inserted", m.insertion(), tally{lost: -1})
	}
	for _, m := range all {
		m.countGrowth(st)
		m.guardStrings(st)
		st.count(m.changesName()+m.effective(), func(count int64) error {
			m.failed = count != done[m]
			if m.failed {
				return errSkipped
			}
			return nil
		})
	}

	if err := run(ctx, tx, "SAVEPOINT merge"); err != nil {
		return err
	}
	watches, err := all.watchChains(ctx, tx)
	if err != nil {
		return err
	}
	var counts []int64
	err = tx.QueryRow(ctx, "WITH "+strings.Join(st.parts, ",\n")+" SELECT ARRAY["+strings.Join(st.counts, ", ")+"]").Scan(&counts)
	for i := 0; err == nil && i < len(counts); i++ {
		err = st.judges[i](counts[i])
	}
	for i := 0; err == nil && i < len(watches); i++ {
		err = watches[i].check(ctx, tx, own[watches[i].member])
	}
	return err
}

// countGrowth has a merge set grew.
func (m *member) countGrowth(st *statement) {
	m.grew = -m.flushes.deletes
	if m.flushes.inserts == 0 || m.replaces {
		return
	}
	added := m.changesName() + " p WHERE p.place IS NULL"
	if m.flushes.inserts+m.flushes.deletes < m.flushes.events {
		added = fmt.Sprintf("%s p JOIN %s s ON s.ctid = p.source WHERE p.place IS NULL AND s.%s & %d = 0",
			m.changesName(), m.stage.table(), flushColumn, updateBit)
	}
	st.count(added, func(count int64) error {
		m.grew += count
		return nil
	})
}

func (m *member) changesName() string { return fmt.Sprint("changes", m.number) }

func (m *member) deletes() bool { return m.replaces || m.flushes.deletes > 0 }

func (m *member) deletion() string {
	if !m.deletes() {
		return ""
	}
	return "DELETE FROM " + m.table() + " t USING " + m.changesName() + " p WHERE p.source IS NULL AND " + atPlace
}

// assigned are the columns that an update sets. A loose part of the identity may have got another spelling.
func (m *member) assigned() columns {
	identity := m.identity().plainNames()
	if m.idle() || m.appends || len(identity) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(m.stage.columns), func(c column) bool {
		held, _ := m.relation.column(c.Name)
		return slices.Contains(identity, c.Name) && !held.Loose
	})
}

// assignments is empty if no update can change a row.
func (m *member) assignments() string {
	var texts []string
	for _, c := range m.assigned() {
		texts = append(texts, quote(c.Name)+" = "+m.value(c))
	}
	return strings.Join(texts, ", ")
}

// effective leaves out of the changes those updates that have nothing to set.
func (m *member) effective() string {
	if m.assignments() == "" {
		return " WHERE place IS NULL OR source IS NULL"
	}
	return ""
}

func (m *member) updatingFrom(changes string) string {
	return fmt.Sprintf("UPDATE %s t SET %s FROM %s JOIN %s s ON s.ctid = p.source WHERE %s",
		m.table(), m.assignments(), changes, m.stage.table(), atPlace)
}

func (m *member) updating() string {
	switch {
	case m.assignments() == "":
		return ""
	case len(m.ordered) > 0:
		return m.updatingFrom("(SELECT * FROM " + m.changesName() + " EXCEPT SELECT * FROM " + listUpdates(m.ordered) + ") p")
	default:
		return m.updatingFrom(m.changesName() + " p")
	}
}

func (m *member) orderedUpdating() string {
	if len(m.ordered) == 0 {
		return ""
	}
	return m.updatingFrom(listUpdates(m.ordered))
}

func (m *member) insertion() string {
	if m.flushes.events == m.flushes.deletes {
		return ""
	}
	values := make([]string, len(m.stage.columns))
	for i, c := range m.stage.columns {
		values[i] = m.value(c)
	}
	from := m.changesName() + " p JOIN " + m.stage.table() + " s ON s.ctid = p.source WHERE p.place IS NULL"
	if m.appends {
		from = m.stage.table() + " s WHERE " + m.flushes.condition
	}
	return fmt.Sprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM %s",
		m.table(), m.stage.columns.names(), strings.Join(values, ", "), from)
}

func (m *member) lockRows(ctx context.Context, tx pgx.Tx) error {
	return run(ctx, tx, fmt.Sprintf("WITH p AS MATERIALIZED (%s) SELECT count(*) FROM (SELECT FROM %s t, p "+
		"WHERE %s FOR NO KEY UPDATE OF t) locked",
		m.changes(), m.table(), atPlace))
}

package bench

import (
	"bytes"
	"fmt"
	"path/filepath"

	"github.com/lakeform/terraform-provider-iceberg/internal/test/bench/report"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

// database is a PostgreSQL server with its default settings, and the rows that each contender must put there.
type database struct {
	*bench
	*testbed.Database
	w    *testbed.Workspace
	f    fixture
	psql string
	want string
}

func (b *bench) database(f fixture, from, to int) *database {
	d := &database{bench: b, Database: testbed.StartOwnPostgres(b).NewDatabase(), w: b.workspace(b.register(f)), f: f}
	d.psql = filepath.Join(testbed.Tools(b, "postgresql"), "bin", "psql")
	d.w.Env = append(d.w.Env, "POSTGRESQL_URL="+d.URL, "PSQL="+d.psql)
	var lines, text []byte
	for _, row := range span(from, to) {
		text = orders{seed: b.seed}.appendJSON(text[:0], row)
		_, members, _ := bytes.Cut(text[:len(text)-1], []byte(`"mv":`))
		mv, items, _ := bytes.Cut(members, []byte(`,"items":`))
		lines = fmt.Appendf(lines, "%d\t%s\t%s\n", row.id, mv, items)
	}
	d.w.Write("rows.tsv", string(lines))
	d.copy().run() // the first table to be checked is the measure of the others
	return d
}

// check compares a table with the ready-made rows, and leaves the server with nothing to write.
func (d *database) check(table string) {
	got := d.Query("SELECT count(*), sum(hashtext(t::text)::bigint) FROM " + table + " t")[0]
	if d.want == "" {
		d.want = got
	}
	if got != d.want {
		d.Fatalf("%s has the count and sum %s, want %s", table, got, d.want)
	}
	d.Query("DROP TABLE " + table)
	d.Query("CHECKPOINT")
}

func (d *database) worker() contender {
	d.define(d.w, d.productRuns(), d.f, `postgresql = { table = "app.t${count.index}" }`)
	run := 0
	return contender{product, func() report.Sample {
		table := fmt.Sprint("app.t", run)
		run++
		sample, _ := d.measure(d.w, d.w.Binary, "sync", "postgresql:"+table)
		d.check(table)
		return sample
	}}
}

// peer fills a table like the worker's.
func (d *database) peer(name string, fill func(table string) report.Sample) contender {
	return contender{name, func() report.Sample {
		d.Query("CREATE TABLE app.peer (id bigint PRIMARY KEY, mv jsonb, items jsonb); GRANT ALL ON app.peer TO PUBLIC")
		sample := fill("app.peer")
		d.check("app.peer")
		return sample
	}}
}

func (d *database) copy() contender {
	return d.peer("psql's `\\copy` of the same rows, ready-made", func(table string) report.Sample {
		sample, _ := d.measure(d.w, d.psql, "-X", d.URL, "-c", `\copy `+table+" FROM rows.tsv")
		return sample
	})
}

func exportToPostgreSQL(b *bench) report.Result {
	f := b.loaded()
	d := b.database(f, 0, f.Want.Events)
	return b.race(fmt.Sprintf("Export %s rows to PostgreSQL", count(f.Want.Events)), report.Goal{TimesFaster: 0.8}, d.worker(), d.copy())
}

func appendsToPostgreSQL(b *bench) report.Result {
	commits := b.scaled(500)
	f := b.appended(commits)
	d := b.database(f, rowsPerAppend, (commits+1)*rowsPerAppend)
	return b.race(fmt.Sprintf("Catch up on %s small appends, to PostgreSQL", count(commits)), report.Goal{}, d.worker(),
		d.peer("PyIceberg with batched `INSERT … ON CONFLICT`",
			func(table string) report.Sample { return b.runPeer(d.w, "appends_postgresql", f, table) }))
}

func exportOfGroup(b *bench) report.Result {
	f := b.loaded()
	return b.database(f, 0, f.Want.Events).raceGroup(fmt.Sprintf("Export a group of three tables of %s rows to PostgreSQL",
		count(f.Want.Events)))
}

func appendsToGroup(b *bench) report.Result {
	commits := b.scaled(500)
	d := b.database(b.appended(commits), rowsPerAppend, (commits+1)*rowsPerAppend)
	return d.raceGroup(fmt.Sprintf("Catch a group of three tables up on %s small appends each", count(commits)))
}

// raceGroup has one worker catch up three syncs that are a group, and three that are not.
func (d *database) raceGroup(title string) report.Result {
	const tables = 3
	// Each run has tables of its own, and every other run puts them into a group.
	d.define(d.w, 2*tables*d.productRuns(), d.f, fmt.Sprintf(`postgresql = { table = "app.t${count.index}", `+
		`group = floor(count.index / %d) %% 2 == 0 ? "g${floor(count.index / %[1]d)}" : null }`, tables))
	next := 0
	run := func() report.Sample {
		args := []string{d.w.Binary, "sync"}
		for i := range tables {
			args = append(args, fmt.Sprint("postgresql:app.t", next+i))
		}
		sample, _ := d.measure(d.w, args...)
		for i := range tables {
			d.check(fmt.Sprint("app.t", next+i))
		}
		next += tables
		return sample
	}
	return d.race(title, report.Goal{TimesAsLong: 1.3}, contender{product, run}, contender{"the same three apart", run})
}

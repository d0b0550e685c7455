package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/lakeform/terraform-provider-iceberg/internal/test/bench/report"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

const (
	lineitemKey   = "orderkey,linenumber"
	byLineitemKey = `identifier_columns = ["orderkey", "linenumber"]`
)

// lineitem is TPC-H's table at scale 1, as Trino writes it. DuckDB says what its events must be.
func (b *bench) lineitem() fixture {
	return b.once("lineitem", func(dir string) (f fixture) {
		trino, name := testbed.StartTrino(b), uniqueName()
		trino.Query(fmt.Sprintf("CREATE TABLE iceberg.s.%s WITH (location = 'file://%s') AS SELECT * FROM tpch.sf1.lineitem "+
			"WHERE orderkey <= %d", name, dir, b.scaled(6_000_000)))
		versions, err := filepath.Glob(dir + "/metadata/*.metadata.json")
		testbed.Must(b, err)
		f.Metadata, f.Start = versions[len(versions)-1], "export"
		f.Want = b.digestOfQuery(fmt.Sprintf(`SELECT 'insert' op, r "row" FROM '%s/data/*.parquet' r`, dir))
		return f
	})
}

// digestOfQuery has DuckDB write some events as JSON.
func (b *bench) digestOfQuery(query string) digest {
	out := filepath.Join(b.TempDir(), "events.ndjson")
	defer os.Remove(out)
	testbed.NewWorkspace(b).Python(fmt.Sprintf(`import duckdb; duckdb.sql("""COPY (%s) TO '%s' (FORMAT json)""")`, query, out))
	return b.digestOf(out)
}

// checkParquet is checkAndRemove for Parquet files. It notes their size in the sample.
func (b *bench) checkParquet(contender string, want digest, sample *report.Sample, pattern string) {
	if got := b.digestOfQuery(fmt.Sprintf(`SELECT op, "row" FROM '%s'`, pattern)); got != want {
		b.Fatalf("%s wrote wrong events: got %+v, want %+v", contender, got, want)
	}
	files, err := filepath.Glob(pattern)
	testbed.Must(b, err)
	sample.Wrote = b.size(files...)
	for _, file := range files {
		testbed.Must(b, os.Remove(file))
	}
}

// polars exports a table's files. key has the names of its columns, with commas.
func (b *bench) polars(f fixture, format, key string) contender {
	const name = "Polars writing the same events"
	w, python := testbed.NewWorkspace(b), filepath.Join(testbed.Tools(b, "polars"), "bin", "python")
	files, _ := b.files(f)
	return contender{name, func() report.Sample {
		out := filepath.Join(w.Dir, "peer."+format)
		sample, _ := b.measure(w, append([]string{python, source("polars_peer.py"), format, key, out}, files...)...)
		if format == "parquet" {
			b.checkParquet(name, f.Want, &sample, out)
		} else {
			b.checkAndRemove(name, f.Want, out)
		}
		return sample
	}}
}

// raceToParquet is a race against Polars, and holds the worker's files to the size of Polars'.
func (b *bench) raceToParquet(title string, goal report.Goal, f fixture, key string) report.Result {
	w, run := b.workspace(b.register(f)), 0
	columns, err := json.Marshal(strings.Split(key, ","))
	testbed.Must(b, err)
	b.define(w, b.productRuns(), f, fmt.Sprintf(`identifier_columns = %s; file = { path = "out${count.index}", format = "parquet" }`, columns))
	result := b.race(title, goal, contender{product, func() report.Sample {
		dir := filepath.Join(w.Dir, fmt.Sprint("out", run))
		run++
		sample, _ := b.measure(w, w.Binary, "sync", "file:"+dir)
		b.checkParquet(product, f.Want, &sample, dir+"/*.parquet")
		return sample
	}}, b.polars(f, "parquet", key))
	result.Facts = []report.Fact{fact("% of the size of Polars' file", 100*result.Ours.Median().Wrote/result.Other.Median().Wrote, 105)}
	return result
}

func exportToFiles(b *bench) report.Result {
	f := b.loaded()
	return b.race(fmt.Sprintf("Export %s nested rows to files", count(f.Want.Events)), report.Goal{TimesFaster: 1},
		b.toFiles(f), b.polars(f, "ndjson", "id"))
}

func exportToParquet(b *bench) report.Result {
	f := b.loaded()
	return b.raceToParquet(fmt.Sprintf("Export %s nested rows to Parquet events", count(f.Want.Events)), report.Goal{TimesFaster: 1}, f, "id")
}

func lineitemToFiles(b *bench) report.Result {
	f := b.lineitem()
	return b.race(fmt.Sprintf("Export %s rows of TPC-H's lineitem to files", count(f.Want.Events)), report.Goal{TimesFaster: 2.5, ByCPU: true},
		b.toFiles(f, byLineitemKey), b.polars(f, "ndjson", lineitemKey))
}

func lineitemToParquet(b *bench) report.Result {
	f := b.lineitem()
	return b.raceToParquet(fmt.Sprintf("Export %s rows of TPC-H's lineitem to Parquet events", count(f.Want.Events)),
		report.Goal{TimesFaster: 1.5, ByCPU: true}, f, lineitemKey)
}

func verifyLineitem(b *bench) report.Result {
	f := b.lineitem()
	w := b.workspace(b.register(f))
	export := b.toFiles(f, byLineitemKey)
	b.define(w, 1, f, byLineitemKey+`; file = { path = "out" }`)
	id := "file:" + filepath.Join(w.Dir, "out")
	w.Worker("sync", id).Exits(0)
	result := b.race("`verify` of lineitem's event files", report.Goal{TimesAsLong: 3, ByCPU: true}, contender{product, func() report.Sample {
		sample, output := b.measure(w, w.Binary, "verify", id)
		if want := fmt.Sprintf("rows=%d\n", f.Want.Events); !strings.Contains(output, want) {
			b.Fatalf("verify printed %q, want %q", output, want)
		}
		return sample
	}}, export.named("their export"))
	result.Facts = []report.Fact{fact("bytes of temporary files for each row", result.Ours.Median().Wrote/float64(f.Want.Events), 100)}
	return result
}

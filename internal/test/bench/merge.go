package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/catalog/lake"
	"github.com/lakeform/terraform-provider-iceberg/internal/history/historytest"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/bench/report"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

// mergeBench is a lake whose tables Spark writes, merges and checks.
type mergeBench struct {
	*bench
	w       *testbed.Workspace
	sql     io.Writer
	answers *json.Decoder
	// rows is how many the branch's changes are spread over, one in every so many.
	rows, every int
	tables      int
}

func (b *bench) newMergeBench() *mergeBench {
	const changed = 10_000
	m := &mergeBench{bench: b, w: b.workspace(testbed.NewLocalLake(b)), rows: 40 * b.rowsPerFile()}
	m.every = max(2, m.rows/changed)
	catalog := m.w.JavaProperties()
	spark := m.w.Command(testbed.SparkPython(b), source("spark_sql_peer.py"), catalog["uri"], catalog["warehouse"])
	spark.Env = append(spark.Env, testbed.SparkEnv(b)...)
	in, err := spark.StdinPipe()
	testbed.Must(b, err)
	out, err := spark.StdoutPipe()
	testbed.Must(b, err)
	testbed.Must(b, spark.Start())
	b.Cleanup(func() {
		testbed.Must(b, in.Close())
		_ = spark.Wait() // the end of the benchmark may have killed it
	})
	m.sql, m.answers = in, json.NewDecoder(out)
	return m
}

func (m *mergeBench) spark(format string, args ...any) (report.Sample, string) {
	statement := strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " ")
	_, err := fmt.Fprintln(m.sql, statement)
	testbed.Must(m, err)
	var answer struct {
		report.Sample
		Value string
	}
	if err := m.answers.Decode(&answer); err != nil {
		m.Fatalf("Spark ended (%v) at: %s", err, statement)
	}
	return answer.Sample, answer.Value
}

// rowsOf selects the rows of a range of ids, in the version that an expression gives.
func (m *mergeBench) rowsOf(ids, version string) string {
	return fmt.Sprintf(`SELECT id, named_struct('version', v, 'value', concat('v', abs(hash(id, v, %d)))) mv,
		transform(sequence(0, abs(hash(id) %% 3)),
			i -> named_struct('sku', concat('s', abs(hash(id, i) %% 997)), 'qty', abs(hash(i, id) %% 9))) items
		FROM (SELECT id, int(%s) v FROM range(%s))`, m.seed, version, ids)
}

func (m *mergeBench) mergeInto(target string) report.Sample {
	sample, _ := m.spark("MERGE INTO %s t USING (%s) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET *",
		target, m.rowsOf(fmt.Sprintf("0, %d, %d", m.rows, m.every), "2"))
	return sample
}

// diverged returns the metadata file of a table whose branch audit has the changes, and whose main has since compacted all their files.
func (m *mergeBench) diverged(mode string, times int) string {
	dir := filepath.Join(m.dir, fmt.Sprintf("merge-%s-%dx%d-seed%d", mode, times, m.rows, m.seed))
	record := filepath.Join(dir, "metadata-file")
	if location, err := os.ReadFile(record); err == nil {
		return string(location)
	}
	testbed.Must(m, os.RemoveAll(dir))
	name := m.newName()
	m.spark("CREATE TABLE %s USING iceberg LOCATION 'file://%s' TBLPROPERTIES ('write.merge.mode' = '%s') AS %s",
		name, dir, mode, m.rowsOf(fmt.Sprintf("0, %d, 1, %d", times*m.rows, times*40), "1"))
	m.spark("ALTER TABLE %s CREATE BRANCH audit", name)
	m.mergeInto(name + ".branch_audit")
	m.spark("CALL system.rewrite_data_files(table => '%s', where => 'id < %d', "+
		"options => map('rewrite-all', 'true', 'target-file-size-bytes', '%d'))", name, m.rows, max(m.rows, 1<<20))
	location := m.w.Table(name).MetadataLocation()
	testbed.WriteFile(m, record, location)
	return location
}

func (m *mergeBench) newName() string {
	m.tables++
	return fmt.Sprint("s.t", m.tables)
}

// contender runs a merge on a table of its own, whose new files go into another folder than the fixture's.
func (m *mergeBench) contender(title, metadata string, times int, merge func(name string) report.Sample) contender {
	const checksum = "SELECT concat(count(*), ' ', bit_xor(xxhash64(id, mv, items))) FROM (%s)"
	_, want := m.spark(checksum, m.rowsOf(fmt.Sprint(m.rows), fmt.Sprintf("if(id %% %d = 0, 2, 1)", m.every)))
	return contender{title, func() report.Sample {
		name, dir := m.newName(), m.TempDir()
		m.w.Python(fmt.Sprintf("catalog.register_table(%q, %q)", name, metadata))
		_, err := m.w.Client().Commit(m.Context(), m.w.Table(name).Identifier(), func(*table.Table) (lake.Change, error) {
			return lake.Change{Updates: []table.Update{table.NewSetLocationUpdate("file://" + dir)}}, nil
		})
		testbed.Must(m, err)
		sample := merge(name)
		_, got := m.spark(checksum, fmt.Sprintf("SELECT * FROM %s WHERE id < %d", name, m.rows))
		_, others := m.spark("SELECT count(*) FROM %s WHERE id >= %d", name, m.rows)
		if got != want || others != fmt.Sprint((times-1)*m.rows) {
			m.Fatalf("%s left rows with the checksum %s, want %s, and %s others", title, got, want, others)
		}
		testbed.Must(m, os.RemoveAll(dir))
		return sample
	}}
}

func (m *mergeBench) ours(mode string, times int) contender {
	return m.contender(product, m.diverged(mode, times), times, func(name string) report.Sample {
		sample, output := m.measure(m.w, m.w.Binary, "publish", name, "--from", "audit", "--when-diverged", "merge", "--identifier-column", "id")
		if !strings.Contains(output, "by rows") {
			m.Fatalf("it did not go by rows: %s", output)
		}
		return sample
	})
}

func mergeBesideSpark(mode string) func(*bench) report.Result {
	return func(b *bench) report.Result {
		m := b.newMergeBench()
		spark := m.contender("Spark 4.1's `MERGE INTO` of the same rows, warm", m.diverged(mode, 1), 1, m.mergeInto)
		spark.run()
		result := b.race(fmt.Sprintf("Merge %s changed rows into %s after a compaction, %s", count(m.rows/m.every), count(m.rows), mode),
			report.Goal{TimesFaster: 5}, m.ours(mode, 1), spark)
		result.Facts = []report.Fact{fact("peak memory, MiB", result.Ours.Median().PeakMiB, 640)}
		return result
	}
}

func growthOfMerge(b *bench) report.Result {
	const mode = "merge-on-read" // with no rewrite to hide the cost of the other files
	m := b.newMergeBench()
	return b.race(fmt.Sprintf("Growth: the same merge in a table of %s rows", count(10*m.rows)), report.Goal{TimesAsLong: 2},
		m.ours(mode, 10), m.ours(mode, 1).named("the same with %s rows", count(m.rows)))
}

// mergesBesideUpserts has each side change its own rows of one file, so that every publish goes by rows.
func mergesBesideUpserts(b *bench) report.Result {
	const interval = 200 * time.Millisecond
	merges, size := b.scaled(100), int64(b.scaled(1_000_000))
	l, audit := b.historyTable()
	serials := make([]int64, size)
	rows := make([]historytest.Row, size)
	for id := range size {
		rows[id].ID = id
	}
	first := audit.Append("main", rows...)[0]
	audit.Branch("audit", "main")

	var stop atomic.Bool
	var commits atomic.Int64
	var busy sync.WaitGroup
	stream, random := historytest.NewWriter(b, testbed.Connect(b, l.Config).Client(), "s", "t"), rand.New(rand.NewPCG(b.seed, 0))
	busy.Go(func() {
		for tick := time.Tick(interval); !stop.Load(); <-tick {
			row := historytest.Row{ID: 1 + 2*random.Int64N(size/2), Serial: commits.Load() + 1}
			stream.Commit("main", historytest.Commit{Operation: table.OpOverwrite, Added: append(stream.Data(row), stream.EqualityDeletes(row)...)})
			serials[row.ID] = commits.Add(1)
		}
	})
	defer busy.Wait()
	defer stop.Store(true)
	w, start := b.workspace(l), time.Now()
	var times report.Figure
	for i := range int64(merges) {
		audit.DeletePosition("audit", first, 2*i)
		audit.Append("audit", historytest.Row{ID: 2 * i, Serial: -1})
		serials[2*i] = -1
		for diverged := commits.Load() + 2; commits.Load() < diverged; {
			time.Sleep(time.Millisecond)
		}
		sample, output := b.measure(w, w.Binary, "publish", "s.t", "--from", "audit", "--when-diverged", "merge", "--identifier-column", "id")
		if !strings.Contains(output, "by rows") {
			b.Fatalf("merge %d did not go by rows: %s", i, output)
		}
		times.Samples = append(times.Samples, sample)
	}
	stop.Store(true)
	busy.Wait()
	pace := float64(commits.Load()) / time.Since(start).Seconds()

	var sum int64
	for id, serial := range serials {
		sum += int64(id+1) * serial
	}
	want := fmt.Sprintf(`{"rows":%d,"sum":%d}`, size, sum)
	if got := l.SparkRows("SELECT count(*) rows, sum((id + 1) * serial) sum FROM s.t"); got[0] != want {
		b.Fatalf("Spark reads %s, want %s", got, want)
	}
	return report.Result{Title: fmt.Sprintf("%d merges into %s rows, beside a stream of upserts", merges, count(int(size))),
		Facts: []report.Fact{
			fact("merges that failed", float64(merges-len(times.Samples)), 0), fact("the stream's commits a second", pace),
			fact("median time of a merge, ms", 1000*times.Median().Wall),
		}}
}

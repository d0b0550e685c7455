package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/test/bench/report"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

// update changes the metadata of a lake's table.
func (b *bench) update(l *testbed.Lake, updates ...table.Update) {
	cat, err := l.Client().Catalog(b.Context())
	testbed.Must(b, err)
	_, _, err = cat.CommitTable(b.Context(), []string{"s", "t"}, nil, updates)
	testbed.Must(b, err)
}

// goTo moves main to one of a finished table's snapshots, which a sync takes for the commits up to it. It returns its id.
func (b *bench) goTo(l *testbed.Lake, snapshot int) int64 {
	id := l.Table(tableName).Metadata().Snapshots()[snapshot].SnapshotID
	b.update(l, table.NewSetSnapshotRefUpdate(table.MainBranch, id, table.BranchRef, 0, 0, 0))
	return id
}

func (b *bench) holds(t target, want int) {
	b.Helper()
	if got := t.rows(); got != want {
		b.Fatalf("%s holds %d rows, want %d", t.id, got, want)
	}
}

// deleteAmongRandomKeys has each commit delete a row and insert one. Every sync is a new process, as an apply is.
func deleteAmongRandomKeys(b *bench) report.Result {
	const files, commits = 100, 3
	size, database, s := b.scaled(10_000), testbed.NewDatabase(b), search{b, testbed.StartFullSpeedOpenSearch(b).URL}
	f := b.scattered(files, size, commits, 1, 1)
	f.Start = "export"
	_, bytes := b.files(f)
	result := report.Result{Title: fmt.Sprintf("Delete one of %s rows with random keys, in %d files", count(files*size), files)}
	for _, kind := range []string{"opensearch", "postgresql"} {
		l := b.register(f)
		w := b.workspace(l)
		target := b.target(w, kind, database, s)
		b.goTo(l, 0)
		b.define(w, 1, f, byRandomKey+"; "+target.block)
		w.Worker("sync", target.id).Exits(0)
		var most float64
		for commit := range commits {
			b.goTo(l, commit+1)
			sample, _ := b.measure(w, w.Binary, "sync", target.id)
			most = max(most, sample.Read)
		}
		b.holds(target, files*size)
		w.Worker("verify", target.id).Exits(0)
		result.Facts = append(result.Facts, fact("% of the table read for a commit, to "+target.name, 100*most/bytes, 10))
	}
	return result
}

// followDeletes has its syncs start after the load, so that nothing but the follower's index can spare them a search.
func followDeletes(b *bench) report.Result {
	const files, commits = 80, 20
	rowsEach, database, s := b.scaled(100), testbed.NewDatabase(b), search{b, testbed.StartOpenSearch(b).URL}
	f := b.scattered(files, b.rowsPerFile(), commits, rowsEach, rowsEach)
	_, bytes := b.files(f)
	rows := count(files * b.rowsPerFile())
	result := report.Result{Title: fmt.Sprintf("Follow commits of %d deletes on %s rows with random keys", rowsEach, rows)}
	for _, kind := range []string{"file", "opensearch", "postgresql"} {
		l := b.register(f)
		w := b.workspace(l)
		target := b.target(w, kind, database, s)
		b.goTo(l, 0)
		b.define(w, 1, f, byRandomKey+"; "+target.block)
		worker := b.follow(w, target.id, "--poll-interval", "100ms")
		var before float64
		for commit := range commits {
			if commit == commits/2 {
				before = worker.figure("io", `rchar: (\d+)`)
			}
			worker.await(fmt.Sprintf("snapshot_id=%d version=%d inserted=%d updated=0 deleted=%[3]d", b.goTo(l, commit+1), commit+1, rowsEach))
		}
		read := (worker.figure("io", `rchar: (\d+)`) - before) / (commits / 2)
		_, peak := worker.usage()
		worker.stop()
		if kind == "file" {
			b.check(product, f.Want, b.eventFiles(filepath.Join(w.Dir, "out"))...)
		} else {
			b.holds(target, commits*rowsEach)
		}
		result.Facts = append(result.Facts, fact("% of one data file read for a commit, to "+target.name, 100*read/(bytes/files), 120),
			fact("peak memory to "+target.name+", MiB", peak, memoryLimitMiB))
	}
	return result
}

func deletesAmongManyFiles(b *bench) report.Result {
	const size = 20
	files, commits := b.scaled(50_000), b.scaled(100)
	f := b.scattered(files, size, commits, 1, 0)
	exported := f
	exported.Start = "export"
	afterExport := func(key string) contender {
		l := b.register(f)
		w, run := b.workspace(l), 0
		b.define(w, b.productRuns(), exported, key+`; file = { path = "out${count.index}" }`)
		return contender{product, func() report.Sample {
			dir := filepath.Join(w.Dir, fmt.Sprint("out", run))
			run++
			b.goTo(l, 0)
			w.Worker("sync", "file:"+dir).Exits(0)
			export := len(b.eventFiles(dir))
			b.goTo(l, commits)
			sample, _ := b.measure(w, w.Binary, "sync", "file:"+dir)
			b.check(product, f.Want, b.eventFiles(dir)[export:]...)
			testbed.Must(b, os.RemoveAll(dir))
			return sample
		}}
	}
	result := b.race(fmt.Sprintf("%d deletes among %s files with random keys", commits, count(files)),
		report.Goal{TimesAsLong: 2, ByCPU: true},
		afterExport(byRandomKey), afterExport("identifier_columns = []").named("the same with no key"))
	late := b.repeat(b.toFiles(f, byRandomKey))
	result.Facts = []report.Fact{fact("times that CPU, for a sync that has never seen the keys", late.CPU/result.Other.Median().CPU)}
	return result
}

// spilled adds up the worker's temporary files.
func (f *follower) spilled() (bytes float64) {
	open, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", f.pid))
	testbed.Must(f, err)
	for _, link := range open {
		name, _ := os.Readlink(link) // it may have been closed since
		if info, err := os.Stat(link); err == nil && strings.Contains(name, "iceberg-spill") {
			bytes += float64(info.Size())
		}
	}
	return bytes
}

// longFollower has each commit write one of a table's files again, with its oldest row deleted and a new one added.
// The table keeps its size and a hundred snapshots, so whatever grows is the worker's own.
func longFollower(b *bench) report.Result {
	const files, size, kept = 20, 5000, 100
	commits, l, rows := b.scaled(10_000), testbed.NewLocalLake(b), randomKeys
	rows.seed = b.seed
	h, w := b.begin(l, rows, fewMetadataFiles), b.workspace(l)
	// A file's ids start far apart, and move on by one with each of its versions.
	version := func(file, n int) iceberg.DataFile {
		first := file*(size+commits) + n
		return h.dataFiles(1, func(int) []order { return span(first, first+size) })[0]
	}
	live := make([]iceberg.DataFile, files)
	for file := range live {
		live[file] = version(file, 0)
		h.snapshot(table.OpAppend, live[file])
	}
	h.commit(l)
	b.define(w, 1, fixture{Start: "latest"}, byRandomKey+`; file = { path = "out" }`)
	out := filepath.Join(w.Dir, "out")
	worker := b.follow(w, "file:"+out, "--poll-interval", "10ms")
	var peaks, spills [2]float64 // in each half
	for commit := range commits {
		file, n, half := commit%files, commit/files, 2*commit/commits
		old, first := live[file], file*(size+commits)+n
		live[file] = version(file, n+1)
		h.replace(old, table.OpOverwrite, live[file])
		h.expect("delete", order{first, 1})
		h.expect("insert", order{first + size, 1})
		worker.reach(h, l)
		testbed.Must(b, os.Remove(strings.TrimPrefix(old.FilePath(), "file://")))
		if expired := len(h.snapshots) - kept - 1; expired >= 0 {
			b.update(l, table.NewRemoveSnapshotsUpdate([]int64{h.snapshots[expired].SnapshotID}, false))
		}
		_, peaks[half] = worker.usage()
		spills[half] = max(spills[half], worker.spilled())
	}
	worker.stop()
	b.check(product, h.want, b.eventFiles(out)...)
	return report.Result{Title: fmt.Sprintf("Follow %s rewrites of a file, on a table of %s rows", count(commits), count(files*size)),
		Facts: []report.Fact{
			fact("peak memory, MiB", peaks[1], memoryLimitMiB),
			fact("% that it grew in the second half", 100*(peaks[1]/peaks[0]-1), 10),
			fact("most bytes of temporary files for each row of the table", max(spills[0], spills[1])/(files*size), 60),
			fact("% that they grew in the second half", 100*(spills[1]/spills[0]-1), 10),
		}}
}

var fewMetadataFiles = catalog.WithProperties(iceberg.Properties{
	"write.metadata.previous-versions-max": "10", "write.metadata.delete-after-commit.enabled": "true",
})

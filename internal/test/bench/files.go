package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/lakeform/terraform-provider-iceberg/internal/test/bench/report"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

const (
	product = "this provider"
	// memoryLimitMiB is the worker's default budget, and a quarter.
	memoryLimitMiB = 640.0
)

var linearGrowth = report.Goal{TimesAsLong: 12}

// define creates one sync for each run, and leaves the work to the worker.
func (b *bench) define(w *testbed.Workspace, syncs int, f fixture, attributes string) {
	w.TryApply(testbed.Block("changelog_sync", "x", fmt.Sprintf("count = %d; table = %q; start = %q; catch_up_on_apply = false; %s",
		syncs, tableName, f.Start, attributes))).Exits(0)
}

// fileWorker is the worker catching up a new file sink. Its times are the whole process's.
func (b *bench) fileWorker(w *testbed.Workspace, f fixture, attributes ...string) contender {
	b.define(w, b.productRuns(), f, strings.Join(append(attributes, `file = { path = "out${count.index}" }`), "; "))
	run := 0
	return contender{product, func() report.Sample {
		dir := filepath.Join(w.Dir, fmt.Sprint("out", run))
		run++
		sample, _ := b.measure(w, w.Binary, "sync", "file:"+dir)
		b.checkAndRemove(product, f.Want, b.eventFiles(dir)...)
		return sample
	}}
}

func (b *bench) checkAndRemove(contender string, want digest, files ...string) {
	b.Helper()
	b.check(contender, want, files...)
	for _, file := range files {
		testbed.Must(b, os.Remove(file))
	}
}

func (b *bench) eventFiles(dir string) []string {
	files, err := filepath.Glob(filepath.Join(dir, "*.ndjson"))
	testbed.Must(b, err)
	return files
}

// toFiles is fileWorker on a cached table.
func (b *bench) toFiles(f fixture, attributes ...string) contender {
	return b.fileWorker(b.workspace(b.register(f)), f, attributes...)
}

func appendsToFiles(b *bench) report.Result {
	commits := b.scaled(500)
	f := b.appended(commits)
	return b.race(fmt.Sprintf("Catch up on %s small appends, to files", count(commits)), report.Goal{TimesFaster: 20},
		b.toFiles(f), b.peer("PyIceberg reading the new files, DuckDB writing JSON", "appends", f))
}

func copyOnWrite(b *bench) report.Result {
	rows, commits := max(10, b.scaled(200_000)), b.scaled(50)
	f := b.updated(rows, commits)
	return b.race(fmt.Sprintf("%d copy-on-write updates of a %s-row file", commits, count(rows)), report.Goal{TimesFaster: 20},
		b.toFiles(f), b.peer("PyIceberg reading, DuckDB diffing each pair", "diffs", f))
}

// mergeOnRead sets deletes among the last 4 files of 40 against as many in a table of 4.
func mergeOnRead(b *bench) report.Result {
	commits, rowsEach := b.scaled(100), b.scaled(100)
	title := fmt.Sprintf("Merge-on-read: %d commits of %d deletes on %s rows, in its newest tenth",
		commits, rowsEach, count(40*b.rowsPerFile()))
	return b.race(title, report.Goal{TimesAsLong: 2},
		b.toFiles(b.deleted(40, commits, rowsEach)), b.toFiles(b.deleted(4, commits, rowsEach)).named("the same on %s rows",
			count(4*b.rowsPerFile())))
}

// growth races a table against one of a tenth its size, and holds the worker to its memory budget.
func (b *bench) growth(title string, large, small fixture, smallSize string) report.Result {
	return withPeak(b.race(title, linearGrowth, b.toFiles(large), b.toFiles(small).named("the same with %s", smallSize)))
}

func withPeak(result report.Result) report.Result {
	var peak float64
	for _, sample := range result.Ours.Samples {
		peak = max(peak, sample.PeakMiB)
	}
	result.Facts = []report.Fact{fact("highest peak memory, MiB", peak, memoryLimitMiB)}
	return result
}

func growthInRows(b *bench) report.Result {
	return b.growth(fmt.Sprintf("Growth: a shuffled rewrite of %s rows", count(40*b.rowsPerFile())), b.rewritten(40), b.rewritten(4),
		count(4*b.rowsPerFile())+" rows")
}

// growthInSnapshots has the sync tag its checkpoints, which takes commits to a table whose metadata grows too.
func growthInSnapshots(b *bench) report.Result {
	const retain = "retain_checkpoint = true"
	commits := b.scaled(1000)
	goal := report.Goal{TimesAsLong: linearGrowth.TimesAsLong, ByCPU: true}
	return withPeak(b.race(fmt.Sprintf("Growth: %s small appends, with `retain_checkpoint`", count(10*commits)), goal,
		b.toFiles(b.streamed(10*commits), retain), b.toFiles(b.streamed(commits), retain).named("the same with %s appends", count(commits))))
}

func growthInFields(b *bench) report.Result {
	rows := b.scaled(20_000)
	return b.growth(fmt.Sprintf("Growth: export %s rows of 1,000 fields", count(rows)), b.wide(rows, 1000), b.wide(rows, 100), "100 fields")
}

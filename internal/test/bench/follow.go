package bench

import (
	"bufio"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/lakeform/terraform-provider-iceberg/internal/catalog/lake"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/bench/report"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

// follower is a worker in the background.
type follower struct {
	*bench
	pid int
	log *bufio.Scanner
	// stop returns once the worker has ended.
	stop func()
}

func (b *bench) follow(w *testbed.Workspace, args ...string) *follower {
	worker := w.Command(w.Binary, append([]string{"sync", "--follow"}, args...)...)
	log, err := worker.StderrPipe()
	testbed.Must(b, err)
	testbed.Must(b, worker.Start())
	return &follower{b, worker.Process.Pid, bufio.NewScanner(log), func() {
		testbed.Must(b, worker.Process.Signal(syscall.SIGTERM))
		_, _ = io.Copy(io.Discard, log)
		testbed.Must(b, worker.Wait())
	}}
}

// await reads the log up to a line with a phrase.
func (f *follower) await(phrase string) {
	f.awaitLine(phrase, func(line string) bool { return strings.Contains(line, phrase) })
}

func (f *follower) awaitLine(phrase string, wanted func(line string) bool) {
	for f.log.Scan() {
		if line := f.log.Text(); wanted(line) {
			return
		} else if strings.Contains(line, "level=ERROR") {
			f.Fatal(line)
		}
	}
	f.Fatalf("the worker ended before it said %q", phrase)
}

// reach commits, and returns how long the follower took from then on.
func (f *follower) reach(h *history, l *testbed.Lake) time.Duration {
	h.commit(l)
	start := time.Now()
	f.await(fmt.Sprint("snapshot_id=", h.head()))
	return time.Since(start)
}

// latencies commits at random moments, and returns the milliseconds to each commit's events, sorted.
// The first commit only wakes the follower.
func (b *bench) latencies(commits int, longestGap time.Duration, args ...string) (times []float64) {
	l := testbed.NewLocalLake(b)
	h, w := b.begin(l, orders{seed: b.seed}), b.workspace(l)
	appends(1)(h)
	b.define(w, 1, h.commit(l), `file = { path = "out" }`)
	out := filepath.Join(w.Dir, "out")
	f := b.follow(w, append(args, "file:"+out)...)
	f.await("batch done")
	for i := range commits + 1 {
		time.Sleep(time.Duration(h.random.Int64N(int64(longestGap))))
		h.expect("update", h.upsert(2*rowsPerAppend)...)
		if took := f.reach(h, l); i > 0 {
			times = append(times, took.Seconds()*1000)
		}
	}
	f.stop()
	b.check(product, h.want, b.eventFiles(out)...)
	slices.Sort(times)
	return times
}

func latencyOfCommits(b *bench) report.Result {
	times := b.latencies(b.scaled(20), 2*time.Second)
	return report.Result{Title: "From a commit to its events, on a table with a commit a second", Facts: []report.Fact{
		fact("median, ms", times[len(times)/2], 600), fact("worst, ms", times[len(times)-1]),
	}}
}

// followUpserts measures the second half of some commits, for a follower of each sink.
func followUpserts(b *bench) report.Result {
	const commits = 20
	l, database, s := testbed.NewS3Lake(b), testbed.NewDatabase(b), search{b, testbed.StartOpenSearch(b).URL}
	h, size, tableBytes := b.begin(l, orders{seed: b.seed}), upsertFiles*b.rowsPerFile(), int64(0)
	for _, file := range h.load(upsertFiles) {
		tableBytes += file.FileSizeBytes()
	}
	result := report.Result{Title: fmt.Sprintf("Follow commits of %d upserts on %s rows", rowsPerAppend, count(size))}
	for _, kind := range []string{"file", "opensearch", "postgresql"} {
		proxied, store := l.ProxyStore()
		relay := testbed.NewRelay(b, store.URL)
		w := b.workspace(proxied.With(func(c *lake.Config) { c.Properties["s3.endpoint"] = relay.URL }))
		target := b.target(w, kind, database, s)
		f := h.commit(l)
		f.Start = "latest"
		b.define(w, 1, f, target.block)
		worker, keys, own := b.follow(w, target.id, "--poll-interval", "1s"), map[int]bool{}, 0
		worker.await("following")
		h.want = digest{}
		for i := range commits {
			if i == commits/2 {
				store.ResetLog()
				relay.Bytes.Store(0)
				own = len(h.snapshots)
			}
			rows := h.upsert(size)
			h.expect("update", rows...)
			for _, row := range rows {
				keys[row.id] = true
			}
			worker.reach(h, l)
		}
		worker.stop()
		if kind == "file" {
			b.check(product, h.want, b.eventFiles(filepath.Join(w.Dir, "out"))...)
			result.Facts = append(result.Facts, fact("% of the table read for a commit, to files",
				100*float64(relay.Bytes.Load())/(commits/2)/float64(tableBytes), 10))
			continue
		}
		if got := target.rows(); got != len(keys) {
			b.Fatalf("%s holds %d rows, want %d", target.id, got, len(keys))
		}
		read := slices.DeleteFunc(store.Requests(), func(r testbed.Request) bool { return !strings.Contains(r.URI, "/data/") })
		result.Facts = append(result.Facts, fact("data and delete files read for a commit that has two, to "+target.name,
			float64(len(read))/float64(len(h.snapshots)-own), 2))
	}
	return result
}

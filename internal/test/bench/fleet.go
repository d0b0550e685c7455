package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/lakeform/terraform-provider-iceberg/internal/catalog/lake"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/bench/report"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

// figure reads a number from one of the files that Linux keeps on the running worker.
func (f *follower) figure(file, pattern string) float64 {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", f.pid, file))
	testbed.Must(f, err)
	n, err := strconv.ParseFloat(string(regexp.MustCompile(pattern).FindSubmatch(text)[1]), 64)
	testbed.Must(f, err)
	return n
}

// usage is the worker's CPU time and peak memory.
func (f *follower) usage() (cpuSeconds, peakMiB float64) {
	const ticksPerSecond = 100
	return (f.figure("stat", `\)(?: \S+){11} (\d+)`) + f.figure("stat", `\)(?: \S+){12} (\d+)`)) / ticksPerSecond,
		f.figure("status", `VmHWM:\s*(\d+)`) / 1024
}

// manyExports gives one worker many first exports, and meanwhile commits to a small table that it follows too.
func manyExports(b *bench) report.Result {
	exports, large := b.scaled(200), b.loaded()
	l := testbed.NewLocalLake(b)
	l.Python(fmt.Sprintf(`catalog.register_table("s.large", %q)`, large.Metadata))
	h, w := b.begin(l, orders{seed: b.seed}), b.workspace(l)
	appends(1)(h)
	w.TryApply(testbed.Block("changelog_sync", "small", fmt.Sprintf(
		`table = %q; start = %q; catch_up_on_apply = false; file = { path = "feeds/small" }`, tableName, h.commit(l).Start)) +
		testbed.Block("changelog_sync", "x", fmt.Sprintf(
			`count = %d; table = "s.large"; catch_up_on_apply = false; file = { path = "feeds/${count.index}" }`, exports))).Exits(0)

	start, f := time.Now(), b.follow(w, "--all", "--files", "feeds", "--poll-interval", "1s", "--min-poll-interval", "50ms")
	defer f.stop()
	var finished, waits []float64
	var unchecked []string
	exported := regexp.MustCompile(`batch done.* sync=file:(\S+/\d+) `)
	await := func(phrase string) {
		f.awaitLine(phrase, func(line string) bool {
			if dir := exported.FindStringSubmatch(line); dir != nil {
				finished, unchecked = append(finished, time.Since(start).Seconds()), append(unchecked, dir[1])
			}
			return strings.Contains(line, phrase)
		})
	}
	for await(fmt.Sprint("snapshot_id=", h.head())); len(finished) < exports || len(waits) < 2; time.Sleep(time.Second / 4) {
		h.expect("update", h.upsert(2*rowsPerAppend)...)
		h.commit(l)
		committed := time.Now()
		await(fmt.Sprint("snapshot_id=", h.head()))
		waits = append(waits, time.Since(committed).Seconds()*1000)
		for ; len(unchecked) > 0; unchecked = unchecked[1:] {
			b.checkAndRemove(product, large.Want, b.eventFiles(unchecked[0])...)
		}
	}
	b.check(product, h.want, b.eventFiles(filepath.Join(w.Dir, "feeds", "small"))...)
	_, peak := f.usage()
	waits = slices.Sorted(slices.Values(waits[1:])) // the first commit only wakes the follower
	return report.Result{Title: fmt.Sprintf("%d first exports of %s rows, in one worker", exports, count(large.Want.Events)),
		Facts: []report.Fact{
			fact("peak memory, MiB", peak, memoryLimitMiB),
			fact("% of the run that passes until a tenth of the exports are done", 100*finished[exports/10]/finished[exports-1], 20),
			fact("median ms from a small commit to its events meanwhile", waits[len(waits)/2]),
			fact("worst ms", waits[len(waits)-1], 1000),
		}}
}

func idleFleet(b *bench) report.Result {
	const syncsEach, interval, polls = 5, 5 * time.Second, 4
	tables := b.scaled(200)
	l, catalog := testbed.NewRESTLake(b).ProxyCatalog()
	l.Python(fmt.Sprintf(`for n in range(%d): catalog.create_table(f"s.t{n}", ORDERS).append(orders([n]))`, tables))
	w := b.workspace(l)
	w.TryApply(testbed.Block("changelog_sync", "x", fmt.Sprintf(
		`count = %d; table = "s.t${count.index %% %d}"; catch_up_on_apply = false; file = { path = "feeds/${count.index}" }`,
		tables*syncsEach, tables))).Exits(0)
	f := b.follow(w, "--all", "--files", "feeds")
	defer f.stop()
	for range tables * syncsEach {
		f.await("batch done")
	}
	time.Sleep(2 * interval)
	before, _ := f.usage()
	catalog.ResetLog()
	time.Sleep(polls * interval)
	requests := len(catalog.Requests())
	after, peak := f.usage()
	if events := b.digestOf(b.eventFiles(filepath.Join(w.Dir, "feeds", "*"))...).Events; events != tables*syncsEach {
		b.Fatalf("the syncs wrote %d events, want %d", events, tables*syncsEach)
	}
	return report.Result{Title: fmt.Sprintf("%s idle syncs on %d tables, in one worker", count(tables*syncsEach), tables),
		Facts: []report.Fact{
			fact("peak memory, MiB", peak, 300),
			fact("% of a core", 100*(after-before)/(polls*interval).Seconds(), 5),
			fact("catalog requests for each table and poll", float64(requests)/float64(tables*polls), 1),
		}}
}

// scaleOut caps each worker's bandwidth, so that the machine's cores are not the limit.
func scaleOut(b *bench) report.Result {
	const bytesPerSecond = 1_000_000
	server := testbed.StartTemporal(b)
	temporal := []string{"--temporal-address", server.Address, "--temporal-namespace", server.Namespace}
	var l *testbed.Lake
	var f fixture
	load := func(files int) {
		l = testbed.NewS3Lake(b)
		f = b.build(l, orders{seed: b.seed}, func(h *history) {
			h.load(files)
			h.expect("insert", span(0, files*b.rowsPerFile())...)
		})
	}
	shared := 0
	export := func(workers int, rate int64, args ...string) contender {
		return contender{product, func() (all report.Sample) {
			out := b.TempDir()
			b.define(b.workspace(l), 1, f, fmt.Sprintf("file = { path = %q }", out))
			samples, stores := make([]report.Sample, workers), make([]*testbed.Proxy, workers)
			var running sync.WaitGroup
			for i := range workers {
				stores[i] = testbed.NewProxy(b, l.Config.Properties["s3.endpoint"])
				relay := testbed.NewRelay(b, stores[i].URL)
				relay.BytesPerSecond.Store(rate)
				w := b.workspace(l.With(func(c *lake.Config) { c.Properties["s3.endpoint"] = relay.URL }))
				running.Go(func() { samples[i], _ = b.measure(w, append([]string{w.Binary, "sync", "file:" + out}, args...)...) })
			}
			running.Wait()
			b.check(product, f.Want, b.eventFiles(out)...)
			testbed.Must(b, os.RemoveAll(out))
			shared += sharedFiles(stores)
			for _, sample := range samples {
				all.Wall, all.CPU, all.PeakMiB = max(all.Wall, sample.Wall), all.CPU+sample.CPU, max(all.PeakMiB, sample.PeakMiB)
			}
			return all
		}}
	}
	load(8)
	result := b.race(fmt.Sprintf("Export %s rows with 4 workers, each capped at 1 MB/s", count(f.Want.Events)), report.Goal{TimesFaster: 3.2},
		export(4, bytesPerSecond, temporal...), export(1, bytesPerSecond, temporal...).named("the same with 1 worker"))
	load(24)
	sharded, whole := b.repeat(export(4, 0, temporal...)), b.repeat(export(1, 0))
	latency := func(args ...string) float64 {
		times := b.latencies(b.scaled(20), 200*time.Millisecond, append(args, "--poll-interval", "20ms")...)
		return times[len(times)/2]
	}
	result.Facts = []report.Fact{
		fact("data files that two workers fetched", float64(shared), 0),
		fact("% more CPU for "+count(f.Want.Events)+" rows in 4 uncapped workers than in one without Temporal",
			100*(sharded.CPU/whole.CPU-1), 25),
		fact("ms that Temporal adds to a small commit", latency(temporal...)-latency(), 200),
	}
	return result
}

func sharedFiles(stores []*testbed.Proxy) (n int) {
	first := map[string]int{}
	for i, store := range stores {
		for _, request := range store.Requests() {
			if worker, seen := first[request.URI]; !seen {
				first[request.URI] = i
			} else if worker != i && strings.Contains(request.URI, "/data/") {
				n++
			}
		}
	}
	return n
}

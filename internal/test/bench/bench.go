// Package bench races the product against its peers on seeded tables, and checks
// every contender's output. `make bench` runs it, and nothing imports it.
package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/lakeform/terraform-provider-iceberg/internal/test/bench/report"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

type options struct {
	scale float64
	runs  int
	seed  uint64
	// dir keeps the fixtures between runs.
	dir string
	// binary is the product. If it is empty, the test binary stands in.
	binary string
	// baseline is another build of the product. If it is set, it takes the place of every peer.
	baseline string
	// keep saves a workload's result.
	keep func(report.Result)
}

// bench is one workload's run.
type bench struct {
	testing.TB
	options
}

type workload struct {
	name string
	run  func(*bench) report.Result
}

var workloads = []workload{
	{"export-files", exportToFiles},
	{"export-parquet", exportToParquet},
	{"export-orc", exportORC},
	{"lineitem-files", lineitemToFiles},
	{"lineitem-parquet", lineitemToParquet},
	{"verify", verifyLineitem},
	{"export-postgresql", exportToPostgreSQL},
	{"export-opensearch", exportToOpenSearch},
	{"export-kafka", exportToKafka},
	{"export-kafka-spark", exportToKafkaBesideSpark},
	{"export-s3", exportFromS3},
	{"appends-files", appendsToFiles},
	{"appends-postgresql", appendsToPostgreSQL},
	{"appends-opensearch", appendsToOpenSearch},
	{"appends-s3", appendsOnS3},
	{"group-export", exportOfGroup},
	{"group-appends", appendsToGroup},
	{"copy-on-write", copyOnWrite},
	{"appends-spark", appendsBesideSpark},
	{"copy-on-write-spark", rewritesBesideSpark},
	{"merge-on-read", mergeOnRead},
	{"deletes-random-keys", deleteAmongRandomKeys},
	{"deletes-follow", followDeletes},
	{"deletes-many-files", deletesAmongManyFiles},
	{"upserts-files", upsertsToFiles},
	{"upserts-follow", followUpserts},
	{"latency", latencyOfCommits},
	{"latency-kafka", latencyOfMessages},
	{"plan-batch", planBatch},
	{"growth-rows", growthInRows},
	{"growth-snapshots", growthInSnapshots},
	{"growth-upserts", growthInUpserts},
	{"growth-fields", growthInFields},
	{"growth-values", growthInValues},
	{"growth-follower", longFollower},
	{"fleet", idleFleet},
	{"fleet-exports", manyExports},
	{"scale-out", scaleOut},
	{"rebase", growthOfRebase},
	{"merge-rewrite", mergeBesideSpark("copy-on-write")},
	{"merge-deletes", mergeBesideSpark("merge-on-read")},
	{"merge-growth", growthOfMerge},
	{"merge-busy", mergesBesideUpserts},
	{"expire", expireSnapshots},
	{"terraform-plan", terraformPlan},
	{"apply-branches", applyBranches},
}

// productRuns is how often a race runs the product, each time into a sink of its own.
func (b *bench) productRuns() int {
	if b.baseline != "" {
		return 2 * b.runs
	}
	return b.runs
}

// scaled is a workload's size at the chosen scale.
func (b *bench) scaled(n int) int { return max(2, int(float64(n)*b.scale)) }

// contender runs once, checks its own output, and returns what that took.
type contender struct {
	name string
	run  func() report.Sample
}

// race runs the two in turn, so that a change in the machine's load falls on both.
func (b *bench) race(title string, goal report.Goal, ours, other contender) report.Result {
	if b.baseline != "" {
		goal, other = report.Goal{TimesAsLong: 1.1, ByCPU: goal.ByCPU}, contender{"the baseline", func() report.Sample {
			b.use(b.baseline)
			defer b.use(b.binary)
			return ours.run()
		}}
	}
	result := report.Result{Title: title, Goal: goal, Ours: report.Figure{Name: ours.name}, Other: report.Figure{Name: other.name}}
	for range b.runs {
		result.Ours.Samples = append(result.Ours.Samples, ours.run())
		result.Other.Samples = append(result.Other.Samples, other.run())
	}
	if b.baseline != "" {
		b.keep(result)
		b.SkipNow() // what a workload counts after its race is about the peer
	}
	return result
}

func (c contender) named(format string, args ...any) contender {
	c.name = fmt.Sprintf(format, args...)
	return c
}

// workspace returns a folder whose provider and worker are the product under test.
func (b *bench) workspace(l *testbed.Lake) *testbed.Workspace {
	w := l.Workspace()
	if b.binary != "" {
		testbed.Must(b, os.Remove(w.Binary))
		testbed.Must(b, os.Symlink(b.use(b.binary), w.Binary))
	}
	return w
}

// use makes a binary the product of every workspace, and returns the link to it that they share.
func (b *bench) use(binary string) string {
	link := filepath.Join(b.dir, "product")
	testbed.Must(b, os.RemoveAll(link))
	testbed.Must(b, os.Symlink(binary, link))
	return link
}

// inProcess marks a workload that measures this package's own build, which no baseline can stand in for.
func (b *bench) inProcess() {
	if b.baseline != "" {
		b.Skip("it runs in the benchmark's process")
	}
}

// source is the path of one of this package's files.
func source(name string) string {
	return filepath.Join(testbed.Root(), "internal", "test", "bench", name)
}

// count spells a size for a title.
func count(n int) string {
	switch {
	case n%1_000_000 == 0:
		return fmt.Sprintf("%dM", n/1_000_000)
	case n >= 1000:
		return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
	}
	return strconv.Itoa(n)
}

func machine() string {
	text := fmt.Sprintf("%d cores, %s/%s, %s", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version())
	info, _ := os.ReadFile("/proc/cpuinfo") // only Linux names the processor
	for line := range strings.Lines(string(info)) {
		if name, model, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == "model name" {
			return strings.TrimSpace(model) + ", " + text
		}
	}
	return text
}

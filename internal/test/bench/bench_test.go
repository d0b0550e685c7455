package bench

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lakeform/terraform-provider-iceberg/internal/app"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/bench/report"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

var chosen options

func TestMain(m *testing.M) {
	switch {
	case os.Getenv(planVariable) != "":
		os.Exit(timePlanning(os.Getenv(planVariable)))
	case os.Getenv(idleVariable) != "":
		os.Exit(serveIdle())
	case testbed.StartedAsProduct():
		os.Exit(app.Main("test"))
	}
	flag.Float64Var(&chosen.scale, "scale", 1, "the share of each workload's full size")
	flag.IntVar(&chosen.runs, "runs", 3, "the runs of each contender")
	flag.Uint64Var(&chosen.seed, "seed", 1, "the seed of the tables' contents")
	flag.StringVar(&chosen.dir, "dir", filepath.Join(testbed.Root(), "bin", "bench"), "the folder of fixtures and results.json")
	flag.StringVar(&chosen.binary, "binary", "", "the product to measure")
	flag.StringVar(&chosen.baseline, "baseline", "", "another build to race, in the place of the peers")
	os.Exit(testbed.Main(m))
}

// BenchmarkWorkload needs -benchtime=1x: each workload repeats and times its contenders itself.
func BenchmarkWorkload(b *testing.B) {
	testbed.Must(b, os.MkdirAll(chosen.dir, 0o755))
	path := filepath.Join(chosen.dir, "results.json")
	if chosen.baseline != "" {
		path = filepath.Join(chosen.dir, "baseline.json")
	}
	all := report.Report{Machine: machine(), Scale: chosen.scale, Seed: chosen.seed, Runs: chosen.runs}
	fresh := all
	// A run of some workloads keeps the others' results, if they were measured alike.
	if old, err := report.Load(path); err == nil && old.Machine == all.Machine && old.Scale == all.Scale && old.Seed == all.Seed &&
		old.Runs == all.Runs {
		all = old
	}
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			run := &bench{b, chosen}
			run.keep = func(result report.Result) {
				result.Name = w.name
				fresh.Put(result)
				all.Put(result)
				testbed.Must(b, all.Save(path))
			}
			result := w.run(run)
			b.ReportMetric(0, "ns/op")
			if result.Timed() {
				b.ReportMetric(result.Ours.Median().Wall, "ours-s")
				b.ReportMetric(result.Other.Median().Wall, "other-s")
			}
			run.keep(result)
		})
	}
	fmt.Printf("\n%s\nEvery run is in %s\n", fresh.Markdown(), path)
}

// The figures mean nothing at this size. The outputs are still checked, which keeps the harness working.
func TestWorkloadsGiveRightOutput(t *testing.T) {
	serverless := []string{
		"export-files", "appends-files", "copy-on-write", "merge-on-read", "upserts-files", "export-parquet", "terraform-plan", "growth-rows",
		"deletes-many-files",
	}
	for _, w := range workloads {
		if !slices.Contains(serverless, w.name) {
			continue
		}
		t.Run(w.name, func(t *testing.T) {
			t.Parallel()
			result := w.run(&bench{t, options{scale: 0.004, runs: 1, seed: 1, dir: t.TempDir()}})
			for _, figure := range []report.Figure{result.Ours, result.Other} {
				if median := figure.Median(); median.Wall <= 0 || median.PeakMiB <= 0 {
					t.Errorf("%s was not measured: %v", figure.Name, median)
				}
			}
		})
	}
}

func TestDigestSeesEveryKindOfWrongOutput(t *testing.T) {
	const a, b = `{"op":"insert","id":"1","row":{"id":1}}` + "\n", `{"op":"insert","id":"2","row":{"id":2}}` + "\n"
	of := func(text string) digest {
		path := filepath.Join(t.TempDir(), "events")
		testbed.WriteFile(t, path, text)
		return (&bench{TB: t}).digestOf(path)
	}
	if of(a+b) != of(b+a) {
		t.Error("the order of events counts")
	}
	for name, text := range map[string]string{
		"lost": a, "repeated": a + b + b, "another row": a + a, "another op": a + `{"op":"delete","id":"2","row":{"id":2}}` + "\n",
	} {
		if of(text) == of(a+b) {
			t.Errorf("%s: taken for right", name)
		}
	}
}

package bench

import (
	"bytes"
	"encoding/json"
	"math"
	"path/filepath"

	"github.com/lakeform/terraform-provider-iceberg/internal/test/bench/report"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

// timesVariable names the file in which a command may report its own times; see measure.py.
const timesVariable = "BENCH_TIMES"

func (b *bench) python() string { return filepath.Join(testbed.Tools(b, "python"), "bin", "python") }

// measure runs a command in the workspace, and returns what it took and what it printed.
func (b *bench) measure(w *testbed.Workspace, command ...string) (sample report.Sample, output string) {
	b.Helper()
	var printed bytes.Buffer
	run := w.Command(b.python(), append([]string{"-IS", source("measure.py")}, command...)...)
	run.Env = append(run.Env, timesVariable+"="+filepath.Join(b.TempDir(), "times.json"))
	run.Stderr = &printed
	figures, err := run.Output()
	if err != nil {
		b.Fatalf("%v: %v\n%s", command, err, &printed)
	}
	testbed.Must(b, json.Unmarshal(figures, &sample))
	return sample, printed.String()
}

// runPeer runs a function of peers.py. Its times leave out Python's start-up and imports.
func (b *bench) runPeer(w *testbed.Workspace, function string, f fixture, out string) report.Sample {
	sample, _ := b.measure(w, b.python(), "-W", "ignore", source("peers.py"), function, f.Metadata, out)
	return sample
}

// peer is a function of peers.py that writes events as JSON.
func (b *bench) peer(name, function string, f fixture) contender {
	w := b.register(f).Workspace()
	return contender{name, func() report.Sample {
		out := filepath.Join(w.Dir, "peer.ndjson")
		sample := b.runPeer(w, function, f, out)
		b.checkAndRemove(name, f.Want, out)
		return sample
	}}
}

// fact rounds a value to a tenth. It takes one limit or none.
func fact(name string, value float64, limit ...float64) report.Fact {
	f := report.Fact{Name: name, Value: math.Round(10*value) / 10}
	if len(limit) > 0 {
		f.Limit = &limit[0]
	}
	return f
}

// repeat runs a contender by itself.
func (b *bench) repeat(c contender) report.Sample {
	var figure report.Figure
	for range b.runs {
		figure.Samples = append(figure.Samples, c.run())
	}
	return figure.Median()
}

// Package report holds the benchmarks' results, and renders them as a table and a
// chart. It imports nothing of the project.
package report

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
)

// Report is one run of the benchmarks.
type Report struct {
	Machine string   `json:"machine"`
	Scale   float64  `json:"scale"`
	Seed    uint64   `json:"seed"`
	Runs    int      `json:"runs"`
	Results []Result `json:"results"`
}

// Result is one workload: the product, and what it is held against.
type Result struct {
	Name  string `json:"name"`
	Title string `json:"title"`
	Ours  Figure `json:"ours"`
	Other Figure `json:"other"`
	Goal  Goal   `json:"goal"`
	Facts []Fact `json:"facts,omitempty"`
}

// Figure is every run of one contender.
type Figure struct {
	Name    string   `json:"name"`
	Samples []Sample `json:"samples"`
}

// Sample is one run. Times are in seconds.
type Sample struct {
	Wall    float64 `json:"wall"`
	CPU     float64 `json:"cpu"`
	PeakMiB float64 `json:"peak_mib"`
	// Read and Wrote are the bytes that the process's calls moved, as Linux counts them.
	Read  float64 `json:"read,omitempty"`
	Wrote float64 `json:"wrote,omitempty"`
}

// Goal bounds the ratio of wall times. At most one of the bounds is set.
type Goal struct {
	// ByCPU compares CPU times instead.
	ByCPU bool `json:"by_cpu,omitempty"`
	// TimesFaster is the least that the other's time may be, as a multiple of ours.
	TimesFaster float64 `json:"times_faster,omitempty"`
	// TimesAsLong is the most that our time may be, as a multiple of the other's.
	TimesAsLong float64 `json:"times_as_long,omitempty"`
}

// Fact is something that a workload counted, with its upper limit if it has one.
type Fact struct {
	Name  string   `json:"name"`
	Value float64  `json:"value"`
	Limit *float64 `json:"limit,omitempty"`
}

// Median is the median of each quantity.
func (f Figure) Median() Sample {
	median := func(of func(Sample) float64) float64 {
		values := make([]float64, len(f.Samples))
		for i, sample := range f.Samples {
			values[i] = of(sample)
		}
		slices.Sort(values)
		return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
	}
	return Sample{
		Wall:    median(func(s Sample) float64 { return s.Wall }),
		CPU:     median(func(s Sample) float64 { return s.CPU }),
		PeakMiB: median(func(s Sample) float64 { return s.PeakMiB }),
		Read:    median(func(s Sample) float64 { return s.Read }),
		Wrote:   median(func(s Sample) float64 { return s.Wrote }),
	}
}

func (s Sample) String() string {
	if s.PeakMiB == 0 { // only its wall time was measured
		return seconds(s.Wall)
	}
	return fmt.Sprintf("%s, %s, %.0f MiB", seconds(s.Wall), seconds(s.CPU), s.PeakMiB)
}

func seconds(s float64) string {
	if s < 1 {
		return fmt.Sprintf("%.0f ms", s*1000)
	}
	return fmt.Sprintf("%.2f s", s)
}

// Timed reports whether the workload is a race. Any other has only facts.
func (r Result) Timed() bool { return len(r.Ours.Samples) > 0 }

// Verdict gives the ratio reached, and the target with a mark if it was missed.
func (r Result) Verdict() (ratio, target string) {
	ours, other, faster, longer := r.Ours.Median().Wall, r.Other.Median().Wall, "%.2f× as fast", "%.2f× as long"
	if r.Goal.ByCPU {
		ours, other, faster, longer = r.Ours.Median().CPU, r.Other.Median().CPU, "%.2f× less CPU", "%.2f× the CPU"
	}
	if r.Goal.TimesFaster > 0 {
		return fmt.Sprintf(faster, other/ours), marked(fmt.Sprintf("≥ %g", r.Goal.TimesFaster), other/ours >= r.Goal.TimesFaster)
	}
	ratio = fmt.Sprintf(longer, ours/other)
	if r.Goal.TimesAsLong == 0 {
		if ours < other {
			ratio = fmt.Sprintf(faster, other/ours)
		}
		return ratio, "none"
	}
	return ratio, marked(fmt.Sprintf("≤ %g", r.Goal.TimesAsLong), ours/other <= r.Goal.TimesAsLong)
}

func (f Fact) target() string {
	if f.Limit == nil {
		return "none"
	}
	return marked(fmt.Sprintf("≤ %g", *f.Limit), f.Value <= *f.Limit)
}

func marked(target string, met bool) string {
	if met {
		return target
	}
	return target + ", **missed**"
}

// Put adds a result, in the place of an earlier one of its workload.
func (r *Report) Put(result Result) {
	if i := slices.IndexFunc(r.Results, func(old Result) bool { return old.Name == result.Name }); i >= 0 {
		r.Results[i] = result
		return
	}
	r.Results = append(r.Results, result)
}

// Markdown renders the timings and the counts as two tables.
func (r Report) Markdown() string {
	var timings, facts strings.Builder
	fmt.Fprintf(&timings, "Measured on %s. Each figure is the median of %d runs. "+
		"A cell has the wall time, and then the CPU time and peak memory where those were measured.\n\n", r.Machine, r.Runs)
	timings.WriteString("| Name | Workload | Ours | Beside | Its figures | Ratio | Target |\n|---|---|---|---|---|---|---|\n")
	for _, result := range r.Results {
		if result.Timed() {
			ratio, target := result.Verdict()
			fmt.Fprintf(&timings, "| `%s` | %s | %s | %s | %s | %s | %s |\n",
				result.Name, result.Title, result.Ours.Median(), result.Other.Name, result.Other.Median(), ratio, target)
		}
		for _, fact := range result.Facts {
			fmt.Fprintf(&facts, "| `%s` | %s | %.6g | %s |\n", result.Name, fact.Name, fact.Value, fact.target())
		}
	}
	if facts.Len() == 0 {
		return timings.String()
	}
	return timings.String() + "\n| Name | Counted | Value | Target |\n|---|---|---|---|\n" + facts.String()
}

// Load reads what Save wrote.
func Load(path string) (r Report, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return r, err
	}
	err = json.Unmarshal(text, &r)
	return r, err
}

// Save writes the report as JSON.
func (r Report) Save(path string) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}

package report

import (
	"encoding/xml"
	"strings"
	"testing"
)

func walls(name string, seconds ...float64) Figure {
	figure := Figure{Name: name}
	for _, wall := range seconds {
		figure.Samples = append(figure.Samples, Sample{Wall: wall})
	}
	return figure
}

func TestVerdictComparesMedians(t *testing.T) {
	ours, other := walls("ours", 9, 1, 2), walls("other", 7, 9, 100, 1)
	for goal, want := range map[Goal]string{
		{TimesFaster: 4}:   "4.00× as fast | ≥ 4",
		{TimesFaster: 5}:   "4.00× as fast | ≥ 5, **missed**",
		{TimesAsLong: 2}:   "0.25× as long | ≤ 2",
		{TimesAsLong: 0.2}: "0.25× as long | ≤ 0.2, **missed**",
		{}:                 "4.00× as fast | none",
	} {
		ratio, target := Result{Ours: ours, Other: other, Goal: goal}.Verdict()
		if got := ratio + " | " + target; got != want {
			t.Errorf("%+v: got %q, want %q", goal, got, want)
		}
	}
}

func TestARerunReplacesItsWorkload(t *testing.T) {
	var r Report
	for _, wall := range []float64{3, 2} {
		r.Put(Result{
			Name: "export", Title: "Rows & <files>", Ours: walls("ours", wall), Other: walls("other", 4),
			Goal: Goal{TimesFaster: 1}, Facts: []Fact{{Name: "repeats", Value: 1, Limit: new(0.0)}},
		})
	}
	table := r.Markdown()
	if strings.Count(table, "× as fast") != 1 || !strings.Contains(table, "2.00× as fast") ||
		!strings.Contains(table, "| repeats | 1 | ≤ 0, **missed** |") {
		t.Errorf("wrong table:\n%s", table)
	}

	var chart struct {
		Bars []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal([]byte(r.Chart()), &chart); err != nil {
		t.Fatal(err)
	}
	if len(chart.Bars) != 3 || chart.Bars[1].Width != "180.0" || chart.Bars[2].Width != "360.0" {
		t.Errorf("want a background, a half bar and a whole one, got %v", chart.Bars)
	}
}

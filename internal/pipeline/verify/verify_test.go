package verify

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

func TestRowsAreEqualWhateverTheirSpelling(t *testing.T) {
	classes := [][]string{
		{`{"a":1,"b":[2.5,"é"]}`, `{"b": [2.50, "\u00e9"], "c": null, "a": 1.0}`, `{"a":7,"b":[25e-1,"é"],"a":1}`},
		{`{"a":1,"b":["é",2.5]}`}, {`{"b":1,"a":[2.5,"é"]}`}, {`{}`, `{"a":null}`}, {`[]`}, {`{"a":{}}`, `{"a":{"b":null}}`}, {`{"a":[]}`},
		{`{"a":[null]}`}, {`{"a":[null,null]}`}, {`{"a":"1"}`}, {`{"a":1}`}, {`{"a":"null"}`}, {`{"a":true}`}, {`{"a":false}`},
		{`{"a":0.0}`, `{"a":-0.0}`, `{"a":0}`}, {`{"a":1e21}`, `{"a":1000000000000000000000}`},
		{`{"a":9007199254740993}`}, {`{"a":9007199254740992}`}, {`{"a":"\",\\"}`, `{"a":"\u0022,\u005c"}`}, {`{"a":[[1],2]}`}, {`{"a":[[1,2]]}`},
	}
	var c canonical
	seen := map[uint64]int{}
	for class, rows := range classes {
		seen[c.hash([]byte(rows[0]))] = class
	}
	for class, rows := range classes {
		for _, row := range rows {
			if got, known := seen[c.hash([]byte(row))]; !known || got != class {
				t.Errorf("%s is taken for %s: %v", row, classes[got][0], known)
			}
		}
	}
}

func FuzzCanonicalTakesAnyText(f *testing.F) {
	for _, seed := range []string{"", `"`, `"\`, `{"a`, `{"a":`, `[}`, `{]`, "{\x00", `-`, `[1e999]`, `}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var c canonical
		if first := c.hash([]byte(text)); c.hash([]byte(text)) != first {
			t.Fatal("the hash depends on the row before")
		}
	})
}

func TestASieveLosesNoDifference(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for seed := range uint64(24) {
		keyed, gap, keys := seed&1 == 0, seed&2 == 0, 60
		rules := Rules{Partial: seed&4 == 0}
		fill := func(rules Rules) *Comparison {
			c, random := New(rules), rand.New(rand.NewPCG(seed, 0))
			t.Cleanup(c.Close)
			for turn, side := range []side{sinkHolds, sinkDrops, sinkHolds, sinkDrops, sinkHolds, required, tableHolds, tableHolds} {
				if turn == 1 && gap {
					c.Gap()
				}
				for range keys / 2 {
					id := random.IntN(keys)
					row := fmt.Appendf(nil, []string{`{"id":%d}`, `{"id": %d}`, `{"id":%d,"b":1}`}[random.IntN(3)], id)
					must(c.add(side, sink.Held{Keyed: keyed, ID: fmt.Sprint(id), Row: row}))
				}
			}
			return c
		}
		differences := func(rules Rules) (all []string) {
			must(fill(rules).Differences(t.Context(), 1<<20, func(held sink.Held) error {
				all = append(all, fmt.Sprint(held.Op, held.ID, string(held.Row)))
				return nil
			}))
			return slices.Sorted(slices.Values(all))
		}
		want := differences(rules)
		for _, rules.Hashes = range []Hashes{OfBytes, OfValues} {
			suspects, err := fill(rules).Sift(t.Context(), 1<<20)
			must(err)
			rules.Among = suspects
		}
		rules.Hashes = NoHashes
		if got := differences(rules); len(want) == 0 || !slices.Equal(got, want) || rules.Among.Count > int64(len(want))*2 {
			t.Errorf("seed %d: got %q among %d suspects, want %q", seed, got, rules.Among.Count, want)
		}
	}
}

func TestASieveThatSpillsFindsTheOneRowThatDiffers(t *testing.T) {
	const rows = 200_000
	c := New(Rules{Hashes: OfBytes})
	defer c.Close()
	for _, side := range []side{sinkHolds, tableHolds} {
		for id := range rows {
			held := sink.Held{Op: changelog.Insert, Keyed: true, ID: fmt.Sprint(id), Row: fmt.Append(nil, id == 7 && side == sinkHolds)}
			if err := c.add(side, held); err != nil {
				t.Fatal(err)
			}
		}
	}
	suspects, err := c.Sift(t.Context(), 64<<10)
	if err != nil || suspects.Count != 1 || c.sieve.end == 0 {
		t.Fatalf("got %+v and %v, with %d bytes on disk", suspects.Count, err, c.sieve.end)
	}
}

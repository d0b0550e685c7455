package changelog_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// TestAReplayHoldsALiveRowOfEachKey writes histories in which keys repeat, and reads them in every way that a sync does.
func TestAReplayHoldsALiveRowOfEachKey(t *testing.T) {
	for seed := range *seeds / 3 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			a := &author{writer: newWriter(t, seed, int(seed%3)+1)}
			a.write(16)
			views := []view{{Spec: shape.Spec{Key: []string{"id"}}}, {
				Spec: shape.Spec{Key: []string{"id"}, Filter: "region = 'eu' OR region IS NULL"},
				keep: func(r row) bool { return r[regionField] == "eu" || r[regionField] == nil },
			}}
			for _, v := range views {
				whole := a.replay(v, 100, changelog.Request{})
				same(t, "with little memory", a.replay(v, 100, changelog.Request{Memory: tinyMemory}), whole)
				cache := changelog.NewCache(scan.Budget(8<<20).CacheRoom(), a.dir)
				same(t, "with a cache", a.replay(v, 1, changelog.Request{Cache: cache}), whole)
				a.replay(v, 3, changelog.Request{KeysSuffice: true, Cache: cache})
				cache.Clear()
			}
		})
	}
}

// replay reads the history in batches of a size, and judges what a sink holds after each step.
func (w *writer) replay(v view, size int, request changelog.Request) (all []event) {
	steps, held := w.steps(), map[string]string{}
	request.Shape, request.SpillDir = w.request(v.Spec).Shape, w.dir
	for from := 0; from < len(steps); from += size {
		request.Steps, request.BaseVersion = steps[from:min(from+size, len(steps))], int64(from)
		events, _ := w.read(request)
		all = append(all, events...)
	}
	for i, step := range steps {
		for _, e := range all {
			if e.Version == int64(i+1) {
				held[e.ID] = string(e.Row)
				if e.Op == "delete" {
					delete(held, e.ID)
				}
			}
		}
		live := w.documents(v, step.To)
		same(w.t, fmt.Sprint("keys after step ", i), slices.Sorted(maps.Keys(held)), slices.Sorted(maps.Keys(live)))
		for id, got := range held {
			if !slices.Contains(live[id], got) {
				w.t.Fatalf("after step %d, key %s has %s, which is none of %v", i, id, got, live[id])
			}
		}
	}
	return all
}

func TestAFollowerOfUpsertsDoesNotReadTheTableAgain(t *testing.T) {
	w := newWriter(t, 1, 2)
	rows := make([]row, 10_000)
	for i := range rows {
		rows[i] = in(int64(i), "a")
	}
	files := w.append(rows...)
	request := w.request(brief)
	request.Cache = changelog.NewCache(scan.Budget(8<<20).CacheRoom(), w.dir)
	defer request.Cache.Clear()
	last := func() []string {
		request.Steps = w.steps()[len(w.steps())-1:]
		events, _ := w.read(request)
		return story(events)
	}
	w.deleteEqual(in(7, ""), idField)
	same(t, "a delete", last(), []string{"1 delete 7 a"})
	for _, f := range files {
		check(t, os.Remove(f.entry.FilePath()))
	}
	w.deleteEqual(in(8, ""), idField, in(8, "b"))
	same(t, "an update", last(), []string{"1 update 8 b"})
	w.deleteEqual(in(9, ""), idField, in(9, "a"))
	same(t, "an upsert that changes nothing", last(), nil)
	w.deleteEqual(in(7, ""), idField, in(7, "c"))
	same(t, "a key that comes back", last(), []string{"1 insert 7 c"})

	request.Cache, request.KeysSuffice = nil, true
	w.deleteEqual(in(10, ""), idField)
	same(t, "a delete by key alone", last(), []string{"1 delete 10 null"})
}

func TestRepeatedKeysAreCounted(t *testing.T) {
	w := newWriter(t, 1, 2)
	w.append(in(1, "a"), in(2, "a"), in(3, "a"), in(3, "b"))
	w.append(in(1, "a"), in(2, "b"), in(4, "a"), in(5, "a"), in(5, "b"))
	request := w.request(brief, w.steps()[1])
	request.CountRepeats = true
	_, stats := w.read(request)
	same(t, "the keys 1, 2 and 5", stats.RepeatedKeys, 3)
}

func TestShardsHoldEachEventOnce(t *testing.T) {
	a := &author{writer: newWriter(t, 4, 2), unique: true}
	a.write(20)
	steps := a.steps()
	for _, batch := range [][]changelog.Step{steps, {{From: refs.None, To: a.head()}}, {{From: a.heads[1], To: a.head()}}} {
		request := a.request(shape.Spec{Key: []string{"id"}}, batch...)
		want, _ := a.read(request)
		for _, count := range []int{2, 5} {
			var got []event
			for index := range count {
				request.Shard = scan.Shard{Index: index, Count: count}
				events, _ := a.read(request)
				got = append(got, events...)
			}
			same(t, fmt.Sprint(count, " shards"), got, want)
		}
	}
}

func TestChangesCrossAReplacementOfTheTable(t *testing.T) {
	w := newWriter(t, 1, 2)
	old := w.append(in(1, "a"))
	fields := w.metadata.CurrentSchema().Fields()
	fields[regionField-1].Type = iceberg.PrimitiveTypes.Float64
	w.setSchema(fields)
	w.commit(table.OpOverwrite, w.data([]row{{idField: int64(1), regionField: 2.5}}), old, false)
	w.append(row{idField: int64(2), regionField: 3.5})

	var got []string
	_, err := changelog.Changes(t.Context(), w.table(), brief, changelog.Request{Steps: w.steps()},
		inOrder(func(chunk *changelog.Chunk) error {
			got = append(got, story(decodeChunk(t, chunk))...)
			return nil
		}))
	check(t, err)
	same(t, "events", got, []string{"1 insert 1 a", "2 delete 1 a", "2 insert 1 2.5", "3 insert 2 3.5"})
}

func TestADeleteByPositionFindsATwinInALargeFile(t *testing.T) {
	for twins, want := range []string{"2 delete 7 a", "2 update 7 a"} {
		w := newWriter(t, 1, 2)
		var rows []row
		for id := range int64(20_000) {
			rows = append(rows, in(id, "a"))
		}
		rows[8] = in(8-int64(twins), "a")
		first := w.append(rows...)[0]
		deletes, _ := w.positions(first, []int64{7})
		w.commit(table.OpDelete, []*stored{deletes}, nil, false)
		request := w.request(brief, w.steps()[1])
		request.BaseVersion = 1
		events, _ := w.read(request)
		same(t, "events", story(events), []string{want})
	}
}

func TestARunOfUpsertsNeedsOnlyItsFirstAndLastLists(t *testing.T) {
	w := newWriter(t, 1, 2)
	w.exactCounts = true
	w.append(in(1, "a"), in(2, "a"))
	for _, region := range []string{"b", "c", "d"} {
		w.deleteEqual(in(1, ""), idField, in(1, region))
	}
	for _, id := range w.heads[2:4] {
		check(t, os.Remove(w.metadata.SnapshotByID(int64(id)).ManifestList))
	}
	events, _ := w.read(w.request(brief, w.steps()[1:]...))
	same(t, "events", story(events), []string{"1 update 1 b", "2 update 1 c", "3 update 1 d"})
}

func TestAFileThatComesAndGoesShowsWhateverTheSummariesLeaveOut(t *testing.T) {
	for seed := range uint64(40) {
		w := newWriter(t, seed, 2)
		w.append(in(1, "a"))
		brieflyThere := w.append(in(2, "a"))
		w.commit(table.OpOverwrite, w.data([]row{in(3, "a")}), nil, false)
		w.commit(table.OpDelete, nil, brieflyThere, false)
		// The manifest that records the removal has no live file, so the last list has no trace of it.
		w.append(in(4, "a"))
		events, _ := w.read(w.request(brief, w.steps()[1:]...))
		same(t, "events", story(events), []string{"1 insert 2 a", "2 insert 3 a", "3 delete 2 a", "4 insert 4 a"})
	}
}

func TestAscendingKeysMayStillRepeatAcrossFiles(t *testing.T) {
	for overlap := range int64(2) {
		w := newWriter(t, 1, 2)
		var first, second []row
		for id := range int64(5000) {
			first, second = append(first, in(id, "a")), append(second, in(5000-overlap+id, "b"))
		}
		w.commit(table.OpAppend, append(w.data(first), w.data(second)...), nil, false)
		_, stats := w.read(w.request(brief, w.steps()...))
		same(t, "counts", stats, changelog.Stats{Inserted: 10_000 - overlap, DuplicateKeys: overlap})
	}
}

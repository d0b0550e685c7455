package changelog_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// TestKnowingThatKeysWereDistinctChangesNoEvent has batches begin with distinct keys, which may then come to repeat.
func TestKnowingThatKeysWereDistinctChangesNoEvent(t *testing.T) {
	for seed := range *seeds / 3 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			a := &author{writer: newWriter(t, seed, int(seed%2)+2), unique: true}
			a.write(4)
			start := a.head()
			add := func() { a.append(a.newRows(6)...) }
			for range 4 {
				first := len(a.steps())
				for range 4 {
					a.unique = a.random.IntN(2) == 0
					oneOf(a.random, add, a.copyOnWrite, a.mergeOnRead, a.mergeOnRead, a.upsert)()
				}
				a.judgeCensus(view{Spec: shape.Spec{Key: []string{"id"}}}, a.steps()[first:])
				a.judgeCensus(view{
					Spec: shape.Spec{Key: []string{"id"}, Filter: "region = 'eu' OR region IS NULL"},
					keep: func(r row) bool { return r[regionField] == "eu" || r[regionField] == nil },
				}, a.steps()[first:])
				a.moveTo(start)
			}
		})
	}
}

func (w *writer) rowsAndKeys(v view, at refs.ID) (rows, keys int64) {
	for _, documents := range w.documents(v, at) {
		rows, keys = rows+int64(len(documents)), keys+1
	}
	return rows, keys
}

func (w *writer) judgeCensus(v view, steps []changelog.Step) {
	end := steps[len(steps)-1].To
	before, _ := w.rowsAndKeys(v, steps[0].From)
	rows, keys := w.rowsAndKeys(v, end)
	for _, request := range []changelog.Request{{}, {Memory: tinyMemory}, {LastPerKey: true, KeysSuffice: true}} {
		request.Steps, request.Shape, request.SpillDir = steps, w.request(v.Spec).Shape, w.dir
		want, _ := w.read(request)
		census := &changelog.Census{Distinct: true}
		request.Census = census
		got, stats := w.read(request)
		same(w.t, "events", got, want)
		if stats.DuplicateKeys == 0 && (census.Unchecked == 0 && rows > keys || !census.Uncounted && census.Growth < rows-before) {
			w.t.Fatalf("got %+v, and %d rows became %d with %d keys", census, before, rows, keys)
		}
	}
	counted, distinct, err := changelog.DistinctRows(w.t.Context(), w.table(), w.request(v.Spec, changelog.Step{From: refs.None, To: end}))
	check(w.t, err)
	if distinct != (rows == keys) || distinct && counted != rows {
		w.t.Fatalf("got %d rows and %v, for %d rows with %d keys", counted, distinct, rows, keys)
	}
}

func TestADeleteAmongDistinctKeysReadsNoOtherFile(t *testing.T) {
	w := newWriter(t, 1, 2)
	other := w.append(in(1, "a"), in(9, "a"))
	own := w.append(in(2, "a"), in(3, "a"), in(8, "a"))
	w.append(in(5, "a"))
	rewritten := w.data([]row{in(3, "a"), in(8, "a")})
	w.commit(table.OpOverwrite, rewritten, own, false)
	w.overwrite(rewritten, in(8, "a"))
	check(t, os.Remove(other[0].entry.FilePath()))
	request := w.request(brief, w.steps()[2:]...)
	request.Census = &changelog.Census{Distinct: true}
	events, _ := w.read(request)
	same(t, "events", story(events), []string{"1 insert 5 a", "2 delete 2 a", "3 delete 3 a"})
	same(t, "census", *request.Census, changelog.Census{Distinct: true, Growth: -1, Unchecked: 1})
}

func TestEachStepFindsItsTwinAmongManyFiles(t *testing.T) {
	w := newWriter(t, 1, 2)
	var files []*stored
	for n := range int64(24) {
		files = append(files, w.data([]row{in(n, "a"), in(99-n, "a")})...)
	}
	w.commit(table.OpAppend, append(files, w.data([]row{in(3, "twin"), in(94, "twin")})...), nil, false)
	w.commit(table.OpDelete, nil, files[1:2], false)
	w.append(in(7, "later"))
	w.commit(table.OpDelete, nil, files[3:4], false)
	w.overwrite(files[5:8], in(5, "a"), in(6, "a"), in(93, "a"), in(92, "a"))
	events, _ := w.read(w.request(brief, w.steps()[1:]...))
	same(t, "events", story(sorted(events)), []string{
		"1 delete 1 a", "1 delete 98 a", "2 insert 7 later", "3 update 3 twin", "3 delete 96 a", "4 update 7 later", "4 update 94 twin",
	})
}

// TestIndexesThatDoNotFitInMemoryAreUsedAndGivenBack has a follower outlive many versions of a file.
func TestIndexesThatDoNotFitInMemoryAreUsedAndGivenBack(t *testing.T) {
	const size = scan.SmallRows + 100
	w := newWriter(t, 1, 2)
	rows := func(first int64) (rows []row) {
		for id := first; id < 3*size; id += 3 {
			rows = append(rows, in(id, "a"))
		}
		return rows
	}
	stays, hot, changing := w.append(append(rows(0), in(1, "twin"))...), w.append(rows(1)...), w.append(rows(2)...)
	// Memory holds no hash table for long, and the disk five indexes.
	room := scan.CacheRoom{Memory: scan.NewRoom(size * 7), Disk: scan.NewRoom(size * 22 * 5)}
	request := w.request(brief)
	request.Cache = changelog.NewCache(room, w.dir)
	for position := range int64(8) {
		next := w.data(rows(2))
		w.commit(table.OpReplace, next, changing, false)
		deletes, _ := w.positions(hot[0], []int64{7 - position})
		w.commit(table.OpDelete, []*stored{deletes}, nil, false)
		changing, request.Steps, request.Census = next, w.steps()[len(w.steps())-1:], &changelog.Census{}
		events, _ := w.read(request)
		want := fmt.Sprintf("1 delete %d a", 22-3*position)
		if position == 7 {
			want = "1 update 1 twin"
		}
		same(t, "events", story(events), []string{want})
		if position > 0 {
			same(t, "rows read beside those of "+stays[0].entry.FilePath(), request.Census.Searched, size)
		}
	}
	request.Cache.Clear()
	same(t, "free room", []int64{room.Memory.Free(), room.Disk.Free()}, []int64{room.Memory.Size(), room.Disk.Size()})
}

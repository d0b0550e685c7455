package bench

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	"github.com/zeebo/xxh3"

	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

const (
	tableName = "s.t"
	// rowsPerAppend is the size of a small commit.
	rowsPerAppend = 100
)

// fixture is a finished table. A sync exports one that has a single snapshot, and
// otherwise reads the changes after the first.
type fixture struct {
	Metadata string
	// Start is the sync's start attribute.
	Start string
	Want  digest
}

// begin makes an empty table in a lake.
func (b *bench) begin(l *testbed.Lake, rows orders, options ...catalog.CreateTableOpt) *history {
	tbl, err := l.Client().CreateTable(b.Context(), []string{"s", "t"}, rows.schema(), options...)
	testbed.Must(b, err)
	store, err := tbl.FS(b.Context())
	testbed.Must(b, err)
	return &history{bench: b, rows: rows, random: rand.New(rand.NewPCG(b.seed, 0)), table: tbl, store: store.(icebergio.WriteFileIO)}
}

// build makes a finished table in a lake.
func (b *bench) build(l *testbed.Lake, rows orders, write func(*history), options ...catalog.CreateTableOpt) fixture {
	h := b.begin(l, rows, options...)
	write(h)
	return h.commit(l)
}

// cached builds a local table of some rows once.
func (b *bench) cached(name string, rows orders, write func(*history)) fixture {
	rows.seed = b.seed
	return b.once(name, func(dir string) fixture {
		return b.build(testbed.NewLocalLake(b), rows, write, catalog.WithLocation("file://"+dir))
	})
}

// once builds a table in a folder once for each name, seed and version of the code that writes it.
func (b *bench) once(name string, build func(dir string) fixture) (f fixture) {
	code := xxh3.New()
	for _, file := range []string{"fixtures.go", "history.go", "rows.go"} {
		text, err := os.ReadFile(source(file))
		testbed.Must(b, err)
		_, _ = code.Write(text)
	}
	dir := filepath.Join(b.dir, fmt.Sprintf("fixtures-%x", code.Sum64()), fmt.Sprintf("%s-scale%g-seed%d", name, b.scale, b.seed))
	record := filepath.Join(dir, "fixture.json")
	if text, err := os.ReadFile(record); err == nil && json.Unmarshal(text, &f) == nil {
		return f
	}
	testbed.Must(b, os.RemoveAll(dir))
	f = build(dir)
	text, err := json.Marshal(f)
	testbed.Must(b, err)
	testbed.WriteFile(b, record, string(text))
	return f
}

// files lists a cached table's data files, and adds up their bytes.
func (b *bench) files(f fixture) (paths []string, bytes float64) {
	folder := filepath.Join(filepath.Dir(strings.TrimPrefix(f.Metadata, "file://")), "..", "data")
	paths, err := filepath.Glob(folder + "/*.orc") // beside the files that they were made from
	if len(paths) == 0 {
		paths, err = filepath.Glob(folder + "/*.parquet")
	}
	testbed.Must(b, err)
	return paths, b.size(paths...)
}

func (b *bench) size(paths ...string) (bytes float64) {
	for _, path := range paths {
		info, err := os.Stat(path)
		testbed.Must(b, err)
		bytes += float64(info.Size())
	}
	return bytes
}

// register returns a new lake that holds a cached table.
func (b *bench) register(f fixture) *testbed.Lake {
	l := testbed.NewLocalLake(b)
	l.Python(fmt.Sprintf("catalog.register_table(%q, %q)", tableName, f.Metadata))
	return l
}

func (b *bench) rowsPerFile() int { return b.scaled(250_000) }

// load is a first snapshot of large files, with the ids in order.
func (h *history) load(files int) []iceberg.DataFile {
	size := h.rowsPerFile()
	written := h.dataFiles(files, func(i int) []order { return span(i*size, (i+1)*size) })
	h.snapshot(table.OpAppend, written...)
	return written
}

// loaded is a table to export.
func (b *bench) loaded() fixture {
	const files = 4
	return b.cached(fmt.Sprint("loaded", files), orders{}, func(h *history) {
		h.load(files)
		h.expect("insert", span(0, files*b.rowsPerFile())...)
	})
}

// wide is a table to export, with many columns.
func (b *bench) wide(rows, fields int) fixture {
	return b.cached(fmt.Sprintf("wide%dx%d", rows, fields), orders{extra: fields}, func(h *history) {
		h.snapshot(table.OpAppend, h.dataFiles(1, func(int) []order { return span(0, rows) })...)
		h.expect("insert", span(0, rows)...)
	})
}

// appends writes small commits after a first one.
func appends(commits int) func(*history) {
	return func(h *history) {
		for _, file := range h.dataFiles(commits+1, func(i int) []order { return span(i*rowsPerAppend, (i+1)*rowsPerAppend) }) {
			h.snapshot(table.OpAppend, file)
		}
		h.expect("insert", span(rowsPerAppend, (commits+1)*rowsPerAppend)...)
	}
}

func (b *bench) appended(commits int) fixture {
	return b.cached(fmt.Sprint("appended", commits), orders{}, appends(commits))
}

// streamed is appended by a writer that packs every hundred manifests into one, as Iceberg Java does.
func (b *bench) streamed(commits int) fixture {
	return b.cached(fmt.Sprint("streamed", commits), orders{}, func(h *history) {
		h.packEvery = 100
		appends(commits)(h)
	})
}

// randomKeys are rows whose last column is in no order, as a UUID is. byRandomKey makes it a sync's key.
var randomKeys = orders{padding: 32}

const byRandomKey = `identifier_columns = ["padding"]`

// scattered has random keys. After a load, each commit deletes some rows of a random file by position, and appends some.
func (b *bench) scattered(files, size, commits, deletes, inserts int) fixture {
	return b.cached(fmt.Sprintf("scattered%dx%dx%dx%dx%d", files, size, commits, deletes, inserts), randomKeys, func(h *history) {
		data := h.dataFiles(files, func(i int) []order { return span(i*size, (i+1)*size) })
		h.snapshot(table.OpAppend, data...)
		left := map[int][]int{}
		for commit := range commits {
			file := h.random.IntN(files)
			if left[file] == nil {
				left[file] = h.random.Perm(size)
			}
			positions := slices.Sorted(slices.Values(left[file][:deletes]))
			left[file] = left[file][deletes:]
			for _, position := range positions {
				h.expect("delete", order{file*size + position, 1})
			}
			added := span(files*size+commit*inserts, files*size+(commit+1)*inserts)
			h.expect("insert", added...)
			written := h.dataFiles(min(1, inserts), func(int) []order { return added })
			h.snapshot(table.OpOverwrite, append(written, h.positionDeletes(data[file], positions))...)
		}
	})
}

// updated is one file that each commit writes again, with ten random rows changed.
func (b *bench) updated(rows, commits int) fixture {
	return b.cached(fmt.Sprintf("updated%dx%d", rows, commits), orders{}, func(h *history) {
		versions := [][]order{span(0, rows)}
		for i := range commits {
			next := slices.Clone(versions[i])
			for _, id := range h.random.Perm(rows)[:10] {
				next[id].version++
				h.expect("update", next[id])
			}
			versions = append(versions, next)
		}
		files := h.dataFiles(len(versions), func(i int) []order { return versions[i] })
		h.snapshot(table.OpAppend, files[0])
		for _, file := range files[1:] {
			h.snapshot(table.OpOverwrite, file)
		}
	})
}

// deleted has commits that each delete random rows, by position, of one of the last four files.
func (b *bench) deleted(files, commits, rowsEach int) fixture {
	const hot = 4
	return b.cached(fmt.Sprintf("deleted%dx%dx%d", files, commits, rowsEach), orders{}, func(h *history) {
		data, size, dead := h.load(files), b.rowsPerFile(), map[int]bool{}
		for range commits {
			file := files - 1 - h.random.IntN(hot)
			var positions []int
			for len(positions) < rowsEach {
				position := h.random.IntN(size)
				if id := file*size + position; !dead[id] {
					dead[id] = true
					positions = append(positions, position)
					h.expect("delete", order{id, 1})
				}
			}
			slices.Sort(positions)
			h.snapshot(table.OpDelete, h.positionDeletes(data[file], positions))
		}
	})
}

// upsert commits new versions of random rows as Flink does: a data file, and an equality delete of each key.
// The table has so many rows. A row's version is the number of its commit.
func (h *history) upsert(size int) []order {
	chosen := map[int]bool{}
	for len(chosen) < min(size, rowsPerAppend) {
		chosen[h.random.IntN(size)] = true
	}
	var rows []order
	for _, id := range slices.Sorted(maps.Keys(chosen)) {
		rows = append(rows, order{id, len(h.snapshots) + 1})
	}
	h.snapshot(table.OpOverwrite, append(h.dataFiles(1, func(int) []order { return rows }), h.equalityDeletes(rows))...)
	return rows
}

const upsertFiles = 8

// upserted has commits that each upsert rows all over the table. A sync reads those after the first skipped.
func (b *bench) upserted(commits, skipped int) fixture {
	return b.cached(fmt.Sprintf("upserted%dx%d", commits, skipped), orders{}, func(h *history) {
		h.load(upsertFiles)
		h.start = skipped
		for i := range commits {
			if rows := h.upsert(upsertFiles * b.rowsPerFile()); i >= skipped {
				h.expect("update", rows...)
			}
		}
	})
}

// rewritten has one commit that changes a tenth of the rows and deals all rows out to
// new files, so that neither a row's file nor its place finds its carry-over.
func (b *bench) rewritten(files int) fixture {
	return b.cached(fmt.Sprint("rewritten", files), orders{}, func(h *history) {
		h.load(files)
		size := b.rowsPerFile()
		rows := span(0, files*size)
		for id := 0; id < len(rows); id += 10 {
			rows[id].version++
			h.expect("update", rows[id])
		}
		h.random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
		h.snapshot(table.OpOverwrite, h.dataFiles(files, func(i int) []order { return rows[i*size : (i+1)*size] })...)
	})
}

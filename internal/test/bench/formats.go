package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/test/bench/report"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

// loadedAsORC is the table of loaded, in files that PyArrow wrote. They have no field ids, so it has a name mapping.
func (b *bench) loadedAsORC(files int) fixture {
	return b.cached(fmt.Sprint("orc", files), orders{}, func(h *history) {
		size := b.rowsPerFile()
		written := h.dataFiles(files, func(i int) []order { return span(i*size, (i+1)*size) })
		for i, parquet := range written {
			path := strings.TrimPrefix(parquet.FilePath(), "file://")
			testbed.NewLocalLake(b).Python(fmt.Sprintf(`
				import pyarrow.orc as orc, pyarrow.parquet as pq
				orc.write_table(pq.read_table(%[1]q), %[1]q + ".orc", compression="zlib", dictionary_key_size_threshold=0.8)`, path))
			info, err := os.Stat(path + ".orc")
			testbed.Must(b, err)
			file, err := iceberg.NewDataFileBuilder(h.table.Spec(),
				iceberg.EntryContentData, parquet.FilePath()+".orc", iceberg.OrcFile, nil, nil, nil, int64(size), info.Size())
			testbed.Must(b, err)
			written[i] = file.Build()
		}
		mapping, err := json.Marshal(h.table.Schema().NameMapping())
		testbed.Must(b, err)
		edit := h.table.NewTransaction()
		testbed.Must(b, edit.SetProperties(iceberg.Properties{table.DefaultNameMappingKey: string(mapping)}))
		_, err = edit.Commit(b.Context())
		testbed.Must(b, err)
		h.snapshot(table.OpAppend, written...)
		h.expect("insert", span(0, files*size)...)
	})
}

func exportORC(b *bench) report.Result {
	f := b.loadedAsORC(4)
	return b.race(fmt.Sprintf("Export %s nested rows from ORC to files", count(f.Want.Events)), report.Goal{TimesFaster: 1},
		b.toFiles(f), b.polars(f, "ndjson", "id").named("PyArrow reading, Polars writing the same events"))
}

// exportFromS3 sends both contenders through a proxy, so that only the delay differs.
func exportFromS3(b *bench) report.Result {
	const rowsEach, padding = 10_000, 1320 // 10 MB
	files, l := b.scaled(200), testbed.NewRESTLake(b)
	f := b.build(l, orders{seed: b.seed, padding: padding}, func(h *history) {
		h.snapshot(table.OpAppend, h.dataFiles(files, func(i int) []order { return span(i*rowsEach, (i+1)*rowsEach) })...)
		h.expect("insert", span(0, files*rowsEach)...)
	})
	far, _, _ := b.distant(l)
	near, catalog, store := b.distant(l)
	catalog.SetLatency(0)
	store.SetLatency(0)
	return b.race(fmt.Sprintf("Export %d files of 10 MB from S3, 30 ms away", files), report.Goal{TimesAsLong: 1.25},
		b.fileWorker(far, f), b.fileWorker(near, f).named("the same with no delay"))
}

package bench

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"

	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

// history writes a table's snapshots, as an engine that never merges manifests would,
// and commits them all at once. Hundreds of real commits would take minutes.
type history struct {
	*bench
	rows      orders
	random    *rand.Rand
	table     *table.Table
	store     icebergio.WriteFileIO
	snapshots []*table.Snapshot
	manifests []iceberg.ManifestFile
	// live is the data files of the newest snapshot.
	live []iceberg.ManifestEntry
	want digest
	// start is the snapshot after which a sync begins, and committed counts those that the catalog has.
	start, committed int
	// packEvery, if set, is how many appends' manifests are packed into one.
	packEvery int
}

// expect records events that a sync of the table must give.
func (h *history) expect(op string, rows ...order) {
	var text []byte
	for _, row := range rows {
		text = h.rows.appendJSON(text[:0], row)
		h.want.add([]byte(op), text)
	}
}

// dataFiles writes n files on all cores.
func (h *history) dataFiles(n int, rows func(file int) []order) []iceberg.DataFile {
	schema, err := table.SchemaToArrowSchema(h.table.Schema(), nil, true, false)
	testbed.Must(h, err)
	files := make([]iceberg.DataFile, n)
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	for i := range n {
		group.Go(func() error {
			for file, err := range table.WriteRecords(h.Context(), h.table, schema, h.rows.records(schema, rows(i))) {
				if err != nil {
					return err
				}
				files[i] = file
			}
			return nil
		})
	}
	testbed.Must(h, group.Wait())
	return files
}

// positionDeletes writes a delete file for sorted positions of one data file.
func (h *history) positionDeletes(of iceberg.DataFile, positions []int) iceberg.DataFile {
	schema, err := table.SchemaToArrowSchema(iceberg.PositionalDeleteSchema, nil, true, false)
	testbed.Must(h, err)
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	for _, position := range positions {
		builder.Field(0).(*array.StringBuilder).Append(of.FilePath())
		builder.Field(1).(*array.Int64Builder).Append(int64(position))
	}
	file := h.deleteFile(iceberg.EntryContentPosDeletes, builder.NewRecordBatch())
	bounds := map[int][]byte{iceberg.PositionalDeleteSchema.Field(0).ID: []byte(of.FilePath())}
	return file.LowerBoundValues(bounds).UpperBoundValues(bounds).Build()
}

// equalityDeletes writes a delete file for the ids of some rows, which are sorted.
func (h *history) equalityDeletes(rows []order) iceberg.DataFile {
	schema, err := table.SchemaToArrowSchema(iceberg.NewSchema(0, h.table.Schema().Field(0)), nil, true, false)
	testbed.Must(h, err)
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	for _, row := range rows {
		builder.Field(0).(*array.Int64Builder).Append(int64(row.id))
	}
	bound := func(row order) map[int][]byte {
		return map[int][]byte{1: binary.LittleEndian.AppendUint64(nil, uint64(row.id))}
	}
	return h.deleteFile(iceberg.EntryContentEqDeletes, builder.NewRecordBatch()).EqualityFieldIDs([]int{1}).
		LowerBoundValues(bound(rows[0])).UpperBoundValues(bound(rows[len(rows)-1])).Build()
}

func (h *history) deleteFile(kind iceberg.ManifestEntryContent, rows arrow.RecordBatch) *iceberg.DataFileBuilder {
	var content bytes.Buffer
	writer, err := pqarrow.NewFileWriter(rows.Schema(),
		&content, parquet.NewWriterProperties(parquet.WithCompression(compress.Codecs.Zstd)), pqarrow.DefaultWriterProps())
	testbed.Must(h, err)
	testbed.Must(h, writer.Write(rows))
	testbed.Must(h, writer.Close())
	path := h.put("data/deletes-%d.parquet", &content)
	file, err := iceberg.NewDataFileBuilder(h.table.Spec(), kind, path, iceberg.ParquetFile, nil, nil, nil, rows.NumRows(),
		int64(content.Len()))
	testbed.Must(h, err)
	return file
}

// put stores a file of the next snapshot, whose number goes into the name.
func (h *history) put(name string, content *bytes.Buffer) string {
	path := h.table.Location() + "/" + fmt.Sprintf(name, len(h.snapshots))
	testbed.Must(h, h.store.WriteFile(path, content.Bytes()))
	return path
}

// snapshot adds data and delete files. An overwrite with no delete file replaces all that is live.
func (h *history) snapshot(operation table.Operation, files ...iceberg.DataFile) {
	h.replace(nil, operation, files...)
}

// replace is snapshot, and removes only one file if it is given one. That must be alone in its manifest.
func (h *history) replace(replaced iceberg.DataFile, operation table.Operation, files ...iceberg.DataFile) {
	next := &table.Snapshot{
		SnapshotID: h.random.Int64(), SequenceNumber: int64(len(h.snapshots) + 1), TimestampMs: time.Now().UnixMilli(),
		SchemaID: &h.table.Schema().ID,
	}
	if len(h.snapshots) > 0 {
		next.ParentSnapshotID = &h.snapshots[len(h.snapshots)-1].SnapshotID
	}
	var data, deletes []iceberg.DataFile
	for _, file := range files {
		if file.ContentType() == iceberg.EntryContentData {
			data = append(data, file)
		} else {
			deletes = append(deletes, file)
		}
	}
	var removed, packed []iceberg.ManifestEntry
	switch {
	case replaced != nil:
		at := slices.IndexFunc(h.live, func(e iceberg.ManifestEntry) bool { return e.DataFile() == replaced })
		removed, h.live = []iceberg.ManifestEntry{h.live[at]}, slices.Delete(slices.Clone(h.live), at, at+1)
		h.manifests = slices.DeleteFunc(h.manifests, func(m iceberg.ManifestFile) bool { return m.SnapshotID() == removed[0].SnapshotID() })
	case operation == table.OpOverwrite && len(deletes) == 0:
		removed, h.live, h.manifests = h.live, nil, nil
	case h.packEvery > 0 && (len(h.live)+1)%h.packEvery == 0:
		packed, h.manifests = h.live[len(h.live)+1-h.packEvery:], h.manifests[h.packEvery-1:]
	}
	for _, file := range data {
		h.live = append(h.live, iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &next.SnapshotID, &next.SequenceNumber,
			&next.SequenceNumber, file))
	}
	if len(data) > 0 {
		h.manifests = slices.Insert(h.manifests, 0, h.manifest(next, iceberg.ManifestContentData, data, packed, removed))
	}
	if len(deletes) > 0 {
		h.manifests = slices.Insert(h.manifests, 0, h.manifest(next, iceberg.ManifestContentDeletes, deletes, nil, nil))
	}
	next.Summary = &table.Summary{Operation: operation, Properties: iceberg.Properties{}}
	summarize(next.Summary, "total-data-files", "total-records", "total-files-size", filesOf(h.live))
	summarize(next.Summary, "added-data-files", "added-records", "added-files-size", data)
	summarize(next.Summary, "deleted-data-files", "deleted-records", "removed-files-size", filesOf(removed))
	if len(deletes) > 0 {
		next.Summary.Properties["added-delete-files"] = strconv.Itoa(len(deletes))
	}

	var list bytes.Buffer
	testbed.Must(h, iceberg.WriteManifestList(2, &list, next.SnapshotID, next.ParentSnapshotID, &next.SequenceNumber, 0, h.manifests))
	next.ManifestList = h.put("metadata/snap-%d.avro", &list)
	h.snapshots = append(h.snapshots, next)
}

func filesOf(entries []iceberg.ManifestEntry) (files []iceberg.DataFile) {
	for _, entry := range entries {
		files = append(files, entry.DataFile())
	}
	return files
}

// summarize writes the figures of some files under three names. As every engine does, it leaves out those of none.
func summarize(summary *table.Summary, count, records, size string, files []iceberg.DataFile) {
	var rows, bytes int64
	for _, file := range files {
		rows, bytes = rows+file.Count(), bytes+file.FileSizeBytes()
	}
	if len(files) > 0 {
		maps.Copy(summary.Properties, map[string]string{count: fmt.Sprint(len(files)), records: fmt.Sprint(rows), size: fmt.Sprint(bytes)})
	}
}

func (h *history) manifest(
	of *table.Snapshot, content iceberg.ManifestContent, added []iceberg.DataFile, existing, removed []iceberg.ManifestEntry,
) iceberg.ManifestFile {
	var text, list bytes.Buffer
	writer, err := iceberg.NewManifestWriter(2, &text, h.table.Spec(), h.table.Schema(), of.SnapshotID,
		iceberg.WithManifestWriterContent(content))
	testbed.Must(h, err)
	for _, file := range added {
		testbed.Must(h, writer.Add(iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &of.SnapshotID, nil, nil, file)))
	}
	for _, entry := range existing {
		testbed.Must(h, writer.Existing(entry))
	}
	for _, entry := range removed {
		testbed.Must(h, writer.Delete(entry))
	}
	testbed.Must(h, writer.Close())
	manifest, err := writer.ToManifestFile(h.put("metadata/"+content.String()+"-%d.avro", &text), int64(text.Len()))
	testbed.Must(h, err)

	// A manifest gets its sequence number from the first list that holds it.
	testbed.Must(h, iceberg.WriteManifestList(2, &list, of.SnapshotID, of.ParentSnapshotID, &of.SequenceNumber,
		0, []iceberg.ManifestFile{manifest}))
	numbered, err := iceberg.ReadManifestList(&list)
	testbed.Must(h, err)
	return numbered[0]
}

func (h *history) head() int64 { return h.snapshots[len(h.snapshots)-1].SnapshotID }

func (h *history) commit(l *testbed.Lake) fixture {
	var updates []table.Update
	for _, snapshot := range h.snapshots[h.committed:] {
		updates = append(updates, table.NewAddSnapshotUpdate(snapshot))
	}
	h.committed = len(h.snapshots)
	updates = append(updates, table.NewSetSnapshotRefUpdate(table.MainBranch, h.head(), table.BranchRef, 0, 0, 0))
	cat, err := l.Client().Catalog(h.Context())
	testbed.Must(h, err)
	_, location, err := cat.CommitTable(h.Context(), h.table.Identifier(), nil, updates)
	testbed.Must(h, err)

	f := fixture{Metadata: location, Start: "export", Want: h.want}
	if len(h.snapshots) > 1 {
		f.Start = strconv.FormatInt(h.snapshots[h.start].SnapshotID, 10)
	}
	return f
}

// Package historytest writes to any branch of a table in every way that engines do. It uses only
// iceberg-go's writers and reader for that, so the rebase and expiry that it tests are judged by other code.
package historytest

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	"github.com/apache/iceberg-go/table/dv"
	"github.com/google/uuid"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	"github.com/lakeform/terraform-provider-iceberg/internal/catalog/lake"
)

// Schema is the table's columns. A test gives every row its own serial.
func Schema() *iceberg.Schema {
	column := func(id int, name string) iceberg.NestedField {
		return iceberg.NestedField{ID: id, Name: name, Type: iceberg.PrimitiveTypes.Int64}
	}
	return iceberg.NewSchema(0, column(1, "id"), column(2, "serial"), column(3, "part"))
}

// ByPart partitions the table by its column part.
func ByPart() *iceberg.PartitionSpec {
	return new(iceberg.NewPartitionSpec(iceberg.PartitionField{
		SourceIDs: []int{3}, FieldID: 1000, Name: "part", Transform: iceberg.IdentityTransform{},
	}))
}

// Row is a row of Schema.
type Row struct{ ID, Serial int64 }

// Part is the row's partition.
func (r Row) Part() int64 { return r.ID % 2 }

// Catalog holds the table.
type Catalog interface {
	Load(context.Context, dotted.Name) (*table.Table, error)
	Commit(context.Context, dotted.Name, lake.Decide) (*table.Table, error)
}

// Memory is a catalog of one table, whose files are on disk.
type Memory struct{ table *table.Table }

// NewMemory returns an empty table.
func NewMemory(t testing.TB, version int, spec *iceberg.PartitionSpec) *Memory {
	dir := t.TempDir()
	metadata := must(table.NewMetadata(Schema(), spec, table.UnsortedSortOrder,
		dir, iceberg.Properties{"format-version": strconv.Itoa(version)}))
	return &Memory{table.New([]string{"s", "t"}, metadata, "", icebergio.LoadFSFunc(nil, dir), nil)}
}

// Load implements Catalog.
func (m *Memory) Load(context.Context, dotted.Name) (*table.Table, error) { return m.table, nil }

// Commit implements Catalog.
func (m *Memory) Commit(_ context.Context, name dotted.Name, decide lake.Decide) (*table.Table, error) {
	change, err := decide(m.table)
	for _, requirement := range change.Requirements {
		err = cmp.Or(err, requirement.Validate(m.table.Metadata()))
	}
	if err != nil {
		return nil, err
	}
	metadata, err := table.UpdateTableMetadata(m.table.Metadata(), change.Updates, "")
	if err != nil {
		return nil, err
	}
	m.table = table.New(name, metadata, "", m.table.FS, nil)
	return m.table, nil
}

// must is for fixtures, which have no reason to fail.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// File is a data or delete file.
type File struct {
	iceberg.DataFile
	// Rows are a data file's, or the rows whose ids an equality delete names.
	Rows []Row
	// Target and Positions are a position delete's.
	Target    *File
	Positions []int64
	// Sequence is the data sequence number that Live found. Set it on a new file to give that an older one.
	Sequence int64
}

// IsData reports whether the file holds rows.
func (f *File) IsData() bool { return f.ContentType() == iceberg.EntryContentData }

// Writer writes to one table.
type Writer struct {
	ctx     context.Context
	catalog Catalog
	name    dotted.Name
	// written holds what each file says, by its path.
	written map[string]File
	read    map[manifestKey][]iceberg.ManifestEntry
}

// NewWriter takes a table that has Schema.
func NewWriter(t testing.TB, catalog Catalog, name ...string) *Writer {
	return &Writer{t.Context(), catalog, name, map[string]File{}, map[manifestKey][]iceberg.ManifestEntry{}}
}

// Table is the table as it is now.
func (w *Writer) Table() *table.Table { return must(w.catalog.Load(w.ctx, w.name)) }

// Update commits changes to the metadata.
func (w *Writer) Update(updates ...table.Update) {
	must(w.catalog.Commit(w.ctx, w.name, func(*table.Table) (lake.Change, error) { return lake.Change{Updates: updates}, nil }))
}

// Branch points a branch at the head of another.
func (w *Writer) Branch(name, from string) {
	w.Update(table.NewSetSnapshotRefUpdate(name, w.Table().SnapshotByName(from).SnapshotID, table.BranchRef, 0, 0, 0))
}

func (w *Writer) save(tbl *table.Table, folder, extension string, content []byte) string {
	path := tbl.Location() + "/" + folder + "/" + uuid.NewString() + extension
	check(must(tbl.FS(w.ctx)).(icebergio.WriteFileIO).WriteFile(path, content))
	return path
}

func partition(spec iceberg.PartitionSpec, part int64) map[int]any {
	if spec.IsUnpartitioned() {
		return nil
	}
	return map[int]any{spec.Field(0).FieldID: part}
}

func (w *Writer) parquet(
	content iceberg.ManifestEntryContent, schema *iceberg.Schema, part int64, rows int, fill func(columns []array.Builder),
) *iceberg.DataFileBuilder {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, must(table.SchemaToArrowSchema(schema, nil, true, false)))
	fill(builder.Fields())
	var file bytes.Buffer
	record := builder.NewRecordBatch()
	out := must(pqarrow.NewFileWriter(record.Schema(), &file, nil, pqarrow.DefaultWriterProps()))
	check(out.Write(record))
	check(out.Close())
	tbl := w.Table()
	return must(iceberg.NewDataFileBuilder(tbl.Spec(), content, w.save(tbl, "data", ".parquet", file.Bytes()), iceberg.ParquetFile,
		partition(tbl.Spec(), part), nil, nil, int64(rows), int64(file.Len())))
}

func (w *Writer) note(f File) *File {
	w.written[f.FilePath()] = f
	return &f
}

// byPartition writes one file for each partition that has some of the rows.
func (w *Writer) byPartition(rows []Row, content iceberg.ManifestEntryContent, columns int) (files []*File) {
	groups := make([][]Row, 2)
	for _, row := range rows {
		group := row.Part() * int64(new(w.Table().Spec()).NumFields())
		groups[group] = append(groups[group], row)
	}
	for _, rows := range slices.DeleteFunc(groups, func(rows []Row) bool { return rows == nil }) {
		builder := w.parquet(content, iceberg.NewSchema(0, Schema().Fields()[:columns]...), rows[0].Part(), len(rows), func(to []array.Builder) {
			for _, row := range rows {
				for i, value := range []int64{row.ID, row.Serial, row.Part()}[:columns] {
					to[i].(*array.Int64Builder).Append(value)
				}
			}
		})
		if content == iceberg.EntryContentEqDeletes {
			builder.EqualityFieldIDs([]int{1})
		}
		files = append(files, w.note(File{DataFile: builder.Build(), Rows: rows}))
	}
	return files
}

// Data writes rows.
func (w *Writer) Data(rows ...Row) []*File { return w.byPartition(rows, iceberg.EntryContentData, 3) }

// EqualityDeletes writes deletes of the rows' ids.
func (w *Writer) EqualityDeletes(rows ...Row) []*File {
	return w.byPartition(rows, iceberg.EntryContentEqDeletes, 1)
}

// DeletePosition commits a position delete, or in version 3 a deletion vector that replaces the file's earlier deletes.
func (w *Writer) DeletePosition(branch string, target *File, position int64) {
	tbl, part := w.Table(), target.Rows[0].Part()
	deletes := File{Target: target, Positions: []int64{position}}
	if tbl.Metadata().Version() < 3 {
		deletes.DataFile = w.parquet(iceberg.EntryContentPosDeletes, iceberg.PositionalDeleteSchema, part, 1, func(to []array.Builder) {
			to[0].(*array.StringBuilder).Append(target.FilePath())
			to[1].(*array.Int64Builder).Append(position)
		}).Build()
		w.Commit(branch, Commit{Operation: table.OpDelete, Added: []*File{w.note(deletes)}})
		return
	}
	replaced := slices.DeleteFunc(w.Live(branch), func(f *File) bool { return f.Target == nil || f.Target.FilePath() != target.FilePath() })
	for _, f := range replaced {
		deletes.Positions = append(deletes.Positions, f.Positions...)
	}
	vectors := dv.NewDVWriter(must(tbl.FS(w.ctx)).(icebergio.WriteFileIO), func(int32) *iceberg.PartitionSpec { return new(tbl.Spec()) })
	check(vectors.Add(target.FilePath(), deletes.Positions, target.SpecID(), partition(tbl.Spec(), part)))
	deletes.DataFile = must(vectors.Flush(w.ctx, tbl.Location()+"/data/"+uuid.NewString()+".puffin"))[0]
	w.Commit(branch, Commit{Operation: table.OpDelete, Added: []*File{w.note(deletes)}, Removed: replaced})
}

// Append commits rows, and returns their files.
func (w *Writer) Append(branch string, rows ...Row) []*File {
	files := w.Data(rows...)
	w.Commit(branch, Commit{Operation: table.OpAppend, Added: files})
	return files
}

// manifestKey tells apart a manifest before and after an upgrade gives its files row ids.
type manifestKey struct {
	path      string
	hasRowIDs bool
}

func (w *Writer) entries(store icebergio.IO, m iceberg.ManifestFile) []iceberg.ManifestEntry {
	key := manifestKey{m.FilePath(), m.FirstRowID() != nil}
	if _, known := w.read[key]; !known {
		w.read[key] = nil
		for entry, err := range m.Entries(store, true) {
			w.read[key] = append(w.read[key], must(entry, err))
		}
	}
	return w.read[key]
}

// Listed returns the entries of a ref's live files, and opens none of those.
func (w *Writer) Listed(ref string) (entries []iceberg.ManifestEntry) {
	tbl := w.Table()
	store := must(tbl.FS(w.ctx))
	for _, m := range must(tbl.SnapshotByName(ref).Manifests(store)) {
		entries = append(entries, w.entries(store, m)...)
	}
	return entries
}

// Live lists a ref's files.
func (w *Writer) Live(ref string) (files []*File) {
	store := must(w.Table().FS(w.ctx))
	for _, entry := range w.Listed(ref) {
		f, known := w.written[entry.DataFile().FilePath()]
		f.DataFile, f.Sequence = entry.DataFile(), entry.SequenceNum()
		if !known {
			w.readForeign(store, &f)
		}
		files = append(files, &f)
	}
	return files
}

// readForeign fills in what a file of the product's says. Only the path of a delete's Target is set.
func (w *Writer) readForeign(store icebergio.IO, f *File) {
	if target := f.ReferencedDataFile(); target != nil {
		f.Target = &File{DataFile: must(iceberg.NewDataFileBuilder(*iceberg.UnpartitionedSpec, iceberg.EntryContentData, *target,
			iceberg.ParquetFile, nil, nil, nil, 1, 1)).Build()}
	}
	if f.FileFormat() == iceberg.PuffinFile {
		for position := range must(dv.ReadDV(store, f.DataFile)).Positions() {
			f.Positions = append(f.Positions, int64(position))
		}
		return
	}
	content := must(store.Open(f.FilePath()))
	defer content.Close()
	all := must(pqarrow.ReadTable(w.ctx, content, nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator))
	numbers := func(column int) (values []int64) {
		for _, chunk := range all.Column(column).Data().Chunks() {
			values = append(values, chunk.(*array.Int64).Int64Values()...)
		}
		return values
	}
	second := numbers(1)
	if !f.IsData() {
		f.Positions = second
		return
	}
	for i, id := range numbers(0) {
		f.Rows = append(f.Rows, Row{id, second[i]})
	}
}

// Rows scans a ref, and sorts its rows by serial.
func (w *Writer) Rows(ref string) []Row {
	tbl := w.Table()
	_, batches, err := tbl.Scan(table.WithSnapshotID(tbl.SnapshotByName(ref).SnapshotID)).ToArrowRecords(w.ctx)
	check(err)
	rows := []Row{}
	for batch, err := range batches {
		check(err)
		for i := range int(batch.NumRows()) {
			rows = append(rows, Row{batch.Column(0).(*array.Int64).Value(i), batch.Column(1).(*array.Int64).Value(i)})
		}
	}
	slices.SortFunc(rows, func(a, b Row) int { return cmp.Compare(a.Serial, b.Serial) })
	return rows
}

// Commit is one snapshot.
type Commit struct {
	Operation      table.Operation
	Added, Removed []*File
	Summary        iceberg.Properties
	// Merge rewrites every manifest, and not only those that lose a file.
	Merge bool
}

// Commit adds a snapshot to a branch.
func (w *Writer) Commit(branch string, c Commit) {
	must(w.catalog.Commit(w.ctx, w.name, func(tbl *table.Table) (lake.Change, error) {
		metadata := tbl.Metadata()
		snapshot := &table.Snapshot{SnapshotID: rand.Int64N(1<<62) + 1, TimestampMs: time.Now().UnixMilli(), SchemaID: new(tbl.Schema().ID),
			Summary: &table.Summary{Operation: c.Operation, Properties: c.Summary}}
		if metadata.Version() > 1 {
			snapshot.SequenceNumber = metadata.LastSequenceNumber() + 1
		}
		parent := tbl.SnapshotByName(branch)
		if parent != nil {
			snapshot.ParentSnapshotID, snapshot.TimestampMs = &parent.SnapshotID, max(snapshot.TimestampMs, parent.TimestampMs+1)
		}
		manifests := w.manifests(tbl, parent, snapshot.SnapshotID, c)
		if metadata.Version() > 2 {
			snapshot.FirstRowID, snapshot.AddedRows = new(metadata.NextRowID()), new(int64(0))
			for _, m := range manifests {
				if m.FirstRowID() == nil && m.ManifestContent() == iceberg.ManifestContentData {
					*snapshot.AddedRows += m.AddedRows() + m.ExistingRows()
				}
			}
		}
		var list bytes.Buffer
		check(iceberg.WriteManifestList(metadata.Version(), &list, snapshot.SnapshotID, snapshot.ParentSnapshotID, &snapshot.SequenceNumber,
			metadata.NextRowID(), manifests))
		snapshot.ManifestList = w.save(tbl, "metadata", ".avro", list.Bytes())
		requirements := []table.Requirement{table.AssertRefSnapshotID(branch, snapshot.ParentSnapshotID)}
		for name, ref := range metadata.Refs() { // a commit to any would take the sequence number
			requirements = append(requirements, table.AssertRefSnapshotID(name, &ref.SnapshotID))
		}
		return lake.Change{Requirements: requirements, Updates: []table.Update{
			table.NewAddSnapshotUpdate(snapshot), table.NewSetSnapshotRefUpdate(branch, snapshot.SnapshotID, table.BranchRef, 0, 0, 0),
		}}, nil
	}))
}

// identity tells apart the vectors of one Puffin file.
func identity(f iceberg.DataFile) string {
	return fmt.Sprint(f.FilePath(), " ", *cmp.Or(f.ContentOffset(), new(int64)))
}

func (w *Writer) manifests(tbl *table.Table, parent *table.Snapshot, id int64, c Commit) (manifests []iceberg.ManifestFile) {
	removed := map[string]bool{}
	for _, f := range c.Removed {
		removed[identity(f.DataFile)] = true
	}
	isRemoved := func(e iceberg.ManifestEntry) bool { return removed[identity(e.DataFile())] }
	var entries []iceberg.ManifestEntry
	if store := must(tbl.FS(w.ctx)); parent != nil {
		for _, m := range must(parent.Manifests(store)) {
			if c.Merge || len(removed) > 0 && slices.ContainsFunc(w.entries(store, m), isRemoved) {
				entries = append(entries, w.entries(store, m)...)
			} else {
				manifests = append(manifests, m)
			}
		}
	}
	old := len(entries)
	for _, f := range c.Added {
		var sequence *int64
		if f.Sequence > 0 {
			sequence = &f.Sequence
		}
		entries = append(entries, iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &id, sequence, nil, f.DataFile))
	}
	for _, content := range []iceberg.ManifestContent{iceberg.ManifestContentData, iceberg.ManifestContentDeletes} {
		fits := func(e iceberg.ManifestEntry) bool {
			return (e.DataFile().ContentType() == iceberg.EntryContentData) == (content == iceberg.ManifestContentData)
		}
		if !slices.ContainsFunc(entries, fits) {
			continue
		}
		var file bytes.Buffer
		out := must(iceberg.NewManifestWriter(tbl.Metadata().Version(), &file, tbl.Spec(), tbl.Schema(),
			id, iceberg.WithManifestWriterContent(content)))
		for i, e := range entries {
			switch {
			case !fits(e):
			case i >= old:
				check(out.Add(e))
			case isRemoved(e):
				check(out.Delete(e))
			default:
				check(out.Existing(e))
			}
		}
		check(out.Close())
		manifests = append(manifests, must(out.ToManifestFile(w.save(tbl, "metadata", ".avro", file.Bytes()), int64(file.Len()),
			iceberg.WithManifestFileContent(content))))
	}
	return manifests
}

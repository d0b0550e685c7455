// Package tablefile writes a table's data files and position delete files, with the partitions and
// statistics that engines skip files by. All are Parquet.
package tablefile

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/format/columnar"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/manifest"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/manifestcopy"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/parquetfile"
)

// ErrRow is a row that the table's present schema does not allow.
var ErrRow = errors.New("a row does not fit the schema")

// Lineage is the columns in which a file of format version 3 keeps its rows' ids and ages. A null is inherited from the file.
var Lineage = []iceberg.NestedField{
	{ID: 2147483540, Name: "_row_id", Type: iceberg.PrimitiveTypes.Int64},
	{ID: 2147483539, Name: "_last_updated_sequence_number", Type: iceberg.PrimitiveTypes.Int64},
}

// Layout is how a table's new data files look. It is safe for concurrent use.
type Layout struct {
	// Fields are the table's columns, as they must be read to be copied. On format version 3, Lineage follows them in a file.
	Fields []iceberg.NestedField
	SpecID int
	// Header is that of a manifest for the files.
	Header map[string][]byte
	// TargetBytes is the size at which to start another file.
	TargetBytes int64

	version   int
	partition []partitionField
	measured  []measured
	encoder   *parquetfile.Encoder
}

// NewLayout takes the table's present schema, spec and properties. Its errors speak of the table as "it".
func NewLayout(metadata table.Metadata) (l *Layout, err error) {
	const defaultTargetBytes, leastTargetBytes = 512 << 20, 1 << 20
	schema, properties := metadata.CurrentSchema(), metadata.Properties()
	l = &Layout{
		SpecID: metadata.DefaultPartitionSpec(), version: metadata.Version(),
		TargetBytes: int64(max(properties.GetInt("write.target-file-size-bytes", defaultTargetBytes), leastTargetBytes)),
	}
	l.Fields, err = storedFields(schema.Fields())
	if err != nil {
		return nil, err
	}
	written := l.Fields
	if l.version > 2 {
		written = slices.Concat(written, Lineage)
	}
	l.measured = measuredOf(primitives(written, nil), schema, properties)
	l.partition, err = partitionFields(metadata.PartitionSpec(), primitives(l.Fields, nil))
	if err != nil {
		return nil, err
	}
	l.encoder, err = parquetfile.NewEncoder("table", written)
	if err != nil {
		return nil, fmt.Errorf("its field %w", err)
	}
	l.Header, err = l.manifestHeader(schema)
	return l, err
}

// storedFields leaves out the fields of the type unknown, which no file holds.
func storedFields(fields []iceberg.NestedField) (stored []iceberg.NestedField, err error) {
	for _, field := range fields {
		if _, unknown := field.Type.(iceberg.UnknownType); unknown {
			continue
		}
		field.Type, err = storedType(field)
		if err != nil {
			return nil, err
		}
		stored = append(stored, field)
	}
	return stored, nil
}

func storedType(field iceberg.NestedField) (_ iceberg.Type, err error) {
	switch t := field.Type.(type) {
	case *iceberg.StructType:
		fields, err := storedFields(t.FieldList)
		return &iceberg.StructType{FieldList: fields}, err
	case *iceberg.ListType:
		list := *t
		list.Element, err = storedType(t.ElementField())
		return &list, err
	case *iceberg.MapType:
		entries := *t
		entries.ValueType, err = storedType(t.ValueField())
		return &entries, err
	case iceberg.VariantType:
		return columnar.StoredVariant, nil
	case iceberg.GeometryType, iceberg.GeographyType, iceberg.UnknownType:
		return nil, fmt.Errorf("its field %s is of the type %s, which can't be written", field.Name, t)
	default:
		return t, nil
	}
}

// Writer writes one file of one partition.
type Writer struct {
	encoder  *parquetfile.Encoder
	measured []measured
	bounds   []bounds
	file     *parquetfile.Writer
	out      counter
	rows     int64
}

type counter struct {
	io.Writer
	bytes int64
}

func (c *counter) Write(data []byte) (int, error) {
	c.bytes += int64(len(data))
	return c.Writer.Write(data)
}

// NewWriter starts a data file.
func (l *Layout) NewWriter(out io.Writer) *Writer { return newWriter(out, l.encoder, l.measured) }

func newWriter(out io.Writer, encoder *parquetfile.Encoder, fields []measured) *Writer {
	w := &Writer{encoder: encoder, measured: fields, bounds: make([]bounds, len(fields)), out: counter{Writer: out}}
	w.file = parquetfile.NewWriter(&w.out, encoder)
	return w
}

// Write adds some rows of a batch.
func (w *Writer) Write(columns []arrow.Array, rows []int32) error {
	values := make([]parquetfile.Column, len(columns))
	for i, column := range columns {
		values[i].Values = column
	}
	pages, err := w.encoder.Encode(rows, values)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrRow, err)
	}
	for i, field := range w.measured {
		w.bounds[i].measure(field.Type, field.in(columns), rows)
	}
	w.rows += int64(len(rows))
	return w.file.Add(pages)
}

// Bytes counts those that have been written.
func (w *Writer) Bytes() int64 { return w.out.bytes }

// Close ends the file, and leaves the output open. The result lacks the path and the partition.
func (w *Writer) Close() (manifestcopy.NewFile, error) {
	err := w.file.Close()
	f := manifestcopy.NewFile{File: manifest.File{Format: iceberg.ParquetFile, Rows: w.rows, Size: w.out.bytes}}
	for i, field := range w.measured {
		f.Columns = append(f.Columns, field.describe(w.bounds[i], w.rows))
	}
	return f, err
}

// Describe returns the manifest's entry for a data file that holds rows of a part.
func (l *Layout) Describe(f manifestcopy.NewFile, part *Part) manifest.Entry {
	return f.Entry(l.version, &manifest.Entry{
		File: manifest.File{SpecID: l.SpecID, Partition: part.Values}, EncodedPartition: []byte(part.Partition),
	})
}

// Int64s is an array of numbers. Those that are manifest.Unknown are null.
func Int64s(numbers []int64) arrow.Array {
	builder := array.NewInt64Builder(memory.DefaultAllocator)
	valid := make([]bool, len(numbers))
	for i, n := range numbers {
		valid[i] = n != manifest.Unknown
	}
	builder.AppendValues(numbers, valid)
	return builder.NewArray()
}

// WritePositionDeletes writes the file that deletes some rows of one data file.
func WritePositionDeletes(out io.Writer, path string, positions *roaring.Bitmap) (f manifestcopy.NewFile, err error) {
	const pageRows = 8192
	fields := iceberg.PositionalDeleteSchema.Fields()[:2]
	encoder, err := parquetfile.NewEncoder("table", fields)
	if err != nil {
		return f, err
	}
	// Engines find the data file by the bounds of the path, so those are whole.
	leaves := primitives(fields, nil)
	w := newWriter(out, encoder, []measured{{leaves[0], math.MaxInt}, {leaves[1], math.MaxInt}})
	page := make([]uint32, pageRows)
	for rest := positions.ManyIterator(); err == nil; {
		n := rest.NextMany(page)
		if n == 0 {
			break
		}
		paths := array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary)
		numbers, rows := make([]int64, n), make([]int32, n)
		for i := range n {
			paths.AppendString(path)
			numbers[i], rows[i] = int64(page[i]), int32(i)
		}
		err = w.Write([]arrow.Array{paths.NewArray(), Int64s(numbers)}, rows)
	}
	if err != nil {
		return f, err
	}
	f, err = w.Close()
	f.Content, f.Referenced = iceberg.EntryContentPosDeletes, path
	return f, err
}

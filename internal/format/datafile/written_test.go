package datafile_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go"

	"github.com/lakeform/terraform-provider-iceberg/internal/format/datafile"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/parquetfile"
)

type writtenFile struct{ *bytes.Reader }

func (writtenFile) Prefetch(int64, int64) {}

func TestWhatParquetfileWritesReadsBack(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	column := func(of arrow.DataType, text string) parquetfile.Column {
		values, _, err := array.FromJSON(memory.DefaultAllocator, of, strings.NewReader(text))
		must(err)
		return parquetfile.Column{Values: values}
	}
	long := iceberg.PrimitiveTypes.Int64
	fields := []iceberg.NestedField{
		{ID: 7, Name: "id", Type: long, Required: true},
		{ID: 3, Name: "list", Type: &iceberg.ListType{ElementID: 9, Element: long, ElementRequired: true}},
	}
	columns := []parquetfile.Column{
		column(arrow.PrimitiveTypes.Int64, "[1, 2, 3, null]"),
		column(arrow.ListOf(arrow.PrimitiveTypes.Int64), "[[5, 6], null, [], [7]]"),
	}
	encoder, err := parquetfile.NewEncoder("table", fields)
	must(err)
	if _, err := encoder.Encode([]int32{3}, columns); err == nil {
		t.Error("a null in a required field was written")
	}
	var out bytes.Buffer
	writer := parquetfile.NewWriter(&out, encoder)
	writer.SetMetadata("key", "value")
	for _, rows := range [][]int32{{2, 0}, {}, {1}} {
		pages, err := encoder.Encode(rows, columns)
		must(err)
		must(writer.Add(pages))
	}
	must(writer.Close())

	source := writtenFile{bytes.NewReader(out.Bytes())}
	file, err := parquetfile.Open(source)
	must(err)
	if got := file.Metadata("key") + file.Metadata("other"); got != "value" {
		t.Errorf("got the metadata %q, want value", got)
	}
	fields[0].Name = "renamed"
	reader, err := datafile.Open(source, datafile.Request{Format: iceberg.ParquetFile, Fields: fields, Count: 3})
	must(err)
	defer reader.Close()
	batch, err := reader.Next()
	must(err)
	if got, want := batch.Columns[0].String()+batch.Columns[1].String(), "[3 1 2][[] [5 6] (null)]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// The numbers of distinct values are those around which the indexes get another width, or a dictionary stops paying.
func TestADictionaryReadsBack(t *testing.T) {
	const rows = 3000
	types := iceberg.PrimitiveTypes
	fields := []iceberg.NestedField{
		{ID: 1, Name: "i", Type: types.Int32}, {ID: 2, Name: "d", Type: types.Float64}, {ID: 3, Name: "s", Type: types.String},
	}
	encoder, err := parquetfile.NewEncoder("table", fields)
	if err != nil {
		t.Fatal(err)
	}
	for _, distinct := range []int{1, 2, 3, 256, 257, 600, rows} {
		ints, doubles := array.NewInt32Builder(memory.DefaultAllocator), array.NewFloat64Builder(memory.DefaultAllocator)
		texts, all := array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary), make([]int32, rows)
		for i := range all {
			all[i] = int32(i)
			n := i * 7919 % distinct
			ints.AppendValues([]int32{int32(-n)}, []bool{i%11 > 0 && i > 20}) // the first page has no value
			doubles.Append(math.Copysign(float64(n/2), float64(n%2)-0.5))
			texts.AppendString(strings.Repeat("\x00", n%7) + fmt.Sprint(n)[:min(n, 1)*len(fmt.Sprint(n))])
		}
		columns := []parquetfile.Column{{Values: ints.NewArray()}, {Values: doubles.NewArray()}, {Values: texts.NewArray()}}
		var out bytes.Buffer
		writer := parquetfile.NewWriter(&out, encoder)
		for _, some := range [][]int32{all[:10], all[10:1011], all[1011:]} {
			pages, failure := encoder.Encode(some, columns)
			err = errors.Join(err, failure, writer.Add(pages))
		}
		if err := errors.Join(err, writer.Close()); err != nil {
			t.Fatal(err)
		}
		// Arrow's own reader is the judge.
		read, err := pqarrow.ReadTable(t.Context(), bytes.NewReader(out.Bytes()), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
		if err != nil {
			t.Fatal(err)
		}
		for i, column := range columns {
			if got := read.Column(i).Data().Chunk(0); got.String() != column.Values.String() {
				t.Errorf("with %d values, %s reads back as %.200s", distinct, fields[i].Name, got)
			}
		}
	}
}

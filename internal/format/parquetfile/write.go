package parquetfile

import (
	"cmp"
	"context"
	"io"
	"runtime"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/parallel"
	"github.com/lakeform/terraform-provider-iceberg/internal/base/pool"
)

const magic = "PAR1"

// Writer writes one file. It holds the pages of one row group.
type Writer struct {
	encoder *Encoder
	out     io.Writer
	err     error
	written int64
	footer  format.FileMetaData

	group      []Pages
	groupBytes int64
}

// NewWriter starts a file of an Encoder's pages. It writes nothing until it has a row group, or is closed.
func NewWriter(out io.Writer, e *Encoder) *Writer {
	return &Writer{encoder: e, out: out, footer: format.FileMetaData{Version: 2, Schema: e.elements, CreatedBy: "terraform-provider-iceberg"}}
}

// SetMetadata adds an entry to the footer, which File.Metadata reads.
func (w *Writer) SetMetadata(key, value string) {
	w.footer.KeyValueMetadata = append(w.footer.KeyValueMetadata, format.KeyValue{Key: key, Value: value})
}

// Add appends rows to the file.
func (w *Writer) Add(pages Pages) error {
	const rowGroupBytes = 32 << 20 // before compression
	if pages.rows > 0 {
		w.group = append(w.group, pages)
	}
	for _, page := range pages.leaves {
		w.groupBytes += int64(len(page.content))
	}
	if w.groupBytes >= rowGroupBytes {
		w.writeGroup()
	}
	return w.err
}

// Close writes the last rows and the footer. It leaves the output open.
func (w *Writer) Close() error {
	w.writeGroup()
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), &w.footer)
	if err != nil {
		return err
	}
	w.write(append(le.AppendUint32(footer, uint32(len(footer))), magic...))
	return w.err
}

// write does nothing after an error.
func (w *Writer) write(data []byte) {
	if w.err == nil {
		_, w.err = w.out.Write(data)
	}
	w.written += int64(len(data))
}

func (w *Writer) writeGroup() {
	if w.written == 0 {
		w.write([]byte(magic))
	}
	if len(w.group) == 0 {
		return
	}
	group := format.RowGroup{FileOffset: w.written, Ordinal: int16(len(w.footer.RowGroups))}
	for _, pages := range w.group {
		group.NumRows += pages.rows
	}
	cores := parallel.Quota{Bytes: 1 << 20, Tasks: runtime.GOMAXPROCS(0), Window: len(w.encoder.leaves)}
	err := parallel.Ordered(context.Background(), len(w.encoder.leaves), cores, w.packColumn, func(column packedColumn) error {
		column.DataPageOffset += w.written
		if column.indexed {
			column.DictionaryPageOffset = w.written
		}
		for _, page := range column.pages {
			w.write(page)
			pool.Give(page)
		}
		group.Columns = append(group.Columns, format.ColumnChunk{MetaData: column.ColumnMetaData})
		group.TotalByteSize += column.TotalUncompressedSize
		return nil
	})
	w.err, group.TotalCompressedSize = cmp.Or(w.err, err), w.written-group.FileOffset
	w.footer.RowGroups, w.footer.NumRows = append(w.footer.RowGroups, group), w.footer.NumRows+group.NumRows
	w.group, w.groupBytes = nil, 0
}

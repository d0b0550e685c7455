// Package parquetfile decodes chosen leaves and rows of a Parquet file into Arrow.
//
// It joins parquet-go's format and codecs with a scan of its own, because neither
// Go library can pass over the pages of unwanted rows in a file that has no page
// index.
package parquetfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/pool"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/columnar"
)

// File is an open Parquet file.
type File struct {
	// Reserve, if set, is asked before a scan takes more memory for a page that is unusually large.
	Reserve func(bytes int64) error

	source columnar.Source
	groups []rowGroup
	rows   int64
	*schema
}

// Open reads the footer.
func Open(source columnar.Source) (*File, error) {
	const magicSize, tailSize = 4, 8
	f := &File{source: source}
	tail, err := f.read(source.Size()-tailSize, tailSize)
	if err != nil {
		return nil, err
	}
	switch string(tail[magicSize:]) {
	case "PAR1":
	case "PARE":
		return nil, errors.New("it is encrypted")
	default:
		return nil, errors.New("it does not end as a Parquet file does")
	}
	length := int64(binary.LittleEndian.Uint32(tail))
	encoded, err := f.read(source.Size()-tailSize-length, length)
	defer pool.Give(encoded)
	if err != nil {
		return nil, err
	}
	reader := compact{data: encoded}
	footer := reader.footer()
	if reader.err != nil {
		return nil, fmt.Errorf("its footer is damaged: %w", reader.err)
	}
	if f.schema, err = schemaOf(footer.schema); err != nil {
		return nil, err
	}
	f.groups = footer.groups
	for _, group := range f.groups {
		if len(group.chunks) != f.leaves || group.rows < 0 || group.rows > math.MaxUint32 {
			return nil, errors.New("a row group does not fit its schema")
		}
		f.rows += group.rows // some writers leave the footer's own total unset
	}
	return f, nil
}

// Fields is the file's schema, which the caller must not change. A field's id, if it has
// one, is in its metadata under columnar.FieldIDKey.
func (f *File) Fields() []arrow.Field { return f.fields }

// Rows counts the file's rows.
func (f *File) Rows() int64 { return f.rows }

// read returns a range in a buffer from the pools.
func (f *File) read(offset, length int64) ([]byte, error) {
	if err := columnar.CheckRange(f.source, offset, length); err != nil {
		return nil, err
	}
	return columnar.ReadRange(f.source, pool.Take[byte](int(length)), offset, length)
}

package manifestcopy

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/lakeform/terraform-provider-iceberg/internal/format/manifest"
)

// NewFile is a file that no manifest lists yet.
type NewFile struct {
	manifest.File
	Columns []Column
}

// Column is the statistics of one field in one file. NaNs may be manifest.Unknown, and the bounds nil.
type Column struct {
	FieldID             int
	Values, Nulls, NaNs int64
	Lower, Upper        []byte
}

// Entry lists the file in the partition of another entry, which is copied byte for byte. It needs a header from Header.
func (f NewFile) Entry(version int, beside *manifest.Entry) manifest.Entry {
	const blockSize = 64 << 20 // version 1 requires a value, which no reader uses
	var record []byte
	if version > 1 {
		record = binary.AppendVarint(record, int64(f.Content))
	}
	record = appendText(appendText(record, f.Path), string(f.Format))
	record = binary.AppendVarint(binary.AppendVarint(append(record, beside.EncodedPartition...), f.Rows), f.Size)
	if version == 1 {
		record = binary.AppendVarint(record, blockSize)
	}
	record = f.appendStatistics(record)
	if version > 1 {
		record = f.appendTarget(appendNull(record))
	}
	f.SpecID, f.Partition = beside.SpecID, beside.Partition
	f.SequenceNumber, f.FirstRowID = manifest.Unknown, manifest.Unknown
	return manifest.Entry{File: f.File, Record: record, EncodedPartition: beside.EncodedPartition}
}

func (f NewFile) appendStatistics(record []byte) []byte {
	count := func(n int64) []byte {
		if n == manifest.Unknown {
			return nil
		}
		return binary.AppendVarint(nil, n)
	}
	bound := func(value []byte) []byte {
		if value == nil {
			return nil
		}
		return appendText(nil, string(value))
	}
	record = appendNull(record) // column_sizes
	for _, encode := range []func(Column) []byte{
		func(c Column) []byte { return count(c.Values) }, func(c Column) []byte { return count(c.Nulls) },
		func(c Column) []byte { return count(c.NaNs) },
		func(c Column) []byte { return bound(c.Lower) }, func(c Column) []byte { return bound(c.Upper) },
	} {
		var items []byte
		var n int64
		for _, column := range f.Columns {
			if value := encode(column); value != nil {
				items, n = append(binary.AppendVarint(items, int64(column.FieldID)), value...), n+1
			}
		}
		record = binary.AppendVarint(record, 1)
		if n > 0 {
			record = append(binary.AppendVarint(record, n), items...)
		}
		record = binary.AppendVarint(record, 0)
	}
	return appendNull(appendNull(appendNull(record))) // key_metadata, split_offsets and sort_order_id
}

// appendTarget appends what a position delete file or a vector is about.
func (f NewFile) appendTarget(record []byte) []byte {
	if f.Referenced == "" {
		return appendNull(appendNull(appendNull(record)))
	}
	record = appendText(binary.AppendVarint(record, 1), f.Referenced)
	if f.Format != iceberg.PuffinFile {
		return appendNull(appendNull(record))
	}
	return appendOptional(appendOptional(record, f.Offset), f.Length)
}

// Header returns that of a manifest for new files, in the partitions of another manifest's spec.
func Header(version int, other map[string][]byte) (map[string][]byte, error) {
	_, _, fields, err := dataFileOf(other["avro.schema"])
	at := slices.IndexFunc(fields, named("partition"))
	if err != nil || at < 0 {
		return nil, errors.Join(err, errors.New("the manifest's schema has no partition"))
	}
	identity := []object{
		required("file_path", "string", 100), required("file_format", "string", 101), fields[at],
		required("record_count", "long", 103), required("file_size_in_bytes", "long", 104),
	}
	statistics := []object{
		byFieldID("column_sizes", "long", 108, 117), byFieldID("value_counts", "long", 109, 119),
		byFieldID("null_value_counts", "long", 110, 121), byFieldID("nan_value_counts", "long", 137, 138),
		byFieldID("lower_bounds", "bytes", 125, 126), byFieldID("upper_bounds", "bytes", 128, 129),
		optional("key_metadata", "bytes", 131), listOf("split_offsets", "long", 132), optional("sort_order_id", "int", 140),
	}
	fields = slices.Concat(identity, []object{required("block_size_in_bytes", "long", 105)}, statistics)
	if version > 1 {
		fields = slices.Concat([]object{required("content", "int", 134)}, identity, statistics, []object{
			listOf("equality_ids", "int", 135), optional("referenced_data_file", "string", 143),
			optional("content_offset", "long", 144), optional("content_size_in_bytes", "long", 145),
		})
	}
	header := maps.Clone(other)
	header["avro.schema"] = schemaOf(fields)
	return header, nil
}

// SchemaWith is just enough of a manifest's schema for Header, given the Avro type of its partitions.
func SchemaWith(partition any) []byte {
	return schemaOf([]any{map[string]any{"name": "partition", "field-id": 102, "type": partition}})
}

func schemaOf(fields any) []byte {
	dataFile := map[string]any{"name": "data_file", "field-id": 2, "type": map[string]any{"type": "record", "name": "r2", "fields": fields}}
	schema, _ := json.Marshal(map[string]any{"fields": []any{dataFile}}) // it holds only JSON's own types
	return schema
}

// byFieldID is a map, which Iceberg writes as a list of pairs. The id of its value follows that of its key.
func byFieldID(name, kind string, id, keyID int) object {
	field := optional(name, kind, id)
	field["type"] = fmt.Appendf(nil, `["null",{"type":"array","logicalType":"map","items":{"type":"record","name":"k%d_v%d","fields":`+
		`[{"name":"key","type":"int","field-id":%[1]d},{"name":"value","type":%[3]q,"field-id":%[2]d}]}}]`, keyID, keyID+1, kind)
	return field
}

func listOf(name, kind string, id int) object {
	field := optional(name, kind, id)
	field["type"] = fmt.Appendf(nil, `["null",{"type":"array","items":%q,"element-id":%d}]`, kind, id+1)
	return field
}

// Renamed is an entry for the same content under another path.
func Renamed(e manifest.Entry, path string) manifest.Entry {
	e.Record, e.Path = bytes.Replace(e.Record, appendText(nil, e.Path), appendText(nil, path), 1), path
	return e
}

func appendText(record []byte, text string) []byte {
	return append(binary.AppendVarint(record, int64(len(text))), text...)
}

func appendNull(record []byte) []byte { return appendOptional(record, manifest.Unknown) }

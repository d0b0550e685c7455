package parquetfile

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/pool"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/columnar"
)

// Encoder turns rows of one schema into pages. Many goroutines may call Encode at once, and feed one Writer.
type Encoder struct {
	fields   []iceberg.NestedField
	elements []format.SchemaElement
	leaves   []leafColumn
}

// NewEncoder takes the name of a file's root and its fields, whose ids it keeps.
// A type that Parquet lacks is written as binary.
func NewEncoder(name string, fields []iceberg.NestedField) (*Encoder, error) {
	e := &Encoder{fields: fields}
	return e, e.addGroup(format.SchemaElement{Name: name}, fields, leafColumn{})
}

// Column supplies the values of one field. Most need only Values.
type Column struct {
	// Values is an array of the kind that package datafile returns for the field's type.
	Values arrow.Array
	// Rows, if set, replaces Encode's rows for this column. In an optional field, a row of -1 is null.
	Rows []int32
	// Parents are the structs that Values was taken out of. A row is null wherever one of them is.
	Parents []arrow.Array
	// Places is for Values whose structs have more fields than are written. By field id, it gives the index of each in its struct.
	Places map[int]int
	// Text, if set, computes a string's value for each row that is not null. The result is copied at once.
	Text func(row int) []byte
	// Fields, if set, make up a struct that has no array of its own.
	Fields []Column
}

// Pages are some rows, as one page for each leaf. They share no memory with the arrays, and can be added to one Writer once.
type Pages struct {
	leaves []plainPage
	rows   int64
}

// plainPage is a page in the plain encoding. Whether a dictionary pays shows only in a whole row group.
type plainPage struct {
	// content is from the pool. It has the levels, and from start on the values that are not null.
	content       []byte
	start         int
	values, nulls int64
}

// Encode takes a column for each field, and the indexes of the rows to write.
func (e *Encoder) Encode(rows []int32, columns []Column) (Pages, error) {
	m := pageMakers.Get().(*pageMaker)
	defer pageMakers.Put(m)
	m.leaves, m.pages, m.err = e.leaves, make([]plainPage, 0, len(e.leaves)), nil
	m.shredColumns(slots{rows: rows}, e.fields, columns)
	return Pages{m.pages, int64(len(rows))}, m.err
}

// pageMaker makes one page for each leaf of a schema, in their order.
type pageMaker struct {
	leaves []leafColumn
	pages  []plainPage
	err    error
	// These are reused for each page.
	content, encoded []byte
	present          []int32
}

var pageMakers = sync.Pool{New: func() any { return new(pageMaker) }}

// add makes the next leaf's page.
func (m *pageMaker) add(s slots, appendPlain appender) {
	leaf, present := m.leaves[len(m.pages)], s.rows
	content := m.appendLevels(m.content[:0], s.repetition, leaf.rep)
	switch {
	case s.definition != nil:
		content = m.appendLevels(content, s.definition, leaf.def)
		m.present = slices.DeleteFunc(append(m.present[:0], s.rows...), func(row int32) bool { return row < 0 })
		present = m.present
	case leaf.def > 0: // one run
		m.encoded = append(binary.AppendUvarint(m.encoded[:0], uint64(len(s.rows))<<1), s.level)
		content = appendText(content, m.encoded)
	}
	start, nulls := len(content), int64(len(s.rows)-len(present))
	if len(present) > 0 {
		content = appendPlain(content, present)
	}
	if leaf.physical == format.Boolean {
		content = append(content[:start], columnar.PackBits(content[start:])...)
	}
	m.content = content
	m.pages = append(m.pages, plainPage{append(pool.Take[byte](len(content))[:0], content...), start, int64(len(s.rows)), nulls})
}

func (m *pageMaker) appendLevels(dst, levels []byte, highest int) []byte {
	if highest == 0 {
		return dst
	}
	encoded, err := (&rle.Encoding{BitWidth: bits.Len(uint(highest))}).EncodeLevels(m.encoded, levels)
	m.encoded, m.err = encoded, cmp.Or(m.err, err)
	return appendText(dst, encoded)
}

func appendText(dst, text []byte) []byte {
	return append(le.AppendUint32(dst, uint32(len(text))), text...)
}

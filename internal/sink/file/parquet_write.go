package file

import (
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/render"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/parquetfile"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// parquetEvents writes an event's members as columns, with its row as a struct.
type parquetEvents struct{}

func (parquetEvents) suffix() string { return ".parquet" }

func (p parquetEvents) check(s *shape.Shape) error {
	_, err := p.encoder(s, io.Discard)
	return err
}

func (parquetEvents) encoder(s *shape.Shape, out io.Writer) (encoder, error) {
	return newParquetEncoder(s, len(s.Key) > 0, out)
}

type parquetEncoder struct {
	shape  *shape.Shape
	json   *render.Encoder
	keyed  bool
	pages  *parquetfile.Encoder
	places map[int]int
	info   string
	out    io.Writer
	// file is nil until there is an event for it.
	file *parquetfile.Writer
}

func newParquetEncoder(s *shape.Shape, keyed bool, out io.Writer) (*parquetEncoder, error) {
	row := rowType(s)
	pages, err := parquetfile.NewEncoder("event", eventFields(row, keyed))
	if errors.Is(err, parquetfile.ErrTooDeep) {
		return nil, sink.ErrInvalid.Errorf("%w. Cast its column to a string with fields.", err).At("fields")
	} else if err != nil {
		return nil, sink.ErrInvalid.Errorf("%w. Leave it out with fields.", err).At("fields")
	}
	places := map[int]int{}
	for i, column := range s.Columns {
		findPlaces(places, row.FieldList[i].Type, column.Output, column.Type)
	}
	info, err := json.Marshal(fileInfo{keyed, iceberg.NewSchema(0, row.FieldList...)})
	return &parquetEncoder{
		shape: s, json: render.NewEncoder(s, false), keyed: keyed, pages: pages, places: places, info: string(info), out: out,
	}, err
}

func (e *parquetEncoder) Encode(chunk *changelog.Chunk) func() error {
	return e.encode(chunk, texts(e.json.Bind(chunk.Columns).AppendID))
}

// texts turns what writes a row's value as a JSON string into what returns its text, which is valid until the next call.
func texts(appendJSON func(dst []byte, row int) []byte) func(row int) []byte {
	var quoted []byte
	return func(row int) []byte {
		quoted = appendJSON(quoted[:0], row)
		return render.Unquote(quoted)
	}
}

// single returns an array of one number.
func single[T int32 | int64](t arrow.DataType, value T) arrow.Array {
	return array.MakeFromData(array.NewData(t, 1, []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes([]T{value}))}, nil, 0, 0))
}

var opNames = [...][]byte{[]byte(changelog.Insert.String()), []byte(changelog.Update.String()), []byte(changelog.Delete.String())}

func (e *parquetEncoder) encode(chunk *changelog.Chunk, id func(row int) []byte) func() error {
	n := len(chunk.Events)
	rows, ops, first := make([]int32, n), make([]int32, n), make([]int32, n)
	for i, event := range chunk.Events {
		rows[i], ops[i] = event.Row, int32(event.Op)
	}
	snapshotText := []byte(chunk.Snapshot.String())
	snapshot := parquetfile.Column{Rows: first, Text: func(int) []byte { return snapshotText }}
	if chunk.Snapshot == refs.None {
		snapshot.Rows = slices.Repeat([]int32{-1}, n)
	}
	columns := []parquetfile.Column{{Rows: ops, Text: func(op int) []byte { return opNames[op] }}}
	if e.keyed {
		columns = append(columns, parquetfile.Column{Text: id})
	}
	pages, err := e.pages.Encode(rows, append(columns,
		parquetfile.Column{Rows: first, Values: single(arrow.PrimitiveTypes.Int64, chunk.Version)},
		parquetfile.Column{Rows: first, Values: single(arrow.PrimitiveTypes.Int32, int32(chunk.Ordinal))},
		snapshot, parquetfile.Column{Fields: e.members(chunk)}))
	return func() error {
		if err != nil {
			return err
		}
		if e.file == nil {
			e.file = parquetfile.NewWriter(e.out, e.pages)
			e.file.SetMetadata(rowTypeKey, e.info)
		}
		return e.file.Add(pages)
	}
}

// members are the fields of the events' rows.
func (e *parquetEncoder) members(chunk *changelog.Chunk) []parquetfile.Column {
	members := make([]parquetfile.Column, len(e.shape.Columns))
	for i, column := range e.shape.Columns {
		chain := column.Chain(chunk.Columns)
		members[i] = parquetfile.Column{Parents: chain[:len(chain)-1], Values: chain[len(chain)-1], Places: e.places}
		if column.Cast == shape.CastString {
			bound := e.json.Bind(chunk.Columns)
			members[i].Text = texts(func(dst []byte, row int) []byte { return bound.AppendMember(dst, i, row) })
		}
	}
	return members
}

func (e *parquetEncoder) end() error {
	if e.file == nil {
		return nil
	}
	err := e.file.Close()
	e.file = nil
	return err
}

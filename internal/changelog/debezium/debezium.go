// Package debezium writes events in Debezium's envelope, as Kafka Connect's JSON converter would.
package debezium

import (
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/eventjson"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/render"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

// Name is the format's name in options and flags.
const Name = "debezium"

// Encoder is what can be worked out from a shape alone. It is safe for concurrent use.
type Encoder struct {
	rows, keys *render.Encoder
	keyed      bool
	// keySchema and valueSchema are nil if messages carry no schema.
	keySchema, valueSchema []byte
}

// NewEncoder prepares to write keys and values with no schema.
func NewEncoder(s *shape.Shape) *Encoder {
	return &Encoder{rows: render.NewConnectEncoder(s), keys: render.NewConnectEncoder(keyShape(s)), keyed: len(s.Key) > 0}
}

// NewEncoderWithSchemas prepares to write keys and values that carry their schemas, which are named after a topic.
func NewEncoderWithSchemas(s *shape.Shape, topic string) *Encoder {
	e := NewEncoder(s)
	e.keySchema, e.valueSchema = keySchema(keyShape(s), topic), valueSchema(s, topic)
	return e
}

// keyShape is a shape whose rows are another's keys.
func keyShape(s *shape.Shape) *shape.Shape {
	keys := &shape.Shape{Read: s.Read}
	for i, name := range render.KeyNames(s) {
		column := s.Key[i]
		column.Name = name
		keys.Columns = append(keys.Columns, column)
	}
	return keys
}

// Events writes those of one chunk.
type Events struct {
	*render.Rows
	*Encoder
	keyRows *render.Rows
	before  [][]byte
	envelope
}

// Bind prepares to write a chunk's events.
func (e *Encoder) Bind(chunk *changelog.Chunk) *Events {
	return &Events{e.rows.Bind(chunk.Columns), e, e.keys.Bind(chunk.Columns), chunk.Before, envelopeOf(chunk.Stamp)}
}

// envelope is the text that the events of one stamp share.
type envelope struct {
	// source opens the member of that name, and endings close the value, by operation.
	source  string
	endings [3]string
}

func envelopeOf(stamp changelog.Stamp) (e envelope) {
	quote := func(text string) []byte {
		quoted, _ := json.Marshal(text) // any string can be
		return quoted
	}
	snapshot := []byte("null")
	if stamp.Snapshot != refs.None {
		snapshot = quote(stamp.Snapshot.String())
	}
	e.source = fmt.Sprintf(`,"source":{"db":%s,"table":%s,"ts_ms":%d,"snapshot_id":%s,"version":%d`,
		quote(stamp.Source.Namespace), quote(stamp.Source.Table), stamp.Source.CommitTime, snapshot, stamp.Version)
	codes := [...]string{changelog.Insert: "c", changelog.Update: "u", changelog.Delete: "d"}
	if stamp.Source.Export {
		codes[changelog.Insert] = "r"
	}
	now := time.Now().UnixMilli()
	for op, code := range codes {
		e.endings[op] = fmt.Sprintf(`},"op":"%s","ts_ms":%d}`, code, now)
	}
	return e
}

func open(dst, schema []byte) []byte {
	if schema == nil {
		return dst
	}
	return append(append(append(dst, `{"schema":`...), schema...), `,"payload":`...)
}

func shut(dst, schema []byte) []byte {
	if schema == nil {
		return dst
	}
	return append(dst, '}')
}

// AppendKey appends the key of a row.
func (e *Events) AppendKey(dst []byte, row int) []byte {
	return shut(e.keyRows.AppendRow(open(dst, e.keySchema), row), e.keySchema)
}

// Opening is the text that every value starts with. A schema makes it far longer than most rows.
func (e *Encoder) Opening() []byte { return open(nil, e.valueSchema) }

// AppendValue appends one event after its Opening, with no line end.
func (e *Events) AppendValue(dst []byte, event changelog.Event) []byte {
	row := int(event.Row)
	dst = append(dst, `{"before":`...)
	switch {
	case event.Op == changelog.Delete:
		dst = append(e.AppendRow(dst, row), `,"after":null`...)
	case row < len(e.before) && e.before[row] != nil:
		dst = e.AppendRow(append(append(dst, e.before[row]...), `,"after":`...), row)
	default:
		dst = e.AppendRow(append(dst, `null,"after":`...), row)
	}
	dst = append(dst, e.source...)
	if e.keyed {
		dst = e.AppendID(append(dst, `,"key":`...), row)
	}
	return shut(append(dst, e.endings[event.Op]...), e.valueSchema)
}

// Retractions returns a function that appends the delete of a row that was read back. Its id and row
// are JSON already. With no key, id is empty. schema is the one that the row came with, or nil.
func Retractions(stamp changelog.Stamp) func(dst, id, row, schema []byte) []byte {
	e := envelopeOf(stamp)
	return func(dst, id, row, schema []byte) []byte {
		dst = append(append(open(dst, schema), `{"before":`...), row...)
		dst = append(append(dst, `,"after":null`...), e.source...)
		if len(id) > 0 {
			dst = append(append(dst, `,"key":`...), id...)
		}
		return shut(append(dst, e.endings[changelog.Delete]...), schema)
	}
}

// Lines returns an encoder that writes values to out as lines of JSON, a chunk at a time.
func Lines(out io.Writer) changelog.Encoder {
	return eventjson.LinesOf(out, NewEncoder, func(dst []byte, e *Encoder, chunk *changelog.Chunk) []byte {
		events := e.Bind(chunk)
		for _, event := range chunk.Events {
			dst = append(events.AppendValue(dst, event), '\n')
		}
		return dst
	})
}

var ops = map[string]changelog.Op{"r": changelog.Insert, "c": changelog.Insert, "u": changelog.Update, "d": changelog.Delete}

type payload struct {
	Before json.RawMessage `json:"before"`
	After  json.RawMessage `json:"after"`
	Op     string          `json:"op"`
	Source struct {
		Version int64   `json:"version"`
		Key     *string `json:"key"`
	} `json:"source"`
}

// Parse reads one value, and reports whether the text is one. schema is nil if it has none.
func Parse(text []byte) (event eventjson.Parsed, schema []byte, ok bool) {
	var value struct {
		payload
		Schema  json.RawMessage `json:"schema"`
		Payload *payload        `json:"payload"`
	}
	err := json.Unmarshal(text, &value)
	if value.Payload != nil {
		value.payload = *value.Payload
	}
	op, known := ops[value.Op]
	event = eventjson.Parsed{Op: op, ID: value.Source.Key, Version: value.Source.Version, Row: value.After}
	if op == changelog.Delete {
		event.Row = value.Before
	}
	return event, value.Schema, err == nil && known && len(event.Row) > 0 && event.Row[0] == '{'
}

// Package eventjson writes events as lines of JSON.
package eventjson

import (
	"encoding/json"
	"fmt"
	"io"
	"sync"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/render"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

var openings = [...]string{changelog.Insert: `{"op":"insert"`, changelog.Update: `{"op":"update"`, changelog.Delete: `{"op":"delete"`}

// middle is what stands between an event's id and its row.
func middle(stamp changelog.Stamp) string {
	snapshot := "null"
	if stamp.Snapshot != refs.None {
		snapshot = `"` + stamp.Snapshot.String() + `"`
	}
	return fmt.Sprintf(`,"version":%d,"change_ordinal":%d,"snapshot_id":%s,"row":`, stamp.Version, stamp.Ordinal, snapshot)
}

// Events writes those of one chunk.
type Events struct {
	*render.Rows
	between string
	keyed   bool
}

// Bind prepares to write a chunk's events. e is for the chunk's shape.
func Bind(e *render.Encoder, chunk *changelog.Chunk) *Events {
	return &Events{e.Bind(chunk.Columns), middle(chunk.Stamp), len(chunk.Shape.Key) > 0}
}

// AppendValue appends one event, with no line end.
func (e *Events) AppendValue(dst []byte, event changelog.Event) []byte {
	dst = append(dst, openings[event.Op]...)
	if e.keyed {
		dst = e.AppendID(append(dst, `,"id":`...), int(event.Row))
	}
	return append(e.AppendRow(append(dst, e.between...), int(event.Row)), '}')
}

// AppendChunk appends a chunk's events. e is for the chunk's shape.
func AppendChunk(dst []byte, e *render.Encoder, chunk *changelog.Chunk) []byte {
	events := Bind(e, chunk)
	defer events.Ahead(len(chunk.Events))()
	for _, event := range chunk.Events {
		dst = append(events.AppendValue(dst, event), '\n')
	}
	return dst
}

// Parsed is an event that was read back.
type Parsed struct {
	Op changelog.Op
	// ID is nil if the event has no key.
	ID      *string
	Version int64
	Row     []byte
}

// Ops are the operations by their names.
var Ops = map[string]changelog.Op{"insert": changelog.Insert, "update": changelog.Update, "delete": changelog.Delete}

// Parse reads one event, and reports whether the text is one.
func Parse(text []byte) (Parsed, bool) {
	var event struct {
		Op      string          `json:"op"`
		ID      *string         `json:"id"`
		Version int64           `json:"version"`
		Row     json.RawMessage `json:"row"`
	}
	err := json.Unmarshal(text, &event)
	op, known := Ops[event.Op]
	return Parsed{op, event.ID, event.Version, event.Row}, err == nil && known && event.Row != nil
}

// AppendEvent appends one event whose id and row are JSON already. With no key, id is empty.
func AppendEvent(dst []byte, op changelog.Op, stamp changelog.Stamp, id, row []byte) []byte {
	dst = append(dst, openings[op]...)
	if len(id) > 0 {
		dst = append(append(dst, `,"id":`...), id...)
	}
	return append(append(append(dst, middle(stamp)...), row...), "}\n"...)
}

// Lines returns an encoder that writes events to out as lines of JSON, a chunk at a time.
func Lines(out io.Writer) changelog.Encoder {
	return LinesOf(out, func(s *shape.Shape) *render.Encoder { return render.NewEncoder(s, false) }, AppendChunk)
}

// LinesOf is Lines for any format. prepare is called once for each shape.
func LinesOf[E any](out io.Writer, prepare func(*shape.Shape) *E, appendChunk func([]byte, *E, *changelog.Chunk) []byte) changelog.Encoder {
	var mu sync.Mutex
	encoders := map[*shape.Shape]*E{}
	return func(chunk *changelog.Chunk) func() error {
		mu.Lock()
		if encoders[chunk.Shape] == nil {
			encoders[chunk.Shape] = prepare(chunk.Shape)
		}
		encoder := encoders[chunk.Shape]
		mu.Unlock()

		lines := chunk.Buffer()
		lines.Data = appendChunk(lines.Data, encoder, chunk)
		return func() error {
			defer lines.Free()
			_, err := out.Write(lines.Data)
			return err
		}
	}
}

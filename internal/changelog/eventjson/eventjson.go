// Package eventjson writes events as lines of JSON.
package eventjson

import (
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

// AppendChunk appends a chunk's events. e is for the chunk's shape.
func AppendChunk(dst []byte, e *render.Encoder, chunk *changelog.Chunk) []byte {
	rows, between, keyed := e.Bind(chunk.Columns), middle(chunk.Stamp), len(chunk.Shape.Key) > 0
	defer rows.Ahead(len(chunk.Events))()
	for _, event := range chunk.Events {
		dst = append(dst, openings[event.Op]...)
		if keyed {
			dst = rows.AppendID(append(dst, `,"id":`...), int(event.Row))
		}
		dst = append(rows.AppendRow(append(dst, between...), int(event.Row)), "}\n"...)
	}
	return dst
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
	var mu sync.Mutex
	encoders := map[*shape.Shape]*render.Encoder{}
	return func(chunk *changelog.Chunk) func() error {
		mu.Lock()
		if encoders[chunk.Shape] == nil {
			encoders[chunk.Shape] = render.NewEncoder(chunk.Shape, false)
		}
		encoder := encoders[chunk.Shape]
		mu.Unlock()

		lines := chunk.Buffer()
		lines.Data = AppendChunk(lines.Data, encoder, chunk)
		return func() error {
			defer lines.Free()
			_, err := out.Write(lines.Data)
			return err
		}
	}
}

package file

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/eventjson"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// ndjson writes each event as a line of JSON.
type ndjson struct{}

func (ndjson) suffix() string { return ".ndjson" }

func (ndjson) check(*shape.Shape) error { return nil }

func (ndjson) encoder(_ *shape.Shape, out io.Writer) (encoder, error) {
	return lines(eventjson.Lines(out)), nil
}

type lines changelog.Encoder

func (l lines) Encode(chunk *changelog.Chunk) func() error { return l(chunk) }

func (lines) end() error { return nil }

func (ndjson) scan(ctx context.Context, file source, _ int64, visit func(sink.Held) error) error {
	in := bufio.NewReaderSize(file, 4<<20)
	var quick quickReader
	for n := 1; ctx.Err() == nil; n++ {
		text, err := readLine(in)
		if event, ok := quick.read(text); ok {
			if err := visit(event); err != nil {
				return err
			}
			continue
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if len(bytes.TrimSpace(text)) == 0 {
			if errors.Is(err, io.EOF) {
				return nil
			}
			continue
		}
		var line struct {
			Op      string          `json:"op"`
			ID      *string         `json:"id"`
			Version int64           `json:"version"`
			Row     json.RawMessage `json:"row"`
		}
		err = json.Unmarshal(text, &line)
		op, known := ops[line.Op]
		if err != nil || !known || line.Row == nil {
			return damage{fmt.Errorf("line %d is not an event", n)}
		}
		event := sink.Held{Op: op, Version: line.Version, Row: line.Row}
		if line.ID != nil {
			event.Keyed, event.ID = true, *line.ID
		}
		if err := visit(event); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (ndjson) retract(ctx context.Context, r retraction) ([]sink.Receipt, error) {
	out := r.sink.stage(ctx, r.target)
	defer out.Close()
	var line []byte
	err := r.each(func(held sink.Held) (err error) {
		var id []byte
		if held.Keyed {
			id, _ = json.Marshal(held.ID) // any string can be
		}
		line = eventjson.AppendEvent(line[:0], changelog.Delete, r.stamp, id, held.Row)
		_, err = out.Write(line)
		return err
	})
	if err != nil {
		return nil, err
	}
	return out.finish()
}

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
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/debezium"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/eventjson"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// ndjson writes each event as a line of JSON.
type ndjson struct{ debezium bool }

func (ndjson) suffix() string { return ".ndjson" }

func (ndjson) check(*shape.Shape) error { return nil }

func (f ndjson) encoder(_ *shape.Shape, out io.Writer) (encoder, error) {
	if f.debezium {
		return lines(debezium.Lines(out)), nil
	}
	return lines(eventjson.Lines(out)), nil
}

type lines changelog.Encoder

func (l lines) Encode(chunk *changelog.Chunk) func() error { return l(chunk) }

func (lines) end() error { return nil }

func (f ndjson) parse(line []byte) (eventjson.Parsed, bool) {
	if f.debezium {
		event, _, ok := debezium.Parse(line)
		return event, ok
	}
	return eventjson.Parse(line)
}

func (f ndjson) scan(ctx context.Context, file source, _ int64, visit func(sink.Held) error) error {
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
		event, ok := f.parse(text)
		if !ok {
			return damage{fmt.Errorf("line %d is not an event", n)}
		}
		if err := visit(sink.HeldOf(event)); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (f ndjson) retract(ctx context.Context, r retraction) ([]sink.Receipt, error) {
	out := r.sink.stage(ctx, r.target)
	defer out.Close()
	var line []byte
	appendDelete := debezium.Retractions(r.stamp)
	err := r.each(func(held sink.Held) (err error) {
		var id []byte
		if held.Keyed {
			id, _ = json.Marshal(held.ID) // any string can be
		}
		if f.debezium {
			line = append(appendDelete(line[:0], id, held.Row, nil), '\n')
		} else {
			line = eventjson.AppendEvent(line[:0], changelog.Delete, r.stamp, id, held.Row)
		}
		_, err = out.Write(line)
		return err
	})
	if err != nil {
		return nil, err
	}
	return out.finish()
}

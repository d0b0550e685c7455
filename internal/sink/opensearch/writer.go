package opensearch

import (
	"context"
	"encoding/json"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/render"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// ErrNoKey is a delete from a table whose rows have no id.
const ErrNoKey fault.Kind = "Delete without identifier columns"

const (
	bulkBytes     = 2 << 20
	bulksInFlight = 4
)

// Writer implements sink.Sink.
func (s *Sink) Writer(ctx context.Context, target sink.Target) (sink.Writer, error) {
	return s.newWriter(ctx, target), nil
}

// Retract implements sink.Retractor.
func (s *Sink) Retract(
	ctx context.Context, target sink.Target, stamp changelog.Stamp, each func(func(sink.Held) error) error,
) ([]sink.Receipt, error) {
	w := s.newWriter(ctx, target)
	defer w.Close()
	err := each(func(held sink.Held) error {
		id, _ := json.Marshal(held.Ref) // any string can be
		return w.add(changelog.Delete, id, stamp.Version, nil)
	})
	if err != nil {
		return nil, err
	}
	return w.Flush()
}

func (s *Sink) newWriter(ctx context.Context, target sink.Target) *writer {
	w := &writer{sink: s, target: target, json: render.NewEncoder(target.Shape, true), idle: make(chan *bulk, bulksInFlight+1)}
	w.ctx, w.fail = context.WithCancelCause(ctx)
	for range bulksInFlight {
		w.idle <- &bulk{}
	}
	w.bulk = &bulk{}
	return w
}

// writer fills one bulk request while the others are under way.
type writer struct {
	sink   *Sink
	target sink.Target
	json   *render.Encoder
	ctx    context.Context //nolint:containedctx // it bounds the writer's life, and holds its first failure
	fail   context.CancelCauseFunc

	bulk    *bulk
	idle    chan *bulk
	sending sync.WaitGroup
	tally   tally
}

func (w *writer) Encode(chunk *changelog.Chunk) func() error {
	rows, buffer := w.json.Bind(chunk.Columns), chunk.Buffer()
	defer rows.Ahead(len(chunk.Events))()
	text, ends, ops := buffer.Data, make([]int, 0, 2*len(chunk.Events)), make([]changelog.Op, len(chunk.Events))
	for i, event := range chunk.Events {
		ops[i] = event.Op
		switch {
		case w.target.Keyed():
			text = rows.AppendID(text, int(event.Row))
		case event.Op == changelog.Delete:
			return func() error {
				return ErrNoKey.Errorf("A row was deleted or changed, and without a key its document in %q can't be found. "+
					"Set identifier_columns, which rebuilds the index.", w.sink.alias).At("identifier_columns")
			}
		default: // named by its place in the batch, so that a repeat finds it
			text = strconv.AppendInt(append(text, '"'), chunk.Version, 10)
			text = append(strconv.AppendInt(append(text, '-'), chunk.First+int64(i), 10), '"')
		}
		ends = append(ends, len(text))
		if event.Op != changelog.Delete {
			text = rows.AppendRow(text, int(event.Row))
		}
		ends = append(ends, len(text))
	}
	buffer.Data = text
	return func() error {
		defer buffer.Free()
		for start, i := 0, 0; i < len(ends); start, i = ends[i+1], i+2 {
			if err := w.add(ops[i/2], text[start:ends[i]], chunk.Version, text[ends[i]:ends[i+1]]); err != nil {
				return err
			}
		}
		return context.Cause(w.ctx)
	}
}

// add takes one action. Its id is a JSON string, and a delete's row is empty.
func (w *writer) add(op changelog.Op, id []byte, version int64, row []byte) error {
	if len(w.bulk.items) > 0 && len(w.bulk.body)+len(row) > bulkBytes {
		if err := w.dispatch(); err != nil {
			return err
		}
	}
	w.bulk.add(op, id, version, row)
	if op == changelog.Delete {
		w.tally.deletes++
	}
	return nil
}

func (w *writer) dispatch() error {
	full := w.bulk
	select {
	case w.bulk = <-w.idle:
	case <-w.ctx.Done():
		return context.Cause(w.ctx)
	}
	pace := newPacing() // started before any later event can be sent, so that deliver can tell how far it may lag
	w.sending.Go(func() {
		if err := w.deliver(pace, full); err != nil {
			w.fail(err)
			return
		}
		w.idle <- &bulk{body: full.body[:0], items: full.items[:0]}
	})
	return nil
}

func (w *writer) Flush() ([]sink.Receipt, error) {
	if len(w.bulk.items) > 0 {
		if err := w.dispatch(); err != nil {
			return nil, err
		}
	}
	w.sending.Wait()
	return nil, context.Cause(w.ctx)
}

// tally is what a writer's actions did. Any delete may have removed a document, even if the reply to its last attempt says otherwise.
type tally struct {
	created  atomic.Int64
	setAside atomic.Bool
	deletes  int64
}

// Tally implements sink.Tallier.
func (w *writer) Tally() sink.Tally {
	return sink.Tally{Grew: w.tally.created.Load() - w.tally.deletes, SetAside: w.tally.setAside.Load()}
}

func (w *writer) Close() {
	w.fail(context.Canceled)
	w.sending.Wait()
}

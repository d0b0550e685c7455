package postgresql

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/render"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// The binary format of COPY.
const (
	copyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	copyTrailer = "\xff\xff"
	nullLength  = math.MaxUint32
)

// Writer implements sink.Sink.
func (s *Sink) Writer(ctx context.Context, target sink.Target) (sink.Writer, error) {
	st, err := s.stageOf(target)
	// With each of the table's columns as a member, the JSON encoder can write any of them.
	all := *target.Shape
	all.Columns = nil
	for _, c := range st.columns {
		all.Columns = append(all.Columns, c.source)
	}
	w := &writer{sink: s, stage: st, keyed: target.Keyed(), json: render.NewEncoder(&all, false)}
	w.wide = st.columns.fixedSize(func(int) bool { return true }) > largestRow
	w.ctx, w.cancel = context.WithCancel(ctx)
	return w, err
}

type writer struct {
	sink  *Sink
	stage stage
	keyed bool
	// wide means that a row with few nulls would not fit.
	wide   bool
	json   *render.Encoder
	ctx    context.Context //nolint:containedctx // it bounds the writer's life
	cancel context.CancelFunc
	// copy is nil between a flush and the next event.
	copy *copying
}

// copying is one COPY that is under way.
type copying struct {
	out    *io.PipeWriter
	done   chan error
	number int64
	staged changelog.Stats
}

// boundColumn is a column with its values in one chunk.
type boundColumn struct {
	column
	// nullable are the arrays on the way to it that have nulls.
	nullable []arrow.Array
	append   appender
}

func (c *boundColumn) isNull(row int) bool {
	return slices.ContainsFunc(c.nullable, func(a arrow.Array) bool { return a.DataType().ID() == arrow.NULL || a.IsNull(row) })
}

func bind(c column, chunk *changelog.Chunk, json func(dst []byte, row int) []byte) boundColumn {
	chain := c.source.Chain(chunk.Columns)
	bound := boundColumn{column: c, append: appenderOf(c, chain[len(chain)-1], json)}
	for _, a := range chain {
		if a.DataType().ID() == arrow.NULL || len(a.NullBitmapBytes()) > 0 {
			bound.nullable = append(bound.nullable, a)
		}
	}
	return bound
}

func (w *writer) Encode(chunk *changelog.Chunk) func() error {
	rows, all := w.json.Bind(chunk.Columns), make([]boundColumn, len(w.stage.columns))
	for i, c := range w.stage.columns {
		all[i] = bind(c, chunk, func(dst []byte, row int) []byte { return rows.AppendMember(dst, i, row) })
	}
	buffer := chunk.Buffer()
	// The flush that an event falls in is known only when it is delivered.
	numberAt, staged := make([]int, 0, len(chunk.Events)), changelog.Stats{}
	for _, event := range chunk.Events {
		data, failed, err := w.appendRow(buffer.Data, all, event)
		switch {
		case err != nil && event.Op == changelog.Delete: // the table can't have had this row
			continue
		case err != nil:
			return func() error { return w.refuse(rows, event, quote(failed), err) }
		}
		if w.wide && event.Op != changelog.Delete {
			size := w.stage.columns.fixedSize(func(i int) bool { return !all[i].isNull(int(event.Row)) })
			if size > largestRow {
				why := fmt.Errorf("take %d bytes, and PostgreSQL has room for %d", size, largestRow)
				return func() error { return w.refuse(rows, event, "values", why) }
			}
		}
		data = be.AppendUint32(data, 8)
		numberAt = append(numberAt, len(data))
		var flush uint64
		if event.Op == changelog.Update {
			flush = updateBit
		}
		data = be.AppendUint64(be.AppendUint32(be.AppendUint64(data, flush), 8), uint64(chunk.Version))
		buffer.Data = append(be.AppendUint32(data, 1), 0)
		if event.Op == changelog.Delete {
			buffer.Data[len(buffer.Data)-1] = 1
		}
		staged.Count(event.Op)
	}
	return func() error {
		defer buffer.Free()
		if w.copy == nil {
			w.begin()
		}
		for _, at := range numberAt {
			be.PutUint64(buffer.Data[at:], be.Uint64(buffer.Data[at:])|uint64(w.copy.number))
		}
		w.copy.staged.Add(staged)
		_, err := w.copy.out.Write(buffer.Data)
		return err
	}
}

// appendRow appends all but the last three columns of a staged row. A delete needs only its key, if there is one.
func (w *writer) appendRow(dst []byte, all []boundColumn, event changelog.Event) (_ []byte, failed string, err error) {
	dst = be.AppendUint16(dst, uint16(len(all)+3))
	for i := range all {
		c := &all[i]
		dst = be.AppendUint32(dst, nullLength)
		if c.isNull(int(event.Row)) || c.Key == 0 && w.keyed && event.Op == changelog.Delete {
			continue
		}
		start := len(dst)
		dst, err = c.append(dst, int(event.Row))
		if err != nil {
			return nil, c.Name, err
		}
		be.PutUint32(dst[start-4:], uint32(len(dst)-start))
	}
	return dst, "", nil
}

func (w *writer) refuse(rows *render.Rows, event changelog.Event, part string, why error) error {
	which := "a row"
	if w.keyed {
		which = "row " + string(rows.AppendID(nil, int(event.Row)))
	}
	return sink.ErrRefused.Errorf("%s can't hold %s: its %s %w. The checkpoint has not moved. "+
		"Correct the row, or leave it out with filter or fields.",
		w.sink.table(), which, part, why)
}

func (w *writer) begin() {
	in, out := io.Pipe()
	c := &copying{out: out, done: make(chan error, 1), number: rand.Int64() &^ updateBit} //nolint:gosec // it need only differ from others
	w.copy = c
	go func() {
		err := w.explain(w.run(in))
		in.CloseWithError(err)
		c.done <- err
	}()
	_, _ = io.WriteString(out, copyHeader) // the next write meets the same error
}

func (w *writer) run(in io.Reader) error {
	pool, err := w.sink.rows()
	if err != nil {
		return err
	}
	connection, err := pool.Acquire(w.ctx)
	if err != nil {
		return err
	}
	defer connection.Release()
	_, err = connection.Conn().PgConn().CopyFrom(w.ctx, in, fmt.Sprintf("%s; COPY %s (%s, %s, %s, %s) FROM STDIN (FORMAT binary)",
		noTimeLimits, w.stage.table(), w.stage.columns.names(), flushColumn, versionColumn, deleteColumn))
	return err
}

func (w *writer) explain(err error) error {
	if hasCode(err, badValue, overLimit) {
		return sink.ErrRefused.Errorf("%s can't hold a row: %s. The checkpoint has not moved. Correct the row, "+
			"or leave it out with filter or fields.",
			w.sink.table(), words(err))
	}
	return w.sink.explain(w.ctx, "copying rows", err)
}

func (w *writer) Flush() ([]sink.Receipt, error) {
	c := w.copy
	w.copy = nil
	if c == nil {
		return nil, nil
	}
	_, _ = io.WriteString(c.out, copyTrailer) // done has any error
	_ = c.out.Close()
	return []sink.Receipt{sink.Receipt(fmt.Sprintf(receiptForm, c.number, c.staged.Events(), c.staged.Inserted, c.staged.Deleted))}, <-c.done
}

func (w *writer) Close() {
	w.cancel()
	if w.copy != nil {
		w.copy.out.CloseWithError(context.Canceled)
		<-w.copy.done
		w.copy = nil
	}
}

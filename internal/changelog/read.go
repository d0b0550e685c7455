package changelog

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/semaphore"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/parallel"
	"github.com/lakeform/terraform-provider-iceberg/internal/base/pool"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/decode"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/diff"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/rowhash"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// Read streams a batch's events to an encoder, in an order that depends only on the table and the request.
func Read(ctx context.Context, tbl *table.Table, request Request, encode Encoder) (Stats, error) {
	batch, err := Plan(ctx, tbl, request)
	if err != nil {
		return Stats{}, err
	}
	defer batch.Close()
	return batch.Read(ctx, encode)
}

// reader is one run over a batch. Steps are compared side by side, their chunks are put
// in order, encoded side by side, and delivered in order.
type reader struct {
	*Batch
	// order holds the steps as they are delivered, and before the candidate rows ahead of each.
	order  []int
	before []int64
	// seen is nil with no key or one step.
	seen                *seenKeys
	stats               Stats
	duplicates, repeats atomic.Int64
}

// found is a chunk with its events' keys, which are set if the reader keeps a history of them.
type found struct {
	*Chunk
	keys []rowhash.Hash
	// loan keeps the held bytes of its columns until it is delivered. A filter may have left few of their rows.
	loan *pool.Loan
	held int64
}

// encoding waits for a chunk's encoder, and delivers the chunk.
type encoding func() error

// Read streams the planned events, as the function Read does.
func (b *Batch) Read(ctx context.Context, encode Encoder) (Stats, error) {
	r := newReader(b)
	if err := r.narrow(ctx); err != nil {
		return Stats{}, interrupted(ctx, err)
	}
	inner, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	// Few large chunks wait for the sink, or many small ones, so that a commit does not stall the reader.
	const largeBytes, mostSmall = 1 << 20, 256
	waiting := semaphore.NewWeighted(int64(parallel.Lookahead()+2) * largeBytes)
	encodings := parallel.Produce(inner, &running, mostSmall, func(yield func(encoding) error) error {
		return r.chunks(inner, func(next found) error {
			weight := min(next.held, largeBytes)
			if !r.admit(next) {
				next.loan.Release()
				return nil
			}
			if err := waiting.Acquire(inner, weight); err != nil {
				return context.Cause(inner)
			}
			return yield(next.encode(ctx, &running, encode, func() { waiting.Release(weight) }))
		})
	})
	err := deliver(encodings)
	cancel()
	running.Wait()

	r.stats.DuplicateKeys, r.stats.RepeatedKeys = r.duplicates.Load(), r.repeats.Load()
	if r.seen != nil {
		r.stats.DuplicateKeys += r.seen.duplicates
		if census := r.request.Census; census != nil {
			census.Unchecked -= r.seen.returns
		}
	}
	return r.stats, interrupted(ctx, err)
}

// encode starts on a chunk, and calls done once that is delivered.
func (next found) encode(ctx context.Context, running *sync.WaitGroup, encode Encoder, done func()) encoding {
	const fewBytes = 64 << 10 // encoded in less time than it takes to hand them over
	var write func() error
	var failure error
	var encoded sync.WaitGroup
	work := func() {
		defer encoded.Done()
		failure = parallel.Guard(func() error {
			write = encode(next.Chunk)
			return nil
		})
	}
	encoded.Add(1)
	if next.Bytes > fewBytes {
		running.Go(work)
	} else {
		work()
	}
	return func() error {
		encoded.Wait()
		if err := cmp.Or(failure, context.Cause(ctx)); err != nil {
			return err
		}
		defer done()
		defer next.loan.Release()
		return write()
	}
}

func deliver(encodings *parallel.Stream[encoding]) error {
	for write := range encodings.Items {
		if err := write(); err != nil {
			return err
		}
	}
	return encodings.Err
}

func newReader(b *Batch) *reader {
	r := &reader{Batch: b, before: []int64{0}}
	for i := range b.steps {
		ordinal := i
		if b.request.LastPerKey {
			ordinal = len(b.steps) - 1 - i
		}
		r.order, r.before = append(r.order, ordinal), append(r.before, r.before[i]+scan.Count(b.steps[ordinal].Spans()))
	}
	if b.decoder.Keyed() && len(b.steps) > 1 {
		r.seen = newSeenKeys(b.decoder.Table.Memory.SeenKeys(), r.before[len(b.steps)], b.request.LastPerKey)
	}
	return r
}

// narrow cancels what it can of the steps that are still to read, before any row is decoded.
func (r *reader) narrow(ctx context.Context) error {
	var steps []scan.Change
	for turn, ordinal := range r.order {
		if resume := r.request.Resume; turn > resume.Step || turn == resume.Step && !resume.AllDecoded {
			steps = append(steps, r.steps[ordinal])
		}
	}
	return cancelSamePages(ctx, r.decoder, steps)
}

// chunks yields the events from the request's cursor on, in order.
func (r *reader) chunks(ctx context.Context, yield func(found) error) error {
	first, leaves := min(r.request.Resume.Step, len(r.order)), r.decoder.Whole.Leaves()
	var coming []scan.Change
	for _, ordinal := range r.order[first:] {
		coming = append(coming, r.steps[ordinal])
	}
	if err := r.decoder.Expect(ctx, coming); err != nil {
		return err
	}
	room := r.decoder.Table.Requests()
	fair := room.Bytes / int64(max(1, min(len(coming), runtime.GOMAXPROCS(0)+1)))
	room.Window = 64 // small steps run far ahead, so that no core waits for a turn
	room.Need = func(task int) int64 {
		need := stepBytes(coming[task], leaves, fair)
		if slices.ContainsFunc(coming[task].Old, func(s scan.Span) bool { return !s.KeysGone }) { // it may have to search the table
			return max(need, room.Bytes/int64(room.Tasks))
		}
		return need
	}
	return parallel.Ordered(ctx, len(coming), room, func(ctx context.Context, task int, yield func(found) error) error {
		memory := room.Share(task)
		return r.step(ctx, first+task, memory, func(next found) error {
			if next.held > memory/int64(parallel.Lookahead()) { // its rows are larger than its files suggest, so it must not run ahead
				if err := parallel.AwaitTurn(ctx); err != nil {
					return err
				}
			}
			return yield(next)
		})
	}, yield)
}

// stepBytes is the memory to run a step with. Comparing all its rows could use more than a fair
// share, but most rewrites need none of that. So it gets more only if reading its files does.
func stepBytes(step scan.Change, leaves, fair int64) int64 {
	const bytesPerValue = 16
	var wanted, widest, decoded int64
	for _, s := range step.Spans() {
		read := min(s.File.ReadBytes(leaves), s.Count()*leaves<<10)
		wanted, widest = wanted+3*(s.Count()*diff.RecordBytes+read), max(widest, read)
		decoded += s.Count() * (decode.HashBytes + leaves*bytesPerValue)
	}
	// Steps that ran too far ahead would find no room to keep their files decoded.
	return max(min(wanted, fair), 2*widest, min(wanted, decoded))
}

// step yields the events of the step that is delivered at a turn.
func (r *reader) step(ctx context.Context, turn int, memory int64, yield func(found) error) error {
	defer r.decoder.Finish(r.steps[r.order[turn]])
	verdicts, err := r.compare(ctx, r.order[turn], memory)
	if err != nil {
		return err
	}
	old, err := r.oldRows(ctx, verdicts, memory)
	if err != nil {
		return err
	}
	defer old.Close()
	if old != nil {
		memory /= 2
	}
	var resume Cursor
	if turn == r.request.Resume.Step {
		resume = r.request.Resume
	}
	verdicts, offsets, end := after(verdicts, resume.Row)
	ordinal := r.first + r.order[turn]
	stamp := Stamp{Version: r.request.BaseVersion + int64(ordinal) + 1, Ordinal: ordinal, Snapshot: r.request.Steps[ordinal].To}
	room := r.decoder.Table.Reads(memory, r.decoder.Whole, spansOf(verdicts))
	return parallel.Ordered(ctx, len(verdicts), room, func(ctx context.Context, i int, yield func(found) error) error {
		// Without this, an export would hold every file that it has fetched until its one step ends.
		if f := verdicts[i].File; r.decoder.IsLastUse(f) {
			defer f.Release()
		}
		return r.decoder.Views(ctx, verdicts[i].Span, decode.NeedValues, func(v decode.View) error {
			v.Retain()
			next := found{Chunk: chunkOf(&verdicts[i], v), loan: v.Loan, held: v.Bytes}
			next.Stamp, next.Shape = stamp, r.request.Shape
			next.Next = Cursor{turn, offsets[i] + int64(v.Positions[v.Index(v.Len()-1)]) + 1, resume.AllDecoded}
			share := float64(r.before[turn+1]-r.before[turn]) * float64(next.Next.Row) / float64(end)
			next.Done = (float64(r.before[turn]) + share) / float64(r.before[len(r.order)])
			if r.seen != nil || old != nil {
				_, next.keys = v.Keys()
			}
			if old != nil {
				if err := next.AttachBefore(old, func(i int) rowhash.Hash { return next.keys[i] }); err != nil {
					return err
				}
			}
			return yield(next)
		})
	}, yield)
}

func chunkOf(verdict *diff.Verdict, v decode.View) *Chunk {
	events := make([]Event, v.Len())
	for i := range events {
		row := v.Index(i)
		events[i] = Event{Op: Insert, Row: int32(row), Repeated: verdict.Repeated != nil && verdict.Repeated.Contains(v.Positions[row])}
		if verdict.Gone {
			events[i].Op = Delete
		} else if verdict.Updates != nil && verdict.Updates.Contains(v.Positions[row]) {
			events[i].Op = Update
		}
	}
	return &Chunk{Columns: v.Columns, Events: events, Bytes: v.Bytes * int64(len(events)) / int64(len(v.Positions))}
}

// after keeps the events from a cursor's Row on. A Row is the offset of a verdict plus a position in its file, and end is past the last.
func after(verdicts []diff.Verdict, row int64) (rest []diff.Verdict, offsets []int64, end int64) {
	for _, v := range verdicts {
		offset := end
		end += v.File.Rows
		if row > offset {
			v.Rows = v.Positions()
			v.Rows.RemoveRange(0, uint64(min(row, end)-offset))
		}
		if v.Count() > 0 {
			rest, offsets = append(rest, v), append(offsets, offset)
		}
	}
	return rest, offsets, end
}

// admit drops a chunk's superseded events, numbers and counts the rest, and reports whether there are any.
func (r *reader) admit(next found) bool {
	var superseded Stats
	if r.seen != nil {
		kept, last := next.Events[:0], next.Next.Step == len(r.order)-1
		for i, e := range next.Events {
			if !r.seen.note(next.keys[i], e.Op, last) {
				kept = append(kept, e)
			} else {
				superseded.Count(e.Op)
			}
		}
		next.Events = kept
	}
	next.First = r.request.FirstEvent + r.stats.Events()
	for _, e := range next.Events {
		next.Counts.Count(e.Op)
	}
	r.request.Census.count(r.request.Steps[next.Ordinal], next.Counts, superseded)
	r.stats.Add(next.Counts)
	return len(next.Events) > 0
}

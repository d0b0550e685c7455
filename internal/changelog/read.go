package changelog

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/semaphore"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/pool"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/rowhash"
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
	keyFinder *keyFinder
	// order holds the steps as they are delivered, and before the candidate rows ahead of each.
	order  []int
	before []int64
	// seen is nil with no key or one step.
	seen                *keyHistory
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

// encoding waits for a chunk's encoder, and returns what delivers it.
type encoding func() (func() error, error)

// Read streams the planned events, as the function Read does.
func (b *Batch) Read(ctx context.Context, encode Encoder) (Stats, error) {
	cache := b.request.Cache
	if cache == nil && len(b.steps) > 1 {
		cache = NewCache(NewRoom(b.memory.indexes()), b.request.SpillDir)
		cache.begin(b.request.Shape)
		defer cache.Clear()
	}
	r := newReader(b, cache)
	if err := r.narrow(ctx); err != nil {
		return Stats{}, interrupted(ctx, err)
	}
	inner, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	// Few large chunks wait for the sink, or many small ones, so that a commit does not stall the reader.
	const largeBytes, mostSmall = 1 << 20, 256
	waiting := semaphore.NewWeighted(int64(lookahead()+2) * largeBytes)
	encodings := &stream[encoding]{items: make(chan encoding, mostSmall)}
	running.Go(func() {
		encodings.fill(inner, func(yield func(encoding) error) error {
			return r.chunks(inner, func(next found) error {
				weight := min(next.held, largeBytes)
				if !r.admit(next) {
					next.loan.Release()
					return nil
				}
				if err := waiting.Acquire(inner, weight); err != nil {
					return context.Cause(inner)
				}
				return yield(next.encode(&running, encode, func() { waiting.Release(weight) }))
			})
		})
	})
	err := deliver(ctx, encodings)
	cancel()
	running.Wait()

	r.stats.DuplicateKeys, r.stats.RepeatedKeys = r.duplicates.Load(), r.repeats.Load()
	if r.seen != nil {
		r.stats.DuplicateKeys += r.seen.duplicates
	}
	return r.stats, interrupted(ctx, err)
}

// encode starts on a chunk, and calls done once that is delivered.
func (next found) encode(running *sync.WaitGroup, encode Encoder, done func()) encoding {
	const fewBytes = 64 << 10 // encoded in less time than it takes to hand them over
	work := func() func() error {
		write := encode(next.Chunk)
		return func() error {
			defer done()
			defer next.loan.Release()
			return write()
		}
	}
	if next.Bytes > fewBytes {
		return background(running, work)
	}
	write := work()
	return func() (func() error, error) { return write, nil }
}

func deliver(ctx context.Context, encodings *stream[encoding]) error {
	for wait := range encodings.items {
		write, err := wait()
		if err == nil {
			err = context.Cause(ctx)
		}
		if err == nil {
			err = write()
		}
		if err != nil {
			return err
		}
	}
	return encodings.err
}

// watchedKeys bounds a history that only warns, so that it stays in the processor's cache.
const watchedKeys = 1 << 14

func newReader(b *Batch, cache *Cache) *reader {
	r := &reader{Batch: b, keyFinder: newKeyFinder(b.decoder, b.history, cache), before: []int64{0}}
	for i := range b.steps {
		ordinal := i
		if b.request.LastPerKey {
			ordinal = len(b.steps) - 1 - i
		}
		r.order, r.before = append(r.order, ordinal), append(r.before, r.before[i]+countRows(b.steps[ordinal].spans()))
	}
	if r.keyed() && len(b.steps) > 1 {
		r.seen = &keyHistory{most: b.memory.seenKeys(), newestFirst: b.request.LastPerKey}
		if !b.request.LastPerKey {
			r.seen.most = min(r.seen.most, watchedKeys)
		}
		r.seen.keyTable = newKeyTable(min(watchedKeys, r.before[len(b.steps)]))
	}
	return r
}

// narrow cancels what it can of the steps that are still to read, before any row is decoded.
func (r *reader) narrow(ctx context.Context) error {
	var steps []candidates
	for turn, ordinal := range r.order {
		if resume := r.request.Resume; turn > resume.Step || turn == resume.Step && !resume.AllDecoded {
			steps = append(steps, r.steps[ordinal])
		}
	}
	return r.cancelSamePages(ctx, steps)
}

// chunks yields the events from the request's cursor on, in order.
func (r *reader) chunks(ctx context.Context, yield func(found) error) error {
	first, leaves := min(r.request.Resume.Step, len(r.order)), countLeaves(r.whole.fields)
	var coming []candidates
	for _, ordinal := range r.order[first:] {
		coming = append(coming, r.steps[ordinal])
	}
	if err := r.expect(ctx, coming); err != nil {
		return err
	}
	fair := r.memory.work() / int64(max(1, min(len(coming), runtime.GOMAXPROCS(0)+1)))
	// Small steps run far ahead, so that no core waits for a turn.
	const window = 64
	room := quota{total: r.memory.work(), most: r.width, window: window, weight: func(task int) int64 {
		step := coming[task]
		if slices.ContainsFunc(step.old, func(s span) bool { return !s.keysGone }) { // it may have to search the table
			return max(step.bytes(leaves, fair), r.memory.work()/int64(r.width))
		}
		return step.bytes(leaves, fair)
	}}
	return ordered(ctx, len(coming), room, func(ctx context.Context, task int, yield func(found) error) error {
		memory := room.share(task)
		return r.step(ctx, first+task, memory, func(next found) error {
			if next.held > memory/int64(lookahead()) { // its rows are larger than the step's files let on, so it must not run ahead
				if err := awaitTurn(ctx); err != nil {
					return err
				}
			}
			return yield(next)
		})
	}, yield)
}

// bytes is the memory to run a step with. It would like room to compare all its rows, but
// most rewrites need none of that, so it takes no more than its fair share unless its scans do.
func (c candidates) bytes(leaves, fair int64) int64 {
	const bytesPerValue = 16
	var wanted, widest, decoded int64
	for _, s := range c.spans() {
		scan := min(s.file.scanBytes(leaves), s.count()*leaves<<10)
		wanted, widest = wanted+3*(s.count()*recordBytes+scan), max(widest, scan)
		decoded += s.count() * (hashBytes + leaves*bytesPerValue)
	}
	// Steps that ran too far ahead would find no room to keep their files decoded.
	return max(min(wanted, fair), 2*widest, min(wanted, decoded))
}

// step yields the events of the turn'th step to be delivered.
func (r *reader) step(ctx context.Context, turn int, memory int64, yield func(found) error) error {
	defer r.finish(r.steps[r.order[turn]])
	outcome, err := r.compare(ctx, r.order[turn], memory)
	if err != nil {
		return err
	}
	r.duplicates.Add(outcome.duplicates)
	r.repeats.Add(outcome.repeats)

	var resume Cursor
	if turn == r.request.Resume.Step {
		resume = r.request.Resume
	}
	parts, fileRows := outcome.parts(resume.Row)
	ordinal := r.first + r.order[turn]
	stamp := Stamp{Version: r.request.BaseVersion + int64(ordinal) + 1, Ordinal: ordinal, Snapshot: r.request.Steps[ordinal].To}
	room := r.scans(memory, r.whole.fields, func(i int) *file { return parts[i].file })
	return ordered(ctx, len(parts), room, func(ctx context.Context, i int, yield func(found) error) error {
		// Without this, an export would hold every file that it has fetched until its one step ends.
		if f := parts[i].file; f.uses.Load() == 1 {
			defer f.bytes.Release()
		}
		return r.views(ctx, parts[i].span, needValues, func(v view) error {
			v.Retain()
			next := found{Chunk: parts[i].chunk(v), loan: v.Loan, held: v.Bytes}
			next.Stamp, next.Shape = stamp, r.request.Shape
			next.Next = Cursor{turn, parts[i].offset + int64(v.Positions[v.index(v.len()-1)]) + 1, resume.AllDecoded}
			share := float64(r.before[turn+1]-r.before[turn]) * float64(next.Next.Row) / float64(fileRows)
			next.Done = (float64(r.before[turn]) + share) / float64(r.before[len(r.order)])
			if r.seen != nil {
				next.keys = pick(v, v.keys())
			}
			return yield(next)
		})
	}, yield)
}

// part is the events of one span. A Cursor's Row is its offset plus a position in its file.
type part struct {
	*verdict
	offset int64
}

func (p part) chunk(v view) *Chunk {
	events := make([]Event, v.len())
	for i := range events {
		row := v.index(i)
		if events[i] = (Event{p.op, int32(row)}); p.updates != nil && p.updates.Contains(v.Positions[row]) {
			events[i].Op = Update
		}
	}
	return &Chunk{Columns: v.Columns, Events: events, Bytes: v.Bytes * int64(len(events)) / int64(len(v.Positions))}
}

// parts lists the events from a cursor's Row on, and the Row that ends the step.
func (o *outcome) parts(resume int64) (parts []part, end int64) {
	for i := range o.verdicts {
		v, offset := &o.verdicts[i], end
		if end += v.file.Rows; resume > offset {
			v.rows = v.positions()
			v.rows.RemoveRange(0, uint64(min(resume, end)-offset))
		}
		if v.count() > 0 {
			parts = append(parts, part{v, offset})
		}
	}
	return parts, end
}

// admit drops a chunk's superseded events, numbers and counts the rest, and reports whether there are any.
func (r *reader) admit(next found) bool {
	if r.seen != nil {
		kept, last := next.Events[:0], next.Next.Step == len(r.order)-1
		for i, e := range next.Events {
			if !r.seen.note(next.keys[i], e.Op, last) {
				kept = append(kept, e)
			}
		}
		next.Events = kept
	}
	next.First = r.request.FirstEvent + r.stats.Events()
	for _, e := range next.Events {
		next.Counts.Count(e.Op)
	}
	r.stats.Add(next.Counts)
	return len(next.Events) > 0
}

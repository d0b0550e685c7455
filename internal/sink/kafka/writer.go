package kafka

import (
	"context"
	"strconv"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// writer sends events in the sink's open transaction.
type writer struct {
	*Sink
	*format
	ctx    context.Context //nolint:containedctx // a writer lives until it ends
	fence  int64
	events *topic
	// limit is the topic's most bytes in a batch of messages.
	limit     int
	compacted bool

	// current has the chunks that are not flushed yet. It is nil if there are none.
	current *transaction
	chunks  int64
}

// Writer implements sink.Sink.
func (s *Sink) Writer(ctx context.Context, target sink.Target) (sink.Writer, error) {
	w, err := s.writer(ctx, target)
	if err != nil {
		return nil, err
	}
	return w, nil
}

func (s *Sink) writer(ctx context.Context, target sink.Target) (*writer, error) {
	const usualLimit, highestLimit = 1 << 20, 90 << 20 // brokers take no larger request by default
	t, claimed, err := s.claimed(ctx)
	var settings map[string]string
	if err == nil {
		settings, err = t.settings(ctx)
	}
	if err != nil {
		return nil, s.explain(ctx, err, s.topic)
	}
	limit, err := strconv.Atoi(settings[messageLimit])
	if err != nil {
		limit = usualLimit
	}
	if len(t.leaders) > claimed.partitions() {
		s.warn("The topic %s now has %d partitions. The sync keeps to the first %d, so that each key's events stay in order.",
			s.topic, len(t.leaders), claimed.partitions())
	}
	return &writer{
		Sink: s, format: newFormat(target.Layout, s.topic, claimed.partitions()), ctx: ctx, fence: target.Fence,
		limit: min(limit, highestLimit), events: t, compacted: isCompacted(settings),
	}, nil
}

// Encode implements sink.Writer.
func (w *writer) Encode(chunk *changelog.Chunk) func() error {
	m, refusal := w.encode(chunk, w.limit)
	return func() error { return w.deliver(m, refusal) }
}

func (w *writer) deliver(m *messages, refusal error) (err error) {
	if refusal == nil && w.compacted && m.keyless {
		refusal = keylessInCompacted(w.topic)
	}
	if refusal != nil {
		w.drop(w.open.Load())
		return refusal
	}
	defer m.free()
	if len(m.extents) == 0 {
		return nil
	}
	if w.current == nil {
		w.current, err = w.join(w.ctx, w.fence, w.events)
		if err != nil {
			return w.explain(w.ctx, err, w.topic)
		}
	}
	w.chunks++
	if err := w.current.take(m, w.limit); err != nil {
		return w.lost(w.ctx, w.current, err)
	}
	return nil
}

// Flush implements sink.Writer.
func (w *writer) Flush() ([]sink.Receipt, error) {
	t, chunks := w.current, w.chunks
	if t == nil {
		return nil, nil
	}
	if err := t.flush(); err != nil {
		return nil, w.lost(w.ctx, t, err)
	}
	w.current, w.chunks = nil, 0
	return []sink.Receipt{t.receipt(chunks)}, nil
}

// Close implements sink.Writer. What was flushed in the same transaction is lost with the rest.
func (w *writer) Close() { w.drop(w.current) }

func (w *writer) drop(t *transaction) {
	if t != nil && t.fence == w.fence {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.abort(t)
	}
}

// Retract implements sink.Retractor.
func (s *Sink) Retract(
	ctx context.Context, target sink.Target, stamp changelog.Stamp, each func(visit func(sink.Held) error) error,
) ([]sink.Receipt, error) {
	const bytesPerChunk = 1 << 20
	w, err := s.writer(ctx, target)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	retract, m := w.retractions(stamp, w.limit), newMessages()
	err = each(func(held sink.Held) error {
		from, err := s.parseRef(held.Ref)
		if err != nil {
			return err
		}
		if refusal := retract(m, held, from); refusal != nil || len(m.text) >= bytesPerChunk {
			full := m
			m = newMessages()
			return w.deliver(full, refusal)
		}
		return nil
	})
	if err == nil {
		err = w.deliver(m, nil)
	}
	if err != nil {
		return nil, err
	}
	return w.Flush()
}

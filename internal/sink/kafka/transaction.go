package kafka

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// roundBytes is the size of the messages that are sent together, and mostRounds bounds those that wait for the brokers.
const roundBytes, mostRounds = 2 << 20, 4

// transaction holds the events since the last Commit. Writers of one fence take turns on it.
type transaction struct {
	*producer
	events *topic
	serial string
	fence  int64
	began  time.Time
	// life ends with the transaction, or with its first failure.
	life   context.Context //nolint:containedctx // its rounds are sent in the background
	cancel context.CancelCauseFunc
	// chunks counts those that it was given.
	chunks atomic.Int64

	// filling has the next round's batches, by partition, and size counts their bytes.
	filling map[int32]*batch
	size    int
	rounds  chan struct{}
	// mu guards sent, which is closed when all rounds so far have been sent or given up.
	mu   sync.Mutex
	sent chan struct{}
}

// join returns the open transaction of a fence, and begins one if there is none. That is aborted when ctx ends.
func (s *Sink) join(ctx context.Context, fence int64, events *topic) (*transaction, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch t := s.open.Load(); {
	case t == nil:
	case t.fence == fence && t.life.Err() == nil:
		return t, nil
	case t.fence > fence:
		return nil, sink.ErrConflict
	default:
		s.abort(t)
	}
	// A worker that wakes from a pause must not fence its successor.
	if _, err := s.expect(ctx, s.written); err != nil {
		return nil, err
	}
	p, err := s.begin(ctx, eventsRole)
	if err != nil {
		return nil, err
	}
	t := &transaction{
		producer: p, events: new(*events), serial: rand.Text(), fence: fence, began: time.Now(),
		filling: map[int32]*batch{}, rounds: make(chan struct{}, mostRounds), sent: make(chan struct{}),
	}
	close(t.sent)
	t.life, t.cancel = context.WithCancelCause(ctx)
	s.open.Store(t)
	context.AfterFunc(t.life, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.abort(t)
	})
	return t, nil
}

// abort ends a transaction if that is still the open one. The caller holds mu.
func (s *Sink) abort(t *transaction) {
	if t == nil || !s.open.CompareAndSwap(t, nil) {
		return
	}
	t.cancel(errAborted)
	select {
	case <-t.allSent():
		t.abandon()
	case <-time.After(2 * grace): // the next producer will do it
	}
}

// Due implements sink.Expiring.
func (s *Sink) Due() bool {
	t := s.open.Load()
	return t != nil && (s.hasty.Load() || time.Since(t.began) > t.timeout/3)
}

// lost explains the failure of a transaction that has not been committed. That may be nil.
func (s *Sink) lost(ctx context.Context, t *transaction, cause error) error {
	if isDenial(cause) || ctx.Err() != nil {
		return s.explain(ctx, cause, s.topic)
	}
	// The reader may pause for as long again at the same place. No transaction must be open then.
	if t != nil && time.Since(t.began) > t.timeout {
		s.hasty.Store(true)
	}
	return sink.ErrUnstaged.Errorf("Kafka did not commit the last events of %s, and no consumer of committed messages has them: %s. "+
		"The next run writes them again.", s.ID(), s.describeCause(cause))
}

// take copies a chunk's messages into batches of at most so many bytes.
func (t *transaction) take(m *messages, limit int) error {
	t.chunks.Add(1)
	for _, e := range m.extents {
		b := t.filling[e.partition]
		if t.size >= roundBytes || b != nil && len(b.messages)+m.size(e)+batchOverhead > limit {
			t.dispatch()
			b = nil
		}
		if b == nil {
			b = newBatch(e.partition)
			t.filling[e.partition] = b
		}
		b.add(m.text[e.start:e.middle], m.opening, m.text[e.middle:e.end])
		t.size += m.size(e)
	}
	return context.Cause(t.life)
}

// dispatch starts a round. Rounds are compressed side by side, and sent in order.
func (t *transaction) dispatch() {
	batches := slices.Collect(maps.Values(t.filling))
	clear(t.filling)
	t.size = 0
	select {
	case t.rounds <- struct{}{}:
	case <-t.life.Done():
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	earlier, sent := t.sent, make(chan struct{})
	t.sent = sent
	go func() {
		defer func() { <-t.rounds }()
		defer close(sent)
		for _, b := range batches {
			b.compress()
		}
		<-earlier
		if t.life.Err() != nil {
			return
		}
		// To cancel a request would close the connection, which other syncs use too.
		if err := t.send(context.WithoutCancel(t.life), t.events, batches); err != nil {
			t.cancel(err)
			return
		}
		for _, b := range batches {
			b.free()
		}
	}()
}

func (t *transaction) allSent() <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.sent
}

// flush waits until the brokers have every message.
func (t *transaction) flush() error {
	if len(t.filling) > 0 {
		t.dispatch()
	}
	select {
	case <-t.allSent():
	case <-t.life.Done():
	}
	return context.Cause(t.life)
}

func (t *transaction) receipt(chunks int64) sink.Receipt {
	return sink.Receipt(fmt.Sprint(t.serial, " ", chunks))
}

// consistsOf reports whether a commit of the transaction would show the events of some receipts, and no others.
func (t *transaction) consistsOf(receipts []sink.Receipt) bool {
	var total int64
	for _, receipt := range receipts {
		var name string
		var chunks int64
		if _, err := fmt.Sscan(string(receipt), &name, &chunks); err != nil || name != t.serial {
			return false
		}
		total += chunks
	}
	return total == t.chunks.Load() && t.life.Err() == nil
}

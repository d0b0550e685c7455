package kafka

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

var errStalled = errors.New("the brokers took no message for a minute")

// transaction holds the events since the last Commit. Writers of one fence share it.
type transaction struct {
	*producer
	name  string
	fence int64
	began time.Time
	// life ends with the transaction, or with its first failure.
	life context.Context //nolint:containedctx // buffered messages have it
	end  context.CancelCauseFunc
	// sent counts its chunks.
	sent atomic.Int64
}

// join returns the open transaction of a fence, and begins one if there is none. That is aborted when ctx ends.
func (s *Sink) join(ctx context.Context, fence int64, limit int32) (*transaction, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch t := s.open.Load(); {
	case t == nil:
	case t.fence == fence && t.life.Err() == nil:
		return t, nil
	case t.fence > fence:
		return nil, sink.ErrConflict
	default:
		s.abort(t, errAborted)
	}
	// A worker that wakes from a pause must not fence its successor.
	if s.idle[eventsRole] == nil {
		if _, err := s.expect(ctx, s.written); err != nil {
			return nil, err
		}
	}
	p, err := s.take(ctx, eventsRole, limit)
	if err != nil {
		return nil, err
	}
	t := &transaction{producer: p, name: rand.Text(), fence: fence, began: time.Now()}
	t.life, t.end = context.WithCancelCause(ctx)
	s.open.Store(t)
	context.AfterFunc(t.life, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.abort(t, errAborted)
	})
	return t, nil
}

// abort ends a transaction if that is still the open one. The caller holds mu.
func (s *Sink) abort(t *transaction, cause error) {
	if t != nil && s.open.CompareAndSwap(t, nil) {
		t.end(cause)
		t.abandon()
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
		"The next run writes them again.", s.ID(), strings.TrimRight(cause.Error(), "."))
}

// send buffers messages, and calls done when Kafka needs them no more.
func (t *transaction) send(messages []kgo.Record, done func()) error {
	t.sent.Add(1)
	var left atomic.Int64
	left.Store(int64(len(messages)))
	acknowledged := func(_ *kgo.Record, err error) {
		if err != nil {
			t.end(err)
		}
		if left.Add(-1) == 0 {
			done()
		}
	}
	defer t.watch().Stop()
	for i := range messages {
		t.Produce(t.life, &messages[i], acknowledged)
	}
	return context.Cause(t.life)
}

// flush waits until the brokers have every message.
func (t *transaction) flush() error {
	defer t.watch().Stop()
	if err := t.Flush(t.life); err != nil {
		t.end(err)
	}
	return context.Cause(t.life)
}

// watch bounds a wait for the brokers.
func (t *transaction) watch() *time.Timer {
	return time.AfterFunc(time.Minute, func() { t.end(errStalled) })
}

func (t *transaction) receipt(chunks int64) sink.Receipt {
	return sink.Receipt(fmt.Sprint(t.name, " ", chunks))
}

// consistsOf reports whether a commit of the transaction would show the events of some receipts, and no others.
func (t *transaction) consistsOf(receipts []sink.Receipt) bool {
	var total int64
	for _, receipt := range receipts {
		var name string
		var chunks int64
		if _, err := fmt.Sscan(string(receipt), &name, &chunks); err != nil || name != t.name {
			return false
		}
		total += chunks
	}
	return total == t.sent.Load() && t.life.Err() == nil
}

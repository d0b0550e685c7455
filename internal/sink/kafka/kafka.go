// Package kafka is the sink that appends a sync's events to a Kafka topic.
//
// Events and the record that counts them commit in one transaction. So a consumer of committed
// messages gets each event once, and a worker that has lost its lease can show nothing.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

var (
	_ sink.Judge     = (*Sink)(nil)
	_ sink.Retractor = (*Sink)(nil)
	_ sink.Assessor  = (*Sink)(nil)
	_ sink.Expiring  = (*Sink)(nil)
	_ sink.Reporter  = (*Sink)(nil)
)

// Sink is one topic, and the topic of its record.
type Sink struct {
	*cluster
	topic string

	// mu is held while the record is written, and while a transaction begins or ends.
	mu sync.Mutex
	// written is the last revision that this sink wrote.
	written sink.Revision
	// madeID is that of the topic that it made last.
	madeID string
	// open is the transaction that has events.
	open atomic.Pointer[transaction]
	// hasty means that a transaction of the present batch has timed out.
	hasty atomic.Bool
	// schemas are those that a Scan has met, by their hashes.
	schemas sync.Map
	// warnings says of each whether it has been told.
	warnings sync.Map
}

// ID implements sink.Sink.
func (s *Sink) ID() string { return Kind.Name + ":" + s.topic }

// Traits implements sink.Sink.
func (*Sink) Traits() sink.Traits { return Kind.Traits }

// Commit implements sink.Sink.
func (s *Sink) Commit(ctx context.Context, target sink.Target, commit sink.Commit) (revision sink.Revision, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case len(commit.Receipts) > 0:
		revision, err = s.commitEvents(ctx, commit)
	case target.Phase == sink.New:
		revision, err = s.store(ctx, commit.Record(nil), commit.At, func(old *claim) (*claim, error) { return s.claimTopic(ctx, old, target) })
	default:
		revision, err = s.store(ctx, commit.Record(nil), commit.At, nil)
	}
	if err == nil && commit.Discard {
		s.abort(s.open.Load())
	}
	if err == nil && commit.Complete {
		s.hasty.Store(false)
	}
	return revision, s.explain(ctx, err, s.topic)
}

func (s *Sink) commitEvents(ctx context.Context, commit sink.Commit) (sink.Revision, error) {
	h, err := s.expect(ctx, commit.At)
	if err != nil {
		return "", err // the transaction stays open, for another attempt at the next revision
	}
	t := s.open.Load()
	if t == nil || !t.consistsOf(commit.Receipts) {
		return "", s.lost(ctx, nil, errAborted)
	}
	if err := t.events.refresh(ctx); err != nil { // brokers take messages by a topic's name alone
		s.abort(t)
		return "", s.lost(ctx, t, err)
	}
	s.open.Store(nil)
	defer t.cancel(errAborted)
	revision, err := s.seal(ctx, t.producer, h, commit.Record(nil))
	if errors.Is(err, errAborted) {
		err = s.lost(ctx, t, err)
	}
	return revision, err
}

func (s *Sink) warn(format string, args ...any) {
	s.warnings.LoadOrStore(fmt.Sprintf(format, args...), false)
}

// Warnings implements sink.Reporter.
func (s *Sink) Warnings() (warnings []string) {
	for warning := range s.warnings.Range {
		if s.warnings.CompareAndSwap(warning, false, true) {
			warnings = append(warnings, warning.(string))
		}
	}
	return warnings
}

// Counters implements sink.Reporter.
func (*Sink) Counters() []sink.Counter { return nil }

package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/pause"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// The record is the last committed message of a compacted topic with one partition.
//
// Kafka has no compare-and-swap. A writer appends its record in a transaction, waits for all earlier transactions to end,
// and commits only if the last of those holds the revision that it replaces. So no loser is ever committed.
const (
	recordPrefix = "_iceberg-sync."
	recordKey    = "record"
	claimHeader  = "topic"
	// grace is how long an open transaction of the record's topic may be in the way before it is taken for a dead process's.
	grace = time.Second
)

// errAborted is a write of the record that is known not to count, and that nobody else's has beaten.
var errAborted = errors.New("the transaction was aborted")

func (s *Sink) recordBlueprint() blueprint {
	return blueprint{recordPrefix + s.topic, 1, map[string]*string{
		cleanupPolicy: new("compact"), "segment.bytes": new("67108864"),
		// A writer that lost a reply looks for its own message.
		"min.compaction.lag.ms": new("3600000"),
	}}
}

// head is the end of the record's topic.
type head struct {
	log partition
	// record is nil if there is none, and claim if the sync has no topic yet.
	record   []byte
	claim    *claim
	revision sink.Revision
	// end is the offset that the next message gets. It is -1 if a transaction is still open.
	end int64
}

func (p partition) revision(offset int64) sink.Revision {
	return sink.Revision(fmt.Sprint(p.id(), "-", offset))
}

// head waits a moment for open transactions, since a commit is acknowledged before readers can see it.
func (s *Sink) head(ctx context.Context) (head, error) {
	t, err := s.describe(ctx, recordPrefix+s.topic)
	if err != nil || !t.exists() {
		return head{log: partition{topic: t}}, err
	}
	log := partition{topic: t}
	end, err := log.offset(ctx, newest)
	var h head
	if err == nil {
		h, err = log.lastBefore(ctx, end)
	}
	if err == nil && h.end < 0 {
		if settled, _ := log.settles(ctx, end, grace); settled {
			h, err = log.lastBefore(ctx, end)
		}
	}
	if errors.Is(err, errTopicGone) {
		log.leaders = nil
		return head{log: log}, nil
	}
	return h, err
}

func (p partition) lastBefore(ctx context.Context, end int64) (h head, err error) {
	var last *kgo.Record
	h.log = p
	for start, window := int64(0), int64(4); ; window *= 8 {
		from := max(start, end-window)
		reached, err := p.read(ctx, from, end, func(message *kgo.Record) error {
			if string(message.Key) == recordKey {
				last = message
			}
			return nil
		})
		if errors.Is(err, kerr.OffsetOutOfRange) && start == 0 {
			start, err = p.offset(ctx, oldest)
			if err == nil && start > from {
				continue
			}
			return h, errors.Join(err, kerr.OffsetOutOfRange)
		} else if err != nil {
			return h, err
		}
		h.end = end
		if reached < end {
			h.end = -1
		}
		if last != nil || from == start {
			break
		}
	}
	if last == nil || last.Value == nil {
		return h, nil
	}
	h.record, h.revision = last.Value, p.revision(last.Offset)
	for _, header := range last.Headers {
		if header.Key == claimHeader {
			h.claim, err = parseClaim(p.name, header.Value)
		}
	}
	return h, err
}

// Load implements sink.Sink.
func (s *Sink) Load(ctx context.Context) ([]byte, sink.Revision, error) {
	h, err := s.head(ctx)
	if err == nil && h.record == nil {
		err = sink.ErrNoSync.Errorf("Kafka at %s has no sync into the topic %s. Check both, or apply an iceberg_changelog_sync that names it.",
			s.config.get("brokers"), s.topic)
	}
	return h.record, h.revision, s.explain(ctx, err, s.topic)
}

// Store implements sink.Sink.
func (s *Sink) Store(ctx context.Context, record []byte, at sink.Revision) (sink.Revision, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	revision, err := s.store(ctx, record, at, nil)
	return revision, s.explain(ctx, err, s.topic)
}

// expect returns the head if that has a revision. The caller holds mu, as for all that follows.
func (s *Sink) expect(ctx context.Context, at sink.Revision) (head, error) {
	h, err := s.head(ctx)
	if err == nil && at == "" && !h.log.exists() {
		_, _, err = s.create(ctx, s.recordBlueprint())
		if err == nil {
			h, err = s.head(ctx)
		}
	}
	if err == nil && h.revision != at {
		err = sink.ErrConflict
	}
	return h, err
}

// store replaces the record in a transaction of its own. reclaim, if set, gives the claim to store with it.
func (s *Sink) store(ctx context.Context, record []byte, at sink.Revision, reclaim func(*claim) (*claim, error)) (sink.Revision, error) {
	const mostAttempts = 10 // writers fence each other, until one is left alone for long enough
	for attempt := 1; ; attempt++ {
		h, err := s.expect(ctx, at)
		if err == nil && reclaim != nil {
			h.claim, err = reclaim(h.claim)
		}
		if err != nil {
			return "", err
		}
		p, err := s.begin(ctx, recordRole)
		if err != nil {
			return "", err
		}
		revision, err := s.seal(ctx, p, h, record)
		if !errors.Is(err, errAborted) || attempt == mostAttempts {
			return revision, err
		}
		if err := pause.For(ctx, rand.N(time.Duration(attempt*attempt)*20*time.Millisecond)); err != nil {
			return "", err
		}
	}
}

// seal adds the record that follows a head to a producer's transaction, and ends that.
func (s *Sink) seal(ctx context.Context, p *producer, h head, record []byte) (sink.Revision, error) {
	message := kmsg.Record{Key: []byte(recordKey), Value: record}
	if h.claim != nil {
		text, _ := json.Marshal(h.claim) // plain values
		message.Headers = []kmsg.Header{{Key: claimHeader, Value: text}}
	}
	b := batchOf(message)
	b.compress()
	err := p.send(ctx, h.log.topic, []*batch{b})
	switch {
	case isDenial(err) || ctx.Err() != nil:
		err = cmp.Or(err, ctx.Err())
	case err != nil:
		err = fmt.Errorf("%w: %w", errAborted, err)
	case b.offset < 0:
		err = errAborted
	case b.offset != h.end:
		err = s.checkFirst(ctx, p, h, b.offset)
	}
	if err != nil {
		p.abandon()
		return "", err
	}
	if failure := p.end(ctx, true); failure != nil {
		if err := s.checkCommitted(ctx, p.role, h.log, b.offset, failure); err != nil {
			return "", err
		}
	}
	s.written = h.log.revision(b.offset)
	return s.written, nil
}

// checkFirst returns sink.ErrConflict if a record was committed between a head and a producer's own message.
func (s *Sink) checkFirst(ctx context.Context, p *producer, h head, offset int64) error {
	rival := eventsRole // the producer has fenced any other of its own role
	if p.role == eventsRole {
		rival = recordRole
	}
	if err := s.settle(ctx, h.log, offset, rival); err != nil {
		return err
	}
	before, err := h.log.lastBefore(ctx, offset)
	if err == nil && (before.revision != h.revision || before.end < 0) {
		return sink.ErrConflict
	}
	return err
}

// checkCommitted finds out what became of a transaction whose commit failed.
func (s *Sink) checkCommitted(ctx context.Context, role string, log partition, offset int64, failure error) error {
	outcome := fmt.Errorf("%w: %w", errAborted, failure)
	if err := s.settle(ctx, log, offset+1, role); err != nil {
		return err
	}
	reached, err := log.read(ctx, offset, offset+1, func(*kgo.Record) error {
		outcome = nil
		return nil
	})
	if err != nil || reached <= offset {
		return errors.Join(failure, err)
	}
	return outcome
}

// settle ends the transactions that began before an offset. If they are slow, it fences a role.
func (s *Sink) settle(ctx context.Context, p partition, before int64, role string) error {
	settled, err := p.settles(ctx, before, grace)
	if err != nil || settled {
		return err
	}
	if _, err := s.begin(ctx, role); err != nil {
		return err
	}
	settled, err = p.settles(ctx, before, patience)
	if err == nil && !settled {
		return sink.ErrUnavailable.Errorf("Another producer has a transaction open in partition %d of the topic %s, which holds up its readers. "+
			"End that producer, or wait for its transaction to time out.", p.number, p.name)
	}
	return err
}

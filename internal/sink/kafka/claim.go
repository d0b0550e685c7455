package kafka

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

const claimVersion = 1

// claim says which topic a sync has taken. It is a header of the record's message, where Drop can read it too.
type claim struct {
	Version int    `json:"version"`
	TopicID string `json:"topic_id"`
	// Made means that the sync made the topic.
	Made bool `json:"made"`
	// Starts has, for each partition that the sync writes to, the offset at which it began.
	Starts []int64 `json:"starts"`
}

func (c *claim) partitions() int { return len(c.Starts) }

// covers reports whether a topic is the claimed one. The claim may be nil.
func (c *claim) covers(t *topic) bool {
	return c != nil && t.exists() && t.id() == c.TopicID && len(t.leaders) >= c.partitions()
}

func parseClaim(topic string, text []byte) (*claim, error) {
	var c claim
	if err := json.Unmarshal(text, &c); err != nil || c.Version != claimVersion || c.partitions() == 0 {
		return nil, sink.ErrInvalid.Errorf("The last message of the topic %s is damaged, or from a later release. "+
			"Upgrade the provider and its workers.", topic)
	}
	return &c, nil
}

func (s *Sink) gone() error {
	return sink.ErrGone.Errorf("The topic %s was deleted, and the events of %s with it. Run terraform apply to fill it again.",
		s.topic, s.ID()).At("kafka")
}

// look returns the record's head, and the topic that has the sync's name now.
func (s *Sink) look(ctx context.Context) (head, *topic, error) {
	h, err := s.head(ctx)
	if err != nil {
		return h, nil, err
	}
	t, err := s.describe(ctx, s.topic)
	return h, t, err
}

// claimed returns the sync's topic, if that is still the one that it took.
func (s *Sink) claimed(ctx context.Context) (*topic, *claim, error) {
	h, t, err := s.look(ctx)
	if err == nil && !h.claim.covers(t) {
		err = s.gone()
	}
	if err == nil {
		// To stop would be no help: each commit puts the loss of the record off.
		if risk := checkKept(ctx, h.log.topic); errors.Is(risk, sink.ErrInvalid) {
			s.warn("%v", risk)
		}
	}
	return t, h.claim, err
}

// Inspect implements sink.Sink. For a sync that does not exist yet, it also checks what that will need.
func (s *Sink) Inspect(ctx context.Context, target sink.Target) error {
	h, t, err := s.look(ctx)
	if err == nil && h.record == nil {
		err = s.checkCluster(ctx, h.log.topic, t, target.Options)
	}
	if err == nil {
		err = checkKept(ctx, h.log.topic)
	}
	if err == nil && !h.claim.covers(t) {
		_, err = s.checkEmpty(ctx, t)
		if err == nil && target.Phase != sink.New {
			err = s.gone()
		}
	}
	return s.explain(ctx, err, s.topic)
}

// checkEmpty returns the offset at which each partition of a topic ends.
func (s *Sink) checkEmpty(ctx context.Context, t *topic) (ends []int64, err error) {
	foreign := sink.ErrForeign.Errorf("The topic %s holds messages of which %s has no record, so replaying it would not give the table. "+
		"Choose another topic, or empty this one with kafka-delete-records.sh once its consumers have read it.",
		s.topic, recordPrefix+s.topic).At("kafka")
	for number := range t.leaders {
		p := partition{t, int32(number)}
		start, err := p.offset(ctx, oldest)
		if err != nil {
			return nil, err
		}
		end, err := p.offset(ctx, newest)
		if err != nil {
			return nil, err
		}
		reached, err := p.read(ctx, start, end, func(*kgo.Record) error { return foreign })
		if err != nil {
			return nil, err
		}
		if reached < end {
			return nil, foreign
		}
		ends = append(ends, end)
	}
	return ends, nil
}

// blueprint rules out compaction, which would take events from a consumer that is behind.
func (s *Sink) blueprint(options sink.Options) blueprint {
	b := blueprint{s.topic, -1, map[string]*string{cleanupPolicy: new("delete")}}
	if partitions, err := strconv.ParseInt(options[partitionsOption], 10, 32); err == nil {
		b.partitions = int32(partitions)
	}
	return b
}

// claimTopic keeps the old claim if its topic is still there. Otherwise it makes the topic, or takes an empty one.
func (s *Sink) claimTopic(ctx context.Context, old *claim, target sink.Target) (*claim, error) {
	t, err := s.describe(ctx, s.topic)
	if err != nil || old.covers(t) {
		return old, err
	}
	if !t.exists() {
		var made bool
		t, made, err = s.create(ctx, s.blueprint(target.Options))
		if err != nil {
			return nil, err
		}
		if made {
			s.madeID = t.id()
		}
	}
	ends, err := s.checkEmpty(ctx, t)
	return &claim{Version: claimVersion, TopicID: t.id(), Made: s.madeID == t.id(), Starts: ends}, err
}

// Assess implements sink.Assessor.
func (s *Sink) Assess(ctx context.Context, target sink.Target) (a sink.Assessment, err error) {
	h, t, err := s.look(ctx)
	if err != nil || !t.exists() {
		return a, s.explain(ctx, err, s.topic)
	}
	partitions := len(t.leaders)
	if h.claim.covers(t) {
		partitions = h.claim.partitions()
	}
	if wanted := int(s.blueprint(target.Options).partitions); wanted > 0 && wanted != partitions {
		return a, sink.ErrInvalid.Errorf("The keys of the topic %s are spread over %d partitions, not %d, "+
			"and would lose their order if they moved. Set partitions = %[2]d, or choose another topic.", s.topic, partitions, wanted).At("kafka")
	}
	settings, err := t.settings(ctx)
	if err == nil && !target.Keyed() && isCompacted(settings) {
		err = keylessInCompacted(s.topic)
	}
	return a, s.explain(ctx, err, s.topic)
}

func keylessInCompacted(topic string) error {
	return sink.ErrInvalid.Errorf("The topic %s is compacted, so it takes no message without a key. "+
		"Set identifier_columns, or give the topic cleanup.policy=delete.", topic).At("kafka")
}

// Drop implements sink.Sink. A topic that the sync did not make is only emptied. The record goes last, so that it can be tried again.
func (s *Sink) Drop(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.abort(s.open.Load())
	// A dead worker's transaction would hold up the topic's next readers, and a paused one could commit into the next sync.
	for _, role := range []string{eventsRole, recordRole} {
		if _, err := s.begin(ctx, role); err != nil {
			return s.explain(ctx, err, s.topic)
		}
	}
	h, t, err := s.look(ctx)
	switch {
	case err != nil || !h.claim.covers(t):
	case h.claim.Made:
		err = t.remove(ctx)
	default:
		err = s.truncate(ctx, t, h.claim)
	}
	if err == nil && h.log.exists() {
		err = h.log.remove(ctx)
	}
	return s.explain(ctx, err, s.topic)
}

func (s *Sink) truncate(ctx context.Context, t *topic, claimed *claim) error {
	var ends kadm.Offsets
	for number := range claimed.Starts {
		ends.Add(kadm.Offset{Topic: t.name, Partition: int32(number), At: -1})
	}
	replies, err := s.admin().DeleteRecords(ctx, ends)
	if err == nil {
		err = replies.Error()
	}
	if errors.Is(err, kerr.PolicyViolation) {
		return sink.ErrInvalid.Errorf("The topic %s is compacted, so Kafka won't empty it, and the sync deletes no topic that it did not make. "+
			"Delete the topic yourself, or turn force_destroy off, and destroy again.", t.name).At("force_destroy")
	} else if err != nil {
		return fmt.Errorf("emptying the topic %s: %w", t.name, err)
	}
	return nil
}

package kafka

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/zeebo/xxh3"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/debezium"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/eventjson"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// Scan implements sink.Sink. It lists one partition after another, which keeps the order of each key.
// Compaction leaves a key's last event, so only retention makes the list less than whole.
func (s *Sink) Scan(ctx context.Context, target sink.Target, visit func(sink.Held) error) (whole bool, err error) {
	whole = true
	err = s.ScanRemaining(ctx, target, visit, func() { whole = false })
	return whole, err
}

// ScanRemaining is Scan, and calls gap if retention has removed events.
func (s *Sink) ScanRemaining(ctx context.Context, target sink.Target, visit func(sink.Held) error, gap func()) error {
	var refusal error
	err := s.scan(ctx, target, gap, func(held sink.Held) error {
		refusal = visit(held)
		return refusal
	})
	if refusal != nil {
		return refusal
	}
	return s.explain(ctx, err, s.topic)
}

func (s *Sink) scan(ctx context.Context, target sink.Target, gap func(), visit func(sink.Held) error) error {
	t, claimed, err := s.claimed(ctx)
	if err != nil {
		return err
	}
	// A gap voids the events before it, so all are told first.
	starts := make([]int64, claimed.partitions())
	for number, first := range claimed.Starts {
		starts[number], err = partition{t, int32(number)}.offset(ctx, oldest)
		if err != nil {
			return err
		}
		if starts[number] > first {
			gap()
		}
		starts[number] = max(starts[number], first)
	}
	settings, err := t.settings(ctx)
	if err != nil {
		return err
	}
	place, compacted := placer{s.topic, claimed.partitions()}.place(), isCompacted(settings)
	for number, from := range starts {
		tombstoneDue := from > claimed.Starts[number] // retention may have parted it from its delete
		err := s.scanPartition(ctx, partition{t, int32(number)}, from, gap, func(message *kgo.Record) error {
			if message.Value == nil && target.Debezium() && (tombstoneDue || compacted) {
				tombstoneDue = false
				return nil // its delete came before it, unless compaction has removed the whole key
			}
			held, ours := s.parse(target.Layout, message)
			tombstoneDue = ours && held.Op == changelog.Delete
			if !ours || message.Key != nil && place(message.Key) != message.Partition {
				s.warn("The topic %s has messages that the sync did not write. They were passed over, but its consumers get them.", s.topic)
				return nil
			}
			return visit(held)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Sink) scanPartition(ctx context.Context, p partition, from int64, gap func(), visit func(*kgo.Record) error) error {
	end, err := p.offset(ctx, newest)
	for err == nil && from < end {
		from, err = p.read(ctx, from, end, visit)
		switch {
		case errors.Is(err, kerr.OffsetOutOfRange):
			if start, _ := p.offset(ctx, oldest); start > from {
				from, err = start, nil
				gap()
			}
		case err == nil && from < end: // whoever scans has the lease, so an open transaction of the sync is a dead worker's
			s.mu.Lock()
			err = s.settle(ctx, p, end, eventsRole)
			s.mu.Unlock()
		}
	}
	return err
}

func (s *Sink) parse(layout sink.Layout, message *kgo.Record) (held sink.Held, ours bool) {
	var event eventjson.Parsed
	var schema []byte
	if layout.Debezium() {
		event, schema, ours = debezium.Parse(message.Value)
	} else {
		event, ours = eventjson.Parse(message.Value)
	}
	held = sink.HeldOf(event)
	held.Ref = s.ref(origin{message.Partition, message.Key, schema})
	return held, ours
}

// origin is what a row's delete takes from the message that brought the row.
type origin struct {
	partition   int32
	key, schema []byte
}

// ref is an origin as text. It has only the hash of the schema, which many rows share.
func (s *Sink) ref(o origin) string {
	var hash uint64
	if o.schema != nil {
		hash = xxh3.Hash(o.schema)
		s.schemas.LoadOrStore(hash, o.schema)
	}
	ref := binary.BigEndian.AppendUint32(make([]byte, 0, 12+len(o.key)), uint32(o.partition))
	return string(append(binary.BigEndian.AppendUint64(ref, hash), o.key...))
}

func (s *Sink) parseRef(text string) (origin, error) {
	ref := []byte(text)
	if len(ref) < 12 {
		return origin{}, errors.New("a row to retract did not come from a scan of the topic")
	}
	known, _ := s.schemas.Load(binary.BigEndian.Uint64(ref[4:]))
	schema, _ := known.([]byte)
	return origin{int32(binary.BigEndian.Uint32(ref)), ref[12:], schema}, nil
}

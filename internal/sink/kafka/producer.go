package kafka

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// A sync has a transactional id for each of these roles. With one, every renewal of the lease would end the events' transaction.
const (
	eventsRole = "events"
	recordRole = "record"
	// probeRole tries the cluster's transactions, and fences no worker.
	probeRole = "probe"
)

func transactionalID(topic, role string) string { return recordPrefix + topic + "." + role }

// transactionTimeouts are tried in turn, since not every user may read transaction.max.timeout.ms.
// A long one costs nothing: the next producer aborts what a dead one left open.
var transactionTimeouts = []time.Duration{15 * time.Minute, 5 * time.Minute, time.Minute, 15 * time.Second, 5 * time.Second, time.Second}

// producer has a transactional id, until the next one of that id fences it.
type producer struct {
	*kgo.Client
	role    string
	timeout time.Duration
	// limit is the most bytes in a batch of messages.
	limit int32
}

const defaultLimit = 1_000_000

// newProducer aborts any open transaction of its id.
func (s *Sink) newProducer(ctx context.Context, role string, limit int32) (p *producer, err error) {
	const startPatience, bufferBytes = 20 * time.Second, 8 << 20
	if _, err := s.client(); err != nil {
		return nil, err
	}
	limitOf := func(topic string) int32 {
		if topic == s.topic {
			return limit
		}
		return defaultLimit
	}
	start := func() error {
		p = &producer{role: role, timeout: transactionTimeouts[s.timeout.Load()], limit: limit}
		p.Client, err = kgo.NewClient(slices.Concat(s.options, []kgo.Opt{
			kgo.TransactionalID(transactionalID(s.topic, role)), kgo.TransactionTimeout(p.timeout),
			kgo.ConcurrentTransactionsBackoff(5 * time.Millisecond), kgo.RecordPartitioner(kgo.ManualPartitioner()),
			kgo.ProducerBatchMaxBytesFn(limitOf), kgo.MaxBufferedBytes(max(bufferBytes, int(limit))),
		})...)
		if err != nil {
			return err
		}
		if _, _, err := p.ProducerID(ctx); err != nil {
			p.Close()
			return err
		}
		return nil
	}
	for {
		tried := s.timeout.Load()
		err := retry(ctx, startPatience, start)
		switch {
		case err == nil:
			return p, nil
		case errors.Is(err, kerr.InvalidTransactionTimeout) && int(tried) < len(transactionTimeouts)-1:
			s.timeout.CompareAndSwap(tried, tried+1)
		case isAny(err, kerr.CoordinatorNotAvailable, kerr.InvalidTransactionTimeout, kerr.UnsupportedVersion, kerr.UnsupportedForMessageFormat):
			return nil, sink.ErrConfig.Errorf("Kafka at %s can't run transactions, which the sync needs to write each event once: %v "+
				"With fewer than three brokers, set transaction.state.log.replication.factor and transaction.state.log.min.isr "+
				"to no more than there are. Otherwise check that enough of them are up.", s.config.get("brokers"), err).At("kafka")
		default:
			return nil, err
		}
	}
}

// fence aborts the open transaction of a role, whoever has it.
func (s *Sink) fence(ctx context.Context, role string) error {
	p, err := s.newProducer(ctx, role, defaultLimit)
	if err == nil {
		p.Close()
	}
	return err
}

// abandon aborts any open transaction, so that consumers need not wait for the next producer to do so. The producer may be nil.
func (p *producer) abandon() {
	if p == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if p.AbortBufferedRecords(ctx) == nil {
		_ = p.EndTransaction(ctx, kgo.TryAbort)
	}
	p.Close()
}

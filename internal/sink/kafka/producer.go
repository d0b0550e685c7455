package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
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

// explicitTransactions keeps to the requests of a producer that adds its partitions itself, which every cluster takes.
func explicitTransactions() kgo.Opt {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Produce.Int16(), 11)
	versions.SetMaxKeyVersion(kmsg.EndTxn.Int16(), 4)
	return kgo.MaxVersions(versions)
}

// producer makes one transaction. Each has an epoch of its own, so a late request can't reach into the next.
//
// It sends franz-go's requests over the cluster's connections. That library's own producer would need connections for
// each transactional id, and takes longer over a message than it takes to read and encode the row.
type producer struct {
	*cluster
	role, name string
	id         int64
	epoch      int16
	timeout    time.Duration
	// sequences has the number of the next message, for each partition of the transaction.
	sequences map[place]int32
	// doubtful means that a batch may still be on its way.
	doubtful bool
}

type place struct {
	topic     string
	partition int32
}

// begin fences the last producer of a role, and aborts its transaction if that is open.
func (s *Sink) begin(ctx context.Context, role string) (*producer, error) {
	const startPatience = 20 * time.Second
	p := &producer{cluster: s.cluster, role: role, name: transactionalID(s.topic, role), sequences: map[place]int32{}}
	for {
		tried := s.timeout.Load()
		p.timeout = transactionTimeouts[tried]
		err := retry(ctx, startPatience, func() error {
			request := kmsg.NewPtrInitProducerIDRequest()
			request.TransactionalID, request.TransactionTimeoutMillis = &p.name, int32(p.timeout.Milliseconds())
			reply, err := request.RequestWith(ctx, s.shared)
			if err != nil {
				return err
			}
			p.id, p.epoch = reply.ProducerID, reply.ProducerEpoch
			return kerr.ErrorForCode(reply.ErrorCode)
		})
		switch {
		case errors.Is(err, kerr.InvalidTransactionTimeout) && int(tried) < len(transactionTimeouts)-1:
			s.timeout.CompareAndSwap(tried, tried+1)
		case err != nil:
			return nil, fmt.Errorf("the transactional id %s: %w", p.name, err)
		default:
			return p, nil
		}
	}
}

// send appends a compressed batch to each of some partitions.
func (p *producer) send(ctx context.Context, t *topic, batches []*batch) error {
	if err := p.enlist(ctx, t.name, batches); err != nil {
		return err
	}
	for _, b := range batches {
		at := place{t.name, b.partition}
		b.stamp(p.id, p.epoch, p.sequences[at])
		p.sequences[at] = (p.sequences[at] + b.count) & math.MaxInt32
	}
	// A broker knows a batch that comes again by its sequence.
	var err error
	err = retry(ctx, patience, func() error {
		if err != nil {
			if err := t.refresh(ctx); err != nil {
				return err
			}
		}
		batches, err = p.sendOnce(ctx, t, batches)
		return err
	})
	p.doubtful = p.doubtful || err != nil
	return err
}

// enlist adds the partitions of some batches to the transaction.
func (p *producer) enlist(ctx context.Context, topic string, batches []*batch) error {
	var fresh []int32
	for _, b := range batches {
		if _, known := p.sequences[place{topic, b.partition}]; !known {
			fresh = append(fresh, b.partition)
		}
	}
	if len(fresh) == 0 {
		return nil
	}
	return retry(ctx, patience, func() error {
		request := kmsg.NewPtrAddPartitionsToTxnRequest()
		request.TransactionalID, request.ProducerID, request.ProducerEpoch = p.name, p.id, p.epoch
		request.Topics = []kmsg.AddPartitionsToTxnRequestTopic{{Topic: topic, Partitions: fresh}}
		reply, err := request.RequestWith(ctx, p.shared)
		if err != nil {
			return err
		}
		if len(reply.Topics) != 1 {
			return errMalformed
		}
		for _, answer := range reply.Topics[0].Partitions {
			if err == nil || errors.Is(err, kerr.OperationNotAttempted) {
				err = cmp.Or(kerr.ErrorForCode(answer.ErrorCode), err)
			}
		}
		return err
	})
}

// sendOnce asks all leaders at once, and returns the batches that were not acknowledged.
func (p *producer) sendOnce(ctx context.Context, t *topic, batches []*batch) (left []*batch, err error) {
	byLeader := map[int32][]*batch{}
	for _, b := range batches {
		byLeader[t.leaders[b.partition]] = append(byLeader[t.leaders[b.partition]], b)
	}
	var mu sync.Mutex
	var requests sync.WaitGroup
	for leader, some := range byLeader {
		requests.Go(func() {
			request := kmsg.NewPtrProduceRequest()
			request.TransactionID, request.Acks, request.Topics = &p.name, -1, []kmsg.ProduceRequestTopic{{Topic: t.name}}
			for _, b := range some {
				request.Topics[0].Partitions = append(request.Topics[0].Partitions,
					kmsg.ProduceRequestTopicPartition{Partition: b.partition, Records: b.wire})
			}
			reply, failure := request.RequestWith(ctx, p.shared.Broker(int(leader)))
			mu.Lock()
			defer mu.Unlock()
			for _, b := range some {
				if refusal := acknowledge(b, reply, failure); refusal != nil {
					left = append(left, b)
					if err == nil || isPassing(err) {
						err = fmt.Errorf("partition %d of the topic %s: %w", b.partition, t.name, refusal)
					}
				}
			}
		})
	}
	requests.Wait()
	return left, err
}

func acknowledge(b *batch, reply *kmsg.ProduceResponse, failure error) error {
	if failure != nil {
		return failure
	}
	for _, t := range reply.Topics {
		at := slices.IndexFunc(t.Partitions, func(p kmsg.ProduceResponseTopicPartition) bool { return p.Partition == b.partition })
		if at < 0 {
			continue
		}
		b.offset = t.Partitions[at].BaseOffset
		if code := t.Partitions[at].ErrorCode; code != kerr.DuplicateSequenceNumber.Code {
			return kerr.ErrorForCode(code)
		}
		return nil
	}
	return errMalformed
}

// end commits or aborts. After an error, either may have happened.
func (p *producer) end(ctx context.Context, commit bool) error {
	request := kmsg.NewPtrEndTxnRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch, request.Commit = p.name, p.id, p.epoch, commit
	return retry(ctx, patience, func() error {
		reply, err := request.RequestWith(ctx, p.shared)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(reply.ErrorCode)
	})
}

// abandon aborts the transaction, so that readers need not wait for the next producer to do so. But if a batch came after
// the abort, an old broker would keep it open for ever. That is left to the next producer, whose epoch shuts the batch out.
func (p *producer) abandon() {
	if len(p.sequences) > 0 && !p.doubtful {
		ctx, cancel := context.WithTimeout(context.Background(), 2*grace)
		defer cancel()
		_ = p.end(ctx, false)
	}
}

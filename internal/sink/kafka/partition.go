package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/pause"
)

var (
	errTopicGone = errors.New("the topic was deleted meanwhile")
	errMalformed = errors.New("the broker's reply is not about it")
	decompressor = kgo.DefaultDecompressor()
)

// partition reads exact ranges of offsets. A consumer would not tell where it has got to among aborted transactions.
type partition struct {
	*topic
	number int32
}

// ask sends a request to the leader, wherever that moves.
func (p partition) ask(ctx context.Context, request func(leader *kgo.Broker) error) error {
	var err error
	err = retry(ctx, patience, func() error {
		if err != nil {
			if err := p.refresh(ctx); err != nil {
				return err
			}
		}
		err = request(p.shared.Broker(int(p.leaders[p.number])))
		return err
	})
	if err != nil {
		return fmt.Errorf("partition %d of the topic %s: %w", p.number, p.name, err)
	}
	return nil
}

// bound is an offset that a broker can be asked for.
type bound int

const (
	// oldest is the first offset that retention has left.
	oldest bound = iota
	// newest is past the last message, and stable is where the first open transaction begins.
	newest
	stable
)

func (p partition) offset(ctx context.Context, of bound) (offset int64, err error) {
	wanted := kmsg.NewListOffsetsRequestTopicPartition()
	wanted.Partition, wanted.Timestamp = p.number, -1
	if of == oldest {
		wanted.Timestamp = -2
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: p.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{wanted}}}
	if of == stable {
		request.IsolationLevel = 1
	}
	err = p.ask(ctx, func(leader *kgo.Broker) error {
		reply, err := request.RequestWith(ctx, leader)
		if err != nil {
			return err
		}
		if len(reply.Topics) != 1 || len(reply.Topics[0].Partitions) != 1 {
			return errMalformed
		}
		offset = reply.Topics[0].Partitions[0].Offset
		return kerr.ErrorForCode(reply.Topics[0].Partitions[0].ErrorCode)
	})
	return offset, err
}

// settles waits some time for the transactions that began before an offset to end, and reports whether they have.
func (p partition) settles(ctx context.Context, before int64, limit time.Duration) (bool, error) {
	started := time.Now()
	for wait := time.Millisecond; ; wait = min(2*wait, 100*time.Millisecond) {
		reached, err := p.offset(ctx, stable)
		if err != nil || reached >= before || time.Since(started) >= limit {
			return err == nil && reached >= before, err
		}
		if err := pause.For(ctx, wait); err != nil {
			return false, err
		}
	}
}

// read visits the committed messages from one offset up to another, or up to an open transaction. It returns where it stopped.
func (p partition) read(ctx context.Context, from, to int64, visit func(*kgo.Record) error) (int64, error) {
	for from < to {
		messages, next, err := p.fetch(ctx, from)
		if err != nil || next <= from {
			return from, err
		}
		for _, message := range messages {
			if message.Offset >= to {
				break
			}
			if err := visit(message); err != nil {
				return message.Offset, err
			}
		}
		from = next
	}
	return from, nil
}

func (p partition) fetch(ctx context.Context, from int64) (messages []*kgo.Record, next int64, err error) {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = p.number, from, 1<<20
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel = 1
	request.Topics = []kmsg.FetchRequestTopic{{Topic: p.name, TopicID: p.uuid, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	err = p.ask(ctx, func(leader *kgo.Broker) error {
		reply, err := request.RequestWith(ctx, leader)
		switch {
		case err != nil:
			return err
		case reply.ErrorCode != 0:
			return kerr.ErrorForCode(reply.ErrorCode)
		case len(reply.Topics) != 1 || len(reply.Topics[0].Partitions) != 1:
			return errMalformed
		}
		how := kgo.ProcessFetchPartitionOpts{Offset: from, IsolationLevel: kgo.ReadCommitted(), Topic: p.name, Partition: p.number}
		fetched, after := kgo.ProcessFetchPartition(how, &reply.Topics[0].Partitions[0], decompressor, nil)
		messages, next = fetched.Records, after
		if fetched.Err == nil && next <= from && from < fetched.LastStableOffset { // a broker that throttles sends nothing
			return kerr.ThrottlingQuotaExceeded
		}
		return fetched.Err
	})
	return messages, next, err
}

package kafka

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/pause"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// patience is how long a request waits for a leader or a broker to come back.
const patience = 30 * time.Second

// cluster is one Kafka cluster. Its syncs share a client.
type cluster struct {
	config config

	once   sync.Once
	shared *kgo.Client
	err    error
	// timeout is the place in transactionTimeouts of the longest that the cluster may take.
	timeout atomic.Int32
	// made has the time at which this process made a topic, by its name. Not every broker knows of it at once.
	made sync.Map
}

func (c *cluster) client() (*kgo.Client, error) {
	c.once.Do(func() {
		var options []kgo.Opt
		options, c.err = c.config.options()
		if c.err == nil {
			c.shared, c.err = kgo.NewClient(options...)
		}
	})
	return c.shared, c.err
}

// admin may be called once a topic has been described.
func (c *cluster) admin() *kadm.Client { return kadm.NewClient(c.shared) }

// retry repeats work for as long as its error is a passing one, up to some time.
func retry(ctx context.Context, limit time.Duration, work func() error) error {
	started := time.Now()
	for wait := 2 * time.Millisecond; ; wait = min(2*wait, time.Second) {
		err := work()
		if !isPassing(err) || time.Since(started) > limit || pause.For(ctx, wait) != nil {
			return err
		}
	}
}

// topic is one as the cluster described it.
type topic struct {
	*cluster
	name string
	uuid [16]byte
	// leaders has a broker for each partition. It is empty if the topic does not exist.
	leaders []int32
	// rights has a bit for each operation that the user is allowed.
	rights int32
}

func (t *topic) exists() bool { return len(t.leaders) > 0 }

// id tells the topic from any other that has had its name.
func (t *topic) id() string { return hex.EncodeToString(t.uuid[:]) }

// describe asks no cache.
func (c *cluster) describe(ctx context.Context, name string) (t *topic, err error) {
	client, err := c.client()
	if err != nil {
		return nil, err
	}
	request := kmsg.NewPtrMetadataRequest()
	request.Topics, request.IncludeTopicAuthorizedOperations = []kmsg.MetadataRequestTopic{{Topic: &name}}, true
	var unreachable error
	err = retry(ctx, patience, func() error {
		var reply *kmsg.MetadataResponse
		reply, unreachable = request.RequestWith(ctx, client)
		if unreachable != nil {
			return nil //nolint:nilerr // the client has had its own retries
		}
		t, err = c.topicOf(name, reply)
		return err
	})
	return t, cmp.Or(unreachable, err)
}

// refresh learns where the leaders have moved.
func (t *topic) refresh(ctx context.Context) error {
	now, err := t.describe(ctx, t.name)
	if err != nil {
		return err
	}
	if now.uuid != t.uuid || len(now.leaders) < len(t.leaders) {
		return errTopicGone
	}
	t.leaders = now.leaders
	return nil
}

func (c *cluster) topicOf(name string, reply *kmsg.MetadataResponse) (*topic, error) {
	if len(reply.Topics) != 1 {
		return nil, fmt.Errorf("it described %d topics in place of %s", len(reply.Topics), name)
	}
	described := reply.Topics[0]
	t := &topic{cluster: c, name: name, uuid: described.TopicID, rights: described.AuthorizedOperations}
	err := kerr.ErrorForCode(described.ErrorCode)
	made, known := c.made.Load(name)
	if young := known && time.Since(made.(time.Time)) < 5*time.Second; errors.Is(err, kerr.UnknownTopicOrPartition) && !young {
		return t, nil
	}
	t.leaders = make([]int32, len(described.Partitions))
	for _, p := range described.Partitions {
		if p.Leader < 0 || p.Partition < 0 || int(p.Partition) >= len(t.leaders) {
			return nil, fmt.Errorf("partition %d of %s: %w", p.Partition, name, kerr.LeaderNotAvailable)
		}
		t.leaders[p.Partition] = p.Leader
	}
	if err != nil {
		return nil, fmt.Errorf("topic %s: %w", name, err)
	}
	return t, nil
}

// blueprint is a topic to make. Its replication factor is the cluster's default.
type blueprint struct {
	name string
	// partitions is -1 for the cluster's default.
	partitions int32
	configs    map[string]*string
}

// refusal explains why a topic can't be made.
func (b blueprint) refusal(reply kadm.CreateTopicResponse) error {
	switch {
	case reply.Err == nil || errors.Is(reply.Err, kerr.TopicAlreadyExists):
		return nil
	case isDenial(reply.Err) || isPassing(reply.Err):
		return fmt.Errorf("creating the topic %s: %w", b.name, reply.Err)
	default:
		return sink.ErrInvalid.Errorf("Kafka won't make the topic %s: %s. Choose another name, or make it yourself with cleanup.policy=%s.",
			b.name, strings.TrimRight(cmp.Or(reply.ErrMessage, reply.Err.Error()), "."), *b.configs[cleanupPolicy]).At("kafka")
	}
}

// create makes a topic unless somebody else just has, and reports whether it did.
func (c *cluster) create(ctx context.Context, b blueprint) (t *topic, made bool, err error) {
	replies, err := c.admin().CreateTopics(ctx, b.partitions, -1, b.configs, b.name)
	if err := cmp.Or(err, b.refusal(replies[b.name])); err != nil {
		return nil, false, err
	}
	c.made.Store(b.name, time.Now())
	t, err = c.describe(ctx, b.name)
	if err == nil && !t.exists() {
		err = fmt.Errorf("the new topic %s: %w", b.name, kerr.UnknownTopicOrPartition)
	}
	return t, replies[b.name].Err == nil, err
}

// remove deletes a topic, and waits until the cluster says so.
func (t *topic) remove(ctx context.Context) error {
	t.made.Delete(t.name)
	replies, err := t.admin().DeleteTopics(ctx, t.name)
	if err := cmp.Or(err, replies[t.name].Err); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return fmt.Errorf("deleting the topic %s: %w", t.name, err)
	}
	return retry(ctx, patience, func() error {
		now, err := t.describe(ctx, t.name)
		if err == nil && now.exists() && now.uuid == t.uuid {
			return fmt.Errorf("deleting the topic %s: %w", t.name, kerr.RequestTimedOut)
		}
		return err
	})
}

// The names of a topic's settings.
const (
	cleanupPolicy = "cleanup.policy"
	messageLimit  = "max.message.bytes"
)

func isCompacted(settings map[string]string) bool {
	return strings.Contains(settings[cleanupPolicy], "compact")
}

func (t *topic) settings(ctx context.Context) (settings map[string]string, err error) {
	settings = map[string]string{}
	return settings, retry(ctx, patience, func() error {
		replies, err := t.admin().DescribeTopicConfigs(ctx, t.name)
		for _, reply := range replies {
			if reply.Err != nil {
				return fmt.Errorf("the settings of the topic %s: %w", t.name, reply.Err)
			}
			for _, setting := range reply.Configs {
				settings[setting.Key] = setting.MaybeValue()
			}
		}
		return err
	})
}

package kafka_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/lease"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink/kafka"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink/sinktest"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

func TestRivalProcessesLoseNoWriteOfTheRecord(t *testing.T) {
	t.Parallel()
	const rivals, each = 4, 5
	k := testbed.StartKafka(t)
	topic := k.Topic()
	var racers sync.WaitGroup
	for range rivals {
		s := connect(map[string]string{"brokers": k.Brokers}).Open(topic, nil)
		racers.Go(func() {
			for wins := 0; wins < each; {
				record, at, err := s.Load(t.Context())
				if err == nil || errors.Is(err, sink.ErrNoSync) {
					count, _ := strconv.Atoi(string(record))
					_, err = s.Store(t.Context(), []byte(strconv.Itoa(count+1)), at)
				}
				if err == nil {
					wins++
				} else if !errors.Is(err, sink.ErrConflict) {
					t.Error(err)
					return
				}
			}
		})
	}
	racers.Wait()
	committed := k.Messages("_iceberg-sync." + topic)
	sinktest.Same(t, "records", len(committed), rivals*each)
	sinktest.Same(t, "the last", string(committed[len(committed)-1].Value), strconv.Itoa(rivals*each))
}

// hang leaves a transaction of a role open, as a worker does that stops just before its commit.
func (b bed) hang(role string) *kgo.Client {
	records := "_iceberg-sync." + b.Address
	worker := b.Client(kgo.TransactionalID(records+"."+role), kgo.TransactionTimeout(10*time.Minute))
	testbed.Must(b.T, worker.BeginTransaction())
	testbed.Must(b.T, worker.ProduceSync(b.T.Context(), &kgo.Record{Topic: records, Key: []byte("record"), Value: []byte("late")},
		&kgo.Record{Topic: b.Address, Key: []byte("1"), Value: []byte("late")}).FirstErr())
	return worker
}

func TestAWorkerThatStopsBeforeItsCommitIsFenced(t *testing.T) {
	t.Parallel()
	stages := sinktest.Play(t, changing[:2]...)
	for _, role := range []string{"events", "record"} {
		b := newBed(t, testbed.StartKafka(t), events)
		b.Apply(stages[0])
		stopped := b.hang(role)
		b.Sync(stages[1])
		sinktest.Same(t, "its commit fails", stopped.EndTransaction(t.Context(), kgo.TryCommit) != nil, true)
		b.Equals(stages[1])
	}
}

// hook is an Observer that runs after each chunk.
type hook struct {
	pipeline.Unobserved
	chunk func(n int32)
	count *atomic.Int32
}

func (h hook) Progress(float64) { h.chunk(h.count.Add(1)) }

func (b bed) syncWith(ctx context.Context, s sinktest.Stage, chunk func(n int32)) error {
	options := pipeline.Options{SaveEvery: time.Hour, Observer: hook{chunk: chunk, count: &atomic.Int32{}}}
	_, err := lease.New(pipeline.New(b.Sink, s, options)).Sync(ctx, lease.Call{})
	return err
}

const sixFiles = `for n in range(6): t.append(orders(range(n * 10, n * 10 + 10)))`

func TestAHolderThatIsFencedWritesItsEventsAgain(t *testing.T) {
	t.Parallel()
	s := sinktest.Play(t, sixFiles)[0]
	b := newBed(t, testbed.StartKafka(t), events)
	b.Define(s)
	testbed.Must(t, b.syncWith(t.Context(), s, func(n int32) {
		if n == 3 {
			b.hang("events")
		}
	}))
	b.Equals(s)
}

func TestWorkOutlivesTheLongestTransaction(t *testing.T) {
	t.Parallel()
	const timeout = 5 * time.Second
	k := testbed.StartOwnKafka(t, "transaction.max.timeout.ms=5000", "transaction.abort.timed.out.transaction.cleanup.interval.ms=100")
	stages := sinktest.Play(t, sixFiles, "t.delete('id < 5')\nt.update_schema().rename_column('mv.value', 'text').commit()")
	run := func(name string, test func(b bed)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBed(t, k, debezium)
			b.Create(b.Address, 2, "max.message.bytes=1000") // so that no chunk waits in the worker's memory
			b.Define(stages[0])
			test(b)
		})
	}
	run("a slow export", func(b bed) {
		testbed.Must(b.T, b.syncWith(b.T.Context(), stages[0], func(int32) { time.Sleep(timeout / 4) }))
		b.Equals(stages[0])
	})
	run("a reader that always stalls at one place", func(b bed) {
		var chunks int32
		testbed.Must(b.T, b.syncWith(b.T.Context(), stages[0], func(n int32) {
			if n == 1 || n == 3 { // the second attempt begins with the third
				time.Sleep(timeout + 2*time.Second)
			}
			chunks = n
		}))
		sinktest.Same(b.T, "some chunks were read again", chunks > 6, true)
		b.Equals(stages[0])
	})
	for name, expired := range map[string]bool{"an interrupted rebuild": false, "an interrupted rebuild past retention": true} {
		run(name, func(b bed) {
			b.Sync(stages[0])
			if expired {
				b.expire()
			}
			before := len(b.Messages(b.Address))
			ctx, interrupt := context.WithCancel(b.T.Context())
			err := b.syncWith(ctx, stages[1], func(int32) {
				if b.Sink.(*kafka.Sink).InTransaction() {
					time.Sleep(timeout / 2)
				} else if len(b.Messages(b.Address)) > before+10 {
					interrupt()
				}
			})
			sinktest.MustBe(b.T, err, context.Canceled)
			rest := b.Sync(stages[1]).Stats
			sinktest.Same(b.T, "some updates are left", 0 < rest.Updated && rest.Updated < 55, true)
			sinktest.Same(b.T, "messages", len(b.Messages(b.Address))-before, 55+2*5)
			b.Equals(stages[1])
		})
	}
}

func TestAClusterThatCannotRunTransactionsIsRefused(t *testing.T) {
	t.Parallel()
	b := newBed(t, testbed.StartOwnKafka(t, "transaction.state.log.replication.factor=3"), nil)
	sinktest.MustBe(t, b.Sink.Inspect(t.Context(), sink.Target{}), sink.ErrConfig, "can't run transactions",
		"set transaction.state.log.replication.factor")
	sinktest.Same(t, "it made a topic", b.Exists(b.Address) || b.Exists("_iceberg-sync."+b.Address), false)
}

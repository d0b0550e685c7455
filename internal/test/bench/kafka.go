package bench

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lakeform/terraform-provider-iceberg/internal/test/bench/report"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

const topicPartitions = 6

// broker is a Kafka broker, and the table whose rows each contender must put there.
type broker struct {
	*bench
	kafka *testbed.Kafka
	w     *testbed.Workspace
	f     fixture
}

func (b *bench) broker(f fixture) *broker {
	k := &broker{b, testbed.StartFullSpeedKafka(b), b.workspace(b.register(f)), f}
	k.w.Env = append(k.w.Env, "KAFKA_BROKERS="+k.kafka.Brokers)
	return k
}

func addMessage(d *digest, message *kgo.Record) {
	head, row, _ := bytes.Cut(message.Value, []byte(`"row":`))
	op, _, _ := bytes.Cut(bytes.TrimPrefix(head, []byte(`{"op":"`)), []byte(`"`))
	if bytes.HasPrefix(row, fmt.Appendf(nil, `{"id":%s,`, message.Key)) {
		d.add(op, bytes.TrimSuffix(row, []byte("}")))
	}
}

// check requires that a topic holds exactly the wanted events, each under its key, and deletes it.
func (k *broker) check(contender, topic string) {
	var got digest
	k.kafka.Consume(topic, func(message *kgo.Record) { addMessage(&got, message) })
	if got != k.f.Want {
		k.Fatalf("%s wrote wrong events: got %+v, want %+v", contender, got, k.f.Want)
	}
	k.kafka.Delete(topic)
}

// worker's times are the whole process's. Like its peers, it finds its topic made.
func (k *broker) worker() contender {
	k.define(k.w, k.productRuns(), k.f, `kafka = { topic = "orders${count.index}" }`)
	run := 0
	return contender{product, func() report.Sample {
		topic := fmt.Sprint("orders", run)
		run++
		k.kafka.Create(topic, topicPartitions)
		sample, _ := k.measure(k.w, k.w.Binary, "sync", "kafka:"+topic)
		k.check(product, topic)
		return sample
	}}
}

// bareProducer is franz-go in this process, with the sink's compression, sending messages that lie ready in memory.
// It has run twice already, so that the broker is warm.
func (k *broker) bareProducer() contender {
	const name = "a bare transactional producer with ready-made messages"
	var keys, values [][]byte
	for _, row := range span(0, k.f.Want.Events) {
		value := fmt.Appendf(nil, `{"op":"insert","id":"%d","version":1,"change_ordinal":0,"snapshot_id":"4611686018427387904","row":`, row.id)
		keys, values = append(keys, []byte(strconv.Itoa(row.id))), append(values, append(orders{seed: k.seed}.appendJSON(value, row), '}'))
	}
	cpu := func() float64 {
		var usage syscall.Rusage
		testbed.Must(k, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
	}
	c := contender{name, func() report.Sample {
		topic, messages := k.kafka.Topic(), make([]kgo.Record, len(keys))
		k.kafka.Create(topic, topicPartitions)
		for i := range messages {
			messages[i] = kgo.Record{Topic: topic, Key: keys[i], Value: values[i]}
		}
		started, used := time.Now(), cpu()
		client := k.kafka.Client(kgo.TransactionalID(topic))
		testbed.Must(k, client.BeginTransaction())
		for i := range messages {
			client.Produce(k.Context(), &messages[i], nil)
		}
		testbed.Must(k, client.Flush(k.Context()))
		testbed.Must(k, client.EndTransaction(k.Context(), kgo.TryCommit))
		sample := report.Sample{Wall: time.Since(started).Seconds(), CPU: cpu() - used}
		k.check(name, topic)
		return sample
	}}
	c.run()
	c.run()
	return c
}

func peakMemory(f report.Figure) report.Fact {
	var peak float64
	for _, sample := range f.Samples {
		peak = max(peak, sample.PeakMiB)
	}
	return fact("highest peak memory, MiB", peak, memoryLimitMiB)
}

func exportToKafka(b *bench) report.Result {
	k := b.broker(b.loaded())
	result := b.race(fmt.Sprintf("Export %s nested rows to Kafka", count(k.f.Want.Events)), report.Goal{TimesAsLong: 1.11},
		k.worker(), k.bareProducer())
	result.Facts = []report.Fact{peakMemory(result.Ours)}
	return result
}

func exportToKafkaBesideSpark(b *bench) report.Result {
	const name = "Spark 4.1 writing the same messages, warm and with no transaction"
	k := b.broker(b.loaded())
	k.w.Env = append(k.w.Env, testbed.SparkEnv(b)...)
	k.bareProducer()
	jars := filepath.Join(testbed.Tools(b, "spark-kafka"), "jars")
	return b.race(fmt.Sprintf("Export %s nested rows to Kafka, beside Spark", count(k.f.Want.Events)), report.Goal{TimesFaster: 5},
		k.worker(), contender{name, func() report.Sample {
			scratch, topic := k.kafka.Topic(), k.kafka.Topic()
			k.kafka.Create(scratch, topicPartitions)
			k.kafka.Create(topic, topicPartitions)
			sample, _ := b.measure(k.w, testbed.SparkPython(b), source("spark_kafka_peer.py"), k.f.Metadata, b.TempDir(), jars, scratch, topic)
			k.kafka.Delete(scratch)
			k.check(name, topic)
			return sample
		}})
}

// latencyOfMessages commits at random moments, and waits for a consumer of committed messages to have each commit's last.
// The first commits only wake the follower and warm the broker.
func latencyOfMessages(b *bench) report.Result {
	const topic, warmUps = "orders", 3
	l, kafka := testbed.NewLocalLake(b), testbed.StartFullSpeedKafka(b)
	h, w := b.begin(l, orders{seed: b.seed}), b.workspace(l)
	w.Env = append(w.Env, "KAFKA_BROKERS="+kafka.Brokers)
	appends(1)(h)
	b.define(w, 1, h.commit(l), fmt.Sprintf(`kafka = { topic = %q, partitions = %d }`, topic, topicPartitions))
	f := b.follow(w, "kafka:"+topic)
	f.await("batch done")
	consumer := kafka.Client(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	var got digest
	var times []float64
	for i := range b.scaled(20) + warmUps {
		time.Sleep(time.Duration(h.random.Int64N(int64(2 * time.Second))))
		h.expect("update", h.upsert(2*rowsPerAppend)...)
		h.commit(l)
		committed := time.Now()
		for got.Events < h.want.Events {
			fetches := consumer.PollFetches(b.Context())
			testbed.Must(b, fetches.Err())
			fetches.EachRecord(func(message *kgo.Record) { addMessage(&got, message) })
		}
		if i >= warmUps {
			times = append(times, time.Since(committed).Seconds()*1000)
		}
		f.await("batch done")
	}
	f.stop()
	if got != h.want {
		b.Fatalf("%s wrote wrong events: got %+v, want %+v", product, got, h.want)
	}
	slices.Sort(times)
	return report.Result{Title: "From a commit to its messages in Kafka, on a table with a commit a second", Facts: []report.Fact{
		fact("median, ms", times[len(times)/2], 300), fact("worst, ms", times[len(times)-1]),
	}}
}

package kafka_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/execute"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink/sinktest"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

var changing = []string{`t.append(orders(range(20)))`, `t.overwrite(orders(range(10), 2), "id < 15")`,
	"t.delete('id = 1')\nt.update_schema().rename_column('mv.value', 'text').commit()"}

// expire removes all of the topic's messages, as retention does. Rows then also replays those, as a consumer that kept up has.
func (b bed) expire() {
	read := b.Messages(b.Address)
	ends, err := b.Admin().ListEndOffsets(b.T.Context(), b.Address)
	testbed.Must(b.T, err)
	removed, err := b.Admin().DeleteRecords(b.T.Context(), ends.Offsets())
	testbed.Must(b.T, err)
	testbed.Must(b.T, removed.Error())
	b.Rows = func() testbed.Rows { return testbed.ReplayMessages(b.T, append(read, b.Messages(b.Address)...), true) }
}

func (b bed) warnings(s sinktest.Stage) []string {
	report, err := b.At(s).Verify(b.T.Context(), execute.Verification{Visit: func(held sink.Held) { b.T.Errorf("%s %s", held.Op, held.Row) }})
	testbed.Must(b.T, err)
	return report.Warnings
}

func TestRetentionLosesNoCorrectionAndDoublesNone(t *testing.T) {
	t.Parallel()
	stages := sinktest.Play(t, changing...)
	for _, options := range []sink.Options{events, debezium, schemas} {
		b := newBed(t, testbed.StartKafka(t), options)
		b.Apply(stages[0])
		b.expire()
		b.Sync(stages[1])
		sinktest.Says(t, b.warnings(stages[1]), "Some messages have been removed")
		sinktest.Same(t, "corrections", b.Sync(stages[2]).Stats, changelog.Stats{Updated: 14, Deleted: 1})
		b.Equals(stages[2])
	}
}

func TestACompactedTopicStillGivesTheTable(t *testing.T) {
	t.Parallel()
	stages := sinktest.Play(t, changing...)
	b := newBed(t, testbed.StartKafka(t), debezium)
	b.Rows = func() testbed.Rows { return b.Replay(b.Address, false) }
	b.Create(b.Address, 1, "cleanup.policy=compact", "segment.ms=1", "min.cleanable.dirty.ratio=0", "delete.retention.ms=0")
	b.Definition.Shape.Key = nil
	b.refusesDefinition(stages[0], sink.ErrInvalid, "is compacted", "identifier_columns")
	b.Definition.Shape.Key = []string{"id"}
	b.Apply(stages[0])
	b.Sync(stages[1])
	b.Await("compaction", func() bool {
		b.Produce(b.Address, "tick", "") // only a segment that is closed gets compacted
		var kept int
		b.Consume(b.Address, func(message *kgo.Record) {
			if string(message.Key) != "tick" {
				kept++
			}
		})
		return kept == 15
	})
	sinktest.Same(t, "corrections", b.Sync(stages[2]).Stats, changelog.Stats{Updated: 14, Deleted: 1})
	b.Equals(stages[2])
	sinktest.MustBe(t, b.At(stages[2]).Destroy(t.Context()), sink.ErrInvalid, "Delete the topic yourself")
}

func TestAddedPartitionsMoveNoKey(t *testing.T) {
	t.Parallel()
	stages := sinktest.Play(t, changing[:2]...)
	b := newBed(t, testbed.StartKafka(t), events)
	b.Apply(stages[0])
	admin := b.Admin()
	_, err := admin.CreatePartitions(t.Context(), 2, b.Address)
	testbed.Must(t, err)
	b.Await("the partitions", func() bool {
		topics, _ := admin.ListTopics(t.Context(), b.Address)
		return len(topics[b.Address].Partitions) == 5
	})
	sinktest.Says(t, b.Apply(stages[1]).Warnings, "keeps to the first 3")
	b.Equals(stages[1])
}

func TestADeletedTopicStopsTheSyncUntilAnApply(t *testing.T) {
	t.Parallel()
	stages := sinktest.Play(t, changing[:2]...)
	b := newBed(t, testbed.StartKafka(t), debezium)
	b.Apply(stages[0])
	b.Delete(b.Address)
	b.Fails(stages[1], sink.ErrGone, "terraform apply")
	b.Squat()
	b.Fails(stages[1], sink.ErrGone)
	b.refusesDefinition(stages[1], sink.ErrForeign)
	b.Delete(b.Address)
	b.Create(b.Address, 4)
	b.Fails(stages[1], sink.ErrGone)
	b.Apply(stages[1])
	b.Equals(stages[1])

	testbed.Must(t, b.At(stages[1]).Destroy(t.Context()))
	sinktest.Same(t, "another's topic after a destroy", fmt.Sprint(b.Exists(b.Address), len(b.Messages(b.Address))), "true 0")
	b.Apply(stages[0])
	b.Equals(stages[0])
	sinktest.Same(t, "warnings", len(b.warnings(stages[0])), 0)
}

func TestOtherProducersMessagesArePassedOver(t *testing.T) {
	t.Parallel()
	stages := sinktest.Play(t, changing[:2]...)
	b := newBed(t, testbed.StartKafka(t), events)
	b.Apply(stages[0])
	b.Produce(b.Address, "3", "not an event")
	b.Produce("_iceberg-sync."+b.Address, "note", "not a record")
	b.Sync(stages[1])
	sinktest.Says(t, b.warnings(stages[1]), "messages that the sync did not write")
}

func TestARecordsTopicMustBeCompacted(t *testing.T) {
	t.Parallel()
	s := sinktest.Play(t, changing[0])[0]
	b := newBed(t, testbed.StartKafka(t), events)
	b.Create("_iceberg-sync."+b.Address, 1)
	b.refusesDefinition(s, sink.ErrInvalid, "Set it to compact")
}

func TestRetentionOnTheRecordsTopicIsNoticedLater(t *testing.T) {
	t.Parallel()
	stages := sinktest.Play(t, changing[:2]...)
	b := newBed(t, testbed.StartKafka(t), events)
	b.Apply(stages[0])
	_, err := b.Admin().AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("delete")}},
		"_iceberg-sync."+b.Address)
	testbed.Must(t, err)
	b.Await("the setting", func() bool { return b.Sink.Inspect(t.Context(), sink.Target{Phase: sink.Live}) != nil })
	b.refusesDefinition(stages[1], sink.ErrInvalid, "Set it to compact")
	sinktest.Says(t, b.Sync(stages[1]).Warnings, "Set it to compact")
	b.Equals(stages[1])
}

func TestAnotherProducersTombstoneIsReported(t *testing.T) {
	t.Parallel()
	stages := sinktest.Play(t, changing[:2]...)
	b := newBed(t, testbed.StartKafka(t), debezium)
	b.Apply(stages[0])
	b.Sync(stages[1])
	sinktest.Same(t, "warnings of the sync's own tombstones", len(b.warnings(stages[1])), 0)
	testbed.Must(t, b.Client().ProduceSync(t.Context(), &kgo.Record{Topic: b.Address, Key: []byte(`{"id":19}`)}).FirstErr())
	sinktest.Says(t, b.warnings(stages[1]), "messages that the sync did not write")
}

func TestATopicThatWasEmptiedIsTakenAfterTheLossOfItsRecord(t *testing.T) {
	t.Parallel()
	stages := sinktest.Play(t, changing[:2]...)
	b := newBed(t, testbed.StartKafka(t), debezium)
	b.Apply(stages[0])
	b.Delete("_iceberg-sync." + b.Address)
	b.refusesDefinition(stages[1], sink.ErrForeign, "kafka-delete-records.sh")
	rows := b.Rows
	b.expire()
	b.Rows = rows
	b.Apply(stages[1])
	b.Equals(stages[1])
}

func TestTheRecordOutlivesCompaction(t *testing.T) {
	t.Parallel()
	b := newBed(t, testbed.StartKafka(t), nil)
	records := "_iceberg-sync." + b.Address
	revision, err := b.Sink.Store(t.Context(), []byte("first"), "")
	testbed.Must(t, err)
	revision, err = b.Sink.Store(t.Context(), []byte("last"), revision)
	testbed.Must(t, err)
	_, err = b.Admin().AlterTopicConfigs(t.Context(), []kadm.AlterConfig{
		{Name: "segment.ms", Value: new("1")}, {Name: "min.compaction.lag.ms", Value: new("0")},
		{Name: "min.cleanable.dirty.ratio", Value: new("0")},
	}, records)
	testbed.Must(t, err)
	loser := b.Client(kgo.TransactionalID(records + ".record"))
	b.Await("compaction", func() bool {
		testbed.Must(t, loser.BeginTransaction())
		testbed.Must(t, loser.ProduceSync(t.Context(), &kgo.Record{Topic: records, Key: []byte("record"), Value: []byte("lost")}).FirstErr())
		testbed.Must(t, loser.EndTransaction(t.Context(), kgo.TryAbort))
		return len(b.Messages(records)) == 1
	})
	record, loaded, err := b.Sink.Load(t.Context())
	testbed.Must(t, err)
	sinktest.Same(t, "record and revision", fmt.Sprint(string(record), loaded), fmt.Sprint("last", revision))
}

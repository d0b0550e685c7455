package kafka_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/lease"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/record"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink/kafka"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink/sinktest"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

const (
	renameValue = `t.update_schema().rename_column("mv.value", "text").commit()`
	// withTextIDs replaces the table with one whose ids read the same.
	withTextIDs = `
rows = pa.table({"id": [str(n) for n in range(60)]})
catalog.drop_table("s.t")
catalog.create_table("s.t", rows.schema).append(rows)`
)

// interrupt stops a sync after its second chunk, which commits the events so far.
func (b bed) interrupt(s sinktest.Stage) {
	ctx, stop := context.WithCancel(b.T.Context())
	defer stop()
	sinktest.MustBe(b.T, b.syncWith(ctx, s, func(n int32) {
		if n == 2 {
			stop()
		}
	}), context.Canceled)
}

func TestLeavingOutALargeColumnPastRetentionLosesNoDelete(t *testing.T) {
	t.Parallel()
	stages := sinktest.Play(t, `t.append(orders(range(5)))`, `
rows = orders([9]).to_pylist()
rows[0]["mv"]["value"] = "x" * 3000
t.overwrite(pa.Table.from_pylist(rows, orders([1]).schema), "id = 1")`)
	b := newBed(t, testbed.StartKafka(t), debezium)
	b.Definition.NetChanges = true
	b.Create(b.Address, 2, "max.message.bytes=2000")
	b.Apply(stages[0])
	b.expire()
	b.Fails(stages[1], sink.ErrRefused, "leave the large column out of fields")
	b.Definition.Shape.Fields = []shape.Field{{Source: "id"}}
	sinktest.Same(t, "corrections", b.Apply(stages[1]).Stats, changelog.Stats{Inserted: 1, Updated: 4, Deleted: 1})
}

func TestARebuildInsideABatchPastRetentionLosesNoDelete(t *testing.T) {
	t.Parallel()
	stages := sinktest.Play(t, `t.append(orders(range(100, 105)))`, sixFiles, "t.delete('id = 100')\n"+renameValue)
	b := newBed(t, testbed.StartKafka(t), debezium)
	b.Definition.MaxSnapshots = 10
	b.Apply(stages[0])
	b.expire()
	b.interrupt(stages[1])
	sinktest.Same(t, "deletes", b.Sync(stages[2]).Stats.Deleted, 1)
	b.Equals(stages[2])
}

func TestALateSyncPastRetentionExportsWhenToldTo(t *testing.T) {
	t.Parallel()
	stages := sinktest.Play(t, `t.append(orders(range(5)))`, `t.append(orders([5]))`)
	b := newBed(t, testbed.StartKafka(t), debezium)
	b.Definition.Start = record.StartLatest
	b.Apply(stages[0])
	b.Sync(stages[1])
	b.expire()
	b.Definition.Start = record.StartExport
	b.Apply(stages[1])
	sinktest.Same(t, "rows", len(b.Rows()), 6)
}

func TestALateSyncPastRetentionCorrectsOnlyWhatItSent(t *testing.T) {
	t.Parallel()
	stages := sinktest.Play(t, `t.append(orders(range(5)))`, `t.append(orders([5]))`, renameValue)
	b := newBed(t, testbed.StartKafka(t), debezium)
	b.Definition.Start = record.StartLatest
	b.Apply(stages[0])
	b.Sync(stages[1])
	b.expire()
	sinktest.Same(t, "corrections", b.Sync(stages[2]).Stats, changelog.Stats{Updated: 1})
}

func TestAKeyOfAnotherTypeIsNotTakenForTheOldOne(t *testing.T) {
	t.Parallel()
	stages := sinktest.Play(t, sixFiles, withTextIDs)
	b := newBed(t, testbed.StartKafka(t), debezium)
	b.Apply(stages[0])
	b.Apply(stages[1])
	sinktest.Same(t, "rows", len(b.liveKeys()), 60)
	sinktest.Same(t, "differences", b.Verify(stages[1], false), changelog.Stats{})
}

func TestATableReplacedInsideTheExportLeavesNoOldKey(t *testing.T) {
	t.Parallel()
	stages := sinktest.Play(t, sixFiles, withTextIDs)
	b := newBed(t, testbed.StartKafka(t), debezium)
	b.Define(stages[0])
	b.interrupt(stages[0])
	b.Apply(stages[1])
	sinktest.Same(t, "rows", len(b.liveKeys()), 60)
}

// liveKeys are those that compaction would leave.
func (b bed) liveKeys() map[string]bool {
	live := map[string]bool{}
	for _, message := range b.Messages(b.Address) {
		live[string(message.Key)] = true
		if message.Value == nil {
			delete(live, string(message.Key))
		}
	}
	return live
}

// hurried commits each chunk, as a long rebuild does every few minutes.
type hurried struct{ *kafka.Sink }

func (h hurried) Due() bool { return h.InTransaction() }

func TestARefillThatOutlastsRetentionSendsTheRest(t *testing.T) {
	t.Parallel()
	s := sinktest.Play(t, sixFiles)[0]
	b := newBed(t, testbed.StartKafka(t), debezium)
	b.Apply(s)
	b.Delete(b.Address)
	b.Sink = hurried{b.Sink.(*kafka.Sink)}
	b.Define(s)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	sinktest.MustBe(t, b.syncWith(ctx, s, func(int32) {
		if len(b.Messages(b.Address)) > 0 {
			stop()
		}
	}), context.Canceled)
	read := b.Messages(b.Address)
	b.expire()
	b.Sync(s)
	sinktest.Same(t, "rows", len(testbed.ReplayMessages(t, append(read, b.Messages(b.Address)...), false)), 60)
}

func TestDestroyEndsADeadWorkersTransaction(t *testing.T) {
	t.Parallel()
	s := sinktest.Play(t, changing[0])[0]
	b := newBed(t, testbed.StartKafka(t), nil)
	b.Create(b.Address, 1)
	b.Apply(s)
	dead := b.Client(kgo.TransactionalID("_iceberg-sync."+b.Address+".events"), kgo.TransactionTimeout(10*time.Minute))
	testbed.Must(t, dead.BeginTransaction())
	testbed.Must(t, dead.ProduceSync(t.Context(), &kgo.Record{Topic: b.Address, Value: []byte("unfinished")}).FirstErr())
	testbed.Must(t, b.At(s).Destroy(t.Context()))
	b.Produce(b.Address, "next", "the topic's next user")
	sinktest.Same(t, "messages that a consumer can read", len(b.Messages(b.Address)), 1)
}

// dozing pauses once, just before it writes the record that commits some events.
type dozing struct {
	*kafka.Sink
	pause func()
}

func (d dozing) Commit(ctx context.Context, target sink.Target, commit sink.Commit) (sink.Revision, error) {
	if encode := commit.Record; len(commit.Receipts) > 0 {
		commit.Record = func(state sink.State) []byte {
			d.pause()
			return encode(state)
		}
	}
	return d.Sink.Commit(ctx, target, commit)
}

func TestAWorkerThatWakesAfterADestroyLeavesTheNextSyncAlone(t *testing.T) {
	t.Parallel()
	s := sinktest.Play(t, changing[0])[0]
	b := newBed(t, testbed.StartKafka(t), nil)
	b.Create(b.Address, 1)
	b.Define(s)
	records := func() int { return len(b.Messages("_iceberg-sync." + b.Address)) }
	worker := dozing{b.Server.Open(b.Address, nil).(*kafka.Sink), sync.OnceFunc(func() {
		seen := records()
		testbed.Must(t, b.At(s).Destroy(t.Context()))
		for records() < seen {
			b.Define(s)
		}
	})}
	_, _ = lease.New(pipeline.New(worker, s, pipeline.Options{Lease: time.Second})).Sync(t.Context(), lease.Call{}) // it may be refused
	b.Sync(s)
	sinktest.Same(t, "rows", len(b.Rows()), 20)
}

package kafka_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink/kafka"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink/sinktest"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) }

var (
	events   = sink.Options{"partitions": "3"}
	debezium = sink.Options{"format": "debezium"}
	schemas  = sink.Options{"format": "debezium", "schemas": "true"}
)

func connect(settings map[string]string) sink.Server {
	all := sink.Settings{}
	for name, value := range settings {
		all[name] = []string{value}
	}
	return kafka.Kind.Connect(sink.Environment{Settings: all})
}

func subject(t *testing.T, k *testbed.Kafka, options sink.Options) sinktest.Subject {
	topic := k.Topic()
	return sinktest.Subject{
		Server: connect(map[string]string{"brokers": k.Brokers}), Address: topic, Options: options,
		Rows: func() testbed.Rows { return k.Replay(topic, false) },
		Squat: func() {
			k.Create(topic, 1)
			k.Produce(topic, "mine", "hello")
		},
		// Messages can't be changed, so it appends copies of row 2's last one that say other things.
		Spoil: func() {
			var key, value string
			for _, message := range k.Messages(topic) {
				if strings.Contains(string(message.Value), `{"id":2,`) {
					key, value = string(message.Key), string(message.Value)
				}
			}
			as := func(id string, changes ...string) {
				edit := strings.NewReplacer(append(changes, `"id":2`, `"id":`+id, `"id":"2"`, `"id":"`+id+`"`, "id=2", "id="+id)...)
				if json.Valid([]byte(key)) && key != "2" {
					id = edit.Replace(key)
				}
				k.Produce(topic, id, edit.Replace(strings.Replace(value, `"before":null`, `"before":{}`, 1)))
			}
			as("99")
			as("2", `"value":"`, `"value":"stray`)
			as("4", `"op":"insert"`, `"op":"delete"`, `"op":"c"`, `"op":"d"`, `"after":`, `"after":null,"unread":`)
		},
	}
}

// bed is a sync into a new topic, whose Rows also require that each event comes once.
type bed struct {
	*sinktest.Bed
	*testbed.Kafka
}

func newBed(t *testing.T, k *testbed.Kafka, options sink.Options) bed {
	b := bed{sinktest.NewBed(t, subject(t, k, options)), k}
	b.Rows = func() testbed.Rows { return k.Replay(b.Address, true) }
	return b
}

// story tells the operations of each key, with - for a tombstone.
func (b bed) story() string {
	byKey := map[string]string{}
	for _, message := range b.Messages(b.Address) {
		op := "-"
		if message.Value != nil {
			op = testbed.ParseDebezium(b.T, message.Value).Op[:1]
		}
		key, _, _ := strings.Cut(string(message.Key)[strings.LastIndex(string(message.Key), "{")+1:], "}")
		byKey[strings.ReplaceAll(key, `"`, "")] += op
	}
	return strings.TrimPrefix(fmt.Sprint(byKey), "map")
}

func TestContract(t *testing.T) {
	t.Parallel()
	open := func(options sink.Options) sinktest.Open {
		return func(t *testing.T) sinktest.Subject { return subject(t, testbed.StartKafka(t), options) }
	}
	sinktest.Run(t, map[string]sinktest.Open{"events": open(events), "debezium with schemas": open(schemas)})
}

func TestTwins(t *testing.T) {
	t.Parallel()
	sinktest.Twins(t, func(t *testing.T) sinktest.Subject { return subject(t, testbed.StartKafka(t), events) })
}

func (b bed) refusesDefinition(s sinktest.Stage, kind error, phrases ...string) {
	b.T.Helper()
	_, err := b.At(s).Define(b.T.Context(), b.Definition, s.Table, pipeline.Updated)
	sinktest.MustBe(b.T, err, kind, phrases...)
}

func TestRebuildsInDebeziumsFormat(t *testing.T) {
	t.Parallel()
	stages := sinktest.Play(t, `t.append(orders([1, 2]))`, `t.overwrite(orders([1, 3], 2))`,
		`t.update_schema().rename_column("mv.value", "text").commit()`, `t.update_schema().rename_column("id", "n").commit()`+
			"\nt.update_schema().add_column('id', LongType()).commit()")
	for want, options := range map[string]sink.Options{
		"[id:1:ruud- id:2:rd- id:3:cud- n:1:c n:3:c]":     debezium,
		"[id:1:rud-cd- id:2:rd- id:3:cd-cd- n:1:c n:3:c]": schemas,
		"[id:1:rud- id:2:rd- id:3:cd- n:1:c n:3:c]":       {"format": "debezium", "restate_on_schema_change": "false"},
	} {
		b := newBed(t, testbed.StartKafka(t), options)
		b.Definition.NetChanges = true
		for _, s := range stages[:3] {
			b.Apply(s)
			b.Rows()
		}
		b.Definition.Shape.Key = []string{"n"}
		b.Apply(stages[3])
		b.Rows()
		sinktest.Same(t, "events", b.story(), want)
		sinktest.Same(t, "differences", b.Verify(stages[3], false), changelog.Stats{})
	}
}

func TestARowsDeleteFollowsItWithNoKey(t *testing.T) {
	t.Parallel()
	stages := sinktest.Play(t, `t.append(orders(range(30)))`, `t.delete("id >= 0")`)
	b := newBed(t, testbed.StartKafka(t), debezium)
	b.Definition.Shape.Key = nil
	b.Apply(stages[0])
	b.Sync(stages[1])
	inserted, messages := map[string]int32{}, b.Messages(b.Address)
	for _, message := range messages {
		event := testbed.ParseDebezium(t, message.Value)
		inserted[fmt.Sprint(event.After)] = message.Partition
		if at, seen := inserted[fmt.Sprint(event.Before)]; event.Op == "d" && (!seen || at != message.Partition) || message.Key != nil {
			t.Fatalf("%s is out of place", message.Value)
		}
	}
	sinktest.Same(t, "messages", len(messages), 60)
}

func TestJavaPartitionsKeysAlike(t *testing.T) {
	t.Parallel()
	b := newBed(t, testbed.StartKafka(t), sink.Options{"format": "debezium", "partitions": "7"})
	b.Apply(sinktest.Play(t, `t.append(orders([n ** 5 for n in range(60)]))`)[0])
	var keys, want []string
	for _, message := range b.Messages(b.Address) {
		keys, want = append(keys, string(message.Key)), append(want, fmt.Sprint(message.Partition))
	}
	got, err := testbed.Java(t, "kafka", "testdata/Partition.java", append([]string{"7"}, keys...)...).Output()
	testbed.Must(t, err)
	sinktest.Same(t, "keys", len(keys), 60)
	sinktest.Same(t, "partitions", strings.TrimSpace(string(got)), strings.Join(want, "\n"))
}

func TestAMessageOverTheLimitNamesItsRowAndMovesNothing(t *testing.T) {
	t.Parallel()
	stages := sinktest.Play(t, `t.append(orders(range(500)))`, `
rows = orders(range(500, 20_000)).to_pylist()
rows[-1]["mv"]["value"] = "x" * 3000
t.append(pa.Table.from_pylist(rows, orders([1]).schema))`)
	b := newBed(t, testbed.StartKafka(t), nil)
	b.Create(b.Address, 2, "max.message.bytes=2000", "compression.type=uncompressed")
	b.Apply(stages[0])
	b.Fails(stages[1], sink.ErrRefused, `with the key "19999"`, "max.message.bytes")
	b.Rows().MustEqual(t, stages[0].Rows)

	_, err := b.Admin().AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("100000")}}, b.Address)
	testbed.Must(t, err)
	b.Await("the new limit", func() bool {
		_, err := b.Try(stages[1])
		return err == nil
	})
	b.Equals(stages[1])
}

func TestWhatATopicKeeps(t *testing.T) {
	t.Parallel()
	s := sinktest.Play(t, `t.append(orders([1]))`)[0]
	b := newBed(t, testbed.StartKafka(t), sink.Options{"schemas": "true"})
	b.refusesDefinition(s, sink.ErrInvalid, `Set format = "debezium"`)
	b.Definition.Options = debezium
	b.Apply(s)
	for _, options := range []sink.Options{nil, schemas} {
		b.Definition.Options = options
		b.refusesDefinition(s, sink.ErrInvalid, "Keep both")
	}
	b.Definition.Options = sink.Options{"format": "debezium", "partitions": "5"}
	b.refusesDefinition(s, sink.ErrInvalid, "Set partitions = 2")
	b.Definition.Options["partitions"] = "2"
	sinktest.Same(t, "events", b.Apply(s).Stats.Events(), 0)
}

func TestNamesOfTopics(t *testing.T) {
	for name, valid := range map[string]bool{
		"sales.orders_v-2": true, "": false, "..": false, "a b": false, "é": false, "__consumer_offsets": false, "_iceberg-sync.a": false,
		strings.Repeat("a", 235): true, strings.Repeat("a", 236): false,
	} {
		_, err := kafka.Kind.Address.Parse(name)
		sinktest.Same(t, name+" is valid", err == nil, valid)
	}
}

package kafka_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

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
			t.Log("spoiled with", value)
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

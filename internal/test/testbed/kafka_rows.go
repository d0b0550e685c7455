package testbed

import (
	"encoding/json"
	"fmt"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// DebeziumEvent is a value in Debezium's format.
type DebeziumEvent struct {
	Before, After map[string]any
	Op            string
	Source        struct {
		DB, Table, Key string
		Time           int64  `json:"ts_ms"`
		Snapshot       string `json:"snapshot_id"`
		Version        int64
	}
}

// ParseDebezium reads a value, with or without its schema.
func ParseDebezium(t testing.TB, value []byte) DebeziumEvent {
	t.Helper()
	var event struct {
		DebeziumEvent
		Payload *DebeziumEvent
	}
	Must(t, json.Unmarshal(value, &event))
	if event.Payload != nil {
		return *event.Payload
	}
	return event.DebeziumEvent
}

// Replay is ReplayMessages for a whole topic.
func (k *Kafka) Replay(topic string, strict bool) Rows {
	k.t.Helper()
	return ReplayMessages(k.t, k.Messages(topic), strict)
}

// ReplayMessages applies messages by their keys, in either format, and returns the rows by the column id.
// A key whose events are out of order or in two partitions fails the test. With strict, so does an event that
// is repeated or out of place, one whose old row is not the last that was sent, and a delete with no tombstone.
func ReplayMessages(t testing.TB, messages []*kgo.Record, strict bool) Rows {
	t.Helper()
	type entry struct {
		row       map[string]any
		version   int64
		partition int32
		buried    bool
	}
	byKey := map[string]entry{}
	for _, message := range messages {
		key := string(message.Key)
		last, seen := byKey[key]
		next := entry{version: last.version, partition: message.Partition, buried: true}
		fits := !last.buried
		if len(message.Value) > 0 {
			event := asDebezium(t, message.Value)
			next.row, next.version, next.buried = event.After, event.Source.Version, event.Op != "d"
			fits = (last.buried || !seen) && (last.row == nil) == (event.Op == "c" || event.Op == "r" || event.Op == "insert") &&
				(len(event.Op) > 1 || reflect.DeepEqual(event.Before, last.row))
		}
		if strict && !fits || seen && (next.version < last.version || next.partition != last.partition) {
			t.Fatalf("%s: %s in partition %d can't follow %+v", key, message.Value, message.Partition, last)
		}
		byKey[key] = next
	}
	rows := Rows{}
	for key, last := range byKey {
		if strict && !last.buried {
			t.Fatalf("%s has no tombstone", key)
		}
		if last.row != nil {
			rows[fmt.Sprintf("%.0f", last.row["id"])] = last.row
		}
	}
	return rows
}

// asDebezium takes either format. An event of the other keeps the name of its operation.
func asDebezium(t testing.TB, value []byte) DebeziumEvent {
	event := ParseDebezium(t, value)
	if len(event.Op) > 1 {
		var plain FileEvent
		Must(t, json.Unmarshal(value, &plain))
		event.Source.Version = plain.Version
		if plain.Op != "delete" {
			event.After, _ = plain.Row.(map[string]any)
		}
	}
	return event
}

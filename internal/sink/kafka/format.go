package kafka

import (
	"cmp"
	"encoding/json"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/debezium"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/eventjson"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/render"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

const eventsFormat = "events"

func checkFormat(options sink.Options) error {
	switch name, layout := cmp.Or(options[sink.FormatOption], eventsFormat), (sink.Layout{Options: options}); {
	case name != eventsFormat && name != debezium.Name:
		return sink.ErrInvalid.Errorf(`%q is not a format. Write "events" or "debezium".`, name).At("kafka")
	case layout.Schemas() && !layout.Debezium():
		return sink.ErrInvalid.Errorf(`Only Debezium's format has schemas. Set format = "debezium", or remove schemas.`).At("kafka")
	default:
		return nil
	}
}

// Check implements sink.Judge.
func (s *Sink) Check(next sink.Layout, built sink.Options) error {
	if was := (sink.Layout{Options: built}); built != nil && (was.Debezium() != next.Debezium() || was.Schemas() != next.Schemas()) {
		return sink.ErrInvalid.Errorf("The topic %s has messages with format = %q and schemas = %t, and its consumers could not read others. "+
			"Keep both, choose another topic, or first destroy the sync with force_destroy.",
			s.topic, cmp.Or(built[sink.FormatOption], eventsFormat), was.Schemas()).At("kafka")
	}
	return checkFormat(next.Options)
}

// RebuildReason implements sink.Judge.
func (*Sink) RebuildReason(old, next sink.Layout) string { return sink.LogRebuildReason(old, next) }

// format turns events into messages. One of its encoders is set.
type format struct {
	events   *render.Encoder
	debezium *debezium.Encoder
	opening  []byte
	placer
}

func newFormat(layout sink.Layout, topic string, partitions int) *format {
	f := &format{placer: placer{topic, partitions}}
	switch {
	case layout.Schemas():
		f.debezium = debezium.NewEncoderWithSchemas(layout.Shape, topic)
		f.opening = f.debezium.Opening()
	case layout.Debezium():
		f.debezium = debezium.NewEncoder(layout.Shape)
	default:
		f.events = render.NewEncoder(layout.Shape, false)
	}
	return f
}

// placer partitions keys as Java's client does.
type placer struct {
	topicName  string
	partitions int
}

// place returns a function for one goroutine.
func (p placer) place() func(key []byte) int32 {
	partitioner, probe := kgo.StickyKeyPartitioner(nil).ForTopic(p.topicName), &kgo.Record{}
	return func(key []byte) int32 {
		probe.Key = key
		return int32(partitioner.Partition(probe, p.partitions))
	}
}

// boundChunk is a chunk in either format.
type boundChunk interface {
	AppendKey(dst []byte, row int) []byte
	AppendValue(dst []byte, event changelog.Event) []byte
	AppendRow(dst []byte, row int) []byte
	AppendID(dst []byte, row int) []byte
}

type keyedByID struct{ *eventjson.Events }

func (e keyedByID) AppendKey(dst []byte, row int) []byte {
	quoted := e.AppendID(dst, row)
	return append(quoted[:len(dst)], render.Unquote(quoted[len(dst):])...)
}

func (f *format) encode(chunk *changelog.Chunk, limit int) (*messages, error) {
	var events boundChunk
	if f.debezium != nil {
		events = f.debezium.Bind(chunk)
	} else {
		bound := eventjson.Bind(f.events, chunk)
		defer bound.Ahead(len(chunk.Events))()
		events = keyedByID{bound}
	}
	m, place, keyed := newMessages(), f.place(), len(chunk.Shape.Key) > 0
	m.opening = f.opening
	for _, event := range chunk.Events {
		e, row := extent{start: len(m.text)}, int(event.Row)
		if keyed {
			m.text = events.AppendKey(m.text, row)
			e.partition = place(m.text[e.start:])
		} else { // the delete of a row must follow its insert
			m.text = events.AppendRow(m.text, row)
			e.partition, m.text = place(m.text[e.start:]), m.text[:e.start]
		}
		e.middle = len(m.text)
		m.text = events.AppendValue(m.text, event)
		e.end = len(m.text)
		if m.size(e)+batchOverhead > limit {
			var id []byte
			if keyed {
				id = events.AppendID(nil, row)
			}
			return nil, f.tooLarge(chunk.Stamp, id, events.AppendRow(nil, row), m.size(e), limit)
		}
		f.add(m, event.Op, e)
	}
	return m, nil
}

// add follows Debezium's deletes with a tombstone, so that compaction removes their keys.
func (f *format) add(m *messages, op changelog.Op, e extent) {
	m.add(e)
	if op == changelog.Delete && f.debezium != nil && e.middle > e.start {
		m.add(extent{e.partition, e.start, e.middle, e.middle})
	}
}

// retractions returns a function that adds the delete of a row, with the key and the schema of the message that it came from.
func (f *format) retractions(stamp changelog.Stamp, limit int) func(*messages, sink.Held, origin) error {
	appendDelete := debezium.Retractions(stamp)
	return func(m *messages, held sink.Held, from origin) error {
		var id []byte
		if held.Keyed {
			id, _ = json.Marshal(held.ID) // any string can be
		}
		e := extent{partition: from.partition, start: len(m.text), middle: len(m.text) + len(from.key)}
		m.text = append(m.text, from.key...)
		if f.debezium != nil {
			m.text = appendDelete(m.text, id, held.Row, from.schema)
		} else {
			m.text = eventjson.AppendEvent(m.text, changelog.Delete, stamp, id, held.Row)
			m.text = m.text[:len(m.text)-len("\n")]
		}
		e.end = len(m.text)
		if m.size(e)+batchOverhead > limit {
			return f.tooLarge(stamp, id, held.Row, m.size(e), limit)
		}
		f.add(m, changelog.Delete, e)
		return nil
	}
}

func (f *format) tooLarge(stamp changelog.Stamp, id, row []byte, size, limit int) error {
	const shown = 60
	name := "with the key " + string(id)
	if id == nil {
		name = "that starts with " + string(row[:min(len(row), shown)])
	}
	return sink.ErrRefused.Errorf("The row %s, at snapshot %s, makes a message of %d bytes, and the topic %s takes %d. "+
		"Raise the topic's %s to %d or more, leave the large column out of fields, or change the row.",
		name, stamp.Snapshot, size, f.topicName, limit-batchOverhead, messageLimit, size+batchOverhead)
}

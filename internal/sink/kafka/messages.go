package kafka

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// messages are those of one chunk. They are used again once Kafka has them.
type messages struct {
	records []kgo.Record
	// text has all keys and values. It moves as it grows, so records point into it only once it is sealed.
	text    []byte
	extents []extent
	// keyless means that some have no key.
	keyless bool
}

// extent is a message in a text: its key from start to middle, and its value from there to end. An empty part is null.
type extent struct{ start, middle, end int }

var messagePool = sync.Pool{New: func() any { return new(messages) }}

func newMessages() *messages {
	m := messagePool.Get().(*messages)
	m.records, m.text, m.extents, m.keyless = m.records[:0], m.text[:0], m.extents[:0], false
	return m
}

func (m *messages) free() { messagePool.Put(m) }

func (m *messages) add(topic string, partition int32, e extent) {
	m.records, m.extents = append(m.records, kgo.Record{Topic: topic, Partition: partition}), append(m.extents, e)
	m.keyless = m.keyless || e.start == e.middle
}

func (m *messages) seal() *messages {
	for i, e := range m.extents {
		if e.middle > e.start {
			m.records[i].Key = m.text[e.start:e.middle]
		}
		if e.end > e.middle {
			m.records[i].Value = m.text[e.middle:e.end]
		}
	}
	return m
}

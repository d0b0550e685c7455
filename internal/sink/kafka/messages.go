package kafka

import "sync"

// messages are those of one chunk, whose keys and values share a text.
type messages struct {
	text    []byte
	extents []extent
	// keyless means that some have no key.
	keyless bool
}

// extent is one message: its key from start to middle, and its value from there to end. An empty part is null.
type extent struct {
	partition          int32
	start, middle, end int
}

var messagePool = sync.Pool{New: func() any { return new(messages) }}

func newMessages() *messages {
	m := messagePool.Get().(*messages)
	m.text, m.extents, m.keyless = m.text[:0], m.extents[:0], false
	return m
}

func (m *messages) free() { messagePool.Put(m) }

func (m *messages) add(e extent) {
	m.extents, m.keyless = append(m.extents, e), m.keyless || e.start == e.middle
}

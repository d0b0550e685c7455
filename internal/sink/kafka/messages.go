package kafka

import "sync"

// messages are those of one chunk, whose keys and values share a text.
type messages struct {
	text    []byte
	extents []extent
	// opening stands before each value that is not null.
	opening []byte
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
	*m = messages{text: m.text[:0], extents: m.extents[:0]}
	return m
}

func (m *messages) free() { messagePool.Put(m) }

// size is the bytes of a message's key and value, at most.
func (m *messages) size(e extent) int { return e.end - e.start + len(m.opening) }

func (m *messages) add(e extent) {
	m.extents, m.keyless = append(m.extents, e), m.keyless || e.start == e.middle
}

package changelog

import (
	"sync"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/pool"
)

// Buffer holds one chunk's encoded events. Buffers are reused, since a chunk's lives for only a moment.
type Buffer struct{ Data []byte }

var buffers = sync.Pool{New: func() any { return new(Buffer) }}

// Buffer returns an empty buffer that is likely to hold the chunk without growing.
func (c *Chunk) Buffer() *Buffer {
	const envelope, expansion, mostAdded = 128, 2, 4 << 20
	b := buffers.Get().(*Buffer)
	if guess := len(c.Events)*envelope + int(c.Bytes+min(expansion*c.Bytes, mostAdded)); cap(b.Data) < guess/2 {
		b.Data = pool.Huge(make([]byte, 0, guess))
	}
	b.Data = b.Data[:0]
	return b
}

// Free gives the buffer back.
func (b *Buffer) Free() { buffers.Put(b) }

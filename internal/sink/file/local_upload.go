package file

import (
	"context"
	"errors"
	"os"
	"sync"
)

const (
	// Go aligns a block of this size to a page, as bypassCache needs.
	blockSize      = 512 << 10
	blocksInFlight = 8
	// directBytes is the least that is written past the page cache, and the multiple in which it is.
	// A follower's small files stay in the cache, for their readers.
	directBytes = 128 << 10
	// writeBack is how many bytes pass between the syncs that run beside the writes.
	writeBack = 8 << 20
)

var blocks = sync.Pool{New: func() any { return new([blockSize]byte) }}

// localUpload writes a file in the background, and keeps the disk busy meanwhile so
// that the last sync has little to do.
type localUpload struct {
	file    *os.File
	block   []byte
	full    chan []byte
	workers sync.WaitGroup
	failed  context.Context //nolint:containedctx // a first-error cell
}

func newLocalUpload(file *os.File) *localUpload {
	failed, fail := context.WithCancelCause(context.Background())
	p := &localUpload{file: file, full: make(chan []byte, blocksInFlight), failed: failed}
	dirty := make(chan struct{}, 1)
	p.workers.Go(func() {
		defer close(dirty)
		written := 0
		for block := range p.full {
			if err := p.writeOut(block); err != nil {
				fail(err)
			}
			blocks.Put((*[blockSize]byte)(block[:blockSize]))
			if written += len(block); written >= writeBack && len(dirty) == 0 {
				written = 0
				dirty <- struct{}{}
			}
		}
	})
	p.workers.Go(func() {
		for range dirty {
			if err := file.Sync(); err != nil {
				fail(err)
			}
		}
	})
	return p
}

// writeOut takes a whole block, or the file's last.
func (p *localUpload) writeOut(block []byte) error {
	direct := len(block) - len(block)%directBytes
	for i, part := range [][]byte{block[:direct], block[direct:]} {
		if len(part) == 0 {
			continue
		}
		bypassCache(p.file, i == 0)
		if _, err := p.file.Write(part); err != nil {
			return err
		}
	}
	return nil
}

func (p *localUpload) Write(data []byte) (int, error) {
	size := len(data)
	for len(data) > 0 {
		if p.block == nil {
			p.block = blocks.Get().(*[blockSize]byte)[:0] //nolint:forcetypeassert // the pool holds nothing else
		}
		n := min(len(data), blockSize-len(p.block))
		p.block, data = append(p.block, data[:n]...), data[n:]
		if len(p.block) == blockSize {
			p.full <- p.block
			p.block = nil
		}
	}
	return size, context.Cause(p.failed)
}

func (p *localUpload) finish() error {
	err := errors.Join(p.drain(), p.file.Sync(), p.file.Close())
	if err != nil {
		_ = os.Remove(p.file.Name())
	}
	return err
}

func (p *localUpload) abandon() {
	_, _ = p.drain(), p.file.Close()
	_ = os.Remove(p.file.Name())
}

func (p *localUpload) drain() error {
	if p.block != nil {
		p.full <- p.block
	}
	close(p.full)
	p.workers.Wait()
	return context.Cause(p.failed)
}

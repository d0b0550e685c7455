// Package fetch reads a table's files. From an object store it fetches each byte once
// for as long as a file is held, with requests side by side.
package fetch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	icebergio "github.com/apache/iceberg-go/io"
	"golang.org/x/sync/semaphore"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/pool"
	"github.com/lakeform/terraform-provider-iceberg/internal/base/scratch"
)

// Requests is how many requests to an object store may be under way at once.
const Requests = 64

// diskPerMemory sizes the disk that held files may fill, from the store's memory.
const diskPerMemory = 64

// Store is the files of one batch. It is safe for concurrent use.
type Store struct {
	storage func(context.Context) (icebergio.IO, error)
	// inFlight is weighed in bytes, so it bounds memory and requests alike.
	inFlight *semaphore.Weighted
	memory   int64

	mu           sync.Mutex
	inMemory     int64
	onDisk       int64
	disk         *scratch.File
	slots        int64
	vacatedSlots []int64
}

// NewStore returns a store that keeps up to memory bytes in memory, has as many
// on their way, and puts the rest in a temporary file in dir.
func NewStore(storage func(context.Context) (icebergio.IO, error), memory int64, dir string) *Store {
	return &Store{storage: storage, memory: memory, inFlight: semaphore.NewWeighted(memory), disk: scratch.New(dir)}
}

// Close frees the temporary file.
func (s *Store) Close() { s.disk.Close() }

// Remote reports whether reading path means waiting for a network.
func Remote(path string) bool {
	scheme, _, found := strings.Cut(path, "://")
	return found && !strings.EqualFold(scheme, "file")
}

func (s *Store) open(ctx context.Context, path string) (icebergio.File, error) {
	storage, err := s.storage(ctx)
	if err != nil {
		return nil, err
	}
	return storage.Open(path)
}

// admit waits for room for a request, and returns the call that frees it.
func (s *Store) admit(ctx context.Context, size int64) (func(), error) {
	weight := min(max(size, s.memory/Requests), s.memory)
	return func() { s.inFlight.Release(weight) }, s.inFlight.Acquire(ctx, weight)
}

// ReadAll reads a whole file, such as a manifest, in one request.
func (s *Store) ReadAll(ctx context.Context, path string) ([]byte, error) {
	done, err := s.admit(ctx, 0)
	if err != nil {
		return nil, err
	}
	defer done()
	return s.readAll(ctx, path)
}

func (s *Store) readAll(ctx context.Context, path string) ([]byte, error) {
	storage, err := s.storage(ctx)
	if err != nil {
		return nil, err
	}
	if direct, ok := storage.(icebergio.ReadFileIO); ok {
		return direct.ReadFile(path)
	}
	file, err := storage.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// Reader is an open file.
type Reader interface {
	io.ReaderAt
	Size() int64
	// Prefetch says that a range will be read soon.
	Prefetch(offset, length int64)
	Close() error
}

// File is a file that may be opened more than once. Release it when it is done with.
type File struct {
	store *Store
	path  string
	size  int64

	mu      sync.Mutex
	readers int
	blocks  map[int64]*block
}

// File names a file, whose size a manifest gave.
func (s *Store) File(path string, size int64) *File { return &File{store: s, path: path, size: size} }

// Open returns a reader.
func (f *File) Open(ctx context.Context) (Reader, error) {
	if Remote(f.path) {
		return f.openRemote(ctx), nil
	}
	file, err := f.store.open(ctx, f.path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	// One read serves a small file better than one for each page.
	const small = 256 << 10
	if info.Size() > small {
		return localReader{file, file, info.Size()}, nil
	}
	defer file.Close()
	content := pool.Take[byte](int(info.Size()))
	if _, err := io.ReadFull(file, content); err != nil {
		return nil, fmt.Errorf("it shrank while it was read: %w", err)
	}
	return localReader{bytes.NewReader(content), pooled(content), info.Size()}, nil
}

// pooled is a buffer that is used again once its reader is closed.
type pooled []byte

func (p pooled) Close() error {
	pool.Give(p)
	return nil
}

type localReader struct {
	io.ReaderAt
	io.Closer
	size int64
}

func (r localReader) Size() int64         { return r.size }
func (localReader) Prefetch(int64, int64) {}

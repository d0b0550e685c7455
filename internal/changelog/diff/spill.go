package diff

import (
	"sync"
	"unsafe"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/scratch"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/rowhash"
)

// record is a row that may be an event. With no key, its key is its row's hash.
type record struct {
	key, row rowhash.Hash
	place
}

// groupingBytes is a record's share of the table that groups records.
const groupingBytes = 12

// RecordBytes is all of a record's memory.
const RecordBytes = int64(unsafe.Sizeof(record{})) + groupingBytes

// Records collects values that have a key and hold no pointer. Past its memory, it partitions them by key onto disk. Close it.
type Records[T any] struct {
	keyOf  func(*T) rowhash.Hash
	mu     sync.Mutex
	held   []T
	most   int
	bound  int64 // no more than this many will come
	err    error
	disk   *scratch.File
	end    int64
	pieces [][]extent // for each partition
}

type extent struct {
	offset int64
	count  int
}

// NewRecords expects at most bound values.
func NewRecords[T any](memory, bound int64, dir string, keyOf func(*T) rowhash.Hash) *Records[T] {
	// Growing a slice leaves a copy behind, and a partition may come out larger than its share.
	most := memory / 2 / (int64(unsafe.Sizeof(*new(T))) + groupingBytes)
	return &Records[T]{keyOf: keyOf, most: int(max(most, 1)), bound: bound, disk: scratch.New(dir)}
}

// Close frees what was spilled.
func (r *Records[T]) Close() { r.disk.Close() }

// reserve makes room for records that are sure to come.
func (r *Records[T]) reserve(n int64) { r.held = make([]T, 0, min(n, int64(r.most))) }

// Add appends n records, and is safe for concurrent use. An error waits for Each.
func (r *Records[T]) Add(n int, at func(i int) T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range n {
		switch len(r.held) {
		case r.most:
			r.spill()
		case cap(r.held): // append would grow by a quarter, and copy more
			r.held = append(make([]T, 0, min(4*len(r.held)+n, r.most)), r.held...)
		}
		r.held = append(r.held, at(i))
	}
}

// spill sorts what is held by partition, in place, and writes it.
func (r *Records[T]) spill() {
	if r.pieces == nil {
		r.pieces = make([][]extent, r.bound/int64(r.most)+2)
	}
	partitionOf := func(rec *T) int { return r.keyOf(rec).Home(len(r.pieces)) }
	next, ends := make([]int, len(r.pieces)), make([]int, len(r.pieces))
	for i := range r.held {
		ends[partitionOf(&r.held[i])]++
	}
	for p, start := 0, 0; p < len(ends); p++ {
		if ends[p] > 0 {
			r.pieces[p] = append(r.pieces[p], extent{r.end + int64(len(rowhash.Bytes(r.held[:start]))), ends[p]})
		}
		next[p], ends[p] = start, start+ends[p]
		start = ends[p]
	}
	for p := range next {
		for next[p] < ends[p] {
			home := partitionOf(&r.held[next[p]])
			r.held[next[p]], r.held[next[home]] = r.held[next[home]], r.held[next[p]]
			next[home]++
		}
	}
	if r.err == nil {
		_, r.err = r.disk.WriteAt(rowhash.Bytes(r.held), r.end)
	}
	r.end, r.held = r.end+int64(len(rowhash.Bytes(r.held))), r.held[:0]
}

// Each calls visit with sets of records that share no key.
func (r *Records[T]) Each(visit func([]T) error) error {
	if r.pieces == nil {
		return visit(r.held)
	}
	r.spill()
	for p := 0; p < len(r.pieces) && r.err == nil; p++ {
		r.held = r.held[:0]
		for _, e := range r.pieces[p] {
			r.held = append(r.held, make([]T, e.count)...)
			if _, err := r.disk.ReadAt(rowhash.Bytes(r.held[len(r.held)-e.count:]), e.offset); err != nil {
				return err
			}
		}
		r.err = visit(r.held)
	}
	return r.err
}

package pipeline

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/decide"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// longestStall is how long a sink may keep a small batch waiting before the batch gives back what it does not need.
const longestStall = time.Second

// Budget is the memory of a process's syncs. Three quarters are for reading, an eighth for
// what followers keep between batches, and the rest for the sinks' buffers and the collector.
//
// Where syncs share it, a read waits for its share. A quarter of what is for reading is kept for small
// batches, and exports leave room for one other large batch. So the exports finish one after another.
type Budget struct {
	Caches  scan.CacheRoom
	reading int64
	// small and large are nil if there is only one sync.
	small, large *lane
}

// NewBudget returns a budget of so many bytes, for one sync or shared by several.
func NewBudget(bytes int64, shared bool) *Budget {
	b := &Budget{Caches: scan.Budget(bytes).CacheRoom(), reading: bytes / 4 * 3}
	if shared {
		return b.Shared()
	}
	return b
}

// Shared returns the budget in a form that several syncs can use at once.
func (b *Budget) Shared() *Budget {
	if b.small != nil {
		return b
	}
	small, large := b.reading/4, b.reading/4*3
	return &Budget{
		Caches: b.Caches, reading: b.reading,
		small: &lane{free: small, parts: 4, least: min(2<<20, small/4), most: small / 4, kept: small / 8},
		large: &lane{free: large, parts: 2, least: min(48<<20, large/3)},
	}
}

// Take waits for the memory of some large work that is no export, and returns what gives it back.
func (b *Budget) Take(ctx context.Context) (bytes int64, release func(), err error) {
	share, err := b.Admit(ctx, decide.Weight{Unknown: true})
	if err != nil {
		return 0, nil, err
	}
	return share.Bytes, share.Release, nil
}

// Admit waits for the memory of one read. Its caller must hold no other share.
func (b *Budget) Admit(ctx context.Context, w decide.Weight) (*Share, error) {
	const overhead, expansion, bytesPerRow = 256 << 10, 8, 1 << 10 // so that the reader has room for every key
	if b.small == nil {
		return &Share{Bytes: b.reading}, nil
	}
	s := &Share{lane: b.small, need: overhead + w.Bytes*expansion + w.Rows*bytesPerRow, admitted: make(chan struct{})}
	if w.Unknown || s.need > b.small.most {
		s.lane, s.need, s.export = b.large, 0, w.Export
	}
	s.lane.join(s)
	select {
	case <-s.admitted:
		return s, nil
	case <-ctx.Done():
		s.Release()
		return nil, context.Cause(ctx)
	}
}

// Share is the memory of one read. Release it.
type Share struct {
	Bytes int64

	// lane is nil if the budget is not shared.
	lane *lane
	// need is what the rows of a small batch take, and 0 for a large one.
	need     int64
	export   bool
	admitted chan struct{}
	// held is what the lane counts for it.
	held int64
}

// Release gives the memory back, or leaves the queue for it.
func (s *Share) Release() {
	if s.lane != nil {
		s.lane.leave(s)
	}
}

// Watch returns an encoder that notices a sink which keeps a small batch waiting. The batch has then done
// its searches and holds only its rows, so however many wait for a failing server, others still get a share.
func (s *Share) Watch(encode changelog.Encoder) changelog.Encoder {
	if s.need == 0 {
		return encode
	}
	return func(chunk *changelog.Chunk) func() error {
		deliver := encode(chunk)
		return func() error {
			defer time.AfterFunc(longestStall, func() { s.lane.shrink(s) }).Stop()
			return deliver()
		}
	}
}

// lane is a part of a budget, and the reads that wait for it.
type lane struct {
	// A read gets one of so many parts of what is free, and no less than least. most is the largest need that it takes.
	parts, least, most int64
	// kept is only for reads that need no more than least, so that a few larger ones can't block them all.
	kept int64

	mu      sync.Mutex
	free    int64
	queue   []*Share
	exports int
}

func (l *lane) join(s *Share) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue = append(l.queue, s)
	l.admit()
}

func (l *lane) leave(s *Share) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s.held == 0 {
		l.queue = slices.DeleteFunc(l.queue, func(other *Share) bool { return other == s })
	} else if s.export {
		l.exports--
	}
	l.free, s.held = l.free+s.held, 0
	l.admit()
}

func (l *lane) shrink(s *Share) {
	l.mu.Lock()
	defer l.mu.Unlock()
	spare := max(0, s.held-s.need)
	l.free, s.held = l.free+spare, s.held-spare
	l.admit()
}

// admit serves the queue in order. Others pass an export that waits only while another export is under way,
// and the smallest reads pass those that wait for more than is kept for them.
func (l *lane) admit() {
	var exportWaits bool
	for i := 0; i < len(l.queue); {
		s := l.queue[i]
		bytes := max(l.free/l.parts, l.least, s.need)
		switch {
		case s.export && l.exports > 0 && (exportWaits || l.free-bytes < l.least):
			exportWaits = true
			i++
			continue
		case s.need > l.least && l.free-bytes < l.kept:
			i++
			continue
		case bytes > l.free:
			return
		case s.export:
			l.exports++
		}
		s.Bytes, s.held, l.free, l.queue = bytes, bytes, l.free-bytes, slices.Delete(l.queue, i, i+1)
		close(s.admitted)
	}
}

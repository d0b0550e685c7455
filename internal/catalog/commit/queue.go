package commit

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	"github.com/lakeform/terraform-provider-iceberg/internal/catalog/backend"
)

// Queue gathers the changes that wait for each table into shared commits.
type Queue struct {
	most int
	// waiting counts the changes that callers wait for, on all tables.
	waiting atomic.Int64

	mu    sync.Mutex
	lines map[string]*line
}

// line is the changes that wait for one table.
type line struct {
	waiters []*waiter
	// draining means that a goroutine commits them.
	draining bool
	// lastBatch is how many changes the last commit held.
	lastBatch int
}

// NewQueue returns a queue that puts at most so many changes in one commit.
func NewQueue(most int) *Queue { return &Queue{most: max(1, most), lines: map[string]*line{}} }

// Commit queues changes to a table, in order, and waits for the outcome of each.
func (q *Queue) Commit(ctx context.Context, cat backend.Catalog, name dotted.Name, changes ...Decide) []Outcome {
	outcomes := make([]Outcome, len(changes))
	var pending sync.WaitGroup
	pending.Add(len(changes))
	q.waiting.Add(int64(len(changes)))

	q.mu.Lock()
	l := cmp.Or(q.lines[name.String()], &line{})
	q.lines[name.String()] = l
	for i, decide := range changes {
		l.waiters = append(l.waiters, &waiter{ctx: ctx, decide: decide, finish: func(tbl *table.Table, err error) {
			outcomes[i] = Outcome{tbl, err}
			q.waiting.Add(-1)
			pending.Done()
		}})
	}
	if !l.draining {
		l.draining = true
		go q.drain(context.WithoutCancel(ctx), cat, name, l)
	}
	q.mu.Unlock()

	pending.Wait()
	return outcomes
}

func (q *Queue) drain(ctx context.Context, cat backend.Catalog, name dotted.Name, line *line) {
	for more := true; more; {
		batch := q.gather(line)
		commitBatch(ctx, cat, name, batch)
		q.mu.Lock()
		more = len(line.waiters) > 0
		line.lastBatch, line.draining = len(batch), more
		q.mu.Unlock()
	}
}

// gather waits briefly for changes to share a commit. Terraform starts the next ten
// one by one, as it saves its state, so the wait is longer while fewer have come than the last commit held.
func (q *Queue) gather(line *line) []*waiter {
	const (
		parallelism = 10 // Terraform's default: with so many waiting, no other will come
		tick        = 2 * time.Millisecond
		shortWait   = 25 * time.Millisecond
		longWait    = 250 * time.Millisecond
	)
	q.mu.Lock()
	defer q.mu.Unlock()
	for count, since := 0, time.Now(); len(line.waiters) < q.most; {
		if len(line.waiters) > count {
			count, since = len(line.waiters), time.Now()
		}
		quiet := shortWait
		if q.waiting.Load() >= parallelism {
			quiet = tick
		} else if count < line.lastBatch {
			quiet = longWait
		}
		if time.Since(since) >= quiet {
			break
		}
		q.mu.Unlock()
		time.Sleep(tick)
		q.mu.Lock()
	}
	size := min(len(line.waiters), q.most)
	batch := line.waiters[:size:size]
	line.waiters = line.waiters[size:]
	return batch
}

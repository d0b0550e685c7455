package changelog

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Steps share files, so work that one step cancels may be what another waits for.
// Cancellations therefore carry their cause, and either step reports the real fault.

// guarded turns a panic into an error, since one in a goroutine would end the provider.
func guarded(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the changelog reader failed: %v", cause)
		}
	}()
	return work()
}

// quota admits tasks in order while their weights fit. One that is too heavy runs alone.
type quota struct {
	total int64
	most  int // tasks that run at once
	// window, if it is more than most, is how many ordered tasks may be begun and not yet consumed.
	window int
	weight func(task int) int64
}

func (q quota) share(task int) int64 {
	share := q.total/int64(max(q.most, q.window)) + 1
	if q.weight != nil {
		share = max(share, q.weight(task))
	}
	return min(share, q.total)
}

// workers calls work for each task in turn as its share comes free, on up to most goroutines, until ctx ends.
// A goroutine serves many tasks, since growing a new stack costs about as much as reading a small file.
func (q quota) workers(ctx context.Context, n int, room *semaphore.Weighted, running *sync.WaitGroup, admitted func(task int) (work func())) {
	var mu sync.Mutex
	task := 0
	next := func() (work func()) {
		mu.Lock()
		defer mu.Unlock()
		if task < n && room.Acquire(ctx, q.share(task)) == nil {
			work = admitted(task)
			task++
		}
		return work
	}
	for range min(n, q.most) {
		running.Go(func() {
			for work := next(); work != nil; work = next() {
				work()
			}
		})
	}
}

// parallel runs n tasks, and returns the first error.
func parallel(ctx context.Context, n int, q quota, run func(ctx context.Context, task int) error) error {
	if n == 1 {
		return cmp.Or(guarded(func() error { return run(ctx, 0) }), context.Cause(ctx))
	}
	inner, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var running sync.WaitGroup
	room := semaphore.NewWeighted(q.total)
	q.workers(inner, n, room, &running, func(task int) func() {
		return func() {
			defer room.Release(q.share(task))
			if err := guarded(func() error { return run(inner, task) }); err != nil {
				cancel(err)
			}
		}
	})
	running.Wait()
	return context.Cause(inner)
}

// ordered runs n tasks side by side, and hands what they yield to consume in the order of
// the tasks. A task keeps its share until all of it is consumed. An error, too, waits its turn.
func ordered[T any](ctx context.Context, n int, q quota, run func(ctx context.Context, task int, yield func(T) error) error, consume func(T) error) (err error) {
	if n == 1 {
		return cmp.Or(guarded(func() error { return run(ctx, 0, consume) }), context.Cause(ctx))
	}
	inner, cancel := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer func() { cancel(err) }()

	room, started := semaphore.NewWeighted(q.total), make(chan *stream[T], max(q.most, q.window))
	q.workers(inner, n, room, &running, func(task int) func() {
		s := newStream[T]()
		s.turn = turn{make(chan struct{}), turnOf(ctx)}
		own := context.WithValue(inner, turnKey{}, &s.turn)
		select {
		case started <- s:
		case <-inner.Done():
		}
		return func() { s.fill(inner, func(yield func(T) error) error { return run(own, task, yield) }) }
	})
	for task := range n {
		var s *stream[T]
		select {
		case s = <-started:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		close(s.turn.come)
		for item := range s.items {
			if err := consume(item); err != nil {
				return err
			}
		}
		if s.err != nil {
			return s.err
		}
		room.Release(q.share(task))
	}
	return context.Cause(ctx)
}

// turn is the time at which the consumer of ordered takes a task's items. A task may run ordered itself.
type turn struct {
	come  chan struct{}
	outer *turn
}

type turnKey struct{}

func turnOf(task context.Context) *turn {
	t, _ := task.Value(turnKey{}).(*turn)
	return t
}

// awaitTurn returns once nothing is ahead of a task, or of any task that it is a part of.
func awaitTurn(task context.Context) error {
	for t := turnOf(task); t != nil; t = t.outer {
		select {
		case <-t.come:
		case <-task.Done():
			return context.Cause(task)
		}
	}
	return nil
}

// stream is what a goroutine yields. err is set once items is closed.
type stream[T any] struct {
	items chan T
	err   error
	turn  turn
}

// lookahead is how many items a producer may be ahead of its consumer.
func lookahead() int { return min(runtime.GOMAXPROCS(0), 16) }

func newStream[T any]() *stream[T] { return &stream[T]{items: make(chan T, lookahead())} }

func (s *stream[T]) fill(ctx context.Context, run func(yield func(T) error) error) {
	defer close(s.items)
	s.err = guarded(func() error {
		return run(func(item T) error {
			select {
			case s.items <- item:
				return nil
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		})
	})
}

func produce[T any](ctx context.Context, running *sync.WaitGroup, run func(yield func(T) error) error) *stream[T] {
	s := newStream[T]()
	running.Go(func() { s.fill(ctx, run) })
	return s
}

// background starts work, and returns the call that waits for it.
func background[T any](running *sync.WaitGroup, work func() T) func() (T, error) {
	var result T
	var err error
	done := make(chan struct{})
	running.Go(func() {
		defer close(done)
		err = guarded(func() error {
			result = work()
			return nil
		})
	})
	return func() (T, error) {
		<-done
		return result, err
	}
}

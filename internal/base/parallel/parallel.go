// Package parallel does the same work on many items at once.
package parallel

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// requests is how many items are worked on at once. The work mostly waits for a store or a catalog.
const requests = 32

// Each calls work for all items, until the first error.
func Each[T any](ctx context.Context, items []T, work func(context.Context, T) error) error {
	return run(ctx, len(items), func(ctx context.Context, i int) error { return work(ctx, items[i]) })
}

// Map is Each for work that has a result. The results are in the order of the items.
func Map[T, V any](ctx context.Context, items []T, work func(context.Context, T) (V, error)) ([]V, error) {
	results := make([]V, len(items))
	err := run(ctx, len(items), func(ctx context.Context, i int) (err error) {
		results[i], err = work(ctx, items[i])
		return err
	})
	return results, err
}

// run gives each goroutine many items, since growing a new stack costs as much as reading a small file.
func run(ctx context.Context, n int, work func(ctx context.Context, i int) error) error {
	var taken atomic.Int64
	workers, ctx := errgroup.WithContext(ctx)
	for range min(requests, n) {
		workers.Go(func() (err error) {
			for i := int(taken.Add(1)); i <= n && err == nil; i = int(taken.Add(1)) {
				if err = context.Cause(ctx); err == nil {
					err = work(ctx, i-1)
				}
			}
			return err
		})
	}
	return workers.Wait()
}

package pipeline_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/decide"
)

var (
	export  = decide.Weight{Export: true, Bytes: 1 << 30}
	rewrite = decide.Weight{Bytes: 1 << 30}
	commit  = decide.Weight{Bytes: 4 << 10, Rows: 100}
)

// The clock of these tests is synctest's, which also fails them if every goroutine waits.

func TestABudgetHoldsAndServesEveryRead(t *testing.T) {
	for _, size := range []int64{16 << 20, 512 << 20, 8 << 30} {
		synctest.Test(t, func(t *testing.T) {
			budget := pipeline.NewBudget(size, true)
			var held atomic.Int64
			var reads sync.WaitGroup
			for seed := range uint64(300) {
				reads.Go(func() {
					random := rand.New(rand.NewPCG(seed, 0))
					time.Sleep(time.Duration(random.IntN(100)) * time.Second)
					ctx, cancel := context.WithTimeout(t.Context(), []time.Duration{time.Second, 1000 * time.Hour}[random.IntN(2)])
					defer cancel()
					share, err := budget.Admit(ctx, []decide.Weight{export, rewrite, commit, {Bytes: 2 << 20}}[random.IntN(4)])
					if deadline, _ := ctx.Deadline(); err != nil {
						if !errors.Is(err, context.DeadlineExceeded) || deadline.After(time.Date(2000, 1, 2, 0, 0, 0, 0, time.UTC)) {
							t.Errorf("a read was never served: %v", err)
						}
						return
					}
					defer share.Release()
					defer held.Add(-share.Bytes)
					if all := held.Add(share.Bytes); all > size/4*3 || share.Bytes == 0 {
						t.Errorf("%d of %d bytes are given out, %d of them to one read", all, size, share.Bytes)
					}
					time.Sleep(time.Duration(random.IntN(10)) * time.Second)
				})
			}
			reads.Wait()
		})
	}
}

func TestExportsWaitInTurnAndHoldUpNoOtherBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := pipeline.NewBudget(512<<20, true)
		var exports sync.WaitGroup
		begun := make([]time.Time, 50)
		for i := range begun {
			exports.Go(func() {
				share, _ := budget.Admit(t.Context(), export)
				defer share.Release()
				begun[i] = time.Now()
				time.Sleep(time.Hour)
			})
			synctest.Wait()
		}
		for _, other := range []decide.Weight{commit, rewrite, commit, rewrite} {
			asked := time.Now()
			share, _ := budget.Admit(t.Context(), other)
			if waited := time.Since(asked); waited > 0 {
				t.Errorf("%+v waited for %s", other, waited)
			}
			share.Release()
			time.Sleep(90 * time.Minute)
		}
		exports.Wait()
		if !slices.IsSortedFunc(begun, time.Time.Compare) || begun[2].Equal(begun[0]) {
			t.Errorf("the exports began at %v", begun)
		}
	})
}

func TestSinksThatHangHoldUpNoSmallBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget, recovered := pipeline.NewBudget(512<<20, true), make(chan struct{})
		defer close(recovered)
		for range 100 {
			share, _ := budget.Admit(t.Context(), commit)
			hangs := share.Watch(func(*changelog.Chunk) func() error { return func() error { <-recovered; return nil } })
			go func() {
				defer share.Release()
				_ = hangs(nil)()
			}()
		}
	})
}

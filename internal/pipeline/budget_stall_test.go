package pipeline_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/decide"
)

// servedBesideHungSinks reports whether a read gets its share within an hour, after some others whose sinks never answer.
func servedBesideHungSinks(t *testing.T, others int, theirs, own decide.Weight) bool {
	budget := pipeline.NewBudget(512<<20, true)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Hour)
	defer cancel()
	for range others {
		go func() {
			if share, err := budget.Admit(ctx, theirs); err == nil {
				defer share.Release()
				_ = share.Watch(func(*changelog.Chunk) func() error { return func() error { <-ctx.Done(); return nil } })(nil)()
			}
		}()
	}
	time.Sleep(time.Minute)
	hour, stop := context.WithTimeout(ctx, time.Hour)
	defer stop()
	_, err := budget.Admit(hour, own)
	return err == nil
}

func TestAFewHungBatchesOfSomeThousandRowsHoldUpNoSmallOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if !servedBesideHungSinks(t, 5, decide.Weight{Bytes: 200 << 10, Rows: 20_000}, commit) {
			t.Error("a commit of 100 rows to a healthy sink was not served")
		}
	})
}

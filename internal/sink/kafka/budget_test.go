package kafka_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/decide"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/execute"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/lease"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink/kafka"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink/sinktest"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

// The wait may last longer than any transaction. A rebuild writes its corrections in the same way.
func TestARepairWaitsForMemoryWithNoTransactionOpen(t *testing.T) {
	t.Parallel()
	s := sinktest.Play(t, `t.append(orders([1, 2, 3, 4]))`)[0]
	b := newBed(t, testbed.StartKafka(t), events)
	b.Apply(s)
	b.Spoil()

	budget, open := pipeline.NewBudget(scan.DefaultBudget, true), make(chan bool, 1)
	others, finish := context.WithCancel(t.Context())
	defer finish()
	crowd := sync.OnceFunc(func() {
		for range 40 { // other syncs fill the lane of small batches
			go func() {
				if share, err := budget.Admit(others, decide.Weight{Bytes: 1 << 20}); err == nil {
					context.AfterFunc(others, share.Release)
				}
			}()
		}
		time.Sleep(100 * time.Millisecond)
		time.AfterFunc(2*time.Second, func() {
			open <- b.Sink.(*kafka.Sink).InTransaction()
			finish()
		})
	})
	driver := lease.New(pipeline.New(b.Sink, s, pipeline.Options{Budget: budget}))
	_, err := driver.Verify(t.Context(), execute.Verification{Repair: true, Visit: func(sink.Held) { crowd() }})
	testbed.Must(t, err)
	sinktest.Same(t, "a transaction is open during the wait", <-open, false)
}

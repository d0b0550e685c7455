package temporal

import (
	"cmp"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/execute"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// The names that Temporal shows.
const (
	syncWorkflow        = "IcebergSync"
	verifyWorkflow      = "IcebergVerify"
	advanceActivity     = "Advance"
	writeShardActivity  = "WriteShard"
	verifyShardActivity = "VerifyShard"
)

// shardsAtOnce bounds the activities that a workflow has under way, and so its history.
const shardsAtOnce = 256

// job is the input of a workflow.
type job struct {
	Sync string
	// Heartbeat is how long a worker may be silent before its activity goes to another.
	Heartbeat time.Duration
	// Shards is for a verify.
	Shards int
}

// Shards have a queue of their own, so that a small commit never waits behind them.
func shardQueue(queue string) string { return queue + "-shards" }

func (j job) on(ctx workflow.Context, queue string) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue: queue, StartToCloseTimeout: 30 * 24 * time.Hour, HeartbeatTimeout: j.Heartbeat,
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: time.Second, MaximumInterval: 30 * time.Second},
	})
}

// runSync catches a sync up, and ends. The record says where the sync is, so the workflow
// carries nothing from one wave of shards to the next, and its history starts afresh with each.
func runSync(ctx workflow.Context, j job) error {
	queue := workflow.GetInfo(ctx).TaskQueueName
	var next *execute.Assignment
	if err := workflow.ExecuteActivity(j.on(ctx, queue), advanceActivity, j.Sync, []execute.ShardResult(nil)).
		Get(ctx, &next); err != nil || next == nil {
		return err
	}
	var shards []workflow.Future
	for index := next.First; index < min(next.Batch.Shards, next.First+shardsAtOnce); index++ {
		shards = append(shards, workflow.ExecuteActivity(j.on(ctx, shardQueue(queue)), writeShardActivity, j.Sync, next.Batch, index))
	}
	written, failure := make([]execute.ShardResult, len(shards)), error(nil)
	for i, shard := range shards {
		failure = cmp.Or(failure, shard.Get(ctx, &written[i]))
	}
	err := workflow.ExecuteActivity(j.on(ctx, queue), advanceActivity, j.Sync, written).Get(ctx, &next)
	err = cmp.Or(err, failure)
	if err != nil || next == nil {
		return err
	}
	return workflow.NewContinueAsNewError(ctx, syncWorkflow, j)
}

func runVerify(ctx workflow.Context, j job) (total execute.Report, err error) {
	shards := make([]workflow.Future, j.Shards)
	for i := range shards {
		shards[i] = workflow.ExecuteActivity(j.on(ctx, shardQueue(workflow.GetInfo(ctx).TaskQueueName)), verifyShardActivity, j.Sync,
			scan.Shard{Index: i, Count: j.Shards})
	}
	for _, shard := range shards {
		var report execute.Report
		if err := shard.Get(ctx, &report); err != nil {
			return total, err
		}
		total.Snapshot, total.Warnings, total.Rows = report.Snapshot, report.Warnings, total.Rows+report.Rows
		total.Repeats, total.Tail = total.Repeats || report.Repeats, report.Tail
		total.Differences.Add(report.Differences)
	}
	return total, nil
}

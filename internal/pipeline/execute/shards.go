package execute

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/decide"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/record"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// BatchID names a sharded batch for good.
type BatchID struct {
	Sync                           string
	Generation, BaseVersion, Fence int64
	Shards                         int
}

func idOf(sync string, p record.Progress, batch record.Batch) BatchID {
	return BatchID{sync, p.Generation, batch.BaseVersion, batch.Fence, batch.Shards}
}

// Assignment is the shards of a batch that are still to write.
type Assignment struct {
	Batch BatchID
	First int
}

// ShardResult is a shard that has been written. It holds no row.
type ShardResult struct {
	Batch    BatchID
	Index    int
	Receipts []sink.Receipt
	Stats    changelog.Stats
	// Stale means that the sync has gone on without the shard, so nothing was written.
	Stale bool
}

// WriteShard writes one shard of a sync's pending batch. It needs no lease, and any process may repeat it.
func WriteShard(ctx context.Context, p *pipeline.Pipeline, id BatchID, index int) (ShardResult, error) {
	stale := ShardResult{Batch: id, Index: index, Stale: true}
	stored, _, err := p.Load(ctx)
	if errors.Is(err, sink.ErrNoSync) {
		return stale, nil
	} else if err != nil {
		return stale, err
	}
	s, err := p.Survey(ctx, stored)
	if err != nil {
		return stale, err
	}
	step, err := decide.Next(s)
	if err != nil || step.Action != decide.Write || idOf(p.ID(), step.Progress, step.Batch) != id || index < step.Batch.ShardsDone {
		return stale, nil //nolint:nilerr // the run that commits the shards reports it
	}
	layout, err := p.Layout(s.Table, step.Progress.Built)
	if err != nil {
		return stale, err
	}
	result, err := (&Run{Pipeline: p, Situation: s}).writeShard(ctx, step.Progress.Target(layout), step.Batch, index)
	if err != nil && ctx.Err() == nil {
		_, _ = p.Amend(ctx, func(r *record.Record) { // so that status can say why; the caller has the error
			if pending := r.Progress.Pending; pending != nil && idOf(p.ID(), r.Progress, *pending) == id && index >= pending.ShardsDone {
				r.Failure, pending.Refused = record.FailureOf(err), pending.Refused || errors.Is(err, sink.ErrRefused)
			}
		})
	}
	return result, err
}

func (r *Run) writeShard(ctx context.Context, target sink.Target, batch record.Batch, index int) (result ShardResult, err error) {
	const eventsPerShard = 1 << 40 // so that no two events have one number
	request := requestOf(target, batch)
	request.Shard, request.FirstEvent = scan.Shard{Index: index, Count: batch.Shards}, int64(index)*eventsPerShard
	request.BaseVersion = batch.ShardBase(index, r.sink().Traits().Log)
	result = ShardResult{Batch: idOf(r.Pipeline.ID(), *r.progress(), batch), Index: index}
	result.Stats, err = r.stream(ctx, target, request, nil, func(receipts []sink.Receipt) error {
		result.Receipts = append(result.Receipts, receipts...)
		return nil
	})
	if err == nil {
		r.Log.Info("shard written", "shard", index+1, "of", batch.Shards, "events", result.Stats.Events())
	}
	return result, err
}

// writeShards commits a batch's next shards. It writes one itself unless others are to, and then hands the rest to them.
func (r *Run) writeShards(ctx context.Context, target sink.Target, batch record.Batch) error {
	const mostAtOnce = 16
	started, id := time.Now(), idOf(r.Pipeline.ID(), *r.progress(), batch)
	if !r.Sharded {
		result, err := r.writeShard(ctx, target, batch, batch.ShardsDone)
		if err != nil {
			return err
		}
		r.Written = []ShardResult{result}
	}
	var receipts []sink.Receipt
	var stats changelog.Stats
	first := batch.ShardsDone
	for ; batch.ShardsDone < first+mostAtOnce; batch.ShardsDone++ {
		at := slices.IndexFunc(r.Written, func(s ShardResult) bool { return s.Batch == id && s.Index == batch.ShardsDone && !s.Stale })
		if at < 0 {
			break
		}
		receipts = append(receipts, r.Written[at].Receipts...)
		stats.Add(r.Written[at].Stats)
	}
	switch batch.ShardsDone {
	case first:
		r.Result.Shards = &Assignment{id, first}
		return nil
	case batch.Shards:
		return r.finish(target, receipts, written{batch, stats, started})
	}
	next := *r.progress()
	next.Pending = &batch
	err := r.commit(target, sink.Commit{Receipts: receipts}, next)
	if err == nil {
		r.Result.Stats.Add(stats)
		r.Observer.Batch(stats)
	}
	return err
}

package execute

import (
	"context"
	"errors"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/record"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// bytesBetweenFlushes bounds a log's files, and the work that a crash can cost.
const bytesBetweenFlushes = 128 << 20

// write puts what is left of a batch into the sink, and moves the checkpoint. It may go on to the later batches.
func (r *Run) write(ctx context.Context, target sink.Target, batch record.Batch, later ...record.Batch) error {
	traits := r.sink().Traits()
	next := *r.progress()
	next.Pending = &batch
	if r.Record.Definition.RetainCheckpoint {
		if err := r.retain(ctx, next); err != nil {
			return err
		}
	}
	// What readers may see, or other processes write, is recorded first. Anything else has nothing to finish until its first save.
	if old := r.progress().Pending; traits.Immediate && (old == nil || len(old.Steps) != len(batch.Steps)) || batch.Shards > 0 && old == nil {
		if err := r.save(next); err != nil {
			return err
		}
	}
	switch {
	case batch.Restates:
		return r.restate(ctx, target, batch)
	case batch.Shards > 0:
		return r.writeShards(ctx, target, batch)
	}

	// A sink that keeps each key's last row is sent only that, newest first. No cursor can describe such a pass.
	newestFirst := traits.Reorder > 0 && target.Keyed() && len(batch.Steps) > 1 && batch.Cursor == changelog.Cursor{}
	if newestFirst || r.oneByOne {
		later = nil
	}
	err := (&batchPass{Run: r, target: target, batch: batch, later: later, newestFirst: newestFirst}).run(ctx)
	if errors.Is(err, errTooSlow) {
		err = (&batchPass{Run: r, target: target, batch: batch}).run(ctx)
	}
	return err
}

// read runs the reader on a share of the memory budget.
func (r *Run) read(ctx context.Context, request changelog.Request, encode changelog.Encoder) (_ changelog.Stats, err error) {
	if len(request.Steps) == 1 && request.Steps[0].From == request.Steps[0].To {
		return changelog.Stats{}, nil
	}
	share := &pipeline.Share{Bytes: r.held}
	if r.held == 0 {
		share, err = r.budget().Admit(ctx, r.Table.Weigh(request.Steps))
	}
	if err != nil {
		return changelog.Stats{}, err
	}
	defer share.Release()
	if request.Before {
		encode = changelog.WithSource(r.Table.Iceberg, r.progress().Exporting(), encode)
	}
	request.Memory, encode = share.Bytes, share.Watch(encode)
	return changelog.Read(ctx, r.Table.Iceberg, request, encode)
}

func requestOf(target sink.Target, batch record.Batch) changelog.Request {
	return changelog.Request{
		Steps: batch.Steps, BaseVersion: batch.BaseVersion, Shape: target.Shape,
		Resume: batch.Cursor, FirstEvent: batch.Events, KeysSuffice: batch.KeysSuffice, Before: target.Debezium(),
	}
}

// due reports whether the sink can't wait much longer for a commit.
func (r *Run) due() bool {
	expiring, expires := r.sink().(sink.Expiring)
	return expires && expiring.Due()
}

// stream writes the events of a request, as narrow leaves them, and gives keep the receipts of each flush. narrow may be nil.
func (r *Run) stream(
	ctx context.Context, target sink.Target, request changelog.Request, narrow func(*changelog.Chunk) error, keep func([]sink.Receipt) error,
) (stats changelog.Stats, err error) {
	out, err := r.sink().Writer(ctx, target)
	if err != nil {
		return stats, err
	}
	defer out.Close()
	var unflushed int64
	flush := func() error {
		receipts, err := out.Flush()
		if err != nil {
			return err
		}
		unflushed = 0
		return keep(receipts)
	}
	stats, err = r.read(ctx, request, func(chunk *changelog.Chunk) func() error {
		if narrow != nil {
			if err := narrow(chunk); err != nil {
				return func() error { return err }
			}
		}
		deliver := func() error { return nil }
		if len(chunk.Events) > 0 {
			deliver = out.Encode(chunk)
		}
		return func() error {
			r.Observer.Progress(chunk.Done)
			if err := deliver(); err != nil {
				return err
			}
			unflushed += chunk.Bytes
			if unflushed >= bytesBetweenFlushes || r.due() {
				return flush()
			}
			return nil
		}
	})
	if err == nil {
		err = flush()
	}
	return stats, err
}

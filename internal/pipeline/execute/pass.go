package execute

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/record"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

var errTooSlow = errors.New("the batch ran for longer than the sink remembers deletes")

// commitDelay is the time in which small batches gather to share one commit.
const commitDelay = 250 * time.Millisecond

// batchPass is one read of a batch and any later ones. It commits them as they end, and saves its place now and then.
type batchPass struct {
	*Run
	target      sink.Target
	newestFirst bool
	// batch is the one that is being delivered. No later one has more steps than the first.
	batch record.Batch
	later []record.Batch

	out sink.Writer
	// waiting are the finished batches that are not committed yet, and receipts are theirs.
	waiting  []written
	receipts []sink.Receipt
	// finished counts the batches that have ended, and stats the events of the present one.
	finished               int
	stats                  changelog.Stats
	started, saved, logged time.Time
	unsaved                int64
	// failed means that the sink may hold more than the cursor says.
	failed bool
}

func (p *batchPass) run(ctx context.Context) (err error) {
	p.out, err = p.sink().Writer(p.Writing, p.target)
	if err != nil {
		return err
	}
	defer p.out.Close()
	p.started, p.saved, p.logged = time.Now(), time.Now(), time.Now()
	request, several := requestOf(p.target, p.batch), len(p.later) > 0
	request.Steps = slices.Clip(request.Steps)
	for _, batch := range p.later {
		request.Steps = append(request.Steps, batch.Steps...)
	}
	request.LastPerKey = p.newestFirst
	if p.Follows || request.Steps[len(request.Steps)-1].To != p.Target || p.Result.Batches > 0 {
		request.Cache = p.Cache
	}
	size := len(p.batch.Steps)
	total, err := p.readCounting(ctx, request, func(chunk *changelog.Chunk) func() error { return p.encode(chunk, size) })
	if err == nil {
		err = p.reach(p.finished + len(p.later))
		if err == nil {
			p.stats.DuplicateKeys = total.DuplicateKeys
			err = p.finishBatch()
		}
		p.failed = err != nil
	}
	if failure := p.commitWaiting(); failure != nil {
		return failure
	}
	switch {
	case err == nil:
	case ctx.Err() != nil && !p.failed && !p.newestFirst && p.unsaved > 0:
		if err := p.savePlace(); err != nil {
			p.Log.Warn("could not save the interrupted batch", "error", err)
		}
	case ctx.Err() == nil && several && (!p.failed || errors.Is(err, sink.ErrRefused)):
		// The fault may lie in a later batch, and must not hold up those before it.
		p.oneByOne, err = true, nil
	}
	return err
}

func (p *batchPass) tooSlow() bool {
	return p.newestFirst && time.Since(p.saved) > p.sink().Traits().Reorder
}

// encode takes a chunk whose ordinal counts from the pass's first batch, which has so many steps.
func (p *batchPass) encode(chunk *changelog.Chunk, size int) func() error {
	batch := chunk.Ordinal / size
	chunk.Ordinal, chunk.Next.Step = chunk.Ordinal%size, chunk.Next.Step%size
	deliver := p.out.Encode(chunk)
	return func() error {
		if p.tooSlow() {
			return errTooSlow
		}
		err := p.reach(batch)
		if err == nil {
			err = deliver()
		}
		p.batch.Cursor, p.batch.Events = chunk.Next, p.batch.Events+int64(len(chunk.Events))
		p.stats.Add(chunk.Counts)
		p.unsaved += chunk.Bytes + 1
		if err == nil && !p.newestFirst && (p.unsaved >= bytesBetweenFlushes || time.Since(p.saved) >= p.SaveEvery || p.due()) {
			err = p.savePlace()
		}
		p.failed = err != nil
		p.Observer.Progress(chunk.Done)
		if time.Since(p.logged) >= 10*time.Second {
			p.logged = time.Now()
			p.Log.Info("batch in progress", "snapshot_id", p.batch.End().String(), "events", p.batch.Events, "percent", int(100*chunk.Done))
		}
		return err
	}
}

// reach ends the batches before one.
func (p *batchPass) reach(batch int) error {
	for ; p.finished < batch; p.finished++ {
		if err := p.finishBatch(); err != nil {
			return err
		}
		p.batch, p.later = p.later[0], p.later[1:]
		p.stats, p.started, p.saved, p.unsaved = changelog.Stats{}, time.Now(), time.Now(), 0
	}
	return nil
}

func (p *batchPass) finishBatch() error {
	receipts, err := p.out.Flush()
	if err == nil && p.tooSlow() {
		err = errTooSlow
	}
	if err != nil {
		return err
	}
	p.waiting, p.receipts = append(p.waiting, written{p.batch, p.stats, p.started}), append(p.receipts, receipts...)
	if time.Since(p.waiting[0].started) < commitDelay && !p.sink().Traits().Transactional {
		return nil
	}
	return p.commitWaiting()
}

func (p *batchPass) commitWaiting() error {
	batches, receipts := p.waiting, p.receipts
	p.waiting, p.receipts = nil, nil
	if len(batches) == 0 {
		return nil
	}
	return p.finish(p.target, receipts, batches...)
}

func (p *batchPass) savePlace() error {
	if err := p.commitWaiting(); err != nil {
		return err
	}
	receipts, err := p.out.Flush()
	if err != nil {
		return err
	}
	next := *p.progress()
	next.Pending = new(p.batch)
	p.saved, p.unsaved = time.Now(), 0
	return p.commit(p.target, sink.Commit{Receipts: receipts}, next)
}

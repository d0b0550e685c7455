package execute

import (
	"context"
	"math/bits"
	"time"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/record"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// ledger carries the knowledge that keys are distinct from one snapshot to a later one. They still are if no step
// inserted a new key, or if the sink has gained as many keys as the table has rows. Only batches that one pass reads
// from start to end are entered, so a crash, a shard or a repair just loses the knowledge. A nil ledger knows nothing.
type ledger struct {
	// at is the snapshot that the entries lead to.
	at refs.ID
	// rows and keys are the growth of the table and of the sink. counted means that the sink has reported its own.
	rows, keys int64
	counted    bool
	// unchecked is as in a changelog.Census.
	// uncounted means that the counts prove nothing, and doubtful means that keys repeat or the sink lacks one.
	unchecked, uncounted, doubtful bool
	// writer has flushed the last entry's events, or is about to.
	writer sink.Writer
}

// openLedger comes before a batch is written. Batches that the sink stages together share a ledger.
func (r *Run) openLedger(target sink.Target, batch record.Batch) {
	p, from := r.progress(), batch.Steps[0].From
	switch {
	case !target.Keyed() || p.Pending != nil || batch.Shards > 0 || batch.Restates:
		r.ledger = nil
	case r.ledger != nil && r.ledger.at == from && p.Staged != nil:
	case p.Distinct(from):
		r.ledger = &ledger{at: from, uncounted: p.Staged != nil} // the sink would count what an earlier run staged
	default:
		r.ledger = nil
	}
}

// readCounting is read, and enters what it has read in the ledger.
func (p *batchPass) readCounting(ctx context.Context, request changelog.Request, encode changelog.Encoder) (changelog.Stats, error) {
	l, from := p.ledger, request.Steps[0].From
	census := &changelog.Census{Distinct: p.progress().Distinct(from)}
	p.ledger, request.Census = nil, census
	stats, err := p.read(ctx, request, encode)
	p.searched += census.Searched
	if err == nil && l != nil && l.at == from {
		l.at, l.rows, l.writer = request.Steps[len(request.Steps)-1].To, l.rows+census.Growth, p.out
		l.unchecked, l.uncounted = l.unchecked || census.Unchecked > 0, l.uncounted || census.Uncounted
		l.doubtful = l.doubtful || stats.DuplicateKeys > 0
		p.ledger = l
	}
	return stats, err
}

// tally asks the writer what it has done, once the batch that leads to a snapshot is flushed.
func (l *ledger) tally(at refs.ID) {
	if l == nil || l.at != at {
		return
	}
	if tallier, tallies := l.writer.(sink.Tallier); tallies {
		tally := tallier.Tally()
		l.grew(tally.Grew)
		l.doubtful = l.doubtful || tally.SetAside
	}
	l.writer = nil
}

// grew is the Grew of a sink.Commit.
func (l *ledger) grew(keys int64) {
	if l != nil {
		l.keys, l.counted = keys, true
	}
}

// vouch notes in some progress that keys are distinct where it has come to, if the ledger shows that.
func (l *ledger) vouch(p *record.Progress) {
	if l != nil && l.at == p.Base() && !l.doubtful && (!l.unchecked || l.counted && !l.uncounted && l.keys >= l.rows) {
		p.DistinctAt, p.Searches = new(l.at), 0
	}
}

// checkKeys is for a run that has had to read most of the table's keys. It reads them once more, to learn whether
// later runs need to. If that brings nothing, it does so after the second such run, the fourth, and so on.
func (r *Run) checkKeys(ctx context.Context) {
	p, searched := r.progress(), r.searched
	r.searched = 0
	counter, counts := r.sink().(sink.KeyCounter)
	if !counts || searched == 0 || p.Origin != refs.None || p.Distinct(p.Checkpoint) || p.Reach() != p.Checkpoint ||
		2*searched < refs.Figure(r.Table.Iceberg.SnapshotByID(int64(p.Checkpoint)), "total-records") {
		return
	}
	if bits.OnesCount64(uint64(p.Searches+1)) > 1 {
		p.Searches++
		return
	}
	// The check can wait for another run, and this sync's next commit can't wait for others' exports.
	brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	memory, release, err := r.budget().Take(brief)
	if err != nil {
		return
	}
	defer release()
	p.Searches++
	distinct, err := r.holdsDistinctKeys(ctx, counter, memory)
	if distinct {
		p.DistinctAt = new(p.Checkpoint)
	} else if err != nil && ctx.Err() == nil {
		r.Log.Warn("could not check whether keys repeat", "error", err.Error())
	}
}

func (r *Run) holdsDistinctKeys(ctx context.Context, counter sink.KeyCounter, memory int64) (bool, error) {
	p := r.progress()
	layout, err := r.Layout(r.Table, p.Built)
	if err != nil {
		return false, err
	}
	request := changelog.Request{Steps: []changelog.Step{{From: refs.None, To: p.Checkpoint}}, Shape: layout.Shape, Memory: memory}
	rows, distinct, err := changelog.DistinctRows(ctx, r.Table.Iceberg, request)
	if !distinct {
		return false, err
	}
	keys, err := counter.CountKeys(ctx, p.Target(layout))
	return err == nil && keys == rows, err
}

package changelog

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/parallel"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/decode"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/diff"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/keys"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// compare decides which of one step's rows are events, within a share of memory.
func (r *reader) compare(ctx context.Context, step int, memory int64) ([]diff.Verdict, error) {
	change := r.steps[step]
	outcome, err := r.pair(ctx, change, memory)
	if err != nil {
		return nil, err
	}
	r.duplicates.Add(outcome.Duplicates)
	// No two rows have one row id, so such a key has no other row to look for.
	if !r.decoder.Keyed() || slices.Contains(r.decoder.Key.IDs, shape.RowID.ID) {
		return outcome.Verdicts, nil
	}
	question := keys.Question{Step: step, Change: change, Events: spansOf(outcome.Verdicts[len(change.Old):]), InAdded: true, Memory: memory}
	if r.request.CountRepeats {
		err = r.markRepeats(ctx, question, outcome.Verdicts[len(change.Old):])
	}
	if err != nil {
		return nil, err
	}
	// Rows that the step wrote were paired with the deletes already, unless they cancelled.
	question.Events = spansOf(outcome.Verdicts[:len(change.Old)])
	question.InAdded = outcome.CarriedOver || slices.ContainsFunc(change.New, func(s scan.Span) bool { return s.Narrowed })
	return r.keepSurvivors(ctx, question, outcome.Verdicts)
}

// markRepeats counts the keys that a step wrote and that have several rows after it, and marks their events.
func (r *reader) markRepeats(ctx context.Context, written keys.Question, verdicts []diff.Verdict) error {
	repeated := map[*scan.File]*roaring.Bitmap{}
	for i, v := range verdicts {
		repeated[v.File] = cmp.Or(repeated[v.File], roaring.New())
		verdicts[i].Repeated = repeated[v.File]
	}
	return r.finder.Find(ctx, written, func(live keys.Live) {
		if live.Count > 1 {
			r.repeats.Add(1)
			repeated[live.Event.File].Add(live.Event.Position)
		}
	})
}

func spansOf(verdicts []diff.Verdict) []scan.Span {
	spans := make([]scan.Span, len(verdicts))
	for i, v := range verdicts {
		spans[i] = v.Span
	}
	return spans
}

// pair cancels the carry-overs, and leaves one event for each key.
func (r *reader) pair(ctx context.Context, change scan.Change, memory int64) (_ *diff.Outcome, err error) {
	comparison, spans := diff.New(change, r.decoder.Keyed(), memory*2/3, r.request.SpillDir), change.Spans()
	defer comparison.Close()
	switch {
	case len(change.Old) > 0 && len(change.New) > 0:
		inner, cancel := context.WithCancelCause(ctx)
		var running sync.WaitGroup
		defer running.Wait()
		defer cancel(nil)
		h := hashing{decoder: r.decoder, running: &running, fail: cancel, memory: memory / 6}
		comparison.Align(h.side(inner, change.Old, 0), h.side(inner, change.New, len(change.Old)))
		err = context.Cause(inner)
	case r.decoder.Keyed() && scan.Count(spans) > 1 && !r.request.EveryRow:
		var distinct bool
		distinct, err = keys.Distinct(ctx, r.decoder, spans, memory)
		if err == nil && !distinct {
			err = r.decoder.EachKey(ctx, memory/3, spans, comparison.AddKeys())
		}
	}
	if err != nil {
		return nil, err
	}
	return comparison.Finish(ctx)
}

// hashing hashes the two sides of a step in the background.
type hashing struct {
	decoder *decode.Decoder
	running *sync.WaitGroup
	fail    context.CancelCauseFunc
	memory  int64
}

// side returns the digests of spans one by one. first is the number of the first span in the step.
func (h hashing) side(ctx context.Context, spans []scan.Span, first int) func() (diff.Digest, bool) {
	digests := func(ctx context.Context, i int, yield func(diff.Digest) error) error {
		return h.decoder.Views(ctx, spans[i], decode.NeedHashes, func(v decode.View) error {
			v.Retain()
			return yield(diff.Digest{Span: first + i, Rows: v.RowHashes(), Source: v})
		})
	}
	// The few rows of an upsert are hashed in less time than it takes to start the goroutines.
	if scan.Count(spans) <= scan.SmallRows && !slices.ContainsFunc(spans, func(s scan.Span) bool { return !h.decoder.IsAtHand(s) }) {
		var all []diff.Digest
		for i := range spans {
			if err := digests(ctx, i, func(d diff.Digest) error { all = append(all, d); return nil }); err != nil {
				h.fail(err)
			}
		}
		return func() (d diff.Digest, ok bool) {
			if len(all) > 0 {
				d, all, ok = all[0], all[1:], true
			}
			return d, ok
		}
	}
	hashed := parallel.Produce(ctx, h.running, parallel.Lookahead(), func(yield func(diff.Digest) error) error {
		return parallel.Ordered(ctx, len(spans), h.decoder.Table.Reads(h.memory, h.decoder.Whole, spans), digests, yield)
	})
	return func() (diff.Digest, bool) {
		d, ok := <-hashed.Items
		if !ok && hashed.Err != nil {
			h.fail(hashed.Err)
		}
		return d, ok
	}
}

// keepSurvivors turns the delete of a key that still has a row into an update to that row.
func (r *reader) keepSurvivors(ctx context.Context, deletes keys.Question, verdicts []diff.Verdict) ([]diff.Verdict, error) {
	spared, survivors := map[*scan.File]*roaring.Bitmap{}, map[*scan.File]*roaring.Bitmap{}
	note := func(in map[*scan.File]*roaring.Bitmap, row keys.Row) {
		if in[row.File] == nil {
			in[row.File] = roaring.New()
		}
		in[row.File].Add(row.Position)
	}
	err := r.finder.Find(ctx, deletes, func(live keys.Live) {
		note(spared, live.Event)
		note(survivors, live.Last)
		r.duplicates.Add(live.Count - 1)
	})
	for i, v := range verdicts {
		if v.Gone && spared[v.File] != nil {
			verdicts[i].Rows, verdicts[i].Replaced = roaring.AndNot(v.Positions(), spared[v.File]), roaring.And(v.Positions(), spared[v.File])
			if v.Replaced != nil {
				verdicts[i].Replaced.Or(v.Replaced)
			}
		}
	}
	var updates []scan.Span
	for f, rows := range survivors {
		updates = append(updates, scan.Span{File: f, Rows: rows})
	}
	for _, s := range scan.Tidy(updates) {
		verdicts = append(verdicts, diff.Verdict{Span: s, Updates: s.Rows.Clone()})
	}
	return verdicts, err
}

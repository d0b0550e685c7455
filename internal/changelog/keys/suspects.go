package keys

import (
	"context"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/decode"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/diff"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/rowhash"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// suspects are the keys that may have come to repeat, in a history that began with distinct keys.
// Those are the keys of which a step adds more rows than it removes.
type suspects struct {
	*history

	mu sync.Mutex
	// read counts the steps that were looked at. If full is set, the next had too many keys.
	read int
	full bool

	// keysMu is never held during a read, so that one read can't wait for another.
	keysMu sync.RWMutex
	keys   *rowhash.Table
	// since has, by each key's number, the first step that added it.
	since []int32
}

// Trust follows Expect, and promises that keys are distinct before the first step.
// Find then passes over the deletes whose key can have had no other row.
func (f *Finder) Trust() { f.suspects = &suspects{history: f.history, keys: rowhash.NewTable(0)} }

// among returns those of a question's deletes that need a search.
func (s *suspects) among(ctx context.Context, events *decode.Decoder, q Question) ([]scan.Span, error) {
	if s == nil || !slices.ContainsFunc(q.Events, func(span scan.Span) bool { return !span.KeysGone && span.Count() > 0 }) {
		return q.Events, nil
	}
	switch known, some, err := s.readUpTo(ctx, q); {
	case !known:
		return q.Events, err
	case !some:
		return nil, nil
	}
	deletes := scan.Tidy(slices.Clone(q.Events))
	found := slices.Clone(deletes)
	for i := range found {
		found[i].Rows = roaring.New()
	}
	err := events.EachKey(ctx, q.Memory, deletes, func(span int, positions []uint32, keys []rowhash.Hash) {
		s.keysMu.RLock()
		defer s.keysMu.RUnlock()
		for i, key := range keys {
			if number := s.keys.Number(key); number >= 0 && int(s.since[number]) < q.Step {
				found[span].Rows.Add(positions[i])
			}
		}
	})
	return scan.Tidy(found), err
}

// readUpTo looks at the steps before a question's. It reports whether it knows all their keys, and whether they have any.
func (s *suspects) readUpTo(ctx context.Context, q Question) (known, some bool, err error) {
	const bytesPerKey = 64
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; s.read < q.Step; s.read++ {
		if s.full {
			return false, true, nil
		}
		added, err := s.added(ctx, s.steps[s.read], q.Memory)
		s.full = err != nil || (int64(len(s.since))+scan.Count(added))*bytesPerKey > s.decoder.Table.Memory.SeenKeys()
		if s.full {
			return false, true, err
		}
		err = s.decoder.EachKey(ctx, q.Memory, added, func(_ int, _ []uint32, keys []rowhash.Hash) {
			s.keysMu.Lock()
			defer s.keysMu.Unlock()
			for _, key := range keys {
				if _, isNew := s.keys.Add(key); isNew {
					s.since = append(s.since, int32(s.read))
				}
			}
		})
		if err != nil {
			return false, true, err
		}
	}
	return true, len(s.since) > 0 && int(s.since[0]) < q.Step, nil
}

// added returns a row of each key that a step adds more often than it removes, or more rows than those.
func (s *suspects) added(ctx context.Context, step scan.Change, memory int64) ([]scan.Span, error) {
	step.Old = slices.DeleteFunc(slices.Clone(step.Old), scan.Span.IsKeysOnly) // they don't say how many rows they remove
	if len(step.Old) == 0 || len(step.New) == 0 {
		return step.New, nil
	}
	comparison := diff.New(step, true, memory*2/3, s.decoder.Table.SpillDir)
	defer comparison.Close()
	if err := s.decoder.EachKey(ctx, memory/3, step.Spans(), comparison.AddKeys()); err != nil {
		return nil, err
	}
	outcome, err := comparison.Finish(ctx)
	var added []scan.Span
	for _, verdict := range outcome.Verdicts[len(step.Old):] {
		added = append(added, verdict.Span)
	}
	return scan.Tidy(added), err
}

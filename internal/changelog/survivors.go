package changelog

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/rowhash"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/datafile"
)

// liveRows is the rows that an event's key has after its step.
type liveRows struct {
	// event is the event's span and position.
	event span
	at    uint32
	rows  int64
	// last is the file of the row that was written last, and lastAt its position.
	last   *file
	lastAt uint32
}

// keepSurvivors turns the delete of a key that still has a row into an update to that row.
func (c *comparer) keepSurvivors(ctx context.Context) error {
	o := c.outcome
	var deletes []span
	for _, v := range o.verdicts[:o.olds] {
		deletes = append(deletes, v.span)
	}
	spared, survivors := map[*file]*roaring.Bitmap{}, map[*file]*roaring.Bitmap{}
	note := func(in map[*file]*roaring.Bitmap, f *file, position uint32) {
		if in[f] == nil {
			in[f] = roaring.New()
		}
		in[f].Add(position)
	}
	// Rows that the step wrote were paired with the deletes already, unless they cancelled.
	err := c.findLive(ctx, deletes, o.carriedOver, func(s liveRows) {
		note(spared, s.event.file, s.at)
		note(survivors, s.last, s.lastAt)
		o.duplicates += s.rows - 1
	})
	for i := range o.verdicts[:o.olds] {
		if v := &o.verdicts[i]; spared[v.file] != nil {
			v.rows = roaring.AndNot(v.positions(), spared[v.file])
		}
	}
	var updates []span
	for f, rows := range survivors {
		updates = append(updates, span{file: f, rows: rows})
	}
	for _, s := range tidy(updates) {
		o.verdicts = append(o.verdicts, verdict{span: s, op: Update})
	}
	return err
}

// countRepeats counts the keys that the step wrote and that have several rows after it.
func (c *comparer) countRepeats(ctx context.Context) error {
	var written []span
	for _, v := range c.outcome.verdicts[c.outcome.olds:] {
		written = append(written, v.span)
	}
	return c.findLive(ctx, written, true, func(s liveRows) {
		if s.rows > 1 {
			c.outcome.repeats++
		}
	})
}

// findLive visits the events whose keys have rows after the step: in the files that stay and,
// if inAdded, in those that it adds. It works in rounds, with as many keys as fit in memory.
func (c *comparer) findLive(ctx context.Context, events []span, inAdded bool, visit func(liveRows)) error {
	const bytesPerKey = 192
	for _, round := range rounds(events, c.memory*2/3/bytesPerKey) {
		var added []span
		if inAdded {
			added = slices.DeleteFunc(slices.Clone(c.step.new), func(s span) bool { return s.stays })
			for i := range added {
				if added[i].narrowed {
					added[i].rows = nil
				}
			}
		}
		staying, err := c.staying(ctx, round)
		if err == nil && len(added)+len(staying) > 0 {
			err = c.findLiveRound(ctx, round, added, staying, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// staying lists the files that stay through the step, and may have another row of an event's key.
// A file whose own keys are distinct has none for its own rows, and that is far quicker to show than a search.
func (c *comparer) staying(ctx context.Context, events []span) (files []*file, err error) {
	near, alone, err := c.keyFinder.near(ctx, c.ordinal, events)
	for _, f := range near {
		if own := alone[f]; own == nil || !c.hasDistinctKeys(ctx, own) {
			files = append(files, f)
		}
	}
	return files, err
}

// hasDistinctKeys is false if it can't tell. The search that follows then meets any error again.
func (c *comparer) hasDistinctKeys(ctx context.Context, f *file) bool {
	f.checkKeys.Do(func() {
		f.distinct = c.keyFinder.cache.distinct(f, func() bool {
			if c.keysAscend(ctx, []span{{file: f}}, c.memory) {
				return true
			}
			keys := newDistinctKeys(f.Rows, c.memory*2/3)
			return keys != nil && c.scan(ctx, f, c.keyOnly.fields, nil, func(batch datafile.Batch) error {
				keys.add(c.keyOnly.hash(batch))
				return nil
			}) == nil && !keys.doubt
		})
	})
	return f.distinct
}

func (c *comparer) findLiveRound(ctx context.Context, events, added []span, staying []*file, visit func(liveRows)) error {
	var mu sync.Mutex
	count := countRows(events)
	all, wanted := make([]liveRows, 0, count), newKeyTable(count)
	err := c.eachKey(ctx, events, func(span int, keys []rowhash.Hash, positions []uint32) {
		mu.Lock()
		defer mu.Unlock()
		for i, key := range keys {
			if _, isNew := wanted.add(key); isNew { // a step has one event for each key
				all = append(all, liveRows{event: events[span], at: positions[i]})
			}
		}
	})
	if err != nil || len(all) == 0 {
		return err
	}
	live, err := c.keyFinder.find(ctx, c.ordinal, staying, wanted, c.step.old, c.memory/3)
	if err != nil {
		return err
	}
	live = append(live, added...)
	err = c.eachKey(ctx, live, func(span int, keys []rowhash.Hash, positions []uint32) {
		for i, key := range keys {
			if number := wanted.number(key); number >= 0 {
				mu.Lock()
				all[number].note(live[span].file, positions[i])
				mu.Unlock()
			}
		}
	})
	for _, s := range all {
		if s.rows > 0 {
			visit(s)
		}
	}
	return err
}

func (s *liveRows) note(f *file, position uint32) {
	if s.rows++; s.last == nil || cmp.Or(byAge(f, s.last), cmp.Compare(position, s.lastAt)) > 0 {
		s.last, s.lastAt = f, position
	}
}

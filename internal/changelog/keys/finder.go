// Package keys finds the live rows of keys, and keeps indexes of where a table's keys are.
package keys

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/lakeform/terraform-provider-iceberg/internal/format/rowhash"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// Row is one row of a file.
type Row struct {
	File     *scan.File
	Position uint32
}

// Live is the rows that an event's key has after its step.
type Live struct {
	Event Row
	Count int64
	// Last is the row that was written last.
	Last Row
}

func (l *Live) note(row Row) {
	l.Count++
	if l.Count == 1 || cmp.Or(scan.ByAge(row.File, l.Last.File), cmp.Compare(row.Position, l.Last.Position)) > 0 {
		l.Last = row
	}
}

// Question asks for the live rows of the keys of some events.
type Question struct {
	// Step is the step's place in the history, and Change its rows.
	Step   int
	Change scan.Change
	// Events have each key at most once.
	Events []scan.Span
	// InAdded has it look in the files that the step adds, as well as in those that stay.
	InAdded bool
	Memory  int64
}

// Finder answers questions about the steps of one history. It is safe for concurrent use.
type Finder struct {
	search Searcher
	// distinct maps a *scan.File to a func() bool that tells once whether its keys are distinct.
	distinct sync.Map
	// history is nil without Expect, and suspects without Trust.
	history  *history
	suspects *suspects
	searched atomic.Int64

	mu      sync.Mutex
	staying *scan.Staying
}

// NewFinder searches the files that staying names.
func NewFinder(search Searcher, staying *scan.Staying) *Finder {
	f := &Finder{search: search, staying: staying}
	f.search.read = &f.searched
	return f
}

// Searched counts the rows of staying files that it has read.
func (f *Finder) Searched() int64 { return f.searched.Load() }

// Find visits the events whose keys have live rows. It works in rounds, with as many keys as fit in memory.
func (f *Finder) Find(ctx context.Context, q Question, visit func(Live)) (err error) {
	const bytesPerKey = 192
	q.Events, err = f.suspects.among(ctx, f.search.Decoder, q)
	if err != nil {
		return err
	}
	var added []scan.Span
	for _, s := range q.Change.New {
		if s.Narrowed {
			s.Rows = nil
		}
		if q.InAdded && !s.Stays {
			added = append(added, s)
		}
	}
	for _, events := range scan.Rounds(q.Events, q.Memory*2/3/bytesPerKey) {
		q.Events = events
		near, err := f.near(ctx, q)
		if err == nil && len(added)+len(near) > 0 {
			err = f.round(ctx, q, added, near, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// near lists the files that stay through the step, and may have another row of an event's key.
// A file whose own keys are distinct has none for its own rows, and that is far quicker to show than to index it.
func (f *Finder) near(ctx context.Context, q Question) ([]*scan.File, error) {
	f.mu.Lock()
	near, selves, err := f.staying.Near(ctx, q.Step, slices.DeleteFunc(slices.Clone(q.Events), func(s scan.Span) bool { return s.KeysGone }))
	if err == nil {
		near, err = f.sweep(ctx, near, q.Memory)
	}
	f.mu.Unlock()
	return slices.DeleteFunc(near, func(file *scan.File) bool {
		return selves[file] != nil && !f.search.Cache.has(file) && f.isDistinct(ctx, selves[file], q.Memory)
	}), err
}

// isDistinct is false if it can't tell. The search that follows then meets any error again.
func (f *Finder) isDistinct(ctx context.Context, file *scan.File, memory int64) bool {
	d, whole := f.search.Decoder, scan.Span{File: file}
	check, _ := f.distinct.LoadOrStore(file, sync.OnceValue(func() bool {
		return f.search.Cache.distinct(file, func() bool {
			if ascend(ctx, d, []scan.Span{whole}, memory) {
				return true
			}
			marks := newMarks(file.Rows, memory*2/3)
			return marks != nil && d.Table.Hashes(ctx, whole, d.Key, marks.add) == nil && !marks.repeated
		})
	}))
	return check.(func() bool)()
}

func (f *Finder) round(ctx context.Context, q Question, added []scan.Span, near []*scan.File, visit func(Live)) error {
	var mu sync.Mutex
	count := scan.Count(q.Events)
	all, wanted := make([]Live, 0, count), rowhash.NewTable(count)
	err := f.search.Decoder.EachKey(ctx, q.Memory/3, q.Events, func(span int, positions []uint32, keys []rowhash.Hash) {
		mu.Lock()
		defer mu.Unlock()
		for i, key := range keys {
			_, isNew := wanted.Add(key)
			if isNew {
				all = append(all, Live{Event: Row{q.Events[span].File, positions[i]}})
			}
		}
	})
	if err != nil || len(all) == 0 {
		return err
	}
	live, err := f.inStaying(ctx, q, near, wanted)
	if err != nil {
		return err
	}
	live = append(live, added...)
	err = f.search.Decoder.EachKey(ctx, q.Memory/3, live, func(span int, positions []uint32, keys []rowhash.Hash) {
		scan.Among(wanted, func(position uint32, number int) {
			mu.Lock()
			defer mu.Unlock()
			all[number].note(Row{live[span].File, position})
		})(positions, keys)
	})
	for _, key := range all {
		if key.Count > 0 {
			visit(key)
		}
	}
	return err
}

// inStaying returns the rows of files that have a wanted key, and are live after the step.
func (f *Finder) inStaying(ctx context.Context, q Question, files []*scan.File, wanted *rowhash.Table) ([]scan.Span, error) {
	if len(files) == 0 {
		return nil, nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	gone := map[scan.FileID]*roaring.Bitmap{}
	for _, s := range q.Change.Old {
		if s.Stays {
			gone[s.File.ID()] = s.Rows
		}
	}
	d, hits := f.search.Decoder, scan.Whole(files)
	err := d.Table.EachSpan(ctx, q.Memory/3, d.Key, hits, func(ctx context.Context, i int) error {
		defer files[i].Release()
		found := roaring.New()
		err := f.search.find(ctx, scan.Span{File: files[i], Stays: true}, wanted, false, func(position uint32, _ int) { found.Add(position) })
		if rows := gone[files[i].ID()]; rows != nil {
			found.AndNot(rows)
		}
		hits[i].Rows = found
		return err
	})
	if err != nil {
		return nil, err
	}
	return f.staying.LiveAfter(ctx, q.Step, hits)
}

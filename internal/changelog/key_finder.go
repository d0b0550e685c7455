package changelog

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
)

// keyFinder searches the files that a step leaves in place for rows of given keys. It has an
// inventory of its own, which stays empty unless a batch deletes a key.
type keyFinder struct {
	mu sync.Mutex
	*inventory
	history *history
	deletes *deleteSet
	// read holds the files that are in deletes.
	read *fileSet
}

func newKeyFinder(d *decoder, h *history, cache *Cache) *keyFinder {
	files := newInventory(d, cache)
	files.keepRanges(d.keyIDs)
	return &keyFinder{inventory: files, history: h, deletes: newDeleteSet(files), read: newFileSet()}
}

// near lists the files that stay through a step, and may share a key with some spans of it.
// alone has the large ones that are listed only because a span is of them, each with that span's file.
func (k *keyFinder) near(ctx context.Context, step int, spans []span) (files []*file, alone map[*file]*file, err error) {
	spans = slices.DeleteFunc(slices.Clone(spans), func(s span) bool { return s.keysGone })
	if len(spans) == 0 || k.history.states[step] == nil {
		return nil, nil, nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.load(ctx, k.history.dataManifests(step, step+1), nil); err != nil {
		return nil, nil, err
	}
	own := make([]*file, len(spans))
	for i, s := range spans {
		own[i] = k.files[identityOf(&s.file.File)]
	}
	found, alone := newFileSet(), map[*file]*file{}
	for _, f := range k.filesOf(k.history.dataManifests(step + 1)) {
		if !f.liveAt(step) {
			continue
		}
		if slices.ContainsFunc(own, func(other *file) bool { return other != f && k.mayShareKey(f, other) }) {
			found.add(f)
		} else if i := slices.Index(own, f); i >= 0 {
			if found.add(f); f.Rows > smallRows {
				alone[f] = spans[i].file
			}
		}
	}
	return found.list, alone, nil
}

func (k *keyFinder) mayShareKey(a, b *file) bool {
	if k.apart(a, b, k.keyIDs) {
		return false
	}
	if a.SpecID != b.SpecID || a.partition == b.partition {
		return true
	}
	spec := k.specs[a.SpecID]
	for position, field := range spec.Fields() {
		x, hasX := a.partitionValue(position, field)
		y, hasY := b.partitionValue(position, field)
		if source := k.compared[field.SourceIDs[0]]; source != nil && hasX && hasY {
			if t := field.Transform.ResultType(source); !bytes.Equal(widen(t, x), widen(t, y)) {
				return false
			}
		}
	}
	return true
}

// find returns the rows of files that have a wanted key and are live after a step. gone are rows that the step removes.
func (k *keyFinder) find(ctx context.Context, step int, files []*file, wanted *keyTable, gone []span, memory int64) ([]span, error) {
	if len(files) == 0 {
		return nil, nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	goneFrom := map[identity]*roaring.Bitmap{}
	for _, s := range gone {
		if s.stays {
			goneFrom[identityOf(&s.file.File)] = s.rows
		}
	}
	hits := wholeSpans(files)
	room := k.scans(memory, k.keyOnly.fields, func(i int) *file { return files[i] })
	err := parallel(ctx, len(files), room, func(ctx context.Context, i int) error {
		defer files[i].bytes.Release()
		hits[i].rows = roaring.New()
		err := k.search(span{file: files[i], stays: true}, k.keyOnly, k.cache).find(ctx, wanted, func(position uint32, _ int) { hits[i].rows.Add(position) })
		if rows := goneFrom[identityOf(&files[i].File)]; rows != nil {
			hits[i].rows.AndNot(rows)
		}
		return err
	})
	if hits = tidy(hits); err != nil || len(hits) == 0 {
		return nil, err
	}

	unread, err := k.standing(ctx, k.history, k.read, hits)
	if err == nil {
		k.read.add(unread...)
		err = k.deletes.add(ctx, unread)
	}
	if err == nil {
		err = k.deletes.apply(ctx, hits)
	}
	for _, s := range hits {
		s.rows.AndNot(s.file.deadAt(step + 1))
	}
	return tidy(hits), err
}

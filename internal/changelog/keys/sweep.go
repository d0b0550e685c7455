package keys

import (
	"context"
	"slices"
	"sync"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/decode"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/rowhash"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// Expect promises that Find will only be asked about the deletes of the history's steps. The decoder must
// be the finder's own, since any other frees a step's files once that step is delivered.
func (f *Finder) Expect(decoder *decode.Decoder, steps []scan.Change) {
	f.history = &history{decoder: decoder, steps: steps}
}

// history is the steps that a finder will be asked about.
type history struct {
	decoder *decode.Decoder
	steps   []scan.Change

	// removed has the keys of all rows that the steps remove, and swept the files that have been searched for them.
	removed *rowhash.Table
	swept   map[*scan.File]bool
}

// sweep searches many small files for the keys of all steps at once, and rules out those that have none. Otherwise
// each step would visit each of them. It returns the files that are left. The caller holds mu.
func (f *Finder) sweep(ctx context.Context, near []*scan.File, memory int64) ([]*scan.File, error) {
	const fewFiles = 16
	h := f.history
	if h == nil || len(h.steps) == 1 || len(near) <= fewFiles {
		return near, nil
	}
	if err := h.readRemoved(ctx, memory); err != nil || h.removed == nil {
		return near, err
	}
	files := slices.DeleteFunc(slices.Clone(near), func(file *scan.File) bool { return file.Rows > scan.SmallRows || h.swept[file] })
	hit, d := make([]bool, len(files)), f.search.Decoder
	err := d.Table.EachSpan(ctx, memory/3, d.Key, scan.Whole(files), func(ctx context.Context, i int) error {
		defer files[i].Release()
		return f.search.find(ctx, scan.Span{File: files[i], Stays: true}, h.removed, false, func(uint32, int) { hit[i] = true })
	})
	if err != nil || len(files) == 0 {
		return near, err
	}
	missed := map[*scan.File]bool{}
	for i, file := range files {
		h.swept[file], missed[file] = true, !hit[i]
	}
	isMissed := func(file *scan.File) bool { return missed[file] }
	f.staying.RuleOut(isMissed)
	return slices.DeleteFunc(near, isMissed), nil
}

// readRemoved leaves removed nil if there are too many keys.
func (h *history) readRemoved(ctx context.Context, memory int64) error {
	const bytesPerKey = 64
	if h.swept != nil {
		return nil
	}
	h.swept = map[*scan.File]bool{}
	var spans []scan.Span
	for _, step := range h.steps {
		spans = append(spans, slices.DeleteFunc(slices.Clone(step.Old), func(s scan.Span) bool { return s.KeysGone })...)
	}
	if scan.Count(spans)*bytesPerKey > h.decoder.Table.Memory.SeenKeys() {
		return nil
	}
	var mu sync.Mutex
	removed := rowhash.NewTable(scan.Count(spans))
	err := h.decoder.EachKey(ctx, memory/3, spans, func(_ int, _ []uint32, keys []rowhash.Hash) {
		mu.Lock()
		defer mu.Unlock()
		for _, key := range keys {
			removed.Add(key)
		}
	})
	if err == nil {
		h.removed = removed
	}
	return err
}

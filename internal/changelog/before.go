package changelog

import (
	"context"
	"slices"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/parallel"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/decode"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/diff"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/oldrows"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/render"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/rowhash"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// renderedRows is some rows as JSON. Each ends at its entry of ends.
type renderedRows struct {
	keys []rowhash.Hash
	text []byte
	ends []int
}

// oldRows reads the rows that a step's updates replace. They lie in other files and in another order than
// the updates, so they are kept by key. The store is nil if there are none, or if the request wants none.
func (r *reader) oldRows(ctx context.Context, verdicts []diff.Verdict, memory int64) (*oldrows.Store, error) {
	var spans []scan.Span
	for _, v := range verdicts {
		if r.request.Before && v.Replaced != nil {
			spans = append(spans, scan.Span{File: v.File, Rows: v.Replaced})
		}
	}
	if len(spans) == 0 {
		return nil, nil
	}
	store, err := oldrows.New(scan.Count(spans), memory/2, r.request.SpillDir)
	if err != nil {
		return nil, err
	}
	json := render.NewConnectEncoder(r.request.Shape)
	read := func(ctx context.Context, i int, yield func(renderedRows) error) error {
		return r.decoder.Views(ctx, spans[i], decode.NeedValues, func(v decode.View) error {
			_, keys := v.Keys()
			rows, some := json.Bind(v.Columns), renderedRows{keys: slices.Clone(keys)}
			for i := range v.Len() {
				some.text = rows.AppendRow(some.text, v.Index(i))
				some.ends = append(some.ends, len(some.text))
			}
			return yield(some)
		})
	}
	err = parallel.Ordered(ctx, len(spans), r.decoder.Table.Reads(memory/2, r.decoder.Whole, spans), read, func(some renderedRows) error {
		start := 0
		for i, end := range some.ends {
			if err := store.Put(some.keys[i], some.text[start:end]); err != nil {
				return err
			}
			start = end
		}
		return nil
	})
	if err != nil {
		store.Close()
		return nil, err
	}
	return store, nil
}

// AttachBefore gives each of a chunk's updates its old row. keyOf takes the place of an event in Events.
func (c *Chunk) AttachBefore(store *oldrows.Store, keyOf func(event int) rowhash.Hash) error {
	for i, event := range c.Events {
		if event.Op != Update {
			continue
		}
		if c.Before == nil {
			c.Before = make([][]byte, c.Events[len(c.Events)-1].Row+1)
		}
		row, err := store.Get(keyOf(i))
		if err != nil {
			return err
		}
		c.Before[event.Row], c.Bytes = row, c.Bytes+int64(len(row))
	}
	return nil
}

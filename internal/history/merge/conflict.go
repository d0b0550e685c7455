package merge

import (
	"context"
	"fmt"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/render"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/datafile"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// Conflict is the keys that both sides changed differently. With no key, it is the rows to remove that the target lacks.
type Conflict struct {
	Count int64
	// Key names its columns. It is empty if there is none.
	Key []string
	// Examples are the ids of the first keys, or the start of the first rows, as JSON.
	Examples []string
}

func (c *Conflict) Error() string { return refs.Count(c.Count, "conflict") }

// List names the examples in a sentence.
func (c *Conflict) List() string {
	list := strings.Join(c.Examples, ", ")
	if more := c.Count - int64(len(c.Examples)); more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	if len(c.Key) > 0 {
		return strings.Join(c.Key, "|") + " = " + list
	}
	return list
}

func (p *pass) conflict(ctx context.Context, v *verdict) error {
	c, spans := &Conflict{Count: v.unresolved, Examples: make([]string, len(v.examples))}, []scan.Span{}
	for _, column := range p.keyed.Key {
		c.Key = append(c.Key, column.Name)
	}
	for _, at := range v.examples {
		spans = append(spans, scan.Span{File: v.sources[at.file].File, Rows: roaring.BitmapOf(at.position)})
	}
	encoder := render.NewEncoder(p.keyed, false)
	err := p.each(ctx, spans, p.row, func(i int, batch datafile.Batch) error {
		rows := encoder.Bind(batch.Columns)
		if p.Keyed() {
			c.Examples[i] = string(rows.AppendID(nil, 0))
		} else {
			c.Examples[i] = render.Excerpt(rows.AppendRow(nil, 0))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c
}

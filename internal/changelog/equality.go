package changelog

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/apache/iceberg-go"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/rowhash"
)

// applies is the specification's rule for which data files an equality delete file is about.
func (d *deleteSet) applies(by, f *file) bool {
	return by.SequenceNumber > f.SequenceNumber && (by.partition == f.partition || d.unpartitioned[by.SpecID])
}

func (d *deleteSet) mayApply(by, f *file) bool {
	return d.applies(by, f) && !d.apart(f, by, by.EqualityIDs)
}

// comparison is the equality delete files that compare the same columns, and the rows that they may hit.
type comparison struct {
	*deleteSet
	columns projection
	deletes []*file
	data    []span
}

// applyEquality reads each data file at most once for all the set's equality deletes, however many steps they came in.
func (d *deleteSet) applyEquality(ctx context.Context, data []span) error {
	byPartition, byColumns := map[partition][]span{}, map[string][]*file{}
	for _, s := range data {
		byPartition[s.file.partition] = append(byPartition[s.file.partition], s)
	}
	choose := func(deletes []*file, data []span) {
		for _, by := range deletes {
			if slices.ContainsFunc(data, func(s span) bool { return d.mayApply(by, s.file) }) {
				name := fmt.Sprint(slices.Sorted(slices.Values(by.EqualityIDs)))
				byColumns[name] = append(byColumns[name], by)
			}
		}
	}
	choose(d.global, data)
	for partition, data := range byPartition {
		choose(d.equality[partition], data)
	}
	for _, deletes := range byColumns {
		columns, err := d.equalityColumns(deletes[0])
		if err != nil {
			return err
		}
		c := &comparison{deleteSet: newDeleteSet(d.inventory), columns: columns, deletes: deletes}
		for _, by := range slices.Backward(deletes) { // the newest is the likeliest to apply
			c.addEquality(by)
		}
		c.data = slices.DeleteFunc(slices.Clone(data), func(s span) bool { return !c.mayHit(s.file) })
		if err := c.run(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (d *deleteSet) equalityColumns(by *file) (columns projection, err error) {
	if d.isKey(by.EqualityIDs) {
		return d.keyOnly, nil
	}
	for _, id := range by.EqualityIDs {
		if !slices.ContainsFunc(d.schemas(), func(schema *iceberg.Schema) bool { return columns.add(schema.Fields(), id) }) {
			return columns, ErrFile.Errorf("%s deletes rows by field %d, which no schema of the table has outside a list or map. Compact the table to be rid of it.", by.Path, id)
		}
	}
	if len(columns.fields) == 0 {
		return columns, ErrFile.Errorf("%s is an equality delete file, but its manifest names no columns. Compact the table to be rid of it.", by.Path)
	}
	return columns, nil
}

// run compares in rounds, each with as many delete rows as the budget holds.
func (c *comparison) run(ctx context.Context) error {
	const bytesPerRow = 56
	for _, by := range c.deletes {
		defer by.bytes.Release()
	}
	for _, round := range rounds(wholeSpans(c.deletes), c.memory.work()/2/bytesPerRow) {
		if err := c.round(ctx, round); err != nil {
			return err
		}
	}
	return nil
}

// deleteLink is one delete file that names a value. Those of one value form a chain.
type deleteLink struct {
	by   *file
	next int32 // an index, plus one
}

func (c *comparison) round(ctx context.Context, deletes []span) error {
	var mu sync.Mutex
	count := countRows(deletes)
	values, chains, links := newKeyTable(count), make([]int32, count), make([]deleteLink, 0, count)
	room := c.scans(c.memory.work()/2, c.columns.fields, func(i int) *file { return deletes[i].file })
	err := parallel(ctx, len(deletes), room, func(ctx context.Context, i int) error {
		return c.search(deletes[i], c.columns, c.cache).each(ctx, func(_ []uint32, keys []rowhash.Hash) {
			mu.Lock()
			defer mu.Unlock()
			for _, key := range keys {
				number, _ := values.add(key)
				links = append(links, deleteLink{deletes[i].file, chains[number]})
				chains[number] = int32(len(links))
			}
		})
	})
	if err != nil {
		return err
	}
	room = c.scans(c.memory.work()/2, c.columns.fields, func(i int) *file { return c.data[i].file })
	return parallel(ctx, len(c.data), room, func(ctx context.Context, i int) error {
		f, rows := c.data[i].file, c.search(c.data[i], c.columns, c.cache)
		rows.withRows = c.data[i].stays || c.data[i].rows == nil // what it finds is the old side of a step
		return rows.find(ctx, values, func(position uint32, number int) {
			for link := chains[number]; link > 0; link = links[link-1].next {
				if by := links[link-1].by; c.applies(by, f) {
					f.killed(by).Add(position)
				}
			}
		})
	})
}

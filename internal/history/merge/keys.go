package merge

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/format/columnar"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/datafile"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/rowhash"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/tablefile"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// keySet is the keys of some rows, and their values, by which files are ruled out unread.
type keySet struct {
	hashes *rowhash.Table
	values scan.Values
}

// query finds the rows that may have one of the keys. A nil set rules out none.
func (k *keySet) query(key scan.Columns) scan.Query {
	if k == nil {
		return scan.Query{Key: key}
	}
	return scan.Query{Key: key, Filter: k.values}
}

// bounded picks the key's columns whose bounds help. With no key, it picks a few columns whose values are short.
func (p *pass) bounded() (values scan.Values, indexes [][]int) {
	const mostWithNoKey = 4
	for _, column := range p.key.Hashed {
		field := p.key.Fields[column.Indexes[0]]
		for _, i := range column.Indexes[1:] {
			field = field.Type.(*iceberg.StructType).FieldList[i]
		}
		short := !field.Type.Equals(iceberg.PrimitiveTypes.String) && !field.Type.Equals(iceberg.PrimitiveTypes.Binary)
		// A file's bounds leave out the row ids that are inherited.
		if scan.IsOrdered(field.Type) && field.ID != datafile.RowID.ID && (p.Keyed() || short && len(values) < mostWithNoKey) {
			values, indexes = append(values, &scan.ColumnValues{Field: field}), append(indexes, column.Indexes)
		}
	}
	return values, indexes
}

// collect returns nil if the keys don't fit in memory.
func (p *pass) collect(ctx context.Context, spans []scan.Span) (*keySet, error) {
	const bytesPerKey = 32
	count := scan.Count(spans)
	if count > p.files.Memory.Decoded()/bytesPerKey {
		return nil, nil
	}
	values, indexes := p.bounded()
	const sparse = 1 << 16 // most lookups miss, which is quickest among empty slots
	set := &keySet{rowhash.NewTable(max(count, min(4*count, sparse))), values}
	var mu sync.Mutex
	err := p.each(ctx, spans, p.key, func(_ int, batch datafile.Batch) error {
		hashes := p.key.Hash(batch)
		mu.Lock()
		defer mu.Unlock()
		for _, hash := range hashes {
			set.hashes.Add(hash)
		}
		for i, column := range values {
			column.Add(singleValues(columnar.Chain(batch.Columns, indexes[i]), len(hashes)))
		}
		return nil
	})
	for _, column := range values {
		column.Seal()
	}
	return set, err
}

func singleValues(leaf tablefile.Leaf, rows int) [][]byte {
	values := make([][]byte, rows)
	for row := range values {
		if !leaf.IsNull(row) {
			values[row] = leaf.AppendValue([]byte{}, row)
		}
	}
	return values
}

func (p *pass) keysOfOwn(ctx context.Context) (*keySet, error) {
	if err := p.planOwn(ctx); err != nil || p.ownKeys != nil {
		return p.ownKeys, err
	}
	keys, err := p.collect(ctx, p.contested())
	if err == nil {
		p.ownKeys = keys
	}
	return keys, err
}

// narrow keeps the rows of spans that have one of the keys. A nil set keeps them all.
func (p *pass) narrow(ctx context.Context, spans []scan.Span, keys *keySet) ([]scan.Span, error) {
	if keys == nil {
		return spans, nil
	}
	found := slices.Clone(spans)
	for i := range found {
		found[i].Rows = roaring.New()
	}
	err := p.each(ctx, spans, p.key, func(i int, batch datafile.Batch) error {
		scan.Among(keys.hashes, func(position uint32, _ int) { found[i].Rows.Add(position) })(batch.Positions, p.key.Hash(batch))
		return nil
	})
	return scan.Tidy(found), err
}

var errFound = errors.New("a row has one of the keys")

func (p *pass) anyHas(ctx context.Context, spans []scan.Span, keys *keySet) (bool, error) {
	err := p.each(ctx, spans, p.key, func(_ int, batch datafile.Batch) error {
		if slices.ContainsFunc(p.key.Hash(batch), func(key rowhash.Hash) bool { return keys.hashes.Number(key) >= 0 }) {
			return errFound
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}

// touchesOwnKey reports whether a row with one of the source's keys may have changed between two states. It reads only keys.
func (p *pass) touchesOwnKey(ctx context.Context, from, to *table.Snapshot) (bool, error) {
	if from != nil && from.SnapshotID == to.SnapshotID {
		return false, nil
	}
	keys, err := p.keysOfOwn(ctx)
	if err != nil {
		return false, err
	}
	query := keys.query(p.key)
	query.KeysSuffice = true
	changes, err := p.changes(ctx, p.commitsBetween(from, to), query)
	var others []scan.Span
	for _, change := range changes {
		others = append(others, change.Spans()...)
	}
	if err != nil || len(others) == 0 {
		return false, err
	}
	if keys != nil {
		return p.anyHas(ctx, others, keys)
	}
	keys, err = p.collect(ctx, others)
	if keys == nil || err != nil {
		return true, err
	}
	return p.anyHas(ctx, p.contested(), keys)
}

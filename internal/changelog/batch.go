package changelog

import (
	"cmp"
	"context"
	"errors"

	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/decode"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/keys"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// Batch is a planned request. Read it once, and Close it.
type Batch struct {
	request Request
	decoder *decode.Decoder
	finder  *keys.Finder
	// ownCache is set if the request has none.
	ownCache *Cache
	// steps are those of the request's shard, from the ordinal first on.
	steps []scan.Change
	first int
}

// Files counts the data files to read, once for each step that needs them.
func (b *Batch) Files() (n int) {
	for _, step := range b.steps {
		n += len(step.Old) + len(step.New)
	}
	return n
}

// Close frees what the batch keeps on disk.
func (b *Batch) Close() {
	b.request.Census.end(b.finder)
	b.ownCache.Clear()
	b.decoder.Table.Close()
}

// Plan finds the rows that each step may change. It reads manifests and delete files,
// and data files only as far as equality deletes need.
func Plan(ctx context.Context, tbl *table.Table, request Request) (*Batch, error) {
	first, end := request.Shard.Steps(len(request.Steps))
	states, err := statesOf(tbl.Metadata(), request.Steps[first:end])
	if err == nil {
		err = checkTypes(tbl.Metadata(), states, request.Shape)
	}
	if err != nil {
		return nil, err
	}
	files := scan.Open(tbl, scan.Options{Memory: scan.Budget(request.Memory), SpillDir: request.SpillDir, RowIDs: request.Shape.ReadsRowID()})
	b := &Batch{request: request, decoder: decode.New(files, request.Shape), first: first}
	if first == end {
		return b, nil
	}
	request.Cache.begin(request.Shape, states[len(states)-1])
	history, err := files.History(ctx, states)
	if err == nil {
		b.steps, err = history.Changes(ctx, b.query(request.Cache))
	}
	if err != nil {
		b.Close()
		return nil, interrupted(ctx, err)
	}
	// Each step of a long batch may search the same files for keys.
	if request.Cache == nil && len(b.steps) > 1 {
		b.ownCache = NewCache(files.Memory.CacheRoom(), request.SpillDir)
	}
	query := b.query(cmp.Or(request.Cache, b.ownCache))
	b.finder = keys.NewFinder(query.Searcher.(keys.Searcher), history.Staying(query))
	if !request.CountRepeats {
		b.finder.Expect(decode.New(files, request.Shape), b.steps)
	}
	request.Census.begin(b)
	return b, nil
}

func (b *Batch) query(cache *Cache) scan.Query {
	search := keys.Searcher{Decoder: b.decoder}
	query := scan.Query{Key: b.decoder.Key, KeysSuffice: b.request.KeysSuffice}
	if cache != nil {
		query.Listings, search.Cache = cache.listings, cache.indexes
	}
	if filter := b.request.Shape.Filter; filter != nil {
		query.Filter = filter
	}
	if len(b.request.Steps) == 1 {
		query.Shard = b.request.Shard
	}
	query.Searcher = search
	return query
}

// interrupted reports the caller's own cancellation as that, whatever it broke.
func interrupted(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

func statesOf(metadata table.Metadata, steps []Step) ([]*table.Snapshot, error) {
	var ids []refs.ID
	for i, step := range steps {
		if i == 0 {
			ids = append(ids, step.From)
		} else if step.From != ids[i] {
			return nil, errors.New("each step of a batch must start where the one before it ends")
		}
		ids = append(ids, step.To)
	}
	states := make([]*table.Snapshot, len(ids))
	for i, id := range ids {
		states[i] = metadata.SnapshotByID(int64(id))
		if states[i] == nil && id != refs.None {
			return nil, expired(id)
		}
	}
	return states, nil
}

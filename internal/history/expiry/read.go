package expiry

import (
	"context"
	"errors"
	"io/fs"
	"sync/atomic"

	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"

	"github.com/lakeform/terraform-provider-iceberg/internal/format/manifest"
	"github.com/lakeform/terraform-provider-iceberg/internal/storage/fetch"
)

// requests is how many files are read or deleted at once.
const requests = 32

// each calls work for all items, side by side, until the first error.
func each[T any](ctx context.Context, items []T, work func(context.Context, T) error) error {
	var next atomic.Int64
	workers, ctx := errgroup.WithContext(ctx)
	for range min(requests, len(items)) {
		workers.Go(func() (err error) {
			for i := next.Add(1); i <= int64(len(items)) && err == nil; i = next.Add(1) {
				if err = context.Cause(ctx); err == nil {
					err = work(ctx, items[i-1])
				}
			}
			return err
		})
	}
	return workers.Wait()
}

// unreadable explains a failure. An expired snapshot's files may be gone, if another expiry got there first.
func unreadable(location string, err error, mayBeGone bool) error {
	if err == nil || mayBeGone && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return ErrUnreadable.Errorf("%s can't be read, so no file was deleted: %w. If the storage is failing, run again. If the file is damaged, restore it.", location, err)
}

func sizeOf(store icebergio.IO, location string) (int64, error) {
	file, err := store.Open(location)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func newStore(tbl *table.Table) *fetch.Store {
	const memory = 64 << 20
	return fetch.NewStore(tbl.FS, memory, "")
}

// eachList reads the manifest list of every one of some snapshots.
func (g *garbage) eachList(ctx context.Context, tbl *table.Table, snapshots []*table.Snapshot, visit func(*table.Snapshot, []manifest.Manifest)) error {
	store := newStore(tbl)
	defer store.Close()
	return each(ctx, snapshots, func(ctx context.Context, snapshot *table.Snapshot) (err error) {
		var manifests []manifest.Manifest
		if snapshot.ManifestList == "" {
			for _, location := range snapshot.ManifestLocations {
				manifests = append(manifests, manifest.Embedded(location))
			}
		} else {
			var data []byte
			if data, err = store.ReadAll(ctx, snapshot.ManifestList); err == nil {
				err = manifest.ReadList(data, func(m manifest.Manifest) { manifests = append(manifests, m) })
			}
		}
		if err == nil {
			g.mu.Lock()
			defer g.mu.Unlock()
			visit(snapshot, manifests)
		}
		return unreadable(snapshot.ManifestList, err, false)
	})
}

func (g *garbage) eachManifest(ctx context.Context, tbl *table.Table, manifests []manifest.Manifest, mayBeGone bool, visit func(m manifest.Manifest, size int, files []manifest.File)) error {
	store := newStore(tbl)
	defer store.Close()
	return each(ctx, manifests, func(ctx context.Context, m manifest.Manifest) error {
		var files []manifest.File
		data, err := store.ReadAll(ctx, m.Path)
		if err == nil {
			err = manifest.ReadFiles(&m, data, func(f manifest.File, _ *manifest.Stats) { files = append(files, f) })
		}
		if err == nil {
			g.mu.Lock()
			defer g.mu.Unlock()
			visit(m, len(data), files)
		}
		return unreadable(m.Path, err, mayBeGone)
	})
}

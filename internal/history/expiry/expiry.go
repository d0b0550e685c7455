// Package expiry removes the refs and snapshots that a table's retention no longer keeps, and then
// the files that nothing reaches. It never lists a folder, since tables can share one.
package expiry

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/dotted"
	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
	"github.com/lakeform/terraform-provider-iceberg/internal/base/parallel"
	"github.com/lakeform/terraform-provider-iceberg/internal/catalog/lake"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

// The faults of this package.
const (
	ErrUnreadable fault.Kind = "Can't tell which files are in use"
	ErrLeft       fault.Kind = "Expired files were not deleted"
)

// Kind is what a file holds.
type Kind string

// The kinds of file.
const (
	Data         Kind = "data"
	Deletes      Kind = "deletes"
	Manifest     Kind = "manifest"
	ManifestList Kind = "manifest-list"
	Statistics   Kind = "statistics"
)

// File is a file that only expired snapshots reach.
type File struct {
	Path  string `json:"path"`
	Kind  Kind   `json:"kind"`
	Bytes int64  `json:"bytes"`
}

// Result is what an expiry removes.
type Result struct {
	refs.Expiry
	Files []File
}

// Bytes is the size of all its files.
func (r Result) Bytes() (total int64) {
	for _, f := range r.Files {
		total += f.Bytes
	}
	return total
}

func (r Result) String() string {
	return fmt.Sprintf("%s, %s and %s of %s", refs.Count(len(r.Refs), "ref"), refs.Count(len(r.Snapshots), "snapshot"),
		refs.Count(len(r.Files), "file"), refs.Count(r.Bytes(), "byte"))
}

// Catalog is where an expiry commits.
type Catalog interface {
	Commit(context.Context, dotted.Name, lake.Decide) (*table.Table, error)
}

// DryRun returns what Run would remove, and changes nothing.
func DryRun(ctx context.Context, tbl *table.Table, now time.Time) (Result, error) {
	result, _, err := survey(ctx, tbl, now)
	return result, err
}

func survey(ctx context.Context, tbl *table.Table, now time.Time) (result Result, g *garbage, err error) {
	if result.Expiry, err = refs.View(tbl).Expired(now.UnixMilli()); err != nil {
		return result, nil, err
	}
	g = newGarbage()
	if err := g.collect(ctx, tbl, result.Snapshots); err != nil {
		return result, nil, err
	}
	err = g.spare(ctx, tbl, idsOf(result.Snapshots))
	result.Files = g.list()
	return result, g, err
}

// Run expires what is due at now. It reads all that it needs before it commits, and deletes
// no file until the commit is certain. If it is stopped, it leaves only unused files behind.
func Run(ctx context.Context, catalog Catalog, tbl *table.Table, now time.Time) (Result, error) {
	result, g, err := survey(ctx, tbl, now)
	if err != nil || len(result.Refs)+len(result.Snapshots) == 0 {
		return result, err
	}
	surveyed := idsOf(result.Snapshots)
	committed, err := catalog.Commit(ctx, tbl.Identifier(), func(current *table.Table) (change lake.Change, err error) {
		t := refs.View(current)
		if current.Metadata().TableUUID() != tbl.Metadata().TableUUID() {
			return change, lake.ErrRefused.Errorf("%s was dropped and made again during the expiry. Nothing was expired.", t.Name)
		}
		due, err := t.Expired(now.UnixMilli())
		if err != nil {
			return change, err
		}
		// A snapshot that has come due since the survey waits for the next run, which will know its files.
		due.Snapshots = slices.DeleteFunc(due.Snapshots, func(s *table.Snapshot) bool { return !surveyed[s.SnapshotID] })
		result.Refs = due.Refs
		change.Requirements, change.Updates = t.ExpiryUpdates(due)
		return change, nil
	})
	if err != nil {
		return Result{}, err
	}
	result.Snapshots = slices.DeleteFunc(result.Snapshots, func(s *table.Snapshot) bool { return committed.SnapshotByID(s.SnapshotID) != nil })
	// Writers may have committed since the survey, and a ref may have moved to a snapshot that it took for expired.
	if err := g.spare(ctx, committed, nil); err != nil {
		return Result{Expiry: result.Expiry}, ErrLeft.Errorf("The snapshots are expired, but no file was deleted. An engine's remove_orphan_files can delete them.\n\n%w", err)
	}
	result.Files = g.list()
	return result, remove(ctx, committed, result.Files)
}

func remove(ctx context.Context, tbl *table.Table, files []File) error {
	store, err := tbl.FS(ctx)
	if err != nil {
		return err
	}
	// Deletes in one folder of a local disk take turns, so the folders are mixed.
	files = slices.Clone(files)
	rand.Shuffle(len(files), func(i, j int) { files[i], files[j] = files[j], files[i] })
	var gone atomic.Int64
	var failure atomic.Pointer[error]
	err = parallel.Each(ctx, files, func(_ context.Context, f File) error {
		if err := store.Remove(f.Path); err == nil || errors.Is(err, fs.ErrNotExist) {
			gone.Add(1)
		} else { // the others are still worth deleting
			failure.CompareAndSwap(nil, new(fmt.Errorf("%s: %w", f.Path, err)))
		}
		return nil
	})
	if first := failure.Load(); first != nil {
		err = *first
	}
	if err != nil {
		return ErrLeft.Errorf("The snapshots are expired, but %d of their %d files are left. An engine's remove_orphan_files can delete them.\n\n%w", int64(len(files))-gone.Load(), len(files), err)
	}
	return nil
}

func idsOf(snapshots []*table.Snapshot) map[int64]bool {
	ids := make(map[int64]bool, len(snapshots))
	for _, snapshot := range snapshots {
		ids[snapshot.SnapshotID] = true
	}
	return ids
}

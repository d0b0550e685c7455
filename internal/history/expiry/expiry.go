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
	"github.com/lakeform/terraform-provider-iceberg/internal/history/publish"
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
	// Mended tells of refs that the catalog removed by mistake, and that were put back.
	Mended string
}

// Warnings are what a user should know of the expiry.
func (r Result) Warnings() []string {
	return slices.DeleteFunc([]string{r.Warning(), r.Mended}, func(text string) bool { return text == "" })
}

// Options say what has expired.
type Options struct {
	Now time.Time
	// NeverPublished are the branches for whose unpublished commits no history is kept.
	NeverPublished []string
}

// Due is what has expired in a table.
func (o Options) Due(t *refs.Table) (refs.Expiry, error) {
	return t.Expired(o.Now.UnixMilli(), o.NeverPublished...)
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
	Load(context.Context, dotted.Name) (*table.Table, error)
	Commit(context.Context, dotted.Name, lake.Decide) (*table.Table, error)
}

// DryRun returns what Run would remove, and changes nothing.
func DryRun(ctx context.Context, tbl *table.Table, options Options) (Result, error) {
	result, _, err := survey(ctx, tbl, options)
	return result, err
}

func survey(ctx context.Context, tbl *table.Table, options Options) (result Result, g *garbage, err error) {
	result.Expiry, err = options.Due(refs.View(tbl))
	if err != nil {
		return result, nil, err
	}
	g = newGarbage()
	err = g.collect(ctx, tbl, result.Snapshots)
	if err == nil {
		err = g.spare(ctx, tbl, idsOf(result.Snapshots))
	}
	if err != nil {
		return result, nil, ErrUnreadable.Errorf("No file was deleted. %w", err)
	}
	result.Files = g.list()
	return result, g, nil
}

// Run expires what is due. It reads all that it needs before it commits, and deletes no
// file until the commit is certain. If it is stopped, it leaves only unused files behind.
func Run(ctx context.Context, catalog Catalog, tbl *table.Table, options Options) (Result, error) {
	result, g, err := survey(ctx, tbl, options)
	if err == nil && result.AddsGuard {
		err = addGuard(ctx, catalog, tbl)
	}
	if _, updates := refs.View(tbl).ExpiryUpdates(result.Expiry); err != nil || len(updates) == 0 {
		return result, err
	}
	var decidedOn *table.Table
	surveyed := idsOf(result.Snapshots)
	committed, err := catalog.Commit(ctx, tbl.Identifier(), func(current *table.Table) (change lake.Change, err error) {
		if err := checkSame(current, tbl); err != nil {
			return change, err
		}
		t := refs.View(current)
		due, err := options.Due(t)
		if err != nil {
			return change, err
		}
		// A snapshot that has come due since the survey waits for the next run, which will know its files. So does the guard.
		if count := len(due.Snapshots); count > 0 {
			due.Snapshots = slices.DeleteFunc(due.Snapshots, func(s *table.Snapshot) bool { return !surveyed[s.SnapshotID] })
			due.Refs = slices.DeleteFunc(due.Refs, func(r refs.Ref) bool { return r.Name == refs.GuardTag && len(due.Snapshots) < count })
		}
		result.Refs, result.Kept, decidedOn = due.Refs, due.Kept, current
		change.Requirements, change.Updates = t.ExpiryUpdates(due)
		return change, nil
	})
	if err != nil {
		return Result{}, err
	}
	result.Snapshots = slices.DeleteFunc(result.Snapshots, func(s *table.Snapshot) bool { return committed.SnapshotByID(s.SnapshotID) != nil })
	result.Files = nil
	if len(result.Snapshots) == 0 {
		return result, nil
	}
	// Writers may have committed since the survey, and a ref may have moved to a snapshot that it took for expired.
	var now *table.Table
	result.Mended, err = mendRace(ctx, catalog, committed, decidedOn, result.Snapshots[0].SnapshotID)
	if err == nil {
		now, err = catalog.Load(ctx, tbl.Identifier())
	}
	if err == nil {
		err = checkSame(now, tbl)
	}
	if err == nil {
		err = g.spare(ctx, now, nil)
	}
	if err != nil {
		return result, ErrLeft.Errorf("The snapshots are expired, but no file was deleted. "+
			"An engine's remove_orphan_files can delete them.\n\n%w", err)
	}
	result.Files = g.list()
	return result, remove(ctx, now, result.Files)
}

func checkSame(current, surveyed *table.Table) error {
	if current.Metadata().TableUUID() != surveyed.Metadata().TableUUID() {
		return lake.ErrRefused.Errorf("%s was dropped and made again during the expiry. The new table was left alone.",
			dotted.Name(current.Identifier()))
	}
	return nil
}

func addGuard(ctx context.Context, catalog Catalog, tbl *table.Table) error {
	job := publish.Job{Table: tbl.Identifier(), Decide: func(t *refs.Table) (refs.Decision, error) {
		return t.Guard(), checkSame(t.Iceberg, tbl)
	}}
	_, err := job.Commit(ctx, catalog)
	return err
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
		return ErrLeft.Errorf("The snapshots are expired, but %d of their %d files are left. "+
			"An engine's remove_orphan_files can delete them.\n\n%w", int64(len(files))-gone.Load(), len(files), err)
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

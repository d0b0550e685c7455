package expiry

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/parallel"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/manifest"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

// garbage starts as the files that expired snapshots reach, and loses each that a kept snapshot reaches.
// It goes by which files are live in a manifest, never by an entry's history, which some writers get wrong.
type garbage struct {
	mu sync.Mutex
	// files are keyed by sameFile.
	files map[string]File
	// unopened are the expired snapshots' manifests, until those that are kept have been taken out.
	unopened map[string]manifest.Manifest
	// spared holds the kept manifest lists and manifests that have been seen.
	spared map[string]bool
}

func newGarbage() *garbage {
	return &garbage{files: map[string]File{}, unopened: map[string]manifest.Manifest{}, spared: map[string]bool{}}
}

// sameFile gives every spelling of a path one key: s3 or s3a, file:/ or file:///, escaped or not.
// If two different files share a key, both are kept, which is the safe side.
func sameFile(location string) string {
	if scheme, rest, found := strings.Cut(location, ":"); found && !strings.Contains(scheme, "/") {
		location = rest
	}
	if plain, err := url.PathUnescape(location); err == nil {
		location = plain
	}
	return path.Clean("/" + location)
}

func (g *garbage) add(f File) { g.files[sameFile(f.Path)] = f }

func (g *garbage) list() []File {
	return slices.SortedFunc(maps.Values(g.files), func(a, b File) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Path, b.Path)) })
}

// collect notes the expired snapshots' own files, and their manifests.
func (g *garbage) collect(ctx context.Context, tbl *table.Table, expired []*table.Snapshot) error {
	ids := idsOf(expired)
	eachStatisticsFile(tbl, func(snapshot int64, f File) {
		if ids[snapshot] {
			g.add(f)
		}
	})
	const mostAtOnce = 1024
	for some := range slices.Chunk(byLineage(expired), mostAtOnce) {
		manifests, err := changelog.Manifests(ctx, tbl, some)
		if err != nil {
			return ErrUnreadable.Errorf("No file was deleted. %w", err)
		}
		for _, m := range manifests {
			g.unopened[m.Path] = m
		}
	}
	store, err := tbl.FS(ctx)
	if err != nil {
		return err
	}
	return parallel.Each(ctx, expired, func(_ context.Context, snapshot *table.Snapshot) error {
		if snapshot.ManifestList == "" {
			return nil
		}
		size, err := sizeOf(store, snapshot.ManifestList)
		if err == nil {
			g.mu.Lock()
			defer g.mu.Unlock()
			g.add(File{snapshot.ManifestList, ManifestList, size})
		}
		return unreadable(snapshot.ManifestList, err, true)
	})
}

// byLineage orders snapshots, which come oldest first, so that a child follows its parent where it can.
func byLineage(snapshots []*table.Snapshot) (ordered []*table.Snapshot) {
	child, taken := map[int64]*table.Snapshot{}, map[*table.Snapshot]bool{}
	for _, s := range snapshots {
		if s.ParentSnapshotID != nil {
			child[*s.ParentSnapshotID] = s
		}
	}
	for _, s := range snapshots {
		for ; s != nil && !taken[s]; s = child[s.SnapshotID] {
			ordered, taken[s] = append(ordered, s), true
		}
	}
	return ordered
}

// spare takes out all that the table's snapshots reach, other than the expired ones.
func (g *garbage) spare(ctx context.Context, tbl *table.Table, expired map[int64]bool) error {
	if len(g.files)+len(g.unopened) == 0 {
		return nil
	}
	eachStatisticsFile(tbl, func(snapshot int64, f File) {
		if !expired[snapshot] {
			delete(g.files, sameFile(f.Path))
		}
	})
	kept := slices.DeleteFunc(refs.View(tbl).Snapshots(), func(s *table.Snapshot) bool { return expired[s.SnapshotID] || g.spared[s.ManifestList] })
	var inUse []manifest.Manifest
	err := g.eachList(ctx, tbl, kept, func(snapshot *table.Snapshot, manifests []manifest.Manifest) {
		g.spared[snapshot.ManifestList] = snapshot.ManifestList != ""
		delete(g.files, sameFile(snapshot.ManifestList))
		for _, m := range manifests {
			if !g.spared[m.Path] {
				m.Detach()
				g.spared[m.Path], inUse = true, append(inUse, m)
				delete(g.unopened, m.Path)
			}
		}
	})
	if err != nil {
		return err
	}
	if err := g.openExpired(ctx, tbl); err != nil {
		return err
	}
	for _, m := range inUse {
		delete(g.files, sameFile(m.Path))
	}
	// After appends alone, no data file is in question and no kept manifest has to be read.
	if !slices.ContainsFunc(slices.Collect(maps.Values(g.files)), func(f File) bool { return f.Kind == Data || f.Kind == Deletes }) {
		return nil
	}
	return g.eachManifest(ctx, tbl, inUse, false, func(_ manifest.Manifest, _ int, files []manifest.File) {
		for _, f := range files {
			delete(g.files, sameFile(f.Path))
		}
	})
}

// openExpired adds the manifests that no kept snapshot has, and their files.
func (g *garbage) openExpired(ctx context.Context, tbl *table.Table) error {
	manifests := slices.Collect(maps.Values(g.unopened))
	clear(g.unopened)
	return g.eachManifest(ctx, tbl, manifests, true, func(m manifest.Manifest, size int, files []manifest.File) {
		g.add(File{m.Path, Manifest, int64(size)})
		for _, f := range files {
			kind := Deletes
			if f.Content == iceberg.EntryContentData {
				kind = Data
			}
			g.add(File{f.Path, kind, f.Size})
		}
	})
}

func eachStatisticsFile(tbl *table.Table, visit func(snapshot int64, f File)) {
	for f := range tbl.Metadata().Statistics() {
		visit(f.SnapshotID, File{f.StatisticsPath, Statistics, f.FileSizeInBytes})
	}
	for f := range tbl.Metadata().PartitionStatistics() {
		visit(f.SnapshotID, File{f.StatisticsPath, Statistics, f.FileSizeInBytes})
	}
}

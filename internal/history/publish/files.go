package publish

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/parallel"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/manifest"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/manifestcopy"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/rowhash"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// openManifest is a manifest that has been read.
type openManifest struct {
	iceberg.ManifestFile
	header map[string][]byte
	files  []*file
}

// file is a live data or delete file.
type file struct {
	*manifest.Entry
	listedIn  *openManifest
	partition scan.Partition
}

// fileID tells files apart. One Puffin file holds several deletion vectors.
type fileID struct {
	path   string
	offset int64
}

func (f *file) id() fileID     { return fileID{f.Path, f.Offset} }
func (f *file) isData() bool   { return f.Content == iceberg.EntryContentData }
func (f *file) isVector() bool { return f.Format == iceberg.PuffinFile }

func isEmpty(m iceberg.ManifestFile) bool {
	return m.AddedDataFiles() == 0 && m.ExistingDataFiles() == 0
}

// turnover is the files that one state of a table has and another lacks. A table may list a file twice, and then has its rows twice.
type turnover = scan.Turnover[*file]

// cache holds what was read from files, which never change, by their paths.
type cache struct {
	lists     memo[[]iceberg.ManifestFile]
	manifests memo[*openManifest]
	targets   memo[[]string]
	positions memo[map[string]*roaring.Bitmap]
	keys      memo[[]rowhash.Hash]
	hits      memo[*file]
	unseen    memo[*unseenKeys]

	merging *merging
	// outputs and deletes are the files that were written, by what they hold. written has the path of every file of any attempt.
	outputs memo[[]manifest.Entry]
	deletes memo[manifestcopy.NewFile]
	written sync.Map
}

type memo[V any] struct{ values sync.Map }

func (m *memo[V]) get(key string, read func() (V, error)) (V, error) {
	if value, known := m.values.Load(key); known {
		return value.(V), nil
	}
	value, err := read()
	if err == nil {
		m.values.Store(key, value)
	}
	return value, err
}

// reader reads a table's manifests whole, so that they can be copied. Those of a stage are among them.
type reader struct {
	table *table.Table
	files *scan.Table
	cache *cache
}

// list returns a snapshot's manifests. A nil snapshot is the table before its first commit.
func (r *reader) list(ctx context.Context, snapshot *table.Snapshot) ([]iceberg.ManifestFile, error) {
	if snapshot == nil {
		return nil, nil
	}
	if snapshot.ManifestList == "" {
		return nil, ErrReplay.Errorf("Snapshot %d has no manifest list, as only the earliest writers of format version 1 made them. "+
			"Commit to the table with a newer writer, and start the branch again.", snapshot.SnapshotID)
	}
	return r.cache.lists.get(snapshot.ManifestList, func() ([]iceberg.ManifestFile, error) {
		list, err := r.files.Manifests(ctx, snapshot, func(manifest.Manifest) {})
		if err != nil {
			return nil, err
		}
		return iceberg.ReadManifestList(bytes.NewReader(list)) // with all that a new list must repeat
	})
}

func firstRowID(m iceberg.ManifestFile) int64 {
	return *cmp.Or(m.FirstRowID(), new(int64(manifest.Unknown)))
}

// cacheKey includes the first row id, since each branch gives its own to a manifest from before an upgrade.
func cacheKey(m iceberg.ManifestFile) string { return fmt.Sprint(firstRowID(m), " ", m.FilePath()) }

func describeManifest(listed iceberg.ManifestFile) *manifest.Manifest {
	return &manifest.Manifest{
		SpecID: int(listed.PartitionSpecID()), SequenceNumber: listed.SequenceNum(), AddedSnapshot: listed.SnapshotID(),
		FirstRowID: firstRowID(listed), Added: int64(listed.AddedDataFiles()), Existing: int64(listed.ExistingDataFiles()),
	}
}

func (r *reader) open(ctx context.Context, listed iceberg.ManifestFile) (*openManifest, error) {
	return r.cache.manifests.get(cacheKey(listed), func() (*openManifest, error) {
		opened := &openManifest{ManifestFile: listed}
		return opened, r.files.Decode(ctx, listed.FilePath(), func(data []byte) error {
			header, entries, err := manifest.ReadEntries(describeManifest(listed), data)
			opened.header = header
			for i := range entries {
				opened.files = append(opened.files, &file{&entries[i], opened, r.files.PartitionOf(&entries[i].File)})
			}
			return err
		})
	})
}

// filesOf lists the live files of the manifests that keep accepts, in order.
func (r *reader) filesOf(ctx context.Context, manifests []iceberg.ManifestFile, keep func(iceberg.ManifestFile) bool) ([]*file, error) {
	manifests = slices.DeleteFunc(slices.Clone(manifests), func(m iceberg.ManifestFile) bool { return isEmpty(m) || !keep(m) })
	opened, err := parallel.Map(ctx, manifests, r.open)
	if err != nil {
		return nil, err
	}
	var files []*file
	for _, m := range opened {
		files = append(files, m.files...)
	}
	return files, nil
}

// diff compares the live files of two snapshots, and opens no manifest that they share.
// It does not go by an entry's status, which some writers get wrong.
func (r *reader) diff(ctx context.Context, from, to *table.Snapshot) (change turnover, err error) {
	lists, err := parallel.Map(ctx, []*table.Snapshot{from, to}, r.list)
	if err != nil {
		return change, err
	}
	sides, err := parallel.Map(ctx, []int{0, 1}, func(ctx context.Context, side int) ([]*file, error) {
		shared := setOf(lists[1-side], iceberg.ManifestFile.FilePath)
		return r.filesOf(ctx, lists[side], func(m iceberg.ManifestFile) bool { return !shared[m.FilePath()] })
	})
	if err != nil {
		return change, err
	}
	return scan.Difference(sides[0], sides[1], (*file).id), nil
}

// idsOf counts the entries of each file.
func idsOf(files []*file) map[fileID]int {
	counts := make(map[fileID]int, len(files))
	for _, f := range files {
		counts[f.id()]++
	}
	return counts
}

func (r *reader) parentOf(snapshot *table.Snapshot) (*table.Snapshot, error) {
	if snapshot.ParentSnapshotID == nil {
		return nil, nil
	}
	if parent := r.table.SnapshotByID(*snapshot.ParentSnapshotID); parent != nil {
		return parent, nil
	}
	return nil, parentExpired(snapshot)
}

func parentExpired(snapshot *table.Snapshot) error {
	return ErrReplay.Errorf("The snapshot that snapshot %d was written on has expired. "+
		"Without it only an append can be published or reverted. "+
		"To publish, start the branch again and repeat its writes. Keep snapshots for as long as you may need to do either.", snapshot.SnapshotID)
}

// changeOf is what one commit did.
func (r *reader) changeOf(ctx context.Context, snapshot *table.Snapshot) (change turnover, err error) {
	parent, err := r.parentOf(snapshot)
	if err == nil {
		return r.diff(ctx, parent, snapshot)
	}
	if operation(snapshot) != table.OpAppend {
		return change, err
	}
	change.Added, err = r.appendedBy(ctx, snapshot)
	return change, err
}

// appendedBy needs no parent, since an append's own manifests show all that it did.
func (r *reader) appendedBy(ctx context.Context, snapshot *table.Snapshot) ([]*file, error) {
	manifests, err := r.list(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	files, err := r.filesOf(ctx, manifests, func(m iceberg.ManifestFile) bool { return m.SnapshotID() == snapshot.SnapshotID })
	return slices.DeleteFunc(files, func(f *file) bool { return !f.Added || f.SnapshotID != snapshot.SnapshotID }), err
}

// find returns up to so many live entries of each wanted file, as manifests list them.
// The manifests that were read already nearly always hold them all, so the rest stay closed.
func (r *reader) find(ctx context.Context, manifests []iceberg.ManifestFile, wanted map[fileID]int) (live []*file, err error) {
	atHand := map[string]bool{}
	for _, m := range manifests {
		_, read := r.cache.manifests.values.Load(cacheKey(m))
		atHand[m.FilePath()] = read || r.files.Staged[m.FilePath()] != nil
	}
	missing := maps.Clone(wanted)
	for _, near := range []bool{true, false} {
		if len(missing) == 0 {
			break
		}
		found, err := r.filesOf(ctx, manifests, func(m iceberg.ManifestFile) bool { return atHand[m.FilePath()] == near })
		if err != nil {
			return nil, err
		}
		for _, f := range found {
			if missing[f.id()] > 0 {
				live = append(live, f)
				missing[f.id()]--
			}
		}
		maps.DeleteFunc(missing, func(_ fileID, count int) bool { return count == 0 })
	}
	return live, nil
}

func operation(snapshot *table.Snapshot) table.Operation {
	if snapshot.Summary == nil {
		return ""
	}
	return snapshot.Summary.Operation
}

func setOf[T any, K comparable](items []T, key func(T) K) map[K]bool {
	set := make(map[K]bool, len(items))
	for _, item := range items {
		set[key(item)] = true
	}
	return set
}

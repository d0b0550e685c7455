package scan

import (
	"context"
	"slices"
	"sync"

	"github.com/apache/iceberg-go"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/parallel"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/datafile"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/manifest"
)

// Filter reports false only if no row within some ranges is wanted. A lookup reports false if it knows no range.
type Filter interface {
	MayMatch(ofField func(id int) (manifest.Range, bool)) bool
	MayMatchPartitions(spec iceberg.PartitionSpec, ofPartitionField func(position int) (manifest.Range, bool)) bool
}

// inventory is the files of the manifests that were opened so far.
type inventory struct {
	table   *Table
	history *History
	query   Query
	// compared are the columns whose ranges a data file keeps.
	compared map[int]iceberg.Type

	mu    sync.Mutex
	files map[FileID]*File
	// opened holds the files that were kept of each manifest.
	opened map[*listed][]*File
}

func newInventory(h *History, query Query) *inventory {
	if query.Searcher == nil {
		query.Searcher = h.table
	}
	return &inventory{
		table: h.table, history: h, query: query,
		compared: map[int]iceberg.Type{}, files: map[FileID]*File{}, opened: map[*listed][]*File{},
	}
}

// load opens manifests that are not open yet, and keeps the files that wanted accepts.
// It also keeps files that are known already, so that it knows every state that has them.
func (v *inventory) load(ctx context.Context, manifests []*listed, wanted func(*File) bool) error {
	visitor := func(m *listed) func(manifest.File, *manifest.Stats) {
		return func(entry manifest.File, stats *manifest.Stats) {
			if f := v.describe(entry, stats); m.Deletes || v.mayMatchFile(f, stats) {
				v.note(m, f, wanted == nil || wanted(f))
			}
		}
	}
	var closed []*listed
	for _, m := range manifests {
		if _, open := v.opened[m]; open || !v.mayMatchManifest(m) {
			continue
		}
		v.opened[m] = nil
		if !v.query.Listings.recall(m, visitor(m)) {
			closed = append(closed, m)
		}
	}
	return parallel.Run(ctx, len(closed), v.table.Requests(), func(ctx context.Context, i int) error {
		m := closed[i]
		return v.table.Decode(ctx, m.Path, func(data []byte) error { return v.query.Listings.readFiles(m, data, visitor(m)) })
	})
}

func (v *inventory) describe(entry manifest.File, stats *manifest.Stats) *File {
	f := &File{File: entry, partition: v.table.PartitionOf(&entry)}
	if v.table.RowIDs {
		f.holdsRowIDs = !stats.Range(datafile.RowID.ID).MayHaveNull
	} else {
		f.FirstRowID = manifest.Unknown
	}
	keep := func(fieldID int) {
		if f.ranges == nil {
			f.ranges = map[int]manifest.Range{}
		}
		f.ranges[fieldID] = stats.Range(fieldID)
	}
	switch entry.Content {
	case iceberg.EntryContentPosDeletes:
		keep(pathFieldID)
	case iceberg.EntryContentEqDeletes:
		for _, id := range entry.EqualityIDs {
			keep(id)
		}
	case iceberg.EntryContentData:
		for id := range v.compared {
			keep(id)
		}
	}
	return f
}

func (v *inventory) note(m *listed, f *File, wanted bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	known := v.files[f.ID()]
	if known == nil {
		if !wanted {
			return
		}
		known, f.bytes = f, v.table.store.File(f.Path, f.Size)
		v.files[f.ID()] = f
	}
	known.holders = append(known.holders, m)
	v.opened[m] = append(v.opened[m], known)
}

func (v *inventory) filesOf(manifests []*listed) (files []*File) {
	for _, m := range manifests {
		files = append(files, v.opened[m]...)
	}
	return files
}

// keepRanges makes the data files that are loaded from now on keep the bounds of these columns.
func (v *inventory) keepRanges(fieldIDs []int) {
	for _, id := range fieldIDs {
		if v.compared[id] == nil {
			v.compared[id] = v.table.typeOf(id)
		}
	}
}

// apart reports whether the statistics of two files show that their rows differ in one of the columns.
func (v *inventory) apart(a, b *File, fieldIDs []int) bool {
	return slices.ContainsFunc(fieldIDs, func(id int) bool {
		x, known := a.ranges[id]
		y, t := b.ranges[id], v.compared[id]
		return known && (!x.MayHaveNull || !y.MayHaveNull) && (above(t, x.Lower, y.Upper) || above(t, y.Lower, x.Upper))
	})
}

func (v *inventory) mayMatchManifest(m *listed) bool {
	spec, known := v.table.specs[m.SpecID]
	if v.query.Filter == nil || m.Deletes || !known {
		return true
	}
	ranges := m.Partitions()
	return len(ranges) != spec.NumFields() ||
		v.query.Filter.MayMatchPartitions(spec, func(position int) (manifest.Range, bool) { return ranges[position], true })
}

func (v *inventory) mayMatchFile(f *File, stats *manifest.Stats) bool {
	if v.query.Paths != nil && !v.query.Paths[f.Path] {
		return false
	}
	if v.query.Filter == nil {
		return true
	}
	spec := v.table.specs[f.SpecID]
	return v.query.Filter.MayMatch(func(fieldID int) (manifest.Range, bool) { return stats.Range(fieldID), true }) &&
		v.query.Filter.MayMatchPartitions(spec, func(position int) (manifest.Range, bool) {
			value, ok := f.partitionValue(position, spec.Field(position))
			return manifest.Range{Lower: value, Upper: value, MayHaveNull: value == nil, AllNull: value == nil, MayHaveNaN: true}, ok
		})
}

// turnoverOf compares the data files, or the delete files, of a step's manifests. An entry's
// status and snapshot id are never trusted, since some writers get them wrong.
func (v *inventory) turnoverOf(manifests Turnover[*listed], deletes bool) Turnover[*File] {
	filesOf := func(manifests []*listed) []*File {
		return v.filesOf(slices.DeleteFunc(slices.Clone(manifests), func(m *listed) bool { return m.Deletes != deletes }))
	}
	return Difference(filesOf(manifests.Removed), filesOf(manifests.Added), itself)
}

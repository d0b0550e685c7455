package publish

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/puffin"
	"github.com/apache/iceberg-go/table/dv"
	"github.com/google/uuid"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/parallel"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/manifest"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/manifestcopy"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// Format version 3 takes no new file of position deletes. One that a branch wrote before the upgrade is replayed as deletion vectors.

func (f *file) isPositionFile() bool {
	return f.Content == iceberg.EntryContentPosDeletes && !f.isVector()
}

// withVectors puts vectors in the place of a change's position deletes, and removes those that the change outdates.
func (s *stage) withVectors(ctx context.Context, change turnover) (turnover, error) {
	if s.table.Metadata().Version() < 3 || len(s.vectors) == 0 && !slices.ContainsFunc(change.Added, (*file).isPositionFile) {
		return change, nil
	}
	touched, err := s.touchedBy(ctx, change)
	if err != nil {
		return change, err
	}
	for path := range touched {
		if outdated := s.vectors[path]; outdated != nil {
			change.Removed = append(change.Removed, outdated)
			delete(s.vectors, path)
		}
	}
	// A vector needs only the path and the partition of its data file, and the delete file has both.
	targets := map[string]*file{}
	for _, f := range change.Added {
		if !f.isPositionFile() {
			continue
		}
		s.substituted[f.Path], s.converted = true, append(s.converted, f)
		paths, err := s.targetsOf(ctx, f)
		if err != nil {
			return change, err
		}
		for _, path := range paths {
			targets[path] = f.addedAgain()
			targets[path].Path = path
		}
	}
	change.Added = slices.DeleteFunc(slices.Clone(change.Added), (*file).isPositionFile)
	positions, err := s.deletedPositions(ctx, slices.Collect(maps.Values(targets)))
	if err != nil {
		return change, err
	}
	vectors, err := s.writeVectors(positions)
	for _, vector := range vectors {
		s.vectors[vector.Referenced], s.substituted[vector.Path] = vector, true
	}
	change.Added = append(change.Added, vectors...)
	return change, err
}

// positionDeletesNear lists the head's position deletes and vectors that may be about some data files.
func (s *stage) positionDeletesNear(ctx context.Context, data []*file) ([]*file, error) {
	if len(data) == 0 {
		return nil, nil
	}
	live, err := s.filesOf(ctx, s.manifests, isDeletes)
	paths := setOf(data, func(f *file) string { return f.Path })
	partitions := setOf(data, func(f *file) scan.Partition { return f.partition })
	return slices.DeleteFunc(ofContent(live, iceberg.EntryContentPosDeletes), func(f *file) bool {
		if f.Referenced != "" {
			return !paths[f.Referenced]
		}
		return len(f.Partition) > 0 && !partitions[f.partition]
	}), err
}

// deletedPositions gathers all position deletes of some data files, since a vector takes the place of the older ones.
func (s *stage) deletedPositions(ctx context.Context, targets []*file) (map[*file]*roaring.Bitmap, error) {
	near, err := s.positionDeletesNear(ctx, targets)
	if err != nil {
		return nil, err
	}
	positions, byPath := map[*file]*roaring.Bitmap{}, map[string]*file{}
	for _, f := range targets {
		positions[f], byPath[f.Path] = roaring.New(), f
	}
	deletes := slices.Concat(near, s.converted)
	found, err := parallel.Map(ctx, deletes, func(ctx context.Context, f *file) (map[string]*roaring.Bitmap, error) {
		about, err := s.targetsOf(ctx, f)
		if err != nil || s.files.Staged[f.Path] != nil || !slices.ContainsFunc(about, func(path string) bool { return byPath[path] != nil }) {
			return nil, err // a staged vector repeats deletes that are here too
		}
		return s.cache.positions.get(fmt.Sprint(f.id()), func() (map[string]*roaring.Bitmap, error) { return s.deletedBy(ctx, f) })
	})
	for i, hits := range found {
		for path, rows := range hits {
			if f := byPath[path]; f != nil && f.SequenceNumber <= deletes[i].SequenceNumber {
				positions[f].Or(rows)
			}
		}
	}
	return positions, err
}

// writeVectors stages one Puffin file, with a vector for each data file.
func (s *stage) writeVectors(positions map[*file]*roaring.Bitmap) ([]*file, error) {
	if len(positions) == 0 {
		return nil, nil
	}
	var content bytes.Buffer
	out, err := puffin.NewWriter(&content)
	if err != nil {
		return nil, err
	}
	path := s.newPath("data", uuid.NewString()+"-deletes.puffin")
	targets := slices.SortedFunc(maps.Keys(positions), func(a, b *file) int { return cmp.Compare(a.Path, b.Path) })
	written := make([]manifestcopy.NewFile, len(targets))
	for i, target := range targets {
		vector := dv.NewRoaringPositionBitmap()
		for position := range roaring.Values(positions[target]) {
			vector.Set(uint64(position))
		}
		blob, err := dv.SerializeDV(vector)
		if err != nil {
			return nil, err
		}
		count := vector.Cardinality()
		placed, err := out.AddBlob(puffin.BlobMetadataInput{
			Type: puffin.BlobTypeDeletionVector, SnapshotID: -1, SequenceNumber: -1, Fields: []int32{},
			Properties: map[string]string{"referenced-data-file": target.Path, "cardinality": strconv.FormatInt(count, 10)},
		}, blob)
		if err != nil {
			return nil, err
		}
		written[i].File = manifest.File{
			Path: path, Format: iceberg.PuffinFile, Content: iceberg.EntryContentPosDeletes, Rows: count,
			Referenced: target.Path, Offset: placed.Offset, Length: placed.Length,
		}
	}
	if err := out.Finish(); err != nil {
		return nil, err
	}
	s.files.Staged[path] = content.Bytes()
	for i := range written {
		written[i].Size = int64(content.Len())
	}
	return s.deletesBeside(targets, written)
}

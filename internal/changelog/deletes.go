package changelog

import (
	"bytes"
	"context"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table/dv"

	"github.com/lakeform/terraform-provider-iceberg/internal/format/datafile"
	"github.com/lakeform/terraform-provider-iceberg/internal/storage/fetch"
)

// The columns of a position delete file.
var (
	pathField      = iceberg.NestedField{ID: 2147483546, Name: "file_path", Type: iceberg.PrimitiveTypes.String}
	positionField  = iceberg.NestedField{ID: 2147483545, Name: "pos", Type: iceberg.PrimitiveTypes.Int64}
	positionFields = []iceberg.NestedField{pathField, positionField}
)

// deleteSet is some delete files, ready to be applied.
type deleteSet struct {
	*inventory
	// positions holds what position deletes and vectors say, by data file path.
	positions map[string][]hit
	// paths counts the data files that each of them names.
	paths map[*file]int
	// equality holds equality delete files by partition, and global those that apply to all.
	equality map[partition][]*file
	global   []*file
}

type hit struct {
	by   *file
	rows *roaring.Bitmap
}

func newDeleteSet(files *inventory) *deleteSet {
	return &deleteSet{inventory: files, positions: map[string][]hit{}, paths: map[*file]int{}, equality: map[partition][]*file{}}
}

// add reads position deletes and vectors, and notes equality deletes.
func (d *deleteSet) add(ctx context.Context, files []*file) error {
	var positional []*file
	puffins := map[string]*fetch.File{} // one holds many vectors, and is fetched once
	for _, f := range files {
		if f.Content != iceberg.EntryContentPosDeletes {
			d.addEquality(f)
			continue
		}
		if puffins[f.Path] == nil {
			puffins[f.Path] = f.bytes
			defer f.bytes.Release()
		}
		f.bytes, positional = puffins[f.Path], append(positional, f)
	}
	found := make([]map[string]*roaring.Bitmap, len(positional))
	room := d.scans(d.memory.work(), positionFields, func(i int) *file { return positional[i] })
	err := parallel(ctx, len(positional), room, func(ctx context.Context, i int) (err error) {
		if positional[i].Format == iceberg.PuffinFile {
			found[i], err = d.readVector(ctx, positional[i])
		} else {
			found[i], err = d.readPositions(ctx, positional[i])
		}
		return err
	})
	for i, byPath := range found {
		d.paths[positional[i]] = len(byPath)
		for path, rows := range byPath {
			d.positions[path] = append(d.positions[path], hit{positional[i], rows})
		}
	}
	return err
}

func (d *deleteSet) addEquality(f *file) {
	if d.unpartitioned[f.SpecID] {
		d.global = append(d.global, f)
	} else {
		d.equality[f.partition] = append(d.equality[f.partition], f)
	}
}

func (d *deleteSet) readPositions(ctx context.Context, f *file) (map[string]*roaring.Bitmap, error) {
	byPath := map[string]*roaring.Bitmap{}
	return byPath, d.scan(ctx, f, positionFields, nil, func(batch datafile.Batch) error {
		paths, positions := batch.Columns[0].(*array.Binary), batch.Columns[1].(*array.Int64)
		if paths.NullN()+positions.NullN() > 0 {
			return ErrFile.Errorf("%s is a position delete file, but some of its rows lack file_path or pos. Restore it.", f.Path)
		}
		var rows *roaring.Bitmap
		for i, position := range positions.Int64Values() {
			if path := paths.Value(i); i == 0 || !bytes.Equal(path, paths.Value(i-1)) {
				if rows = byPath[string(path)]; rows == nil {
					rows = roaring.New()
					byPath[string(path)] = rows
				}
			}
			if position >= 0 && position <= math.MaxUint32 {
				rows.Add(uint32(position))
			}
		}
		return nil
	})
}

func (d *deleteSet) readVector(ctx context.Context, f *file) (map[string]*roaring.Bitmap, error) {
	content, err := d.open(ctx, f)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	if f.Offset < 0 || f.Length <= 0 || f.Length > content.Size()-f.Offset {
		return nil, ErrFile.Errorf("%s is too short for the deletion vector that its manifest names. Restore it.", f.Path)
	}
	blob := make([]byte, f.Length)
	if n, err := content.ReadAt(blob, f.Offset); n < len(blob) {
		return nil, unreadable(ctx, f.Path, err)
	}
	vector, err := dv.DeserializeDV(blob, f.Rows)
	if err != nil {
		return nil, unreadable(ctx, f.Path, err)
	}
	rows := roaring.New()
	for position := range vector.Positions() {
		if position <= math.MaxUint32 {
			rows.Add(uint32(position))
		}
	}
	rows.RunOptimize()
	return map[string]*roaring.Bitmap{f.Referenced: rows}, nil
}

// mayHit reports whether any delete file of the set may apply to a data file.
func (d *deleteSet) mayHit(f *file) bool {
	applies := func(by *file) bool { return d.mayApply(by, f) }
	return len(d.positions[f.Path]) > 0 || slices.ContainsFunc(d.global, applies) || slices.ContainsFunc(d.equality[f.partition], applies)
}

// confined reports whether some of the set's files name nothing but positions in the given data files.
func (d *deleteSet) confined(deletes, data []*file) bool {
	named := map[*file]int{}
	for _, f := range data {
		for _, h := range d.positions[f.Path] {
			named[h.by]++
		}
	}
	return !slices.ContainsFunc(deletes, func(by *file) bool {
		return by.Content != iceberg.EntryContentPosDeletes || named[by] != d.paths[by]
	})
}

// apply fills in the kills of data files, for the rows of their spans at least.
func (d *deleteSet) apply(ctx context.Context, data []span) error {
	for _, s := range data {
		f := s.file
		for _, h := range d.positions[f.Path] {
			if f.SequenceNumber <= h.by.SequenceNumber {
				h.rows.RemoveRange(uint64(f.Rows), math.MaxUint32+1)
				f.killed(h.by).Or(h.rows)
			}
		}
	}
	return d.applyEquality(ctx, data)
}

// applyStanding applies the delete files of every state, but for those in done, to the rows of data.
func (v *inventory) applyStanding(ctx context.Context, h *history, done *fileSet, data []span) error {
	standing, err := v.standing(ctx, h, done, data)
	if err != nil {
		return err
	}
	deletes := newDeleteSet(v)
	if err := deletes.add(ctx, standing); err != nil {
		return err
	}
	return deletes.apply(ctx, data)
}

// standing lists the delete files that may concern data and are not in done.
func (v *inventory) standing(ctx context.Context, h *history, done *fileSet, data []span) ([]*file, error) {
	oldest := int64(math.MaxInt64)
	for _, s := range data {
		oldest = min(oldest, s.file.SequenceNumber)
	}
	// A manifest is no older than its files, so an older one holds nothing that applies.
	manifests := slices.DeleteFunc(slices.Clone(h.all), func(m *listed) bool { return !m.Deletes || m.SequenceNumber < oldest })
	if err := v.load(ctx, manifests, nil); err != nil {
		return nil, err
	}
	found := newFileSet()
	found.add(slices.DeleteFunc(v.filesOf(manifests), func(f *file) bool { return done.has[f] })...)
	return concerning(found.list, data), nil
}

func (f *file) killed(by *file) *roaring.Bitmap {
	if f.kills == nil {
		f.kills = map[*file]*roaring.Bitmap{}
	}
	if f.kills[by] == nil {
		f.kills[by] = roaring.New()
	}
	return f.kills[by]
}

// concerning drops the position deletes that can't be about any of the data files, so they aren't read.
func concerning(deletes []*file, data []span) []*file {
	paths, partitions := make([]string, len(data)), map[partition]bool{}
	for i, s := range data {
		paths[i], partitions[s.file.partition] = s.file.Path, true
	}
	slices.Sort(paths)
	return slices.DeleteFunc(deletes, func(f *file) bool {
		if f.Content != iceberg.EntryContentPosDeletes {
			return false
		}
		lower, upper := string(f.ranges[pathField.ID].Lower), string(f.ranges[pathField.ID].Upper)
		if f.Referenced != "" {
			lower, upper = f.Referenced, f.Referenced
		}
		if upper == "" {
			return f.partition.values != "" && !partitions[f.partition]
		}
		first, _ := slices.BinarySearch(paths, lower)
		return first == len(paths) || paths[first] > upper
	})
}

package publish

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/parallel"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/datafile"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/manifest"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/manifestcopy"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/tablefile"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// copyTask is rows that one task writes to new data files.
type copyTask struct {
	spans []scan.Span
	// changed rows get the age of the new snapshot, and a new id if theirs is among taken.
	changed bool
	taken   *roaring64.Bitmap
}

// tasksOf rewrites each file by itself, which keeps its order and its narrow bounds. Added rows of one partition share files.
func tasksOf(a *arrangement) (tasks []copyTask) {
	const mostRows = 4 << 20
	for _, rows := range a.kept {
		tasks = append(tasks, copyTask{spans: []scan.Span{rows}})
	}
	byPartition := map[scan.Partition][]scan.Span{}
	for _, rows := range a.fresh {
		byPartition[rows.File.Place()] = append(byPartition[rows.File.Place()], rows)
	}
	for _, spans := range byPartition {
		for _, round := range scan.Rounds(spans, mostRows) {
			tasks = append(tasks, copyTask{round, true, a.TakenIDs})
		}
	}
	return tasks
}

// fingerprint is equal for tasks that would write the same files.
func (s *stage) fingerprint(task copyTask) string {
	metadata, sum := s.table.Metadata(), sha256.New()
	fmt.Fprintln(sum, metadata.Version(), metadata.CurrentSchema().ID, metadata.DefaultPartitionSpec(), task.changed, task.taken)
	for _, rows := range task.spans {
		fmt.Fprintln(sum, rows.File.ID(), rowsText(rows.Positions()))
	}
	return string(sum.Sum(nil))
}

func rowsText(rows *roaring.Bitmap) string {
	text, _ := rows.ToBase64() // it writes to memory
	return text
}

// writeRows writes the data files of an arrangement, and keeps those of an earlier attempt that are still right.
func (s *stage) writeRows(ctx context.Context, a *arrangement) (files []*file, err error) {
	tasks := tasksOf(a)
	if len(tasks) == 0 {
		return nil, nil
	}
	layout, err := tablefile.NewLayout(s.table.Metadata())
	if err != nil {
		return nil, ErrWrite.Errorf("Rows of %s must be written anew, and %w. Nothing was changed. "+
			"Make this change with an engine that can write the table.", s.refs.Name, err)
	}
	if s.purpose == toCheck {
		return nil, nil
	}
	written := make([][]manifest.Entry, len(tasks))
	cores := parallel.Quota{Bytes: s.files.Memory.Work(), Tasks: runtime.GOMAXPROCS(0) + 1, Need: func(int) int64 { return taskBytes }}
	err = parallel.Run(ctx, len(tasks), cores, func(ctx context.Context, i int) (err error) {
		written[i], err = s.cache.outputs.get(s.fingerprint(tasks[i]), func() ([]manifest.Entry, error) {
			c := &copier{stage: s, layout: layout, copyTask: tasks[i], open: map[tablefile.Partition]*output{}}
			return c.run(ctx)
		})
		return err
	})
	if errors.Is(err, datafile.ErrShredded) {
		return nil, ErrWrite.Errorf("Rows of %s must be written anew, and a shredded variant can't be copied. Nothing was changed. "+
			"Make this change with an engine that can write the table.\n\n%s", s.refs.Name, err.Error())
	}
	if err != nil {
		return nil, err
	}
	entries, version := slices.Concat(written...), s.table.Metadata().Version()
	listed := &openManifest{ManifestFile: newListing(version, int32(layout.SpecID), iceberg.ManifestContentData, layout.Summarize(entries))}
	listed.header, err = manifestcopy.Header(version, layout.Header)
	for i := range entries {
		files = append(files, &file{&entries[i], listed, s.files.PartitionOf(&entries[i].File)})
	}
	return files, err
}

const (
	// taskBytes is a row group that is being written, and the pages that are being read.
	taskBytes = 64 << 20
	// mostOpen is the files that a task writes at once. Rows of other partitions wait for another read.
	mostOpen = 16
)

// copier carries out a task.
type copier struct {
	*stage
	copyTask
	layout *tablefile.Layout
	open   map[tablefile.Partition]*output
	done   []manifest.Entry
}

// output is a data file that is being written.
type output struct {
	*tablefile.Writer
	path string
	to   io.WriteCloser
	part *tablefile.Part
}

func (c *copier) run(ctx context.Context) (_ []manifest.Entry, err error) {
	defer func() {
		for _, out := range c.open {
			_ = out.to.Close() // the task has failed
		}
	}()
	for spans := slices.Clone(c.spans); len(spans) > 0; spans = scan.Tidy(spans) {
		for i, rows := range spans {
			spans[i].Rows, err = c.copy(ctx, rows)
			if err != nil {
				return nil, err
			}
		}
		for _, partition := range slices.Collect(maps.Keys(c.open)) {
			if err := c.finish(ctx, partition); err != nil {
				return nil, err
			}
		}
	}
	return c.done, nil
}

// copy writes the rows of a span, and returns those that must wait.
func (c *copier) copy(ctx context.Context, rows scan.Span) (*roaring.Bitmap, error) {
	rows.File = c.files.File(rows.File.File)
	defer rows.File.Release()
	columns, waiting := scan.Columns{Fields: c.layout.Fields}, roaring.New()
	if c.files.RowIDs {
		columns.Fields = slices.Concat(columns.Fields, tablefile.Lineage)
	}
	return waiting, c.files.Read(ctx, rows, columns, func(batch datafile.Batch) error {
		if c.files.RowIDs {
			c.setLineage(batch.Columns[len(c.layout.Fields):], rows.File)
		}
		parts, err := c.layout.Split(batch.Columns, len(batch.Positions))
		for _, part := range parts {
			if c.open[part.Partition] != nil || len(c.open) < mostOpen {
				err = errors.Join(err, c.write(ctx, part, batch.Columns))
				continue
			}
			for _, row := range part.Rows {
				waiting.Add(batch.Positions[row])
			}
		}
		return err
	})
}

// setLineage spells out what rows inherit from the file that they leave. A null is inherited from the new one.
func (c *copier) setLineage(lineage []arrow.Array, from *scan.File) {
	ids, ages := slices.Clone(lineage[0].(*array.Int64).Int64Values()), make([]int64, lineage[0].Len())
	stored := lineage[1].(*array.Int64)
	for i, id := range ids {
		switch {
		case from.FirstRowID == manifest.Unknown, c.changed && c.taken.Contains(uint64(id)):
			ids[i], ages[i] = manifest.Unknown, manifest.Unknown
		case c.changed:
			ages[i] = manifest.Unknown
		case stored.IsValid(i):
			ages[i] = stored.Value(i)
		default:
			ages[i] = from.SequenceNumber
		}
	}
	lineage[0], lineage[1] = tablefile.Int64s(ids), tablefile.Int64s(ages)
}

func (c *copier) write(ctx context.Context, part *tablefile.Part, columns []arrow.Array) error {
	out := c.open[part.Partition]
	if out == nil {
		path, to, err := c.create(ctx, ".parquet")
		if err != nil {
			return err
		}
		out = &output{c.layout.NewWriter(to), path, to, part}
		c.open[part.Partition] = out
	}
	if err := out.Write(columns, part.Rows); errors.Is(err, tablefile.ErrRow) {
		return ErrWrite.Errorf("Rows of %s must be written anew, and %w. Nothing was changed. Correct the row, or make the field optional.",
			c.refs.Name, err)
	} else if err != nil {
		return fmt.Errorf("writing %s: %w", out.path, err)
	}
	if out.Bytes() < c.layout.TargetBytes {
		return nil
	}
	return c.finish(ctx, part.Partition)
}

func (c *copier) finish(ctx context.Context, partition tablefile.Partition) error {
	out := c.open[partition]
	delete(c.open, partition)
	written, err := out.Close()
	written.Path = out.path
	c.done = append(c.done, c.layout.Describe(written, out.part))
	return c.seal(ctx, out.to, written.File, err)
}

// writeDeletes writes a position delete file for each data file, or on format version 3 a vector with all its deletes.
func (s *stage) writeDeletes(ctx context.Context, deleted map[*file]*roaring.Bitmap) ([]*file, error) {
	targets := slices.Collect(maps.Keys(deleted))
	if len(targets) == 0 {
		return nil, nil
	}
	if s.table.Metadata().Version() > 2 {
		positions, err := s.deletedPositions(ctx, targets)
		if err != nil {
			return nil, err
		}
		for f, rows := range deleted {
			positions[f].Or(rows)
		}
		return s.writeVectors(positions)
	}
	written, err := parallel.Map(ctx, targets, func(ctx context.Context, f *file) (manifestcopy.NewFile, error) {
		return s.cache.deletes.get(fmt.Sprint(f.Path, " ", rowsText(deleted[f])), func() (manifestcopy.NewFile, error) {
			path, to, err := s.create(ctx, "-deletes.parquet")
			if err != nil {
				return manifestcopy.NewFile{}, err
			}
			written, err := tablefile.WritePositionDeletes(to, f.Path, deleted[f])
			written.Path = path
			return written, s.seal(ctx, to, written.File, err)
		})
	})
	if err != nil {
		return nil, err
	}
	return s.deletesBeside(targets, written)
}

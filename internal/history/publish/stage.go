package publish

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/lakeform/terraform-provider-iceberg/internal/format/manifest"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/manifestcopy"
	"github.com/lakeform/terraform-provider-iceberg/internal/history/merge"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

// purpose is what a stage is built for.
type purpose uint8

const (
	toCommit purpose = iota
	// toCheck finds what would stop a commit. Its snapshots may lack their rows.
	toCheck
	// toPreview gives the rows that a commit would, with no file written.
	toPreview
)

// stage is the new snapshots of one attempt at a commit. All but their data and position delete files are still in memory.
type stage struct {
	reader
	refs                 *refs.Table
	nowMs                int64
	newID                func() int64
	purpose              purpose
	preferFiles, isRetry bool

	snapshots []*table.Snapshot
	// head is the snapshot that the next one builds on, and manifests its list.
	head      *table.Snapshot
	manifests []iceberg.ManifestFile
	nextRowID int64

	// converted are the source's position deletes that were replayed as vectors, which are kept by their data files.
	converted []*file
	vectors   map[string]*file
	// substituted holds the paths of both. They are no difference between the two branches.
	substituted map[string]bool

	// deletesByKey means that an equality delete was replayed.
	deletesByKey bool
	// counts is nil unless it goes by rows.
	counts *merge.Counts
	// uses holds the paths of the files that its snapshots add.
	uses map[string]bool
	// aliases are the other names that a preview has for data files.
	aliases map[string]string
}

func (s *stage) build(ctx context.Context, decision refs.Decision) error {
	if s.refs.AddsEmptySnapshot(decision) {
		if err := s.add(s.refs.EmptySnapshot(refs.ID(s.newID()), s.nowMs), nil); err != nil {
			return err
		}
	}
	switch r := decision.Rebase; {
	case decision.Revert != nil:
		return s.revert(ctx, decision.Before, decision.Revert)
	case r == nil:
		return nil
	case r.Merge != nil:
		return s.merge(ctx, decision.After.Name, r)
	default:
		return s.rebase(ctx, decision.After.Name, r)
	}
}

// startAt makes a snapshot of the table the one to build on.
func (s *stage) startAt(ctx context.Context, head refs.ID) (err error) {
	s.head = s.table.SnapshotByID(int64(head))
	s.manifests, err = s.list(ctx, s.head)
	return err
}

// replay adds a snapshot that makes the same change to the head as source made to its parent.
// It keeps the source's summary, where Flink finds its last checkpoint.
func (s *stage) replay(ctx context.Context, source *table.Snapshot, change turnover) error {
	change, err := s.withVectors(ctx, change)
	if err != nil {
		return err
	}
	s.deletesByKey = s.deletesByKey || len(ofContent(change.Added, iceberg.EntryContentEqDeletes)) > 0
	summary := &table.Summary{Operation: cmp.Or(operation(source), table.OpOverwrite), Properties: iceberg.Properties{}}
	if source.Summary != nil {
		maps.Copy(summary.Properties, source.Summary.Properties)
	}
	s.refs.MarkReplay(summary.Properties, source)
	return s.commit(ctx, summary, change)
}

// commit adds a snapshot that makes a change to the head.
func (s *stage) commit(ctx context.Context, summary *table.Summary, change turnover) error {
	s.recount(summary.Properties, change)
	metadata := s.table.Metadata()
	snapshot := &table.Snapshot{
		SnapshotID: s.newID(), ParentSnapshotID: &s.head.SnapshotID, SchemaID: new(metadata.CurrentSchema().ID),
		TimestampMs: max(s.nowMs, metadata.LastUpdatedMillis(), s.head.TimestampMs+1), Summary: summary,
	}
	if metadata.Version() > 1 {
		snapshot.SequenceNumber = metadata.LastSequenceNumber() + int64(len(s.snapshots)) + 1
	}
	added, err := s.manifestsAdding(snapshot, change.Added)
	if err != nil {
		return err
	}
	kept, err := s.manifestsWithout(ctx, snapshot, change.Removed)
	if err != nil {
		return err
	}
	return s.add(snapshot, append(added, kept...))
}

func (s *stage) manifestsAdding(snapshot *table.Snapshot, files []*file) (manifests []iceberg.ManifestFile, err error) {
	// Each source manifest has its own spec and Avro schema, so each gets its own copy.
	var opened []*openManifest
	entries := map[*openManifest][]manifestcopy.Entry{}
	for _, f := range files {
		e := manifestcopy.Entry{Entry: *f.Entry, Status: iceberg.EntryStatusADDED}
		// It keeps its row ids, which are unique in the whole table. Later rewrites on its branch hold them inside their files.
		e.SnapshotID, e.FileSequenceNumber = snapshot.SnapshotID, manifest.Unknown
		if entries[f.listedIn] == nil {
			opened = append(opened, f.listedIn)
		}
		entries[f.listedIn], s.uses[f.Path] = append(entries[f.listedIn], e), true
	}
	for _, h := range opened {
		written, err := s.copyManifest(snapshot, h, entries[h])
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, written)
	}
	return manifests, nil
}

// manifestsWithout returns the head's manifests, with those that hold a removed file written anew.
func (s *stage) manifestsWithout(
	ctx context.Context, snapshot *table.Snapshot, files []*file,
) (manifests []iceberg.ManifestFile, err error) {
	live, err := s.find(ctx, s.manifests, idsOf(files))
	if err != nil {
		return nil, err
	}
	affected, removed := map[string]*openManifest{}, setOf(live, func(f *file) *manifest.Entry { return f.Entry })
	for _, f := range live {
		affected[f.listedIn.FilePath()] = f.listedIn
	}
	for _, listed := range s.manifests {
		if h := affected[listed.FilePath()]; h != nil {
			listed, err = s.copyManifest(snapshot, h, entriesWithout(h, removed, snapshot.SnapshotID))
			if err != nil {
				return nil, err
			}
		} else if isEmpty(listed) {
			continue
		}
		manifests = append(manifests, listed)
	}
	return manifests, nil
}

func entriesWithout(h *openManifest, removed map[*manifest.Entry]bool, snapshotID int64) []manifestcopy.Entry {
	entries := make([]manifestcopy.Entry, len(h.files))
	for i, old := range h.files {
		e := manifestcopy.Entry{Entry: *old.Entry, Status: iceberg.EntryStatusEXISTING}
		if removed[old.Entry] {
			e.Status, e.SnapshotID = iceberg.EntryStatusDELETED, snapshotID
		}
		entries[i] = e
	}
	return entries
}

func (s *stage) copyManifest(snapshot *table.Snapshot, source *openManifest, entries []manifestcopy.Entry) (iceberg.ManifestFile, error) {
	path := s.newPath("metadata", uuid.NewString()+"-m0.avro")
	data, listed, err := manifestcopy.Write(source.ManifestFile, source.header, entries, manifestcopy.Target{
		Path: path, Version: s.table.Metadata().Version(), SnapshotID: snapshot.SnapshotID, SequenceNumber: snapshot.SequenceNumber,
	})
	if err != nil {
		return nil, uncopyable(source, err)
	}
	s.files.Staged[path] = data
	return listed, nil
}

// newListing is as much of an entry in a manifest list as copyManifest takes from a source.
func newListing(version int, specID int32, content iceberg.ManifestContent, partitions []iceberg.FieldSummary) iceberg.ManifestFile {
	builder := iceberg.NewManifestFile(version, "", 0, specID, 0).Content(content)
	if partitions != nil {
		builder.Partitions(partitions)
	}
	return builder.Build()
}

// deletesBeside lists new delete files, each in the partition of another file.
func (s *stage) deletesBeside(others []*file, written []manifestcopy.NewFile) (deletes []*file, err error) {
	version, manifests := s.table.Metadata().Version(), map[*openManifest]*openManifest{}
	for i, other := range others {
		from := other.listedIn
		if manifests[from] == nil {
			header, err := manifestcopy.Header(version, from.header)
			if err != nil {
				return nil, uncopyable(from, err)
			}
			manifests[from] = &openManifest{
				ManifestFile: newListing(version, from.PartitionSpecID(), iceberg.ManifestContentDeletes, from.Partitions()), header: header,
			}
		}
		deletes = append(deletes, &file{new(written[i].Entry(version, other.Entry)), manifests[from], other.partition})
	}
	return deletes, nil
}

func uncopyable(source *openManifest, err error) error {
	return ErrReplay.Errorf("%s can't be copied: %w. If the file is damaged, restore it.", source.FilePath(), err)
}

// add gives a snapshot its manifest list, and makes it the head.
func (s *stage) add(snapshot *table.Snapshot, manifests []iceberg.ManifestFile) (err error) {
	var list bytes.Buffer
	version := s.table.Metadata().Version()
	if err := iceberg.WriteManifestList(version, &list, snapshot.SnapshotID, snapshot.ParentSnapshotID, &snapshot.SequenceNumber,
		s.nextRowID, manifests); err != nil {
		return err
	}
	snapshot.ManifestList = s.newPath("metadata", fmt.Sprintf("snap-%d-1-%s.avro", snapshot.SnapshotID, uuid.NewString()))
	s.files.Staged[snapshot.ManifestList] = list.Bytes()
	if version > 2 {
		var rows int64
		for _, m := range manifests {
			if m.ManifestContent() == iceberg.ManifestContentData && m.FirstRowID() == nil {
				rows += m.AddedRows() + m.ExistingRows()
			}
		}
		snapshot.FirstRowID, snapshot.AddedRows, s.nextRowID = new(s.nextRowID), &rows, s.nextRowID+rows
		manifests, err = iceberg.ReadManifestList(bytes.NewReader(list.Bytes())) // now with their row ids
	}
	s.snapshots, s.head, s.manifests = append(s.snapshots, snapshot), snapshot, manifests
	return err
}

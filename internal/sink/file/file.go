// Package file is the sink that appends a sync's events to a folder of NDJSON or Parquet
// files, on a disk or in an object store.
//
// A file is written in the state folder, entered in the record, and only then moved into
// sight. So the record alone decides which files count, and a writer that has lost its
// lease can show nothing.
package file

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

const (
	stateFolder  = "_sync"
	stagedSuffix = ".staged"
)

var (
	_ sink.Preparer  = (*Sink)(nil)
	_ sink.Judge     = (*Sink)(nil)
	_ sink.Retractor = (*Sink)(nil)
	_ sink.Prober    = (*Sink)(nil)

	anyPart = regexp.MustCompile(`^part-\d{12}\.(ndjson|parquet)$`)
)

// Sink is one folder.
type Sink struct {
	path   string
	folder folder
}

// state is the sink's part of the record.
type state struct {
	// Parts counts the files so far.
	Parts int64 `json:"parts"`
	// Staged are the names that the last of them had in the state folder.
	Staged []sink.Receipt `json:"staged,omitempty"`
}

// ledger is a target's state and format.
type ledger struct {
	state
	format
}

func ledgerOf(target sink.Target) (l ledger, err error) {
	l.format, err = formatOf(target.Options)
	if err == nil && len(target.State) > 0 {
		err = json.Unmarshal(target.State, &l.state)
	}
	return l, err
}

func (l ledger) part(number int64) string { return fmt.Sprintf("part-%012d%s", number, l.suffix()) }

// ID implements sink.Sink.
func (s *Sink) ID() string { return Kind.Name + ":" + s.path }

// Traits implements sink.Sink.
func (*Sink) Traits() sink.Traits { return Kind.Traits }

// Check implements sink.Judge.
func (s *Sink) Check(next sink.Layout, built sink.Options) error {
	now, err := formatOf(next.Options)
	if err != nil {
		return err
	}
	if was, _ := formatOf(built); built != nil && was != now {
		return sink.ErrInvalid.Errorf("%s has events in the format %s, and their readers would miss events in another format. "+
			"Keep the format, or choose another path.", s.path, cmp.Or(built[sink.FormatOption], "ndjson")).At("file")
	}
	return now.check(next.Shape)
}

// RebuildReason implements sink.Judge.
func (*Sink) RebuildReason(old, next sink.Layout) string { return sink.LogRebuildReason(old, next) }

// Inspect implements sink.Sink. Readers may remove the files that they have applied, so none is ever missed.
func (s *Sink) Inspect(ctx context.Context, target sink.Target) error {
	l, err := ledgerOf(target)
	if err != nil || target.Phase != sink.New || l.Parts > 0 {
		return err
	}
	names, _, err := s.folder.list(ctx, "")
	for _, name := range names {
		if strings.HasSuffix(name, l.suffix()) || anyPart.MatchString(name) {
			return s.foreign(name)
		}
	}
	return err
}

func (s *Sink) foreign(name string) error {
	return sink.ErrForeign.Errorf("%s holds %s, of which %s has no record, so replaying the folder would not give the table. "+
		"Move such files away, or choose another path.", s.path, name, s.folder.location(stateFolder)).At("file")
}

// Prepare implements sink.Preparer. Earlier writers are harmless already, so it only clears up after them.
func (s *Sink) Prepare(ctx context.Context, target sink.Target) error {
	l, err := ledgerOf(target)
	if err != nil {
		return err
	}
	names, _, err := s.folder.list(ctx, stateFolder)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(l.Staged, func(name sink.Receipt) bool { return slices.Contains(names, string(name)) }) {
		if err := s.publish(ctx, l); err != nil {
			return err
		}
	}
	for _, name := range names {
		prefix, _, _ := strings.Cut(name, "-")
		if fence, err := strconv.ParseInt(prefix, 10, 64); err == nil && fence < target.Since && strings.HasSuffix(name, stagedSuffix) {
			_ = s.folder.remove(ctx, stateFolder+"/"+name) // the next holder tries again
		}
	}
	return nil
}

// Commit implements sink.Sink.
func (s *Sink) Commit(ctx context.Context, target sink.Target, commit sink.Commit) (sink.Revision, error) {
	l, err := ledgerOf(target)
	if err == nil && len(commit.Receipts) > 0 {
		err = s.checkStaged(ctx, l, commit.Receipts)
	}
	if err != nil {
		return "", err
	}
	l.state = state{Parts: l.Parts + int64(len(commit.Receipts)), Staged: commit.Receipts}
	next, err := json.Marshal(l.state)
	if err != nil {
		return "", err
	}
	revision, err := s.Store(ctx, commit.Record(next), commit.At)
	if err != nil {
		return "", err
	}
	return revision, s.publish(ctx, l)
}

// checkStaged makes sure that staged files are there, and that their places are free.
func (s *Sink) checkStaged(ctx context.Context, l ledger, staged []sink.Receipt) error {
	names, _, err := s.folder.list(ctx, stateFolder)
	if err != nil {
		return err
	}
	for i, name := range staged {
		if !slices.Contains(names, string(name)) {
			return sink.ErrUnavailable.Errorf("%s was removed before it was published. The next run writes it again.",
				s.folder.location(stateFolder+"/"+string(name)))
		}
		part := l.part(l.Parts + int64(i) + 1)
		if file, err := s.folder.open(ctx, part); err == nil {
			return errors.Join(s.foreign(part), file.Close())
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// publish moves the staged files into sight, in order. One that is gone has been moved already.
func (s *Sink) publish(ctx context.Context, l ledger) error {
	for i, name := range l.Staged {
		err := s.folder.move(ctx, stateFolder+"/"+string(name), l.part(l.Parts-int64(len(l.Staged)-1-i)))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Probe implements sink.Prober. Whoever asks may have no right to write, so only a lack of room counts.
func (s *Sink) Probe(ctx context.Context) error {
	if _, onDisk := s.folder.(local); !onDisk {
		return nil
	}
	name := stateFolder + "/_" + rand.Text() + draftSuffix
	err := s.folder.writeNew(ctx, name, make([]byte, 16<<10))
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return sink.ErrUnavailable.Errorf("The disk of %s is full: %w. Make room on it.", s.path, err)
	}
	_ = s.folder.remove(ctx, name)
	return nil
}

// Drop implements sink.Sink. The record goes last, so that it can be tried again.
func (s *Sink) Drop(ctx context.Context) error {
	parts, _, err := s.folder.list(ctx, "")
	if err != nil {
		return err
	}
	own, _, err := s.folder.list(ctx, stateFolder)
	if err != nil {
		return err
	}
	names := slices.DeleteFunc(parts, func(name string) bool { return !anyPart.MatchString(name) })
	for _, name := range own {
		if _, isRecord := revisionOf(name); isRecord || strings.HasSuffix(name, stagedSuffix) || strings.HasSuffix(name, draftSuffix) {
			names = append(names, stateFolder+"/"+name)
		}
	}
	for _, name := range names {
		if err := s.folder.remove(ctx, name); err != nil {
			return err
		}
	}
	// A folder that still holds someone else's files can't be removed, and stays.
	_, _ = s.folder.remove(ctx, stateFolder), s.folder.remove(ctx, "")
	return nil
}

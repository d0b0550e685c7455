package scan

import (
	"bytes"
	"context"
	"slices"
)

// Staying finds the files that stay through a step, for a search by key. It is not safe for concurrent use.
type Staying struct {
	files   *inventory
	deletes *deleteSet
	// read holds the delete files that are in deletes.
	read *fileSet
}

// Staying reads no manifest until it is asked.
func (h *History) Staying(query Query) *Staying {
	files := newInventory(h, query)
	files.keepRanges(query.Key.IDs)
	return &Staying{files: files, deletes: newDeleteSet(files), read: newFileSet()}
}

// Near lists the files that stay through a step, and may share a key with some spans of it. selves has the
// large ones that are listed only because a span is of them, each with that span's file.
func (s *Staying) Near(ctx context.Context, step int, spans []Span) (near []*File, selves map[*File]*File, err error) {
	h := s.files.history
	if len(spans) == 0 || h.states[step] == nil {
		return nil, nil, nil
	}
	if err := s.files.load(ctx, h.dataManifests(step, step+1), nil); err != nil {
		return nil, nil, err
	}
	own := make([]*File, len(spans))
	for i, span := range spans {
		own[i] = s.files.files[span.File.ID()]
	}
	found, selves := newFileSet(), map[*File]*File{}
	for _, f := range s.files.filesOf(h.dataManifests(step + 1)) {
		if !f.liveAt(step) {
			continue
		}
		if slices.ContainsFunc(own, func(other *File) bool { return other != f && s.mayShareKey(f, other) }) {
			found.add(f)
		} else if i := slices.Index(own, f); i >= 0 {
			found.add(f)
			if f.Rows > SmallRows {
				selves[f] = spans[i].File
			}
		}
	}
	return found.list, selves, nil
}

// RuleOut has Near pass over some files from now on.
func (s *Staying) RuleOut(unwanted func(*File) bool) {
	for m, files := range s.files.opened {
		s.files.opened[m] = slices.DeleteFunc(files, unwanted)
	}
}

func (s *Staying) mayShareKey(a, b *File) bool {
	if s.files.apart(a, b, s.files.query.Key.IDs) {
		return false
	}
	if a.SpecID != b.SpecID || a.partition == b.partition {
		return true
	}
	spec := s.files.table.specs[a.SpecID]
	for position, field := range spec.Fields() {
		x, hasX := a.partitionValue(position, field)
		y, hasY := b.partitionValue(position, field)
		if source := s.files.compared[field.SourceIDs[0]]; source != nil && hasX && hasY {
			if t := field.Transform.ResultType(source); !bytes.Equal(widen(t, x), widen(t, y)) {
				return false
			}
		}
	}
	return true
}

// LiveAfter keeps those rows of Near's files that no delete file has removed by the end of a step.
func (s *Staying) LiveAfter(ctx context.Context, step int, rows []Span) ([]Span, error) {
	rows = Tidy(rows)
	if len(rows) == 0 {
		return nil, nil
	}
	err := s.deletes.applyOthers(ctx, s.read, rows)
	for _, span := range rows {
		span.Rows.AndNot(span.File.deadAt(step + 1))
	}
	return Tidy(rows), err
}

package scan

import (
	"context"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// Query says which rows a caller wants. The zero value is all of them.
type Query struct {
	// Filter rules out files by their statistics.
	Filter Filter
	// Paths, if set, are the only data files that count, in a step from or to the empty table.
	Paths map[string]bool
	// Key is the columns that identify a row, if any do.
	Key Columns
	// KeysSuffice takes an equality delete on the key as it is, without finding the rows that it hits.
	KeysSuffice bool
	// Shard is the part of a single step to plan.
	Shard Shard
	// Searcher finds the rows that equality deletes hit. By default the table does.
	Searcher Searcher
	// Listings saves later plans from reading the same manifests.
	Listings *Listings
}

// Shard is one of several parts of some steps. Together and in order they hold all the changes.
// Many steps are divided by step. A single step that only adds files is divided by file.
// Any other step goes whole to the first shard, since its rows may move between files.
type Shard struct {
	Index int `json:"index"`
	Count int `json:"count"`
}

// Steps is the shard's range of n steps.
func (s Shard) Steps(n int) (from, to int) {
	if s.Count <= 1 || n == 1 {
		return 0, n
	}
	return s.Index * n / s.Count, (s.Index + 1) * n / s.Count
}

// files is the shard's run of a step's added files, which has about as many rows as any other.
func (s Shard) files(added []*File) (own []*File) {
	spans := Tidy(Whole(added))
	total, before := Count(spans), int64(0)
	for _, next := range spans {
		if middle := before + next.Count()/2; middle*int64(s.Count)/total == int64(s.Index) {
			own = append(own, next.File)
		}
		before += next.Count()
	}
	return own
}

// planner works out the changes of a history.
type planner struct {
	*inventory
	// data and deletes are each step's files. Compactions have none.
	data, deletes []Turnover[*File]
	// passed holds each step's equality deletes that are taken as they are.
	passed [][]*File
}

// Changes finds the rows that each step may change. It reads manifests and delete files,
// and data files only as far as equality deletes need.
func (h *History) Changes(ctx context.Context, query Query) (_ []Change, err error) {
	// Only deletes make later plans ask for the same manifests.
	if !slices.ContainsFunc(h.all, func(m *listed) bool { return m.Deletes }) {
		query.Listings = nil
	}
	p := &planner{inventory: newInventory(h, query)}
	p.deletes, err = p.turnovers(ctx, true)
	if err != nil {
		return nil, err
	}
	for _, step := range p.deletes {
		for _, f := range step.all() {
			p.keepRanges(f.EqualityIDs)
		}
	}
	p.data, err = p.turnovers(ctx, false)
	if err != nil {
		return nil, err
	}
	p.takeShard()
	p.passKeyDeletes()

	moving, changed := newFileSet(), newFileSet()
	for i := range p.data {
		moving.add(p.data[i].all()...)
		changed.add(p.deletes[i].all()...)
	}
	deletes, relevant := newDeleteSet(p.inventory), changed.list
	if query.Paths != nil {
		relevant = concerning(slices.Clone(relevant), Whole(moving.list))
	}
	if err := deletes.add(ctx, relevant); err != nil {
		return nil, err
	}
	staying, err := p.findTargets(ctx, deletes, moving)
	if err != nil {
		return nil, err
	}
	if err := deletes.apply(ctx, slices.Concat(Whole(moving.list), staying)); err != nil {
		return nil, err
	}
	// In a file that stays, the other deletes matter only to the rows that the changed ones hit.
	for i, s := range staying {
		staying[i].Rows = s.File.hitRows()
	}
	touched := Tidy(slices.Concat(Whole(moving.list), staying))
	if err := newDeleteSet(p.inventory).applyOthers(ctx, changed, touched); err != nil {
		return nil, err
	}
	return p.changes(ctx, touched)
}

// turnovers opens the data or delete manifests that come or go. Shared ones stay closed.
func (p *planner) turnovers(ctx context.Context, deletes bool) ([]Turnover[*File], error) {
	steps := slices.Clone(p.history.steps)
	var moving []*listed
	for i, step := range steps {
		compacts, err := p.changesNoRow(ctx, i)
		if err != nil {
			return nil, err
		}
		if compacts {
			steps[i] = Turnover[*listed]{}
			continue
		}
		moving = append(moving, slices.DeleteFunc(step.all(), func(m *listed) bool { return m.Deletes != deletes })...)
	}
	if err := p.load(ctx, moving, nil); err != nil {
		return nil, err
	}
	files := make([]Turnover[*File], len(steps))
	for i, step := range steps {
		files[i] = p.turnoverOf(step, deletes)
	}
	return files, nil
}

// changesNoRow reports whether a step is a compaction. If row ids are read, its files must hold the old ones.
func (p *planner) changesNoRow(ctx context.Context, step int) (bool, error) {
	compacts := p.history.operation(step) == table.OpReplace
	if !compacts || !p.table.RowIDs {
		return compacts, nil
	}
	manifests := p.history.steps[step]
	if err := p.load(ctx, manifests.all(), nil); err != nil {
		return false, err
	}
	return !slices.ContainsFunc(p.turnoverOf(manifests, false).Added, func(f *File) bool { return !f.holdsRowIDs }), nil
}

// takeShard leaves the shard's part of a single step.
func (p *planner) takeShard() {
	shard := p.query.Shard
	if shard.Count <= 1 {
		return
	}
	data, deletes := &p.data[0], &p.deletes[0]
	switch {
	case p.history.states[0] == nil || len(data.Removed)+len(deletes.Added)+len(deletes.Removed) == 0:
		data.Added = shard.files(data.Added)
	case shard.Index > 0:
		*data, *deletes = Turnover[*File]{}, Turnover[*File]{}
	}
}

// deletesKeys reports whether a delete file that a step adds leaves no older row of the keys that it hits.
func (p *planner) deletesKeys(step int, by *File) bool {
	outside := func(id int) bool { return !slices.Contains(p.query.Key.IDs, id) }
	if by.Content != iceberg.EntryContentEqDeletes || slices.ContainsFunc(by.EqualityIDs, outside) ||
		p.history.operation(step) == "" || by.SequenceNumber != p.history.states[step+1].SequenceNumber {
		return false
	}
	if p.table.unpartitioned[by.SpecID] {
		return true
	}
	// It hits its own partition alone, so the key must decide the partition.
	spec := p.table.specs[by.SpecID]
	for _, field := range spec.Fields() {
		if slices.ContainsFunc(field.SourceIDs, outside) {
			return false
		}
	}
	return len(p.table.specs) == 1
}

// passKeyDeletes takes the deletes that need no look at the table out of each step.
func (p *planner) passKeyDeletes() {
	p.passed = make([][]*File, len(p.deletes))
	for i, step := range p.deletes {
		if !p.query.KeysSuffice || len(step.Removed)+len(p.data[i].Removed) > 0 {
			continue
		}
		p.deletes[i].Added = nil
		for _, by := range step.Added {
			if p.query.Key.Are(by.EqualityIDs) && p.deletesKeys(i, by) {
				p.passed[i] = append(p.passed[i], by)
			} else {
				p.deletes[i].Added = append(p.deletes[i].Added, by)
			}
		}
	}
}

// findTargets lists the data files that stay, but that a changed delete file may hit.
func (p *planner) findTargets(ctx context.Context, deletes *deleteSet, moving *fileSet) ([]Span, error) {
	var states []int
	for i, step := range p.deletes {
		// An upsert's position deletes are about its own files, and an export has no others.
		ownFilesOnly := p.history.states[i] == nil || len(p.passed[i]) > 0 && deletes.confined(step.Added, p.data[i].Added)
		if len(step.Added)+len(step.Removed) > 0 && !ownFilesOnly {
			states = append(states, i, i+1)
		}
	}
	manifests := p.history.dataManifests(states...)
	if err := p.load(ctx, manifests, deletes.mayHit); err != nil {
		return nil, err
	}
	var targets []Span
	seen := newFileSet()
	for _, f := range p.filesOf(manifests) {
		if !moving.has[f] && !seen.has[f] && deletes.mayHit(f) {
			seen.add(f)
			targets = append(targets, Span{File: f, Stays: true})
		}
	}
	return targets, nil
}

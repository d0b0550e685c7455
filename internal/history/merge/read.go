package merge

import (
	"context"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/decode"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/datafile"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/rowhash"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// pass reads one load of the table for a merge.
type pass struct {
	*Merge
	refs  *refs.Table
	files *scan.Table
	// row is all of a row, and key just enough to hash its key. keyInRow hashes that of a whole row. With no key, a row is its own.
	row, key, keyInRow scan.Columns
	// noting, if set, collects the keys that are left as the target has them.
	noting *rowhash.Table
}

func (m *Merge) open(tbl *table.Table) *pass {
	p := &pass{Merge: m, refs: refs.View(tbl), files: scan.Open(tbl, m.options)}
	p.row = decode.New(p.files, m.whole).Whole
	p.key, p.keyInRow = p.row, p.row
	if m.Keyed() {
		p.key, p.keyInRow = decode.New(p.files, m.keyed).Key, scan.Columns{}
	}
	for _, column := range m.keyed.Key {
		p.keyInRow.Hashed = append(p.keyInRow.Hashed, rowhash.Column{Indexes: column.Indexes})
	}
	return p
}

// reopen lets this pass read spans that another one found.
func (p *pass) reopen(spans []scan.Span) []scan.Span {
	spans = slices.Clone(spans)
	for i, s := range spans {
		spans[i].File = p.files.File(s.File.File)
	}
	return spans
}

// each reads some columns of spans, side by side.
func (p *pass) each(ctx context.Context, spans []scan.Span, columns scan.Columns, visit func(span int, batch datafile.Batch) error) error {
	spans = p.reopen(spans)
	return p.files.EachSpan(ctx, p.files.Memory.Work()/2, columns, spans, func(ctx context.Context, i int) error {
		defer spans[i].File.Release()
		return p.files.Read(ctx, spans[i], columns, func(batch datafile.Batch) error { return visit(i, batch) })
	})
}

func (p *pass) changes(ctx context.Context, states []*table.Snapshot, query scan.Query) ([]scan.Change, error) {
	history, err := p.files.History(ctx, states)
	if err != nil {
		return nil, err
	}
	return history.Changes(ctx, query)
}

// difference is the rows that only one of two states has. Unlike a changelog, it has those that a compaction moved.
func (p *pass) difference(ctx context.Context, from, to *table.Snapshot, query scan.Query) (scan.Change, error) {
	if to != nil && to.Summary != nil {
		moving := *to
		moving.Summary, to = &table.Summary{Operation: table.OpOverwrite, Properties: to.Summary.Properties}, &moving
	}
	changes, err := p.changes(ctx, []*table.Snapshot{from, to}, query)
	if err != nil {
		return scan.Change{}, err
	}
	return changes[0], nil
}

// planOwn finds the rows that the steps may change.
func (p *pass) planOwn(ctx context.Context) error {
	for _, step := range p.steps[len(p.own):] {
		change, err := p.difference(ctx, step.From, step.To, scan.Query{Paths: step.Paths})
		if err != nil {
			return err
		}
		p.own = append(p.own, change)
	}
	return nil
}

// netOwn takes out those that they only copied.
func (p *pass) netOwn(ctx context.Context) error {
	if err := p.planOwn(ctx); err != nil || p.isNet {
		return err
	}
	for i, change := range p.own {
		// Only a rewrite copies rows. Any other equal ones cancel when they are judged.
		if !slices.ContainsFunc(change.Old, func(s scan.Span) bool { return !s.Stays }) {
			continue
		}
		change = scan.Change{Old: p.reopen(change.Old), New: p.reopen(change.New)}
		net, err := changelog.Net(ctx, p.files, p.whole, change)
		if err != nil {
			return err
		}
		if scan.Count(net.Spans()) < scan.Count(change.Spans()) {
			p.ownKeys = nil
		}
		p.own[i] = net
	}
	p.isNet = true
	return nil
}

// contested is the source's rows that a change of the target can conflict with.
func (p *pass) contested() (spans []scan.Span) {
	for _, change := range p.own {
		spans = append(spans, change.Old...)
		if p.Keyed() {
			spans = append(spans, change.New...)
		}
	}
	return spans
}

// commitsBetween returns each state on the way from one to another, if none but compactions rewrite a file.
// Commit by commit, a compaction need not be read, and an upsert's deletes need no search.
func (p *pass) commitsBetween(from, to *table.Snapshot) []*table.Snapshot {
	if from == nil || !p.refs.Contains(refs.ID(to.SnapshotID), refs.ID(from.SnapshotID)) {
		return []*table.Snapshot{from, to}
	}
	commits, _ := p.refs.History(refs.ID(to.SnapshotID), refs.ID(from.SnapshotID)) // the table has both
	rewrites := func(s *table.Snapshot) bool {
		return s.Summary == nil || s.Summary.Operation != table.OpReplace && refs.Figure(s, "deleted-data-files") > 0
	}
	if len(commits) == 0 || slices.ContainsFunc(commits, rewrites) {
		return []*table.Snapshot{from, to}
	}
	commits = append(commits, from)
	slices.Reverse(commits)
	return commits
}

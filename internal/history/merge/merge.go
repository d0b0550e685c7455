// Package merge works out, row by row, how to repeat some changes on a branch that has changed too. It writes nothing.
//
// A key that only the source changed takes the source's rows. One that both sides changed alike stays as it is,
// and one that they changed differently is a conflict. With no key, added rows are added, and it is a conflict
// to remove a row that the target no longer has. A revert is a merge whose steps lead backwards.
package merge

import (
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
	"github.com/lakeform/terraform-provider-iceberg/internal/format/rowhash"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// Step is one change of the source: the difference between two states. A nil one is the empty table.
type Step struct {
	From, To *table.Snapshot
	// Paths, if set, are the only data files of the change. They stand for an append whose parent has expired.
	Paths map[string]bool
}

// base is the state to compare the target with. In the place of an expired parent, that is the append less its own files.
func (s Step) base() *table.Snapshot {
	if s.From == nil && s.Paths != nil {
		return s.To
	}
	return s.From
}

// Edit is what to do to the target.
type Edit struct {
	// Remove are rows of the target. Add are rows of the steps' states. A file comes twice only if the table lists it twice.
	Remove, Add []scan.Span
	// TakenIDs are the row ids among Add that another row of the target may have afterwards.
	TakenIDs *roaring64.Bitmap
	Counts
}

// Counts are the rows that an edit changes.
type Counts struct {
	Inserted int64 `json:"inserted"`
	Updated  int64 `json:"updated"`
	Deleted  int64 `json:"deleted"`
	// Conflicts counts the keys that on_conflict decided.
	Conflicts int64 `json:"conflicts"`
}

// String says what the edit does, as the end of a sentence.
func (c *Counts) String() string {
	text := fmt.Sprintf("inserts %s, updates %d and deletes %d", refs.Count(c.Inserted, "row"), c.Updated, c.Deleted)
	if c.Conflicts > 0 {
		text += fmt.Sprintf(", with %s decided by on_conflict", refs.Count(c.Conflicts, "conflict"))
	}
	return text
}

// CheckKey refuses a key that the table can't have. rules may be nil.
func CheckKey(tbl *table.Table, rules *refs.Merge) error {
	if rules == nil || rules.Undecided {
		return nil
	}
	_, err := shape.Bind(shape.Spec{Key: rules.Key}, tbl.Schema())
	return err
}

// Merge is one merge, through the attempts at its commit. Each attempt reads only the commits that the target has gained.
type Merge struct {
	steps   []Step
	rules   refs.Merge
	options scan.Options
	// keyed has the key, if there is one. whole has none, and tells rows apart as the merge does.
	keyed, whole *shape.Shape

	// own is each step's change. Its carry-overs are in it until it isNet.
	own   []scan.Change
	isNet bool
	// ownKeys is nil until it is needed, and if they are too many.
	ownKeys *keySet

	// judged is the last head of the target that was looked at, and edit the answer for it.
	// edit is nil while the two sides are only known to share no key.
	judged *table.Snapshot
	edit   *Edit
	// unaudited are the keys whose change by the source the plan left out, and so no audit saw.
	unaudited *rowhash.Table
}

// New checks the key. It reads no file.
func New(tbl *table.Table, steps []Step, rules refs.Merge, options scan.Options) (*Merge, error) {
	keyed, err := shape.Bind(shape.Spec{Key: rules.Key}, tbl.Schema())
	if err != nil {
		return nil, err
	}
	for _, step := range steps {
		for _, state := range []*table.Snapshot{step.From, step.To} {
			if err := changelog.CheckRowIDs(tbl.Metadata(), state, keyed); err != nil {
				return nil, err
			}
		}
	}
	whole := *keyed
	whole.Key = nil
	if keyed.ReadsRowID() {
		whole.Columns = slices.Concat(keyed.Columns, keyed.Key)
	}
	options.RowIDs = tbl.Metadata().Version() > 2
	return &Merge{steps: steps, rules: rules, options: options, keyed: keyed, whole: &whole}, nil
}

// Keyed reports whether the merge has a key.
func (m *Merge) Keyed() bool { return len(m.keyed.Key) > 0 }

// Overlaps reports whether both sides have written rows of one key, even equal ones. If so, a replay of files may give other rows.
// The error may be a *Conflict.
func (m *Merge) Overlaps(ctx context.Context, tbl *table.Table, target *table.Snapshot) (bool, error) {
	p := m.open(tbl)
	defer p.files.Close()
	err := p.checkPlanned(ctx)
	if err == nil {
		err = p.follow(ctx, target)
	}
	return m.edit != nil, err
}

// Edit returns the rows to change. A compaction may have moved them since an earlier call: if so, call Forget.
// The error may be a *Conflict.
func (m *Merge) Edit(ctx context.Context, tbl *table.Table, target *table.Snapshot) (*Edit, error) {
	p := m.open(tbl)
	defer p.files.Close()
	err := p.checkPlanned(ctx)
	if err == nil && m.edit == nil {
		err = p.judge(ctx, target)
	} else if err == nil {
		err = p.follow(ctx, target)
	}
	return m.edit, err
}

// Forget makes the next Edit look for its rows again.
func (m *Merge) Forget() { m.edit = nil }

// checkPlanned first judges the head that the plan saw, to learn which of the source's rows it did not show.
func (p *pass) checkPlanned(ctx context.Context) error {
	planned := p.rules.Planned
	if planned == nil || p.judged != nil || !p.Keyed() {
		return nil
	}
	seen := p.refs.Iceberg.SnapshotByID(int64(*planned))
	if seen == nil {
		return refs.ErrMoved.Errorf("Snapshot %s of %s, which the plan merged with, has expired. Nothing was changed. Plan again.",
			*planned, p.refs.Name)
	}
	p.noting = rowhash.NewTable(0)
	err := p.follow(ctx, seen)
	p.unaudited, p.noting = p.noting, nil
	return err
}

// follow brings the answer up to a head. It judges again only if one of the source's keys has changed on the way.
func (p *pass) follow(ctx context.Context, target *table.Snapshot) error {
	if err := changelog.CheckRowIDs(p.refs.Iceberg.Metadata(), target, p.keyed); err != nil {
		return err
	}
	starts := []*table.Snapshot{p.judged}
	if p.judged == nil {
		starts = nil
		for _, step := range p.steps {
			starts = append(starts, step.base())
		}
	} else if p.refs.Iceberg.SnapshotByID(p.judged.SnapshotID) == nil {
		return p.judge(ctx, target)
	}
	for _, start := range starts {
		touched, err := p.touchesOwnKey(ctx, start, target)
		if err != nil {
			return err
		}
		if touched {
			return p.judge(ctx, target)
		}
	}
	p.judged = target
	return nil
}

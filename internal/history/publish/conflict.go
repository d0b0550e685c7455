package publish

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/parallel"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

// conflict is two commits that both change one file's rows. ours and theirs say what each did to path.
type conflict struct {
	ours, path, theirs string
	// evidence is the file that the other branch's commit added or removed.
	evidence string
}

func (c *conflict) Error() string { return "a conflict over " + c.path }

// otherSide checks a replay against what the branch has that the commit's own parent did not.
// An append reads none of that, so it costs the same whatever the branch did.
type otherSide struct {
	*stage
	*refs.Rebase
	branch string
	// skipped holds the outputs of the source's compactions that were left out, each with the reason.
	skipped map[string]*conflict
	unseen  *unseenKeys
}

// since is the difference between the state that a commit was written on and the state that it is replayed on.
func (o *otherSide) since(ctx context.Context, source *table.Snapshot) (turnover, error) {
	parent, err := o.parentOf(source)
	if err != nil {
		return turnover{}, err
	}
	change, err := o.diff(ctx, parent, o.head)
	substituted := func(f *file) bool { return o.substituted[f.Path] }
	return turnover{Added: slices.DeleteFunc(change.Added, substituted), Removed: slices.DeleteFunc(change.Removed, substituted)}, err
}

// check returns a *conflict if replaying a commit would lose, double or bring back a row.
func (o *otherSide) check(ctx context.Context, source *table.Snapshot, ours turnover) error {
	overwrites := source.Summary != nil && source.Summary.Properties["replace-partitions"] == "true"
	appends := !overwrites && len(ours.Removed) == 0 && len(ofContent(ours.Added, iceberg.EntryContentData)) == len(ours.Added)
	if appends && o.Link != refs.None {
		return nil
	}
	theirs, err := o.since(ctx, source)
	if err != nil {
		return err
	}
	// An earlier replay may have expired without a trace, but its files would still be live.
	live := setOf(theirs.Added, (*file).id)
	if at := slices.IndexFunc(ours.Added, func(f *file) bool { return live[f.id()] }); at >= 0 {
		return &conflict{ours: "adds", path: ours.Added[at].Path, theirs: "added it too", evidence: ours.Added[at].Path}
	}
	if err := o.checkTouched(ctx, ours, theirs); err != nil {
		return err
	}
	for _, f := range ofContent(theirs.Added, iceberg.EntryContentData) {
		if overwrites && slices.ContainsFunc(ours.Added, func(added *file) bool { return mayShareRows(added, f) }) {
			return &conflict{ours: "overwrites the partition of", path: f.Path, theirs: "added that file", evidence: f.Path}
		}
	}
	deletes := ofContent(ours.Added, iceberg.EntryContentEqDeletes)
	suspects, err := o.unseen.namedBy(ctx, &o.reader, deletes)
	if err != nil {
		return err
	}
	_, hit, err := o.firstHit(ctx, deletes, ofContent(theirs.Added, iceberg.EntryContentData), func(by, data *file) bool {
		// A delete file applies within its own partition spec, so it would miss rows that a compaction moved to another.
		return by.SpecID != data.SpecID && len(by.Partition) > 0 || slices.Contains(suspects, by) && mayShareRows(by, data)
	})
	if hit != nil {
		return &conflict{ours: "has an equality delete that matches rows of", path: hit.Path, theirs: "added that file", evidence: hit.Path}
	}
	return err
}

// checkTouched looks at the data files that a commit removes, or deletes rows from by position.
func (o *otherSide) checkTouched(ctx context.Context, ours, theirs turnover) error {
	touched, err := o.touchedBy(ctx, ours)
	if err != nil || len(touched) == 0 {
		return err
	}
	for _, f := range ofContent(theirs.Removed, iceberg.EntryContentData) {
		if cause := o.skipped[f.Path]; touched[f.Path] != "" && cause != nil {
			return &conflict{
				ours: "changes the output of a compaction that " + cause.ours, path: cause.path, theirs: cause.theirs, evidence: cause.evidence,
			}
		} else if touched[f.Path] != "" {
			return &conflict{ours: touched[f.Path], path: f.Path, theirs: "removed or rewrote it", evidence: f.Path}
		}
	}
	// A delete that main has undone by a rollback is still in the files that the source wrote after it.
	for _, deletes := range []struct {
		files []*file
		verb  string
	}{{theirs.Added, "deleted rows from it"}, {theirs.Removed, "has rows of it that the source had deleted"}} {
		positional := ofContent(deletes.files, iceberg.EntryContentPosDeletes)
		targets, err := parallel.Map(ctx, positional, o.targetsOf)
		if err != nil {
			return err
		}
		for i, paths := range targets {
			if at := slices.IndexFunc(paths, func(path string) bool { return touched[path] != "" }); at >= 0 {
				return &conflict{ours: touched[paths[at]], path: paths[at], theirs: deletes.verb, evidence: positional[i].Path}
			}
		}
	}
	return o.checkEqualityDeletes(ctx, touched, ours, theirs)
}

// checkEqualityDeletes looks for one that only one side has, and that matches a row of a touched file.
func (o *otherSide) checkEqualityDeletes(ctx context.Context, touched map[string]string, ours, theirs turnover) error {
	applies := func(by, data *file) bool { return by.SequenceNumber > data.SequenceNumber && mayShareRows(by, data) }
	undone := ofContent(theirs.Removed, iceberg.EntryContentEqDeletes)
	by, hit, err := o.firstHit(ctx, undone, ofContent(ours.Removed, iceberg.EntryContentData), applies)
	if hit != nil {
		return &conflict{ours: "removes", path: hit.Path, theirs: "has rows of it that the source had deleted", evidence: by.Path}
	}
	equality := ofContent(theirs.Added, iceberg.EntryContentEqDeletes)
	if err != nil || len(equality) == 0 {
		return err
	}
	wanted := map[fileID]int{}
	for path := range touched {
		wanted[fileID{path: path}] = 1
	}
	for _, f := range ours.Added {
		delete(wanted, f.id())
	}
	live, err := o.find(ctx, o.manifests, wanted)
	if err != nil {
		return err
	}
	by, hit, err = o.firstHit(ctx, equality, live, applies)
	if hit != nil {
		return &conflict{ours: touched[hit.Path], path: hit.Path, theirs: "deleted rows from it", evidence: by.Path}
	}
	return err
}

// explain finds the branch's commit that a conflict is with.
func (o *otherSide) explain(ctx context.Context, source *table.Snapshot, c *conflict) error {
	culprit := fmt.Sprintf("a commit up to snapshot %s", o.Onto)
	if len(o.Dropped) > 0 {
		culprit = "a rollback or a replacement"
	}
	for _, snapshot := range slices.Backward(o.Over) {
		change, _ := o.changeOf(ctx, snapshot) // the conflict stands even if this can't be read
		if slices.ContainsFunc(slices.Concat(change.Added, change.Removed), func(f *file) bool { return f.Path == c.evidence }) {
			culprit = fmt.Sprintf("snapshot %d", snapshot.SnapshotID)
			break
		}
	}
	return ErrConflict.Errorf("Snapshot %d can't be replayed on %q of %s. It %s %s, and %s of %[2]q %[7]s. Nothing was changed.\n\n"+
		`To combine the two by rows, set when_diverged = "merge". Or start the source branch again from %[2]q, and repeat its writes. `+
		refs.RestartAdvice,
		source.SnapshotID, o.branch, o.refs.Name, c.ours, c.path, culprit, c.theirs)
}

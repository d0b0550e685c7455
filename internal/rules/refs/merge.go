package refs

import (
	"maps"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// WhenDiverged says what a publish does if the branch has commits that its source lacks.
type WhenDiverged string

// The choices. The zero value means FailDiverged.
const (
	FailDiverged   WhenDiverged = "fail"
	RebaseDiverged WhenDiverged = "rebase"
	MergeDiverged  WhenDiverged = "merge"
)

// OnConflict says whose row a merge keeps, where both sides changed a key differently.
type OnConflict string

// The choices. The zero value means FailConflict.
const (
	FailConflict OnConflict = "fail"
	KeepSource   OnConflict = "source"
	KeepTarget   OnConflict = "target"
)

// Merge says how to combine rows.
type Merge struct {
	// Key is nil for the table's identifier columns, and empty for no key.
	Key        []string
	OnConflict OnConflict
	// Undecided means that only the apply can tell these settings.
	Undecided bool
	// Planned is the head of the branch that a plan, and so an audit, saw. It is nil with no plan.
	Planned *ID
}

// PlannedOn returns the settings for the apply of a plan that saw a head.
func (m Merge) PlannedOn(head ID) *Merge {
	if head.Known() {
		m.Planned = &head
	}
	return &m
}

// checkPlanned refuses a fast-forward of a branch that has gone back since its plan, which may have merged some rows away.
func (t *Table) checkPlanned(branch Ref, merge *Merge) error {
	if merge == nil || merge.Planned == nil || t.Contains(branch.Head, *merge.Planned) {
		return nil
	}
	return ErrMoved.Errorf("%q of %s no longer has snapshot %s, which the plan saw. So this would publish other rows than the plan showed. "+
		"Nothing was changed. Plan again.", branch.Name, t.Name, *merge.Planned)
}

// Diverged sets what the request does with a branch that has diverged from its target.
func (r Request) Diverged(when WhenDiverged, merge Merge) Request {
	r.Rebase, r.Merge = when == RebaseDiverged || when == MergeDiverged, nil
	if when == MergeDiverged {
		r.Merge = &merge
	}
	return r
}

// MergeSummaries returns the summaries for a merge of commits by rows. The last is for the snapshot that has the rows.
// Streams find their checkpoints in summaries, and a wap.id must stay known. So each other writer gets an empty snapshot before it.
func (t *Table) MergeSummaries(commits []*table.Snapshot) (summaries []iceberg.Properties) {
	var merged, replayed []ID
	newest := map[[4]string]iceberg.Properties{}
	var writers [][4]string
	for _, commit := range commits {
		summary := summaryOf(commit)
		writer := [4]string{wapID(commit), summary["flink.job-id"], summary["flink.operator-id"], summary["spark.sql.streaming.queryId"]}
		if newest[writer] == nil {
			newest[writer] = iceberg.Properties{}
		}
		maps.Copy(newest[writer], summary)
		writers = append(slices.DeleteFunc(writers, func(w [4]string) bool { return w == writer }), writer)
		merged, replayed = append(merged, t.graph().origins(commit)...), append(replayed, replayOf(commit)...)
	}
	for _, writer := range writers {
		summary := newest[writer]
		for _, key := range []string{SourceKey, originKey, replayOfKey, mergeOfKey, revertOfKey, heldKey, "replace-partitions"} {
			delete(summary, key)
		}
		publishWapID(summary)
		summaries = append(summaries, summary)
	}
	last := summaries[len(summaries)-1]
	last[mergeOfKey], last[replayOfKey] = idList(merged), idList(replayed)
	t.MarkReplay(last, commits[len(commits)-1])
	if _, undone := t.standing(commits, func(*table.Snapshot) bool { return false }); len(undone) > 0 {
		last[revertOfKey] = idList(slices.Sorted(maps.Keys(undone)))
	}
	return summaries
}

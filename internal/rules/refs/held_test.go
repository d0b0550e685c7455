package refs

import (
	"maps"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

func TestHeldNoteVersion1(t *testing.T) {
	f := forked(t)
	f.apply(must(f.view().Update(f.ref(Main), Request{Name: Main, Target: named("audit")})))
	want(t, "the source's note", f.metadata.Properties()["terraform.held.audit"], `{"version":1,"snapshot_id":"5"}`)
	want(t, "another branch's note", f.metadata.Properties()["terraform.held.stale"], `{"version":1,"snapshot_id":"2"}`)
	f.apply(f.view().Drop(Branch, "stale"))
	want(t, "the note of a dropped branch", f.metadata.Properties()["terraform.held.stale"], "")

	f.update(table.NewSetPropertiesUpdate(iceberg.Properties{"terraform.held.audit": `{"version":2}`}))
	_, err := f.view().Update(f.ref(Main), Request{Name: Main, Target: named("audit")})
	wantFault(t, err, ErrNewerFormat, "terraform.held.audit", "Upgrade")
}

func TestAFastForwardDoesNotUndoARollback(t *testing.T) {
	f := forked(t).point(Branch, Main, 4).point(Branch, Main, 3)
	_, err := f.view().Update(f.ref(Main), Request{Name: Main, Target: named("audit")})
	wantFault(t, err, ErrFastForward, "would bring back 1 snapshot", "only the source's 1 newer snapshot", `snapshot_id = "5"`)
}

func TestThePlanOfAnApplyTakesNoLaterPublishForARollback(t *testing.T) {
	f := forked(t)
	planned := f.ref(Main)
	f.point(Branch, Main, 4)
	want(t, "head", must(f.view().Update(planned, Request{Name: Main, Target: named("audit")})).After.Head, 5)
}

func TestAReplayOfAVersion1ReplayNamesTheFirstOriginal(t *testing.T) {
	summary := iceberg.Properties{"source-snapshot-id": "12", "terraform.origin-snapshot-id": "11"}
	forked(t).view().MarkReplay(summary, &table.Snapshot{SnapshotID: 13, Summary: &table.Summary{Properties: maps.Clone(summary)}})
	want(t, "marks", maps.Equal(summary, iceberg.Properties{"source-snapshot-id": "11", "terraform.replay-of": "13"}), true)
}

func TestDroppingATagThatExpiryHasCutOffLeavesTheGuard(t *testing.T) {
	for _, cutOff := range []bool{false, true} {
		f := newFixture(t, 2).write(Main, 1, 2, 3).point(Tag, "v1", 1)
		if cutOff {
			f.expire(2)
		}
		f.apply(f.view().Drop(Tag, "v1"))
		want(t, "guarded", f.ref(GuardTag).Head != None, cutOff)
	}
}

package refs

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
	"github.com/lakeform/terraform-provider-iceberg/internal/base/quantity"
)

func TestCreate(t *testing.T) {
	f := forked(t)
	second := time.UnixMilli(f.metadata.SnapshotByID(2).TimestampMs)
	for name, c := range map[string]struct {
		request Request
		head    ID
		fault   fault.Kind
		says    string
	}{
		"at main":              {request: Request{Kind: Branch, Name: "b"}, head: 3},
		"at a snapshot":        {request: Request{Kind: Branch, Name: "b", Start: at(4)}, head: 4},
		"at a tag":             {request: Request{Kind: Tag, Name: "b", Start: named("v1")}, head: 1},
		"at a time":            {request: Request{Kind: Branch, Name: "b", Start: Point{Time: &second}}, head: 2},
		"just before a commit": {request: Request{Kind: Branch, Name: "b", Start: Point{Time: new(second.Add(-time.Microsecond))}}, head: 1},
		"adopted":              {request: Request{Kind: Branch, Name: "audit", IfExists: Adopt, Start: at(1)}, head: 5},
		"replaced":             {request: Request{Kind: Branch, Name: "audit", IfExists: Replace}, head: 3},
		"main is adopted":      {request: Request{Kind: Branch, Name: Main, IfExists: Fail, Start: at(1)}, head: 3},
		"main is published to": {request: Request{Kind: Branch, Name: Main, Target: named("audit")}, head: 5},
		"an existing branch":   {request: Request{Kind: Branch, Name: "audit"}, fault: ErrBranchExists, says: "if_exists"},
		"an existing tag":      {request: Request{Kind: Tag, Name: "v1"}, fault: ErrTagExists},
		"a tag's name":         {request: Request{Kind: Branch, Name: "v1", IfExists: Replace}, fault: ErrWrongKind, says: "as a tag"},
		"a tag called main":    {request: Request{Kind: Tag, Name: Main}, fault: ErrWrongKind, says: "as a branch"},
		"a missing ref": {
			request: Request{Kind: Branch, Name: "b", Start: named("audti")}, fault: ErrNoBranch, says: `Did you mean "audit"?`,
		},
		"a missing snapshot": {request: Request{Kind: Branch, Name: "b", Start: at(77)}, fault: ErrNoSnapshot, says: "no snapshot 77"},
		"before the first": {
			request: Request{Kind: Branch, Name: "b", Start: Point{Time: new(time.Unix(0, 0))}}, fault: ErrNoSnapshot,
			says: "before the first snapshot",
		},
		"a start yet to be set": {request: Request{Kind: Branch, Name: "b", Start: named("new").Pin(Pending)}, head: Pending},
	} {
		t.Run(name, func(t *testing.T) {
			d, err := f.view().Create(c.request)
			if c.fault != "" {
				wantFault(t, err, c.fault, c.says)
				return
			}
			want(t, "head", must(d, err).After.Head, c.head)
		})
	}
}

func TestFastForward(t *testing.T) {
	for name, c := range map[string]struct {
		expire []int64
		branch string
		target Point
		head   ID
		says   []string
	}{
		"to a branch":                 {branch: Main, target: named("audit"), head: 5},
		"to a snapshot":               {branch: Main, target: at(4), head: 4},
		"to its own head":             {branch: Main, target: at(3), head: 3},
		"to a tag behind it":          {branch: Main, target: named("v1"), head: 3},
		"past expired common history": {expire: []int64{2}, branch: Main, target: named("audit"), head: 5},
		"diverged": {branch: "stale", target: named("audit"), says: []string{
			"diverged at snapshot 2", `"stale" has 1 snapshot, up to 6`, "the source has 3 snapshots, up to 5",
			`discard the 1 snapshot of "stale"`, `snapshot_id = "5" on the iceberg_branch of "stale", with if_exists = "replace"`,
		}},
		"diverged at an expired snapshot": {expire: []int64{2}, branch: Main, target: named("stale"), says: []string{"diverged at snapshot 2"}},
		"hidden by expiry": {
			expire: []int64{4}, branch: Main, target: named("audit"), says: []string{"head 3", "source's 5", "expired"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := forked(t).expire(c.expire...)
			d, err := f.view().Update(f.ref(c.branch), Request{Kind: Branch, Name: c.branch, Target: c.target})
			if c.says != nil {
				wantFault(t, err, ErrFastForward, c.says...)
				return
			}
			want(t, "head", must(d, err).After.Head, c.head)
			d.Published.FirstMs = 0
			want(t, "published", d.Published, Work{Snapshots: int(c.head - 3), AddedRows: int64(c.head-3) * 10})
		})
	}
}

func TestRollback(t *testing.T) {
	f := forked(t)
	view, audit := f.view(), f.ref("audit")
	fourth := time.UnixMilli(f.metadata.SnapshotByID(4).TimestampMs)
	want(t, "to a tag", must(view.Rollback(audit, named("v1"))).After.Head, 1)
	want(t, "to a time on the branch", must(view.Rollback(audit, Point{Time: &fourth})).After.Head, 4)
	_, err := view.Rollback(audit, at(6))
	wantFault(t, err, ErrRollback, "6 is not an ancestor of 5")
	_, err = view.Rollback(f.ref(Main), named("audit"))
	wantFault(t, err, ErrRollback)
	_, err = view.Rollback(audit, Point{Time: new(time.Unix(0, 0))})
	wantFault(t, err, ErrNoSnapshot, "before the first snapshot")
}

func TestBranchesOfAnEmptyTableShareOneSnapshot(t *testing.T) {
	for version := 1; version <= 3; version++ {
		f := newFixture(t, version)
		f.apply(must(f.view().Create(Request{Kind: Branch, Name: Main, Retention: Retention{MinSnapshotsToKeep: 3}})))
		f.apply(must(f.view().Create(Request{Kind: Branch, Name: "a"})))
		f.apply(must(f.view().Create(Request{Kind: Branch, Name: "b"})))
		f.apply(must(f.view().Create(Request{Kind: Branch, Name: Main, Target: named("a")})))
		want(t, "snapshots", len(f.metadata.Snapshots()), 1)
		want(t, "main", must(Head(f.table(), Main)), None)
		want(t, "stranded", f.view().Stranded(f.ref("a").Head, nil), 0)
		_, err := f.view().Create(Request{Kind: Tag, Name: "v"})
		wantFault(t, err, ErrNoSnapshot, "no snapshot to tag")

		f.write(Main, 1)
		want(t, "an unwritten branch is only behind", f.view().Relate(f.ref("a").Head, 1), Relation{Base: None, Behind: 1})
		want(t, "an unwritten branch follows main", must(f.view().Update(f.ref("a"), Request{Name: "a", Target: named(Main)})).After.Head, 1)
		want(t, "and has nothing to publish", must(f.view().Update(f.ref(Main), Request{Name: Main, Target: named("a")})).After.Head, 1)
	}
}

func TestACommitAssertsWhatItChanges(t *testing.T) {
	for name, race := range map[string]func(*fixture){
		"a write to the old name": func(f *fixture) { f.write("audit", 7) },
		"a ref of the new name":   func(f *fixture) { f.point(Tag, "renamed", 1) },
	} {
		f := forked(t)
		requirements, updates := f.view().Updates(must(f.view().Update(f.ref("audit"), Request{Name: "renamed"})), nil, 0)
		race(f)
		if f.commit(requirements, updates...) == nil {
			t.Errorf("the rename was committed over %s", name)
		}
	}
}

func TestCreationRecordVersion1(t *testing.T) {
	f := forked(t)
	f.apply(must(f.view().Create(Request{Kind: Branch, Name: "pr/1"})))
	want(t, "record", f.metadata.Properties()["terraform.branch.pr/1"], `{"version":1,"creation_time_ms":1234}`)

	f.update(table.NewRemoveSnapshotRefUpdate("pr/1"))
	f.apply(f.view().Drop(Tag, "v1"))
	want(t, "the record of a branch dropped elsewhere", f.metadata.Properties()["terraform.branch.pr/1"], "")

	f.update(table.NewSetPropertiesUpdate(iceberg.Properties{"terraform.branch.audit": `{"version":2}`, "terraform.branch.stale": "?"}))
	want(t, "an unreadable record", must(f.view().CreationTimeMs("stale")), nil)
	_, err := f.view().CreationTimeMs("audit")
	wantFault(t, err, ErrNewerFormat, "Upgrade")
}

func TestResolve(t *testing.T) {
	tbl := forked(t).point(Tag, "2", 6).table()
	for text, id := range map[string]ID{Main: 3, "v1": 1, "4": 4, "2": 6} {
		want(t, text, must(Resolve(tbl, text)), id)
	}
	for text, kind := range map[string]fault.Kind{"77": ErrNoSnapshot, "nope": ErrNoBranch, "-1": ErrNoBranch, "": ErrNoBranch} {
		_, err := Resolve(tbl, text)
		wantFault(t, err, kind)
	}
	_, err := Head(tbl, "v1")
	wantFault(t, err, ErrWrongKind, "is a tag of s.t, not a branch")
}

func TestParsers(t *testing.T) {
	for text, ms := range map[string]int64{"7d": 7 * 86_400_000, "90m": 5_400_000, "1ms": 1, "9223372036854775807ms": math.MaxInt64} {
		want(t, text, must(ParseAge(text)), ms)
		want(t, text, FormatAge(ms), text)
	}
	for _, text := range []string{"0ms", "-5ms", "0d", "-1h", "10us", "7", ""} {
		_, err := ParseAge(text)
		wantFault(t, err, quantity.ErrDuration)
	}
	for _, text := range []string{"", "-1", "-2", "1e3", "8744736658442914487.0", "9223372036854775808"} {
		_, err := ParseID(text)
		wantFault(t, err, ErrSnapshotID)
	}
	for _, text := range []string{"", " ", "a\n", strings.Repeat("x", maxNameBytes+1)} {
		_, err := ParseName(text)
		wantFault(t, err, ErrName)
	}
}

// FuzzValues checks that what the parsers of ages and snapshot ids accept, they read back from their own spelling.
func FuzzValues(f *testing.F) {
	for _, seed := range []string{"7d", "90m", "9223372036854775807ms", "0s", "-1", "8744736658442914487", "2026-01-31T09:00:00Z"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if ms, err := ParseAge(text); err == nil {
			want(t, "age", must(ParseAge(FormatAge(ms))), ms)
		}
		if id, err := ParseID(text); err == nil {
			want(t, "id", must(ParseID(id.String())), id)
		}
		_, _ = ParseTime(text)
		_, _ = ParseName(text)
	})
}

package publish_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
	"github.com/lakeform/terraform-provider-iceberg/internal/history/historytest"
	"github.com/lakeform/terraform-provider-iceberg/internal/history/publish"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

// rowModel judges merges and reverts by whole states of the table, which iceberg-go reads.
type rowModel struct {
	*model
	keyed bool
	// fork is the rows that the branch a started from, and states those of each snapshot.
	fork   []row
	states map[refs.ID][]row
	undone map[refs.ID]bool
}

func TestMergeModel(t *testing.T) {
	outcomes := map[string]int{}
	for seed := range 2 * *seeds {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			catalog := historytest.NewMemory(t, 1+seed%3, []*iceberg.PartitionSpec{iceberg.UnpartitionedSpec, historytest.ByPart()}[seed%2])
			m := &rowModel{keyed: seed%4 != 3, undone: map[refs.ID]bool{}, states: map[refs.ID][]row{}, model: &model{
				T: t, Writer: historytest.NewWriter(t, catalog, "s", "t"), catalog: catalog, random: rand.New(rand.NewPCG(uint64(seed), 1)),
				branches: map[string][]*commit{}, outcomes: outcomes,
			}}
			defer func() {
				if t.Failed() {
					t.Logf("steps: %q", m.log)
				}
			}()
			for range 6 {
				m.write("main", "append")
			}
			m.level()
			for range 45 {
				m.step()
			}
			m.expire()
		})
	}
	t.Log(outcomes)
	for _, outcome := range []string{"by rows", "by files", "refused", "resolved", "reverted", "retried"} {
		if outcomes[outcome] == 0 && *seeds > 1 {
			t.Errorf("no history had the outcome %q", outcome)
		}
	}
}

// Rows scans each snapshot once.
func (m *rowModel) Rows(ref string) []row {
	if _, known := m.states[m.Head(ref)]; !known {
		m.states[m.Head(ref)] = m.Writer.Rows(ref)
	}
	return m.states[m.Head(ref)]
}

func (m *rowModel) level() {
	m.Branch("a", "main")
	m.fork = m.Rows("main")
}

func (m *rowModel) step() {
	switch n := m.random.IntN(100); {
	case n < 2 && m.Table().Metadata().Version() < 3:
		m.Update(table.NewUpgradeFormatVersionUpdate(m.Table().Metadata().Version() + 1))
	case n < 8:
		m.Update(table.NewSetPropertiesUpdate(iceberg.Properties{"write.merge.mode": pick(m.model, "copy-on-write", "merge-on-read")}))
	case n < 24:
		m.merge()
	case n < 32:
		m.revert()
	case n < 37:
		same := m.newRows(1)
		m.log = append(m.log, fmt.Sprint("append to both ", same))
		m.Append("main", same...)
		m.Append("a", same...)
	default:
		m.writeAny(pick(m.model, "main", "a"))
	}
}

func (m *rowModel) writeAny(branch string) {
	m.branches[branch] = []*commit{{inserted: m.Rows(branch)}}
	kinds := []string{"append", "rewrite", "rewrite", "compact", "position", "upsert", "upsert", "tidy"}
	if m.Table().Metadata().Version() == 1 {
		kinds = kinds[:4]
	}
	if rows := m.Rows(branch); len(slices.Compact(slices.Clone(rows))) < len(rows) { // the writer can't tell equal rows apart
		kinds = []string{"append"}
	}
	m.write(branch, pick(m.model, kinds...))
}

func (m *rowModel) rules() refs.Merge {
	rules := refs.Merge{Key: []string{}, OnConflict: pick(m.model, refs.FailConflict, refs.KeepSource, refs.KeepTarget)}
	if m.keyed {
		rules.Key = []string{"id"}
	}
	return rules
}

// threeWay is what a merge must give, and how many conflicts stop it.
func (m *rowModel) threeWay(base, source, target []row, side refs.OnConflict) (merged []row, conflicts int) {
	byKey := func(rows []row) map[row][]row {
		groups := map[row][]row{}
		for _, r := range rows {
			key := r
			if m.keyed {
				key.Serial = 0
			}
			groups[key] = append(groups[key], r)
		}
		return groups
	}
	was, ours, theirs := byKey(base), byKey(source), byKey(target)
	merged = []row{}
	for key := range maps.Keys(byKey(slices.Concat(base, source, target))) {
		result := theirs[key]
		switch count := len(theirs[key]) + len(ours[key]) - len(was[key]); {
		case !m.keyed && count < 0:
			conflicts++
		case !m.keyed:
			result = slices.Repeat([]row{key}, count)
		case slices.Equal(ours[key], was[key]), slices.Equal(ours[key], theirs[key]):
		case slices.Equal(theirs[key], was[key]):
			result = ours[key]
		case side == refs.FailConflict:
			conflicts++
		case side == refs.KeepSource:
			result = ours[key]
		}
		merged = append(merged, result...)
	}
	slices.SortFunc(merged, bySerial)
	return merged, conflicts
}

func bySerial(a, b row) int { return cmp.Compare(a.Serial, b.Serial) }

func (m *rowModel) merge() {
	rules := m.rules()
	m.log = append(m.log, "merge, on conflict "+string(rules.OnConflict))
	want, conflicts := m.threeWay(m.fork, m.Rows("a"), m.Rows("main"), rules.OnConflict)
	if conflicts == 0 {
		m.checkPreview(rules, want)
	}
	// A writer may get in between an attempt and its commit.
	job := &publish.Job{Table: []string{"s", "t"}, Decide: historytest.Merging("a", "main", rules)}
	racer := &racingCatalog{Memory: m.catalog, races: m.random.IntN(3), race: func() {
		m.outcomes["retried"]++
		m.writeAny("main")
		want, conflicts = m.threeWay(m.fork, m.Rows("a"), m.Rows("main"), rules.OnConflict)
	}}
	_, err := job.Commit(m.Context(), racer)
	if m.judge(err, want, conflicts) {
		m.outcomes[map[bool]string{true: "by files", false: "by rows"}[job.Counts == nil]]++
		if job.Counts != nil && job.Counts.Conflicts > 0 {
			m.outcomes["resolved"]++
		}
		head := m.Head("main")
		check(m, m.Merge("a", "main", rules))
		if m.Head("main") != head {
			m.Fatal("a second merge published again")
		}
	}
	m.level()
}

// judge reports whether the change landed.
func (m *rowModel) judge(err error, want []row, conflicts int) bool {
	// With no key, both sides may have removed the same one of two equal rows.
	twins := !m.keyed && len(slices.Compact(slices.Clone(m.fork))) < len(m.fork)
	switch {
	case errors.Is(err, publish.ErrMerge) && (twins || strings.Contains(err.Error(), fmt.Sprintf(" %d ", conflicts))):
		m.outcomes["refused"]++
		return false
	case err != nil:
		m.Fatalf("want %d conflicts, got: %v", conflicts, err)
	case conflicts > 0:
		m.Fatalf("%d conflicts were missed", conflicts)
	case !slices.Equal(m.Rows("main"), want):
		m.Fatalf("main has the rows\n%v, want\n%v", m.Rows("main"), want)
	}
	return true
}

func (m *rowModel) checkPreview(rules refs.Merge, want []row) {
	request := refs.Request{Name: "main", Target: refs.Point{Ref: new("a")}}.Diverged(refs.MergeDiverged, rules)
	preview, after, err := new(publish.Writer).Unpublished(m.Context(), m.Table(), m.Head("main"), request)
	if errors.Is(err, publish.ErrMerge) && !m.keyed {
		return
	}
	check(m, err)
	got := []row{}
	_, err = changelog.Changes(m.Context(), preview, shape.Spec{Key: []string{}},
		changelog.Request{Steps: []changelog.Step{{From: refs.None, To: after}}}, func(chunk *changelog.Chunk) func() error {
			return func() error {
				for _, e := range chunk.Events {
					value := func(column int) int64 { return chunk.Columns[column].(*array.Int64).Value(int(e.Row)) }
					got = append(got, row{ID: value(0), Serial: value(1)})
				}
				return nil
			}
		})
	check(m, err)
	slices.SortFunc(got, bySerial)
	if !slices.Equal(got, want) {
		m.Fatalf("the preview has the rows\n%v, want\n%v", got, want)
	}
}

func (m *rowModel) rowsAt(id int64) []row {
	if _, known := m.states[refs.ID(id)]; !known {
		m.Update(table.NewSetSnapshotRefUpdate("then", id, table.TagRef, 0, 0, 0))
		m.Rows("then")
		m.Update(table.NewRemoveSnapshotRefUpdate("then"))
	}
	return m.states[refs.ID(id)]
}

// revert undoes one or two commits that are not neighbours, which is one merge after another.
func (m *rowModel) revert() {
	history, err := refs.View(m.Table()).History(m.Head("main"), refs.None)
	check(m, err)
	rules, want, conflicts := m.rules(), m.Rows("main"), 0
	var ids []refs.ID
	for at := m.random.IntN(3); at < len(history)-1 && len(ids) < 2; at += 2 + m.random.IntN(3) {
		commit := history[at]
		id := refs.ID(commit.SnapshotID)
		if m.undone[id] || commit.Summary.Properties["terraform.revert-of"] != "" || conflicts > 0 {
			break
		}
		want, conflicts = m.threeWay(m.rowsAt(commit.SnapshotID), m.rowsAt(*commit.ParentSnapshotID), want, rules.OnConflict)
		ids = append(ids, id)
	}
	if conflicts > 0 && len(ids) > 1 { // one step may make up for another
		return
	}
	m.log = append(m.log, fmt.Sprint("revert ", ids, ", on conflict ", rules.OnConflict))
	if !m.judge(m.Revert("main", rules, ids...), want, conflicts) {
		return
	}
	m.outcomes["reverted"]++
	check(m, m.Revert("main", rules, ids...))
	m.judge(nil, want, 0)
	for _, id := range ids {
		m.undone[id] = true
	}
}

func (m *rowModel) expire() {
	want := m.Rows("main")
	m.model.expire()
	clear(m.states)
	m.judge(nil, want, 0)
}

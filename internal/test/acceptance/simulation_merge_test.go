package acceptance

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

// merged is the write that repeats the way from base to source on target. A serial of 0 is no row.
func merged(base, source, target map[int]int, side refs.OnConflict) (w *write, conflicts int) {
	w = &write{inserted: map[int]int{}}
	ids := maps.Clone(base)
	maps.Copy(ids, source)
	for id := range ids {
		conflict := target[id] != base[id]
		switch {
		case source[id] == base[id] || source[id] == target[id] || conflict && side == refs.KeepTarget:
		case conflict && side == refs.FailConflict:
			conflicts++
		case source[id] == 0:
			w.deleted = append(w.deleted, target[id])
		default:
			w.inserted[id], w.deleted = source[id], append(w.deleted, target[id])
		}
	}
	return w, conflicts
}

// killedFirst runs a command that is killed at a random moment, perhaps after its commit, and then runs it again.
func (s *simulation) killedFirst(args ...string) testbed.Result {
	s.sql("ALTER TABLE s.t SET TBLPROPERTIES ('write.merge.mode' = '%s')", oneOf(s, "copy-on-write", "merge-on-read"))
	delay := time.Duration(s.random.IntN(150)) * time.Millisecond
	s.note("%s, killed after %s and run again", strings.Join(args, " "), delay)
	first := s.syncs.Command(s.syncs.Binary, args...)
	testbed.Must(s.T, first.Start())
	time.Sleep(delay)
	_ = first.Process.Kill() // it may have ended
	_ = first.Wait()
	return s.syncs.Worker(args...)
}

func (s *simulation) merge() {
	if _, exists := s.refs["audit"]; !exists {
		s.restartAudit()
		return
	}
	// Both sides change a row, so that files and keys often collide.
	s.sparkChanges("audit")
	s.sparkChanges(refs.Main)
	s.noteMain()
	source, side := s.refs["audit"], oneOf(s, refs.FailConflict, refs.KeepSource, refs.KeepTarget)
	published := slices.DeleteFunc(slices.Clone(source), func(w *write) bool { return !s.held[w] })
	w, conflicts := merged(rowsOf(published), rowsOf(source), rowsOf(s.refs[refs.Main]), side)
	result := s.killedFirst("publish", "s.t", "--from", "audit", "--keep-level", "--when-diverged", "merge", "--on-conflict", string(side),
		"--identifier-column", "id")
	switch {
	case s.wasCutOff(result):
	case conflicts > 0:
		result.Exits(1).Says("Merge conflict", refs.Count(conflicts, "key")+" differently")
	default:
		result.Exits(0)
		s.commit(refs.Main, w)
		s.refs["audit"], s.mayBeCutOff = s.refs[refs.Main], false
		return
	}
	s.check()
	s.syncs.Worker("restart", "s.t", "--branch", "audit").Exits(0)
	s.refs["audit"], s.mayBeCutOff = s.refs[refs.Main], false
}

// revert undoes the commits between two heads at which steps left main.
func (s *simulation) revert() {
	view := s.view()
	history, err := view.History(view.Heads()[refs.Main], refs.None)
	testbed.Must(s.T, err)
	var ids []string
	var after []*write
	for _, snapshot := range history[min(len(history), s.random.IntN(3)):] {
		id := refs.ID(snapshot.SnapshotID)
		writes, known := s.mainAt[id]
		switch {
		case s.reverts[id]:
			return
		case known && ids != nil:
			s.revertBetween(ids, writes, after)
			return
		case known:
			ids, after = []string{id.String()}, writes
		case ids != nil:
			ids = append(ids, id.String())
		}
	}
}

func (s *simulation) revertBetween(ids []string, before, after []*write) {
	side := oneOf(s, refs.FailConflict, refs.KeepSource, refs.KeepTarget)
	w, conflicts := merged(rowsOf(after), rowsOf(before), rowsOf(s.refs[refs.Main]), side)
	result := s.killedFirst(slices.Concat([]string{"revert", "s.t", "--identifier-column", "id", "--on-conflict", string(side)}, ids)...)
	if conflicts > 0 {
		result.Exits(1).Says("Merge conflict", fmt.Sprint("changed ", refs.Count(conflicts, "key")))
		return
	}
	result.Exits(0)
	s.commit(refs.Main, w)
	s.reverts[s.view().Heads()[refs.Main]] = true
	for _, text := range ids {
		id, _ := refs.ParseID(text)
		s.reverts[id] = true
	}
}

package sinktest

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog"
	"github.com/lakeform/terraform-provider-iceberg/internal/history/historytest"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/lease"
	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/record"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

// Twins holds a sink to the rule that a key goes only with its last row, whatever its record knows of repeated keys.
func Twins(t *testing.T, open Open) {
	for name, run := range map[string]func(*twins){
		"in later batches": (*twins).later, "in one batch": (*twins).oneBatch, "in shards": (*twins).sharded, "after a crash": (*twins).crash,
		"after a rollback": (*twins).rollback, "in an older record": (*twins).older, "seed 1": (*twins).random, "seed 2": (*twins).random,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := historytest.NewWriter(t, historytest.NewMemory(t, 2, nil), "s", "t")
			run(&twins{Bed: NewBed(t, open(t)), w: w, draw: rand.New(rand.NewPCG(uint64(name[len(name)-1]), 0))})
		})
	}
}

type twins struct {
	*Bed
	w      *historytest.Writer
	draw   *rand.Rand
	serial int64
}

func (s *twins) stage() Stage { return Stage{Table: s.w.Table()} }

func (s *twins) rows(ids ...int64) (rows []historytest.Row) {
	for _, id := range ids {
		s.serial++
		rows = append(rows, historytest.Row{ID: id, Serial: s.serial})
	}
	return rows
}

// add appends rows, and returns the serial of the last.
func (s *twins) add(ids ...int64) int64 {
	s.w.Append("main", s.rows(ids...)...)
	return s.serial
}

// remove writes a row's file again without it, and with some new rows.
func (s *twins) remove(serial int64, ids ...int64) {
	isIt := func(r historytest.Row) bool { return r.Serial == serial }
	live := s.w.Live("main")
	file := live[slices.IndexFunc(live, func(f *historytest.File) bool { return f.IsData() && slices.ContainsFunc(f.Rows, isIt) })]
	alive := s.w.Rows("main")
	rest := slices.DeleteFunc(slices.Clone(file.Rows), func(r historytest.Row) bool { return isIt(r) || !slices.Contains(alive, r) })
	s.w.Commit("main", historytest.Commit{
		Operation: table.OpOverwrite, Removed: []*historytest.File{file}, Added: s.w.Data(append(rest, s.rows(ids...)...)...),
	})
}

// settle catches the sink up and judges it. It reports whether the record then knows the keys to be distinct.
func (s *twins) settle() bool {
	s.T.Helper()
	known := s.Apply(s.stage()).Record.Progress.Distinct(s.w.Head("main"))
	rows, keys := s.w.Rows("main"), map[string]bool{}
	for _, r := range rows {
		keys[fmt.Sprint(r.ID)] = true
	}
	Same(s.T, "keys", fmt.Sprint(slices.Sorted(maps.Keys(s.Rows()))), fmt.Sprint(slices.Sorted(maps.Keys(keys))))
	Same(s.T, "differences", s.Verify(s.stage(), false), changelog.Stats{})
	Same(s.T, "repeated keys that are taken for distinct", known && len(keys) < len(rows), false)
	return known
}

// knows requires that a sink which can count keys knows them to be distinct. A log can't tell once a row was inserted.
func (s *twins) knows() {
	s.T.Helper()
	Same(s.T, "keys are known to be distinct", s.settle(), !s.Sink.Traits().Log)
}

func (s *twins) later() {
	first := s.add(1, 9, 5)
	Same(s.T, "known after the export", s.settle(), true)
	s.remove(first)
	Same(s.T, "known after a delete", s.settle(), true)
	fourth := s.add(4)
	s.knows()
	s.remove(fourth, 4, 6) // an update and an insert
	s.knows()
	s.remove(s.serial, 7) // a delete and an insert
	s.knows()
	twin := s.add(9)
	s.settle()
	s.remove(twin)
	s.knows()
}

func (s *twins) oneBatch() {
	first := s.add(1, 9, 5)
	s.settle()
	s.remove(s.add(9))
	s.settle()
	s.add(5)
	s.remove(first)
	s.settle()
	// The sink gains a key and the table a row, but for a twin and a delete.
	twin := s.add(3, 1)
	s.remove(2)
	s.settle()
	s.remove(twin)
	s.settle()
}

func (s *twins) sharded() {
	s.w.Commit("main", historytest.Commit{
		Operation: table.OpAppend, Added: slices.Concat(s.w.Data(s.rows(1, 2)...), s.w.Data(s.rows(3, 1)...)),
		Summary: iceberg.Properties{"total-data-files": "2", "total-records": "1000000"},
	})
	s.Define(s.stage())
	_, err := s.At(s.stage()).Sync(s.T.Context(), lease.Call{Sharded: true})
	testbed.Must(s.T, err)
	s.settle()
	s.remove(4)
	s.settle()
}

// interrupt stops a catch-up after its first events.
func (s *twins) interrupt() {
	ctx, stop := context.WithCancel(s.T.Context())
	defer stop()
	options := pipeline.Options{Grace: time.Hour, SaveEvery: time.Nanosecond, Observer: hook{chunk: stop}}
	if _, err := lease.New(pipeline.New(s.Sink, s.stage(), options)).Sync(ctx, lease.Call{}); err != nil {
		MustBe(s.T, err, context.Canceled)
	}
}

func (s *twins) crash() {
	s.add(1, 9)
	s.settle()
	s.w.Commit("main", historytest.Commit{Operation: table.OpAppend, Added: slices.Concat(s.w.Data(s.rows(9)...), s.w.Data(s.rows(10)...))})
	s.interrupt()
	s.settle()
	s.remove(3)
	s.settle()
}

func (s *twins) rollback() {
	s.add(1, 9)
	twin := s.add(9)
	repeats := s.w.Head("main")
	s.remove(twin)
	Same(s.T, "known after the export", s.settle(), true)
	s.w.Move("main", repeats)
	s.settle()
	s.Definition.RebuildTrigger = "again"
	s.settle()
	s.remove(twin)
	s.settle()
}

// forget leaves the record as a release that knew nothing of repeated keys wrote it.
func (s *twins) forget() {
	_, err := s.At(s.stage()).Amend(s.T.Context(), func(r *record.Record) { r.Progress.DistinctAt, r.Progress.Searches = nil, 0 })
	testbed.Must(s.T, err)
}

func (s *twins) older() {
	s.add(1, 9)
	twin := s.add(9)
	s.settle()
	s.forget()
	s.remove(twin)
	s.knows()
}

func (s *twins) random() {
	s.add(1, 2, 3, 4, 5, 6)
	s.settle()
	heads := []refs.ID{s.w.Head("main")}
	id := func() int64 { return s.draw.Int64N(40) }
	for round := range 8 {
		for range 1 + s.draw.IntN(4) {
			rows := s.w.Rows("main")
			victim := rows[s.draw.IntN(len(rows))]
			switch choice := s.draw.IntN(7); {
			case choice < 2 || len(rows) < 3:
				s.add(id(), id())
			case choice < 5:
				s.remove(victim.Serial, []int64{id()}[:choice%2]...)
			case choice == 5:
				upsert := s.rows(id())
				s.w.Commit("main", historytest.Commit{
					Operation: table.OpOverwrite, Added: slices.Concat(s.w.Data(upsert...), s.w.EqualityDeletes(victim, upsert[0])),
				})
			default:
				s.w.Move("main", heads[s.draw.IntN(len(heads))])
			}
		}
		heads = append(heads, s.w.Head("main"))
		switch s.draw.IntN(6) {
		case 0:
			s.interrupt()
		case 1:
			s.Definition.RebuildTrigger = fmt.Sprint(round)
		}
		s.settle()
	}
}

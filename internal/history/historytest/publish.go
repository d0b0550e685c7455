package historytest

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/lakeform/terraform-provider-iceberg/internal/history/publish"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
)

// Publish rebases one branch onto another, as the provider does. It stops at pin, unless that is refs.None.
func (w *Writer) Publish(from, to string, pin refs.ID) error {
	request := refs.Request{Kind: refs.Branch, Name: to, Target: refs.Point{Ref: &from}, Rebase: true}
	if pin != refs.None {
		request.Target = request.Target.Pin(pin)
	}
	return w.Decide(func(t *refs.Table) (refs.Decision, error) {
		branch, _ := t.Lookup(to)
		return t.Update(branch, request)
	})
}

// Merge publishes one branch to another, by rows where need be.
func (w *Writer) Merge(from, to string, rules refs.Merge) error {
	return w.Decide(Merging(from, to, rules))
}

// Merging decides a Merge.
func Merging(from, to string, rules refs.Merge) func(*refs.Table) (refs.Decision, error) {
	return func(t *refs.Table) (refs.Decision, error) {
		branch, _ := t.Lookup(to)
		return t.Update(branch, refs.Request{Kind: refs.Branch, Name: to, Target: refs.Point{Ref: &from}}.Diverged(refs.MergeDiverged, rules))
	}
}

// Revert undoes commits of a branch.
func (w *Writer) Revert(branch string, rules refs.Merge, ids ...refs.ID) error {
	return w.Decide(func(t *refs.Table) (refs.Decision, error) {
		ref, _ := t.Lookup(branch)
		return t.Revert(ref, ids, rules, false)
	})
}

// Decide commits a decision about a ref, as the provider does.
func (w *Writer) Decide(decide func(*refs.Table) (refs.Decision, error)) error {
	_, err := (&publish.Job{Table: w.name, Decide: decide}).Commit(w.ctx, w.catalog)
	return err
}

// Head is a ref's snapshot.
func (w *Writer) Head(ref string) refs.ID { return refs.ID(w.Table().SnapshotByName(ref).SnapshotID) }

// Move points a branch at a snapshot, as another engine's rollback does.
func (w *Writer) Move(branch string, to refs.ID) {
	w.Update(table.NewSetSnapshotRefUpdate(branch, int64(to), table.BranchRef, 0, 0, 0))
}

// Serials lists the serials of rows.
func Serials(rows []Row) []int64 {
	serials := make([]int64, len(rows))
	for i, row := range rows {
		serials[i] = row.Serial
	}
	return serials
}

// CutList cuts a snapshot's manifest list after its Avro header, which ends in the same marker as the file.
func CutList(snapshot *table.Snapshot) error {
	const markerSize = 16
	path := strings.TrimPrefix(snapshot.ManifestList, "file://")
	whole, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return os.Truncate(path, int64(bytes.Index(whole, whole[len(whole)-markerSize:])+markerSize))
}

// ExpireJava is the path of a program that expires snapshots with Iceberg Java.
func ExpireJava() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "Expire.java")
}

// Kept lists a table's refs and snapshots as that program does.
func Kept(tbl *table.Table) string {
	var names, ids []string
	for name := range tbl.Metadata().Refs() {
		names = append(names, name)
	}
	for _, snapshot := range tbl.Metadata().Snapshots() {
		ids = append(ids, refs.ID(snapshot.SnapshotID).String())
	}
	slices.Sort(names)
	slices.Sort(ids)
	return "kept " + strings.Join(names, " ") + " | " + strings.Join(ids, " ") + "\n"
}

package acceptance

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

func (s *simulation) step() {
	branch := oneOf(s, refs.Main, "audit")
	if _, exists := s.refs[branch]; !exists {
		branch = refs.Main
	}
	on := func(step func(string)) func() { return func() { step(branch) } }
	var steps []func()
	for _, weighted := range []struct {
		weight int
		step   func()
	}{
		{3, on(s.sparkInserts)}, {2, on(s.pyIcebergAppends)}, {4, on(s.sparkChanges)}, {1, on(s.pyIcebergDeletes)}, {2, on(s.javaUpserts)},
		{2, on(s.sparkCompacts)}, {2, s.rollBack}, {1, s.sparkReplaces}, {1, on(s.tag)}, {3, s.engineExpires}, {1, s.upgrade},
		{3, s.rebase}, {5, s.merge}, {2, s.revert}, {2, s.evolve}, {2, s.expire}, {2, s.dropRefs},
	} {
		steps = append(steps, slices.Repeat([]func(){weighted.step}, weighted.weight)...)
	}
	oneOf(s, steps...)()
}

func (s *simulation) sql(format string, args ...any) {
	s.note("Spark: "+format, args...)
	s.lake.SparkSQL(fmt.Sprintf(format, args...))
}

func (s *simulation) python(format string, args ...any) {
	s.note("PyIceberg: "+format, args...)
	s.lake.Python(`t = catalog.load_table("s.t"); ` + fmt.Sprintf(format, args...))
}

// terraform applies a configuration with no state, as an orchestrator would.
func (s *simulation) terraform(hcl string) testbed.Result {
	s.note("Terraform: %s", strings.Join(strings.Fields(hcl), " "))
	return s.lake.Workspace().TryApply(hcl)
}

func (s *simulation) commit(branch string, w *write) {
	s.refs[branch] = append(slices.Clone(s.refs[branch]), w)
}

// fresh commits three new rows to the model, and returns the first id. A new row's serial is its id.
func (s *simulation) fresh(branch string) int {
	first := s.serial + 1
	s.serial += 3
	s.commit(branch, &write{inserted: map[int]int{first: first, first + 1: first + 1, first + 2: first + 2}})
	return first
}

// victim picks a row of a branch, if it has one.
func (s *simulation) victim(branch string) (id, serial int, found bool) {
	rows := rowsOf(s.refs[branch])
	if len(rows) == 0 {
		return 0, 0, false
	}
	id = oneOf(s, slices.Sorted(maps.Keys(rows))...)
	return id, rows[id], true
}

func sparkName(branch string) string {
	if branch == refs.Main {
		return "s.t"
	}
	return "s.t.branch_" + branch
}

func (s *simulation) newRows(first int) string {
	return fmt.Sprintf("SELECT id, named_struct('%s', id) s FROM range(%d, %d)", s.field, first, first+3)
}

func (s *simulation) sparkInserts(branch string) {
	s.sql("INSERT INTO %s (id, s) %s", sparkName(branch), s.newRows(s.fresh(branch)))
}

func (s *simulation) pyIcebergAppends(branch string) {
	if s.version() > 2 || s.lake.Table("s.t").CurrentSnapshot() == nil || !new(s.lake.Table("s.t").Spec()).IsUnpartitioned() {
		s.sparkInserts(branch)
		return
	}
	first := s.fresh(branch)
	s.python(`t.append(pa.Table.from_pylist([{"id": i, "s": {%q: i}} for i in range(%d, %d)]), branch=%q)`, s.field, first, first+3, branch)
}

func (s *simulation) sparkChanges(branch string) {
	id, serial, found := s.victim(branch)
	if !found {
		return
	}
	s.sql("ALTER TABLE s.t SET TBLPROPERTIES ('write.update.mode' = '%s', 'write.delete.mode' = '%[1]s')",
		oneOf(s, "copy-on-write", "merge-on-read"))
	if s.random.IntN(3) == 0 {
		s.sql("DELETE FROM %s WHERE id = %d", sparkName(branch), id)
		s.commit(branch, &write{deleted: []int{serial}})
		return
	}
	s.serial++
	s.sql("UPDATE %s SET s.%s = %d WHERE id = %d", sparkName(branch), s.field, s.serial, id)
	s.commit(branch, &write{inserted: map[int]int{id: s.serial}, deleted: []int{serial}})
}

func (s *simulation) pyIcebergDeletes(branch string) {
	id, serial, found := s.victim(branch)
	if !found || s.version() > 2 || s.upserted || !new(s.lake.Table("s.t").Spec()).IsUnpartitioned() {
		return
	}
	s.python(`t.delete("id = %d", branch=%q)`, id, branch)
	s.commit(branch, &write{deleted: []int{serial}})
}

// javaUpserts replaces a row by an equality delete, as Flink does.
func (s *simulation) javaUpserts(branch string) {
	id, serial, found := s.victim(branch)
	if !found {
		return
	}
	s.serial++
	s.note("Java: upsert %d on %s", id, branch)
	s.lake.Spark(fmt.Sprintf(`
		iceberg, t = java.org.apache.iceberg, load("s.t")
		parse = lambda schema, text: iceberg.SingleValueParser.fromJson(schema.asStruct(), text)
		key_schema = t.schema().select(["id"])
		key_id, outer = t.schema().findField("id").fieldId(), t.schema().findField("s")
		key = parse(key_schema, '{"%%d": %[1]d}' %% key_id)
		row = parse(t.schema(), '{"%%d": %[1]d, "%%d": {"%%d": %[2]d}}' %% (key_id, outer.fieldId(), outer.type().fields()[0].fieldId()))
		partition = iceberg.PartitionKey(t.spec(), t.schema())
		partition.partition(row)
		ids = spark.sparkContext._gateway.new_array(java.int, 1)
		ids[0] = key_id
		writers = iceberg.data.GenericFileWriterFactory.Builder(t).equalityFieldIds(ids).equalityDeleteRowSchema(key_schema).build()
		files = iceberg.io.OutputFileFactory.builderFor(t, 0, 0).build()
		data = writers.newDataWriter(files.newOutputFile(), t.spec(), partition)
		deletes = writers.newEqualityDeleteWriter(files.newOutputFile(), t.spec(), partition)
		for writer, record in (data, row), (deletes, key):
		    writer.write(record)
		    writer.close()
		t.newRowDelta().addRows(data.toDataFile()).addDeletes(deletes.toDeleteFile()).toBranch(%[3]q).commit()`, id, s.serial, branch))
	s.commit(branch, &write{inserted: map[int]int{id: s.serial}, deleted: []int{serial}})
	s.upserted = true
}

func (s *simulation) sparkCompacts(branch string) {
	if len(rowsOf(s.refs[branch])) == 0 {
		return
	}
	switch s.random.IntN(4) {
	case 0:
		s.sql("CALL system.rewrite_manifests('s.t')")
	case 1:
		s.sql("CALL system.rewrite_position_delete_files(table => 's.t', options => map('rewrite-all', 'true'))")
	default:
		s.sql("CALL system.rewrite_data_files(table => 's.t', branch => '%s', options => map('rewrite-all', 'true'))", branch)
	}
}

func (s *simulation) rollBack() {
	view := s.view()
	history, err := view.History(view.Heads()[refs.Main], refs.None)
	testbed.Must(s.T, err)
	for _, snapshot := range history[min(len(history), 1+s.random.IntN(2)):] {
		writes, known := s.mainAt[refs.ID(snapshot.SnapshotID)]
		if !known {
			continue
		}
		if s.version() == 2 && s.random.IntN(2) == 0 {
			s.python("t.manage_snapshots().rollback_to_snapshot(%d).commit()", snapshot.SnapshotID)
		} else {
			s.sql("CALL system.rollback_to_snapshot('s.t', %d)", snapshot.SnapshotID)
		}
		s.refs[refs.Main] = writes
		return
	}
}

func (s *simulation) sparkReplaces() {
	s.refs[refs.Main], s.mayBeCutOff, s.extra = nil, true, 0
	if s.random.IntN(3) == 0 {
		s.sql("CREATE OR REPLACE TABLE s.t (id bigint, s struct<%s: bigint>) USING iceberg", s.field)
	} else {
		s.sql("CREATE OR REPLACE TABLE s.t USING iceberg AS %s", s.newRows(s.fresh(refs.Main)))
	}
}

func (s *simulation) tag(branch string) {
	if head := s.view().Heads()[branch]; head != refs.None {
		s.sql("ALTER TABLE s.t CREATE OR REPLACE TAG t%d AS OF VERSION %s", len(s.log), head)
		s.refs[fmt.Sprint("t", len(s.log)-1)] = s.refs[branch]
	}
}

func (s *simulation) engineExpires() {
	before := oneOf(s, s.view().Snapshots()...).TimestampMs + 1
	s.mayBeCutOff = true
	switch engine := s.random.IntN(4); {
	case s.version() > 2 || engine == 0:
		s.sql("CALL system.expire_snapshots('s.t', timestamp_millis(%d))", before)
	case engine == 1:
		s.python("import datetime; t.maintenance.expire_snapshots().older_than(datetime.datetime.fromtimestamp(%d / 1000, "+
			"datetime.UTC)).commit()", before)
	default:
		s.note("Java 1.9: expire before %d", before)
		s.lake.ExpireWithOldJava("s.t", before)
	}
}

func (s *simulation) upgrade() {
	if s.random.IntN(3) == 0 {
		s.sql(upgrade)
	}
}

func (s *simulation) restartAudit() {
	s.terraform(branchBlock("audit", `if_exists = "replace"`)).Exits(0)
	s.refs["audit"], s.mayBeCutOff = s.refs[refs.Main], false
}

func (s *simulation) rebase() {
	source, exists := s.refs["audit"]
	if !exists {
		s.restartAudit()
		return
	}
	unpublished := slices.DeleteFunc(slices.Clone(source), func(w *write) bool { return s.held[w] })
	result := s.terraform(block("publication", "p",
		`when_diverged = "rebase"; keep_level = true; tables = [{ table = "s.t", from = "audit" }]`))
	if result.Code == 0 {
		for _, w := range unpublished {
			s.commit(refs.Main, w)
		}
		s.refs["audit"], s.mayBeCutOff = s.refs[refs.Main], false
		return
	}
	changesRows := slices.ContainsFunc(unpublished, func(w *write) bool { return len(w.deleted) > 0 })
	conflicts := changesRows && strings.Contains(result.Stderr, "Rebase conflict")
	if !conflicts && !s.wasCutOff(result) {
		result.Exits(0)
	}
	s.note("refused: conflict %t", conflicts)
	s.check()
	s.restartAudit()
}

func (s *simulation) wasCutOff(result testbed.Result) bool {
	return s.mayBeCutOff && (strings.Contains(result.Stderr, "Invalid fast-forward") || strings.Contains(result.Stderr, "can't be replayed"))
}

// evolve renames the field that holds the serials, and adds a column.
func (s *simulation) evolve() {
	old := s.field
	s.field, s.extra = fmt.Sprint("v", len(s.log)), s.extra+1
	var columns strings.Builder
	fmt.Fprintf(&columns, `{ name = "id", type = "long" }, { name = "s", type = "struct<%s: long>" }, `, s.field)
	fmt.Fprintf(&columns, `{ name = "s.%s", renamed_from = %q }`, s.field, old)
	for i := range s.extra {
		fmt.Fprintf(&columns, `, { name = "extra%d", type = "string" }`, i)
	}
	table := block("table", "t", `namespace = ["s"]; name = "t"; columns = [`+columns.String()+"]")
	s.terraform("import {\nto = iceberg_table.t\nid = \"s.t\"\n}\n" + table).Exits(0)
}

func (s *simulation) expire() {
	s.sql("ALTER TABLE s.t SET TBLPROPERTIES ('history.expire.max-snapshot-age-ms' = '1', 'history.expire.min-snapshots-to-keep' = '%d')",
		oneOf(s, 1, 3))
	s.note("expire")
	s.syncs.Worker("expire", "s.t").Exits(0)
}

// dropRefs leaves only main, which is when old Iceberg Java trusts the history.
func (s *simulation) dropRefs() {
	var config strings.Builder
	for _, name := range slices.Sorted(maps.Keys(s.refs)) {
		if name != refs.Main {
			config.WriteString(refBlock(map[bool]string{true: "branch", false: "tag"}[name == "audit"], name, `if_exists = "adopt"`))
			delete(s.refs, name)
		}
	}
	s.note("Terraform: drop all refs but main")
	w := s.lake.Workspace()
	w.TryApply(config.String()).Exits(0)
	w.TryApply("").Exits(0)
	if s.version() == 2 && len(s.view().Snapshots()) > 0 {
		s.engineExpires()
	}
}

package acceptance

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

// typedColumns has each type that Spark, Trino and PyIceberg share, as an expression of a row's number n.
// The values lie on both sides of zero and of 1970, and the texts differ only after a bound's 16 characters.
var typedColumns = [][2]string{
	{"b", "n % 2 = 0"}, {"i", "int(n * 7)"}, {"l", "n * 10000000000"}, {"f", "float(n / 4)"},
	{"d", "if(n = 3, double('NaN'), n / 8)"}, {"d5", "cast(n * 1.25 as decimal(5, 2))"}, {"d18", "cast(n * 1000.001 as decimal(18, 3))"},
	{"d21", "cast(n * 1e15 as decimal(21, 2))"}, {"dt", "date_add(DATE '1970-01-01', int(n * 200))"},
	{"ts", "timestampadd(MINUTE, int(n * 100000), TIMESTAMP_NTZ '1970-01-01 00:00:00')"}, {"tz", "timestamp_micros(n * 3600000001)"},
	{"s", "if(n = 0, '', concat('ünïcödé-😀-long-prefix-', n))"}, {"bin", "cast(concat(repeat('z', 17), n) as binary)"},
}

var partitionings = [][]string{
	{"b", "i", "l", "f", "d5", "d21", "dt", "ts", "tz", "s", "nested.x"},
	{"bucket(4, i)", "bucket(4, l)", "bucket(4, d5)", "bucket(4, d21)", "bucket(4, dt)", "bucket(4, ts)", "bucket(4, s)", "bucket(4, bin)"},
	{"truncate(10, i)", "truncate(1000, l)", "truncate(300, d18)", "truncate(10, s)", "months(dt)", "days(ts)", "hours(tz)"},
	{"years(dt)"},
}

// typedRows gives each id the values of a number. Every fifth has nulls.
func typedRows(first, end int, number string) string {
	var columns []string
	for _, c := range typedColumns {
		columns = append(columns, fmt.Sprintf("if(id %% 5 = 4, null, %s) %s", c[1], c[0]))
	}
	return fmt.Sprintf("SELECT id, %s, if(id %% 5 = 4, null, named_struct('x', int(n), 'y', array(map('k', n)))) nested "+
		"FROM (SELECT id, %s n FROM range(%d, %d))", strings.Join(columns, ", "), number, first, end)
}

// mergedTypes has the product write every row of a table anew, in a spec that none of them was written in.
func mergedTypes(t *testing.T, l *testbed.Lake, name string, partitioning []string) {
	l.SparkSQL(fmt.Sprintf("CREATE TABLE %s USING iceberg AS SELECT /*+ COALESCE(1) */ * FROM (%s)", name, typedRows(0, 24, "id - 8")),
		"ALTER TABLE "+name+" CREATE BRANCH audit",
		"DELETE FROM "+name+".branch_audit WHERE id = 0", "INSERT INTO "+name+".branch_audit "+typedRows(24, 28, "-id"),
		"DELETE FROM "+name+" WHERE id = 1")
	for _, field := range partitioning {
		l.SparkSQL("ALTER TABLE " + name + " ADD PARTITION FIELD " + field)
	}
	l.Workspace().Worker("publish", name, "--from", "audit", "--when-diverged", "merge", "--identifier-column", "id").Exits(0).Says("by rows")
	want := fmt.Sprintf("%s UNION ALL %s", typedRows(2, 24, "id - 8"), typedRows(24, 28, "-id"))
	wantSameRefValue(t, "rows", l.SparkRows("SELECT * FROM "+name), l.SparkRows(want))
}

func TestSparkTrinoAndPyIcebergFilterMergedFilesOfEveryTypeAndTransform(t *testing.T) {
	t.Parallel()
	l, trino := testbed.NewLocalLake(t), testbed.StartTrino(t)
	for i, partitioning := range partitionings {
		name := fmt.Sprint("s.t", i)
		mergedTypes(t, l, name, partitioning)
		wantTrinoToFilter(t, trino, trino.Register(l, name))
		wantPyIcebergToFilter(l, name)
		wantSparkToFilter(t, l, name)
	}
}

// wantTrinoToFilter compares filtered counts with those of a whole scan, for a value of each column and for its nulls.
func wantTrinoToFilter(t *testing.T, trino *testbed.Trino, table string) {
	literals := map[string]string{
		"b": "true", "i": "-42", "l": "150000000000", "f": "REAL '-1.5'", "d": "1.875e0", "d5": "DECIMAL '-7.50'", "d18": "DECIMAL '15000.015'",
		"d21": "DECIMAL '-6000000000000000.00'", "dt": "DATE '1966-09-19'", "ts": "TIMESTAMP '1968-11-10 08:00:00.000000'",
		"tz": "TIMESTAMP '1969-12-31 17:59:59.999994 UTC'", "s": "'ünïcödé-😀-long-prefix-15'", "bin": "to_utf8('zzzzzzzzzzzzzzzzz15')",
		"nested.x": "-6",
	}
	var filtered, unfiltered []string
	for column, literal := range literals {
		for _, test := range []string{" = " + literal, " IS NULL"} {
			filtered = append(filtered, fmt.Sprintf("(SELECT count(*) FROM %s WHERE %s%s)", table, column, test))
			unfiltered = append(unfiltered, fmt.Sprintf("nullif(count_if(%s%s), 0)", column, test))
		}
	}
	wantSameRefValue(t, "Trino's counts", fmt.Sprintf("%s", trino.Query("SELECT "+strings.Join(filtered, ", "))),
		fmt.Sprintf("%s", trino.Query("SELECT "+strings.Join(unfiltered, ", ")+" FROM "+table)))
}

// wantPyIcebergToFilter plans a scan for every value, which must keep the file that holds it.
func wantPyIcebergToFilter(l *testbed.Lake, name string) {
	l.Python(fmt.Sprintf(`
		import pyarrow.parquet as pq
		from pyiceberg.expressions import EqualTo, IsNaN, IsNull
		t = catalog.load_table(%q)
		assert t.scan().to_arrow().num_rows == 26
		for task in list(t.scan().plan_files())[::4]:
		    path = task.file.file_path
		    for row in pq.read_table(path.removeprefix("file://")).to_pylist()[:2]:
		        row["nested.x"] = (row.pop("nested") or {}).get("x")
		        for column, value in row.items():
		            where = IsNull(column) if value is None else IsNaN(column) if value != value else EqualTo(column, value)
		            assert path in [found.file.file_path for found in t.scan(where).plan_files()], (column, value)`, name))
}

// wantSparkToFilter has Spark write the same rows, and compares the partitions and statistics of its files with the product's.
// Then it compacts, and expires all else.
func wantSparkToFilter(t *testing.T, l *testbed.Lake, name string) {
	const flat = "(k, v) -> k <= 14 OR k = 16" // the fields outside lists and maps
	describe := fmt.Sprintf(`SELECT partition, sum(record_count) rows, array_sort(collect_list(s)) statistics FROM (
		SELECT partition, record_count, to_json(array(%s, %s)) || to_json(array(%s, %s)) s FROM %s.data_files) GROUP BY partition`,
		sorted("null_value_counts", flat), sorted("nan_value_counts", flat), sorted("lower_bounds", flat), sorted("upper_bounds", flat), name)
	byPartition := fmt.Sprintf("SELECT partition, sum(record_count) FROM %s.data_files GROUP BY partition", name)
	rows, partitions := l.SparkRows("SELECT * FROM "+name), l.SparkRows(byPartition)
	single := strings.Replace(describe, "GROUP BY partition", "GROUP BY partition HAVING sum(record_count) = max(record_count)", 1)
	ours := l.SparkRows(single)
	if len(ours) == 0 {
		t.Fatal("no partition has a single file to compare")
	}
	wantSameRefValue(t, "a filtered query", len(l.SparkRows("SELECT id FROM "+name+
		" WHERE i = -42 AND d5 = -7.5 AND dt = DATE '1966-09-19' AND s LIKE 'ünï%' AND tz < TIMESTAMP '1970-01-01 00:00:00Z'")), 1)

	l.SparkSQL(fmt.Sprintf("CALL system.rewrite_data_files(table => '%s', options => map('rewrite-all', 'true'))", name),
		"ALTER TABLE "+name+" DROP BRANCH audit", fmt.Sprintf("CALL system.expire_snapshots('%s', current_timestamp())", name))
	wantSameRefValue(t, "rows after a compaction", l.SparkRows("SELECT * FROM "+name), rows)
	wantSameRefValue(t, "partitions", partitions, l.SparkRows(byPartition))
	theirs := strings.Join(l.SparkRows(single), "\n")
	for _, partition := range ours {
		if !strings.Contains(theirs, partition) {
			t.Fatalf("the product describes a file as\n%s\nand Spark has\n%s", partition, theirs)
		}
	}
}

func sorted(statistic, keep string) string {
	return fmt.Sprintf("array_sort(map_entries(map_filter(%s, %s)))", statistic, keep)
}

// Spark can't declare these types, and PyIceberg 0.11 can't write a branch of a table that is partitioned by them.
func TestTrinoAndPyIcebergFilterRevertedUUIDsAndTimes(t *testing.T) {
	t.Parallel()
	l, trino := testbed.NewLocalLake(t), testbed.StartTrino(t)
	source := "reverted" + strings.ToLower(rand.Text())
	const low, high = "UUID '00000000-0000-4000-8000-000000000001'", "UUID 'f0000000-0000-4000-8000-000000000002'"
	trino.Query("CREATE TABLE iceberg.s." + source + " WITH (partitioning = ARRAY['u', 'bucket(v, 4)', 'at']) AS SELECT * FROM (VALUES " +
		"(1, " + low + ", " + low + ", TIME '01:02:03.000004'), (2, " + high + ", " + high + ", TIME '23:59:59.999999'), " +
		"(3, " + high + ", " + high + ", TIME '23:59:59.999999'), (4, null, null, null)) t(id, u, v, at)")
	trino.Query("DELETE FROM iceberg.s." + source + " WHERE id <> 3")
	trino.Share(source, l, "s.t")
	l.Workspace().Worker("revert", "s.t", l.Head("s.t", "main")).Exits(0).Says("inserts 3 rows")
	table := trino.Register(l, "s.t")
	for where, want := range map[string]string{
		"u = " + low: `"1"`, "u = " + high: `"2, 3"`, "v = " + low: `"1"`, "v = " + high: `"2, 3"`,
		"at = TIME '01:02:03.000004'": `"1"`, "u IS NULL AND at IS NULL": `"4"`,
	} {
		wantSameRefValue(t, where, trinoIDs(trino, table+" WHERE "+where), want)
	}
	wantSameRefValue(t, "PyIceberg's rows", ids(l, "s.t"), "[1, 2, 3, 4]")
	trino.Query("ALTER TABLE " + table + " EXECUTE optimize")
	wantSameRefValue(t, "rows after a compaction", trinoIDs(trino, table), `"1, 2, 3, 4"`)
}

func TestTrinoAndPyIcebergReadAMergesPositionDeletes(t *testing.T) {
	t.Parallel()
	l, trino := testbed.NewLocalLake(t), testbed.StartTrino(t)
	w := newCollision(t, l, "s.t")
	w.onTable(`t.transaction().set_properties({"write.merge.mode": "merge-on-read"}).commit_transaction()`)
	w.Apply(branchBlock("main", merges))
	wantSameRefValue(t, "PyIceberg's rows", versions(l, "s.t"), "1:2 2:3 3:1")
	table := trino.Register(l, "s.t")
	wantSameRefValue(t, "delete files", l.Table("s.t").CurrentSnapshot().Summary.Properties["added-position-delete-files"], "1")
	for range 2 {
		wantSameRefValue(t, "Trino's rows", trinoIDs(trino, table+" WHERE mv.version > 1")+trinoIDs(trino, table), `"1, 2""1, 2, 3"`)
		trino.Query("ALTER TABLE " + table + " EXECUTE optimize")
	}
}

func TestSparkFindsRowIDsAndVariantsKeptByAMerge(t *testing.T) {
	t.Parallel()
	for _, properties := range []string{"'write.merge.mode' = 'copy-on-write'", mergeOnRead} {
		w := testbed.NewLocalLake(t).Workspace()
		w.SparkSQL("CREATE TABLE s.t (id bigint, city string, v variant) USING iceberg TBLPROPERTIES ('format-version' = '3', "+properties+")",
			"INSERT INTO s.t SELECT id, 'Oslo', if(id = 7, null, cast(date_add(DATE '2026-01-01', int(id)) as variant)) FROM range(0, 10, 1, 1)",
			"ALTER TABLE s.t CREATE BRANCH audit", "UPDATE s.t.branch_audit SET city = 'Rome' WHERE id = 1",
			"DELETE FROM s.t.branch_audit WHERE id = 3", "UPDATE s.t SET city = 'Bern' WHERE id = 2")
		const columns = "SELECT _row_id, id, city, to_json(v) v, schema_of_variant(v) kind, "
		want := w.SparkRows(fmt.Sprintf("%s _last_updated_sequence_number age FROM s.t WHERE id NOT IN (1, 3) UNION ALL %[1]s %d "+
			"FROM s.t.branch_audit WHERE id = 1", columns, w.Table("s.t").Metadata().LastSequenceNumber()+2))
		w.Apply(branchBlock("main", merges))
		for range 2 {
			wantSameRefValue(t, "rows", w.SparkRows(columns+"_last_updated_sequence_number age FROM s.t"), want)
			w.SparkSQL(compact)
		}
	}
}

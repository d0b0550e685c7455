"""What a data engineer would write without the product: PyIceberg reads, and DuckDB diffs and writes.

peers.py FUNCTION METADATA_FILE OUTPUT
"""

import json
import os
import subprocess
import sys
import time
from itertools import batched, pairwise

import duckdb
import pyarrow as pa
from pyiceberg.io.pyarrow import ArrowScan
from pyiceberg.table import ALWAYS_TRUE, FileScanTask, StaticTable


def read(table, files):
    scan = ArrowScan(table.metadata, table.io, table.schema(), ALWAYS_TRUE)
    return scan.to_table([FileScanTask(file) for file in files])


def live_files(table, manifests):
    return [entry.data_file for manifest in manifests for entry in manifest.fetch_manifest_entry(table.io)]


def write(op, rows, out):
    duckdb.register("changed", rows)
    duckdb.sql(f"""COPY (SELECT '{op}' op, r "row" FROM changed r) TO '{out}' (FORMAT json)""")


def appended(table):
    """Each snapshot after the first names the manifests that it added, and all their files are read at once."""
    added = [
        manifest
        for snapshot in table.snapshots()[1:]
        for manifest in snapshot.manifests(table.io)
        if manifest.added_snapshot_id == snapshot.snapshot_id
    ]
    return read(table, live_files(table, added))


def appends(table, out):
    return lambda: write("insert", appended(table), out)


def appends_postgresql(table, target):
    """One transaction, with a thousand rows in each statement. The rows hold no quote."""

    def statement(batch):
        values = (f"({r['id']}, '{json.dumps(r['mv'])}', '{json.dumps(r['items'])}')" for r in batch)
        conflict = "ON CONFLICT (id) DO UPDATE SET mv = excluded.mv, items = excluded.items"
        return f"INSERT INTO {target} VALUES {', '.join(values)} {conflict};\n"

    def work():
        script = "".join(map(statement, batched(appended(table).to_pylist(), 1000, strict=False)))
        subprocess.run([os.environ["PSQL"], "-1qX", os.environ["POSTGRESQL_URL"]], input=script, text=True, check=True)

    return work


def upserts(table, out):
    """DuckDB is handed each file's name and sequence number. A row ends at the first later delete of its key."""
    manifests = table.current_snapshot().manifests(table.io)
    entries = [entry for manifest in manifests for entry in manifest.fetch_manifest_entry(table.io)]
    paths = [entry.data_file.file_path.removeprefix("file://") for entry in entries]
    duckdb.register("files", pa.table({"filename": paths, "step": [entry.sequence_number for entry in entries]}))
    data, deletes = ([path for path in paths if ("/deletes-" in path) == kind] for kind in (False, True))
    return lambda: duckdb.sql(f"""
        COPY (WITH rows AS NOT MATERIALIZED (
                  SELECT id, step, {{id: id, mv: mv, items: items}} r
                  FROM read_parquet({data}, filename = true) JOIN files USING (filename)),
              deletes AS (SELECT id, step FROM read_parquet({deletes}, filename = true) JOIN files USING (filename)),
              gone AS (SELECT rows.id, min(deletes.step) step, any_value(r) r
                       FROM rows JOIN deletes ON rows.id = deletes.id AND rows.step < deletes.step
                       GROUP BY rows.id, rows.step),
              come AS (FROM rows WHERE step > 1)
              SELECT CASE WHEN come.r IS NULL THEN 'delete' WHEN gone.r IS NULL THEN 'insert' ELSE 'update' END op,
                     id::varchar id, step - 1 "version", coalesce(come.r, gone.r) "row"
              FROM come FULL JOIN gone USING (id, step) WHERE come.r IS DISTINCT FROM gone.r ORDER BY step
        ) TO '{out}' (FORMAT json)""")


def diffs(table, out):
    """It is told that every change is an update, so it diffs in one direction only."""

    def work():
        changes = []
        for pair in pairwise(table.snapshots()):
            for name, snapshot in zip(("before", "after"), pair, strict=True):
                duckdb.register(name, read(table, live_files(table, snapshot.manifests(table.io))))
            changes.append(duckdb.sql("FROM after EXCEPT ALL FROM before").to_arrow_table())
        write("update", pa.concat_tables(changes), out)

    return work


function, metadata, output = sys.argv[1:]
peers = {f.__name__: f for f in (appends, appends_postgresql, upserts, diffs)}
timed = peers[function](StaticTable.from_metadata(metadata), output)
wall, cpu = time.perf_counter(), time.process_time()
timed()
if os.path.isfile(output):
    with open(output, "rb") as written:
        os.fsync(written.fileno())
with open(os.environ["BENCH_TIMES"], "w") as times:
    json.dump({"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}, times)

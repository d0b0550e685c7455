"""The quickest export without the product: Polars is handed the files' names, and writes the same events.

polars_peer.py ndjson|parquet KEY,COLUMNS OUTPUT FILE...
Its CPU time is that in user mode alone, so that no disk weighs on it.
"""

import json
import os
import sys
import time
from pathlib import Path

import polars as pl
from pyarrow.dataset import dataset

form, key, output, *files = sys.argv[1:]
wall, cpu = time.perf_counter(), os.times().user
is_orc = files[0].endswith(".orc")
rows = pl.from_arrow(dataset(files, format="orc").to_table()).lazy() if is_orc else pl.scan_parquet(files)
events = rows.select(
    op=pl.lit("insert"),
    id=pl.concat_str(key.split(","), separator="|"),
    version=1,
    change_ordinal=0,
    snapshot_id=pl.lit(str(2**62)),
    row=pl.struct(pl.all()),
)
getattr(events, f"sink_{form}")(output)
with open(output, "rb") as written:
    os.fsync(written.fileno())
times = {"wall": time.perf_counter() - wall, "cpu": os.times().user - cpu}
Path(os.environ["BENCH_TIMES"]).write_text(json.dumps(times))

"""What most users would run without the product: Spark's changelog view, written as JSON.

spark_peer.py METADATA_FILE START_SNAPSHOT OUTPUT_FOLDER [IDENTIFIER_COLUMN]
The job runs twice to warm up, and is timed the third time. Memory and CPU time are those of the JVM.
"""

import json
import os
import sys
import time
from pathlib import Path

from pyspark.sql import SparkSession

metadata, start, output, *key = sys.argv[1:]
cores = str(os.cpu_count())
spark = SparkSession.builder.master(f"local[{cores}]").config(
    map={
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "2g",
        "spark.driver.extraClassPath": f"{sys.prefix}/jars/*",
        "spark.ui.enabled": "false",
        "spark.log.level": "OFF",
        "spark.sql.shuffle.partitions": cores,
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.lake.type": "jdbc",
        "spark.sql.catalog.lake.uri": f"jdbc:sqlite:{output}.db",
        "spark.sql.catalog.lake.warehouse": f"{output}.warehouse",
    }
)
spark = spark.getOrCreate()
spark.sql("CREATE NAMESPACE lake.s")
spark.sql("CALL lake.system.register_table('s.t', :file)", {"file": metadata})
jvm = Path(f"/proc/{spark._jvm.java.lang.ProcessHandle.current().pid()}")


def work():
    identifiers = f", identifier_columns => array('{key[0]}')" if key else ""
    spark.sql(f"""CALL lake.system.create_changelog_view(table => 's.t', changelog_view => 'changes',
                  options => map('start-snapshot-id', '{start}'){identifiers})""")
    spark.sql("""SELECT lower(replace(_change_type, '_AFTER')) op, struct(id, mv, items) row
                 FROM changes WHERE _change_type <> 'UPDATE_BEFORE'""").write.mode("overwrite").json(output)
    for path in Path(output).glob("*.json"):
        with path.open("rb") as written:
            os.fsync(written.fileno())


def cpu_time():
    return sum(map(int, (jvm / "stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


work()
work()
wall, cpu = time.perf_counter(), cpu_time()
work()
sample = {"wall": time.perf_counter() - wall, "cpu": cpu_time() - cpu}
sample["peak_mib"] = int((jvm / "status").read_text().split("VmHWM:")[1].split()[0]) / 1024
Path(os.environ["BENCH_TIMES"]).write_text(json.dumps(sample))

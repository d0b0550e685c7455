"""Spark reading a table, and writing each row to Kafka as an event. Its Kafka sink has no transactions.

spark_kafka_peer.py METADATA_FILE SCRATCH_FOLDER CONNECTOR_JARS WARM_UP_TOPIC TOPIC
The job runs twice to warm up, and is timed the third time. Memory and CPU time are those of the JVM.
"""

import json
import os
import sys
import time
from pathlib import Path

from pyspark.sql import SparkSession

metadata, scratch, jars, warm_up_topic, topic = sys.argv[1:]
connector = [str(jar) for name in ("*kafka*", "commons-pool2*") for jar in Path(jars).glob(name)]
spark = SparkSession.builder.master(f"local[{os.cpu_count()}]").config(
    map={
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "2g",
        "spark.driver.extraClassPath": os.pathsep.join([f"{sys.prefix}/jars/*", *connector]),
        "spark.ui.enabled": "false",
        "spark.log.level": "OFF",
        "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.lake.type": "jdbc",
        "spark.sql.catalog.lake.uri": f"jdbc:sqlite:{scratch}/catalog.db",
        "spark.sql.catalog.lake.warehouse": f"{scratch}/warehouse",
    }
)
spark = spark.getOrCreate()
spark.sql("CREATE NAMESPACE lake.s")
spark.sql("CALL lake.system.register_table('s.t', :file)", {"file": metadata})
jvm = Path(f"/proc/{spark._jvm.java.lang.ProcessHandle.current().pid()}")
producer = {
    "kafka.bootstrap.servers": os.environ["KAFKA_BROKERS"],
    "kafka.compression.type": "snappy",
    "kafka.batch.size": "1000000",
    "kafka.linger.ms": "10",
}


def work(topic):
    events = spark.sql("""SELECT string(id) key, to_json(named_struct('op', 'insert', 'id', string(id), 'version', 1,
                          'change_ordinal', 0, 'snapshot_id', '4611686018427387904',
                          'row', struct(id, mv, items))) value FROM lake.s.t""")
    events.write.format("kafka").options(topic=topic, **producer).save()


def cpu_time():
    return sum(map(int, (jvm / "stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


work(warm_up_topic)
work(warm_up_topic)
wall, cpu = time.perf_counter(), cpu_time()
work(topic)
sample = {"wall": time.perf_counter() - wall, "cpu": cpu_time() - cpu}
sample["peak_mib"] = int((jvm / "status").read_text().split("VmHWM:")[1].split()[0]) / 1024
Path(os.environ["BENCH_TIMES"]).write_text(json.dumps(sample))

"""Spark reading a table, and writing each row to Kafka as an event. Its Kafka sink has no transactions.

spark_kafka_peer.py METADATA_FILE SCRATCH_FOLDER CONNECTOR_JARS WARM_UP_TOPIC TOPIC
The job runs twice to warm up, and is timed the third time.
"""

import json
import os
import sys
from pathlib import Path

from spark_session import start, timed

metadata, scratch, jars, warm_up_topic, topic = sys.argv[1:]
connector = [str(jar) for name in ("*kafka*", "commons-pool2*") for jar in Path(jars).glob(name)]
spark = start(f"jdbc:sqlite:{scratch}/catalog.db", f"{scratch}/warehouse", connector)
spark.sql("CREATE NAMESPACE s")
spark.sql("CALL system.register_table('s.t', :file)", {"file": metadata})
producer = {
    "kafka.bootstrap.servers": os.environ["KAFKA_BROKERS"],
    "kafka.compression.type": "snappy",
    "kafka.batch.size": "1000000",
    "kafka.linger.ms": "10",
}


def work(topic):
    events = spark.sql("""SELECT string(id) key, to_json(named_struct('op', 'insert', 'id', string(id), 'version', 1,
                          'change_ordinal', 0, 'snapshot_id', '4611686018427387904',
                          'row', struct(id, mv, items))) value FROM s.t""")
    events.write.format("kafka").options(topic=topic, **producer).save()


work(warm_up_topic)
work(warm_up_topic)
sample, _ = timed(spark, lambda: work(topic))
Path(os.environ["BENCH_TIMES"]).write_text(json.dumps(sample))

"""What most users would run without the product: Spark's changelog view, written as JSON.

spark_peer.py METADATA_FILE START_SNAPSHOT OUTPUT_FOLDER [IDENTIFIER_COLUMN]
The job runs twice to warm up, and is timed the third time.
"""

import json
import os
import sys
from pathlib import Path

from spark_session import start, timed

metadata, first, output, *key = sys.argv[1:]
spark = start(f"jdbc:sqlite:{output}.db", f"{output}.warehouse")
spark.sql("CREATE NAMESPACE s")
spark.sql("CALL system.register_table('s.t', :file)", {"file": metadata})


def work():
    identifiers = f", identifier_columns => array('{key[0]}')" if key else ""
    spark.sql(f"""CALL system.create_changelog_view(table => 's.t', changelog_view => 'changes',
                  options => map('start-snapshot-id', '{first}'){identifiers})""")
    spark.sql("""SELECT lower(replace(_change_type, '_AFTER')) op, struct(id, mv, items) row
                 FROM changes WHERE _change_type <> 'UPDATE_BEFORE'""").write.mode("overwrite").json(output)
    for path in Path(output).glob("*.json"):
        with path.open("rb") as written:
            os.fsync(written.fileno())


work()
work()
sample, _ = timed(spark, work)
Path(os.environ["BENCH_TIMES"]).write_text(json.dumps(sample))

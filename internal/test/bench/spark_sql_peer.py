"""One Spark that runs each line of its input as SQL, and answers with what that took and its first value.

spark_sql_peer.py JDBC_URI WAREHOUSE
"""

import json
import os
import sys

from spark_session import start, timed

# The JVM inherits standard output, so the answers take a copy of it.
answers = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)

spark = start(*sys.argv[1:])
for line in sys.stdin:
    sample, rows = timed(spark, lambda statement=line: spark.sql(statement).collect())
    print(json.dumps(sample | {"value": str(rows[0][0]) if rows else ""}), file=answers, flush=True)

"""Spark as the peers run it: on all cores, with one JDBC catalog."""

import os
import sys
import time
from pathlib import Path

from pyspark.sql import SparkSession


def start(uri, warehouse, jars=()):
    cores = str(os.cpu_count())
    builder = SparkSession.builder.master(f"local[{cores}]").config(
        map={
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.memory": "2g",
            "spark.driver.extraClassPath": os.pathsep.join([f"{sys.prefix}/jars/*", *jars]),
            "spark.ui.enabled": "false",
            "spark.log.level": "OFF",
            "spark.sql.shuffle.partitions": cores,
            "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
            "spark.sql.catalog.default": "org.apache.iceberg.spark.SparkCatalog",
            "spark.sql.catalog.default.type": "jdbc",
            "spark.sql.catalog.default.uri": uri,
            "spark.sql.catalog.default.warehouse": warehouse,
            "spark.sql.catalog.default.cache-enabled": "false",
            "spark.sql.defaultCatalog": "default",
        }
    )
    return builder.getOrCreate()


def timed(spark, work):
    """Returns what work took, and its result. Memory and CPU time are those of the JVM."""
    jvm = Path(f"/proc/{spark._jvm.java.lang.ProcessHandle.current().pid()}")

    def cpu_time():
        return sum(map(int, (jvm / "stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")

    wall, cpu = time.perf_counter(), cpu_time()
    result = work()
    sample = {"wall": time.perf_counter() - wall, "cpu": cpu_time() - cpu}
    sample["peak_mib"] = int((jvm / "status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    return sample, result

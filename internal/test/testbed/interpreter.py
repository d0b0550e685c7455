"""Runs tests' PyIceberg scripts, one JSON line each, so that the imports are paid once."""

import contextlib
import io
import json
import os
import sys
import textwrap
import traceback

import pyarrow as pa
from pyarrow.fs import AzureFileSystem
from pyiceberg.catalog import load_catalog
from pyiceberg.io.pyarrow import PyArrowFileIO

# DuckDB draws its progress on standard output, so the results take a copy of it.
results = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)

ORDERS = pa.schema(
    [
        pa.field("id", pa.int64(), nullable=False),
        ("mv", pa.struct([("version", pa.int32()), ("value", pa.string())])),
        ("items", pa.list_(pa.struct([("sku", pa.string()), ("qty", pa.int32())]))),
    ]
)


class AzuriteFileIO(PyArrowFileIO):
    """Arrow's own Azure client, aimed at the emulator."""

    @staticmethod
    def parse_location(location, _properties=None):
        scheme, rest = location.split("://")
        authority, path = rest.split("/", 1)
        return scheme, authority, authority.split("@")[0] + "/" + path

    def _initialize_azure_fs(self):
        host = self.properties["adls.endpoint"]
        return AzureFileSystem(
            self.properties["adls.account-name"],
            account_key=self.properties["adls.account-key"],
            blob_storage_authority=host,
            dfs_storage_authority=host,
            blob_storage_scheme="http",
            dfs_storage_scheme="http",
        )


def orders(ids, version=1):
    rows = [
        {"id": i, "mv": {"version": version, "value": f"v{i}"}, "items": [{"sku": f"s{i % 97}", "qty": i % 9}]}
        for i in ids
    ]
    return pa.Table.from_pylist(rows, ORDERS)


def show(value):
    print(json.dumps(value, default=str))


def run(job):
    out = io.StringIO()
    try:
        with contextlib.redirect_stdout(out), load_catalog("default", **job["catalog"]) as catalog:
            scope = {"catalog": catalog, "pa": pa, "ORDERS": ORDERS, "orders": orders, "show": show}
            exec(textwrap.dedent(job["script"]), scope)  # noqa: S102
    except Exception:  # noqa: BLE001
        return {"output": out.getvalue(), "error": traceback.format_exc()}
    return {"output": out.getvalue()}


for line in sys.stdin:
    print(json.dumps(run(json.loads(line))), file=results, flush=True)

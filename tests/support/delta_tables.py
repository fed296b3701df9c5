"""Delta tables as other programs write and read them."""

import json
import struct
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable

_Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"


def delta(path="t", **keys):
    """A config's mapping for a Delta table."""
    return json.dumps({"path": str(path), "format": "delta", **keys})


def live_rows(table, by="id", options=None):
    """The latest version's rows, as deltalake's own engine reads them."""
    rows = pa.table(DeltaTable(table, storage_options=options).scan()).to_pylist()
    return sorted(rows, key=lambda row: row[by])


def actions(table, kind, version=-1):
    commit = sorted(Path(table, "_delta_log").glob("*.json"))[version]
    return [each[kind] for each in map(json.loads, commit.read_text().splitlines()) if kind in each]


def files_in(table):
    return {path for path in Path(table).rglob("*") if path.is_file()}


def add_as_spark(table, uri, rows, partition=None, deleted=(), **options):
    """Commit a data file by hand, as the protocol has it, with an inline deletion vector."""
    path = Path(table, unquote(uri))
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(rows, path, **options)
    version = DeltaTable(table).version() + 1
    add = {"path": uri, "partitionValues": partition or {}, "size": path.stat().st_size}
    add |= {"modificationTime": version, "dataChange": True}
    add["stats"] = json.dumps({"numRecords": len(rows)})
    if deleted:
        # A magic number, and one 32-bit Roaring bitmap with one array container.
        bitmap = struct.pack("<IQIIIHHI", 1681511377, 1, 0, 12346, 1, 0, len(deleted) - 1, 16)
        bitmap += struct.pack(f"<{len(deleted)}H", *deleted)
        words = struct.iter_unpack(">I", bitmap + bytes(-len(bitmap) % 4))
        text = "".join(_Z85[word // 85**at % 85] for (word,) in words for at in range(4, -1, -1))
        add["deletionVector"] = {
            "storageType": "i",
            "pathOrInlineDv": text,
            "sizeInBytes": len(bitmap),
            "cardinality": len(deleted),
        }
    Path(table, "_delta_log", f"{version:020}.json").write_text(json.dumps({"add": add}))

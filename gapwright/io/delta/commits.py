"""Adding one version to a table's log, if nobody else has.

The commit is spelled here, as the Delta protocol specifies. `deltalake` 1.8 can commit prepared
files too, but its removals respell a path and leave out a deletion vector, so those of Spark's
files would match nothing and the old rows would stay.
"""

import json
import os
import posixpath
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from gapwright.errors import GapwrightError
from gapwright.io.delta.log import schema_json, write_checkpoint
from gapwright.io.delta.snapshot import DataFile, Definition, Snapshot
from gapwright.io.delta.staging import Staging
from gapwright.io.delta.types import partition_text
from gapwright.io.locations import Output
from gapwright.io.storage.atomic import sync_folder
from gapwright.io.storage.filesystem import open_filesystem
from gapwright.io.storage.table_folders import DELTA_LOG
from gapwright.table.casting import leaves

Action = dict[str, dict[str, Any]]
_VERSIONS_PER_CHECKPOINT = 100


def commit(staging: Staging, removed: Sequence[DataFile], latest: Snapshot | None) -> bool:
    """Make the version after `latest`. Returns False if another writer has made it first."""
    output, version = staging.output, latest.version + 1 if latest else 0
    content = _lines(_actions(staging, removed, latest))
    with open_filesystem(output, "commit to") as (fs, root):
        path = posixpath.join(root, DELTA_LOG, f"{version:020}.json")
        try:
            if output.is_local:
                _create_file(Path(path), content, staging.token)
            else:
                fs.pipe_file(path, content, mode="create")  # A put with If-None-Match.
        except OSError:
            # A put whose answer was lost may have arrived, and is refused when it is repeated.
            if not fs.exists(path):
                raise
            if fs.cat_file(path) != content:
                return False
    _checkpoint_if_due(output, version, staging.definition)
    return True


def _create_file(path: Path, content: bytes, token: str) -> None:
    """Make a file appear whole. Unlike a rename, a link fails if it exists."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{token}.tmp")
    try:
        with draft.open("xb") as sink:
            sink.write(content)
            sink.flush()
            os.fsync(sink.fileno())
        path.hardlink_to(draft)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)
    sync_folder(path.parent.parent)


def _checkpoint_if_due(output: Output, version: int, definition: Definition) -> None:
    given = definition.properties.get("delta.checkpointInterval", "")
    interval = (given.isdecimal() and int(given)) or _VERSIONS_PER_CHECKPOINT
    if version and version % interval == 0:
        with suppress(GapwrightError):  # The rows are published, and it only speeds up reading.
            write_checkpoint(output, version)


def _lines(actions: Iterable[Action]) -> bytes:
    return "".join(f"{json.dumps(each, separators=(',', ':'))}\n" for each in actions).encode()


def _actions(
    staging: Staging, removed: Sequence[DataFile], latest: Snapshot | None
) -> Iterator[Action]:
    now = time.time_ns() // 1_000_000
    is_upsert = staging.output.is_upsert
    yield {
        "commitInfo": {
            "timestamp": now,
            "operation": "MERGE" if is_upsert else "WRITE",
            "operationParameters": {} if is_upsert else {"mode": "Overwrite"},
            "isBlindAppend": False,
            "engineInfo": "Gapwright",
            "txnId": staging.token,
        }
        | ({"readVersion": latest.version} if latest else {})
    }
    if latest is None:
        yield from _creation(staging.definition, now)
    for file in removed:
        fields = _file_fields(file) | {"deletionTimestamp": now, "extendedFileMetadata": True}
        vector = {k: v for k, v in (file.deletion_vector or {}).items() if v is not None}
        yield {"remove": fields | ({"deletionVector": vector} if vector else {})}
    for each in staging.files:
        yield {"add": _file_fields(each.file) | {"modificationTime": now, "stats": each.statistics}}


def _file_fields(file: DataFile) -> dict[str, Any]:
    values = {name: partition_text(value) for name, value in file.partition.items()}
    return {"path": file.uri, "partitionValues": values, "size": file.size, "dataChange": True}


def _creation(definition: Definition, now: int) -> Iterator[Action]:
    """The first version's protocol, which is the oldest that has its types, and its metadata."""
    plain = (cells for each in definition.schema for _, cells in leaves(pa.nulls(0, each.type)))
    if any(cells.type == pa.timestamp("us") for cells in plain):
        features = {"readerFeatures": ["timestampNtz"], "writerFeatures": ["timestampNtz"]}
        yield {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}}
    else:
        yield {"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}
    yield {
        "metaData": {
            "id": str(uuid.uuid4()),
            "format": {"provider": "parquet", "options": {}},
            "schemaString": schema_json(definition.schema),
            "partitionColumns": list(definition.partition_by),
            "configuration": {},
            "createdTime": now,
        }
    }

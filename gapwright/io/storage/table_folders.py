"""Recognising the folders of Delta Lake, Hudi and Iceberg tables, which hold deleted rows too."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from gapwright.io.locations import Source, format_of
from gapwright.io.storage.filesystem import file_info, is_object_store, open_filesystem

DELTA_LOG = "_delta_log"
_HUDI_LOG = ".hoodie"
_ICEBERG_LOG = re.compile(r"(^|/)metadata/[^/]*\.metadata\.json$")
_STAGED_FILE = re.compile(r"(^|/)part-\d+-gapwright-[0-9a-f]{16}\.delta\.parquet$")


def staged_file_name(number: int, token: str) -> str:
    """The name of a data file that Gapwright writes into a Delta table."""
    return f"part-{number:06}-gapwright-{token}.delta.parquet"


def is_staged_file(path: str) -> bool:
    return bool(_STAGED_FILE.search(path))


def is_delta_table(source: Source) -> bool:
    """Whether the source is declared to be a Delta table, or is a folder with its log."""
    if source.is_delta:
        return True
    if source.format or not (source.is_local or source.is_on_s3):
        return False
    with open_filesystem(source, "read") as (fs, path):
        return _has(fs, path.rstrip("/"), DELTA_LOG)


def refuse_table_files(
    fs: Any, root: str, names: list[str], paths: list[str], source: Source
) -> None:
    """Stop if a source's files are those of a table, of which only its log tells the live ones.

    Args:
        fs: The source's file system.
        root: The folder or the file that was listed.
        names: All that was seen below it.
        paths: The files that the source means.
        source: The source.
    """
    if _is_in_delta_table(fs, root, names, paths, source):
        raise source.address.error(
            f"{source} is in a Delta Lake table, whose files also hold deleted and replaced rows. "
            f"Give the folder that holds {DELTA_LOG}, as {{path: ..., format: delta}}."
        )
    is_hudi = any(_HUDI_LOG in name.split("/") for name in names)
    while names and "=" in posixpath.basename(root):  # One of the table's partitions.
        root = posixpath.dirname(root)
        is_hudi |= _has(fs, root, _HUDI_LOG)
    if is_hudi or any(map(_ICEBERG_LOG.search, names)):
        raise source.address.error(
            f"{source} is in {'a Hudi' if is_hudi else 'an Iceberg'} table, whose files also hold "
            "deleted and replaced rows. Gapwright cannot read its log. Export the live rows as "
            "Parquet, and read those."
        )


def _is_in_delta_table(
    fs: Any, root: str, names: list[str], paths: list[str], source: Source
) -> bool:
    below = tuple(
        f"{root}/{name.partition(DELTA_LOG)[0]}" for name in names if DELTA_LOG in name.split("/")
    )
    if any(path.startswith(below) or is_staged_file(path) for path in paths):
        return True
    # Only Parquet files are a table's, so no other is worth a request for each folder above it.
    parquet = [path for path in paths if "parquet" in (source.format, format_of(path))]
    if source.is_local:
        starts = {*parquet, *map(os.path.realpath, parquet)}
    else:
        starts = {root} if parquet and is_object_store(fs) else set()
    folders = {folder for path in starts for folder in _folders_above(path)}
    return any(_has(fs, folder, DELTA_LOG) for folder in folders)


def _folders_above(path: str) -> Iterator[str]:
    while (parent := posixpath.dirname(path)) not in ("", path):
        yield (path := parent)


def _has(fs: Any, folder: str, name: str) -> bool:
    with suppress(PermissionError):  # One object can be read without the right to list.
        return bool(file_info(fs, f"{folder}/{name}"))
    return False

"""Finding every file that a path, a glob or a folder means. A listing is whole, or it fails."""

import glob
import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from gapwright.errors import ConfigError, DataError
from gapwright.io.locations import Output, Source
from gapwright.io.storage.files import File
from gapwright.io.storage.filesystem import OBJECT_STORES, facts_of, reaching

_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}
_ICEBERG_LOG = re.compile(r"(^|/)metadata/[^/]*\.metadata\.json$")
Entry = tuple[str, dict[str, Any]]
"""A path below the root, and what fsspec says of it."""


def find_files(source: Source) -> list[File]:
    """One file, or all that a glob or folder holds, in the order of their names."""
    with reaching(source, "read") as (system, path):
        root, pattern = _root_and_pattern(system, path)
        if pattern is None:
            facts = facts_of(system, root)
            files = [File.of(root, str(source), facts)] if facts else []
        else:
            entries = list(_entries(system, root, pattern, source))
            _refuse_table_formats(system, root, [name for name, _ in entries], source)
            files = [
                File.of(f"{root}/{name}", name, facts)
                for name, facts in sorted(entries, key=lambda entry: entry[0])
                if facts["type"] != "directory" and _matches(name, pattern)
            ]
    if not files:
        raise source.address.error(
            f"There is no file at {source}. Put it there, or correct the path; in a config it is "
            "relative to the config file."
        )
    return _once_each(files) if source.is_local else files


def _root_and_pattern(system: Any, path: str) -> tuple[str, str | None]:
    """The pattern is None for a single file. A folder whose name holds brackets is no glob."""
    root = path.rstrip("/")
    while glob.has_magic(root) and not facts_of(system, root):
        root = posixpath.dirname(root)
    if root != path.rstrip("/"):
        return root, path[len(root) + 1 :]
    facts = facts_of(system, root)
    # A store's console marks a folder with an empty object of the same name.
    is_marker = facts and facts["size"] == 0 and _is_object_store(system)
    is_folder = facts and (facts["type"] == "directory" or (is_marker and system.isdir(root)))
    return root, "**" if is_folder else None


def _is_object_store(system: Any) -> bool:
    return bool(OBJECT_STORES & {*system.protocol})


def _entries(system: Any, root: str, pattern: str, source: Source) -> Iterator[Entry]:
    if "**" in pattern and _is_object_store(system):  # One request lists a thousand at any depth.
        for path, facts in system.find(root, detail=True).items():
            if path.startswith(f"{root}/") and not path.endswith("/"):
                yield path[len(root) + 1 :], facts
        return
    parts, folders = pattern.split("/"), [""] if facts_of(system, root) else []
    while folders:
        folder = folders.pop()
        for facts in system.ls(f"{root}/{folder}", detail=True):
            name = facts["name"].rstrip("/")[len(root) + 1 :]
            if name == folder or not name:
                continue
            depth = name.count("/") + 1
            wanted = [*parts[: parts.index("**")], "**"][:depth] if "**" in parts else parts[:depth]
            is_wanted = _matches(name, "/".join(wanted))
            if facts.get("islink") and is_wanted:
                facts = _target_of(system, f"{root}/{name}", source)
            yield name, facts
            may_hold_more = is_wanted and ("**" in parts or depth < len(parts))
            if facts["type"] == "directory" and may_hold_more and not _is_loop(root, name, source):
                folders.append(name)


def _target_of(system: Any, link: str, source: Source) -> dict[str, Any]:
    if facts := facts_of(system, link):
        return facts
    raise DataError(
        f"{source} holds a link that leads nowhere, so some of its rows may be lost. Mend or "
        "remove the link.",
        f"It is {link}.",
    )


def _is_loop(root: str, name: str, source: Source) -> bool:
    folder = Path(root, name)
    return source.is_local and folder.is_symlink() and any(map(folder.samefile, folder.parents))


def _once_each(files: list[File]) -> list[File]:
    """A link such as `latest` leads to files that are there under their own names too."""
    by_target: dict[str, File] = {}
    for file in files:
        target = os.path.realpath(file.path)
        if target not in by_target or target.endswith(f"/{file.label}"):
            by_target[target] = file
    kept = set(by_target.values())
    return [file for file in files if file in kept]


def _is_hidden(relative: str) -> bool:
    """Markers such as _SUCCESS, drafts, and the lock file of an open workbook."""
    return relative.endswith("_$folder$") or any(
        part.startswith((".", "~$")) or (part.startswith("_") and "=" not in part)
        for part in relative.split("/")
    )


def _matches(relative: str, pattern: str) -> bool:
    from fsspec.utils import glob_translate

    try:
        return not _is_hidden(relative) and re.match(glob_translate(pattern), relative) is not None
    except ValueError:
        raise ConfigError("In a glob, ** is a whole part of the path, as in a/**/*.csv.") from None


def _refuse_table_formats(system: Any, root: str, names: list[str], source: Source) -> None:
    """Their folders also hold the rows that were deleted or replaced."""
    parts = {part for name in names for part in name.split("/")}
    while "=" in posixpath.basename(root):  # One of the table's partitions.
        root = posixpath.dirname(root)
        with suppress(PermissionError):
            parts |= {log for log in _TABLE_LOGS if facts_of(system, f"{root}/{log}")}
    found = [kind for log, kind in _TABLE_LOGS.items() if log in parts]
    for kind in found or ["Iceberg"] * any(map(_ICEBERG_LOG.search, names)):
        raise source.address.error(
            f"{source} is in a {kind} table, whose files also hold deleted and replaced rows. "
            "Gapwright cannot read its log yet. Export the live rows as Parquet, and read those."
        )


def would_be_read(source: Source, output: Output) -> bool:
    """Whether the output is one of the source's files, or would become one."""
    with reaching(output, "reach") as (theirs, target):
        pass
    with reaching(source, "read") as (system, path):
        if type(system) is not type(theirs):
            return False
        root, pattern = _root_and_pattern(system, path)
    targets = [target.rstrip("/")]
    if source.is_local:
        if _is_among_files(source, output):
            return True
        root = Path(root).resolve().as_posix()
        targets = [each.as_posix() for each in (output.file.resolve(), output.real_file)]
        targets.append((output.file.parent.resolve() / output.file.name).as_posix())
    if pattern is None:
        return root in targets
    if output.parts:
        targets = [f"{each}/part-0.parquet" for each in targets]
    return any(
        each.startswith(f"{root}/") and _matches(each[len(root) + 1 :], pattern) for each in targets
    )


def _is_among_files(source: Source, output: Output) -> bool:
    """By the file system's own word, whatever links and mounts lead there."""
    with suppress(ConfigError, FileNotFoundError, NotADirectoryError):  # One is not there yet.
        written = output.file.stat()
        paths = [Path(file.path).resolve() for file in find_files(source)]
        return any(os.path.samestat(written, each.stat()) for p in paths for each in (p, p.parent))
    return False

"""Finding every file that a path, a glob or a folder means. A listing is whole, or it fails."""

import glob
import os
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from gapwright.errors import ConfigError, DataError
from gapwright.io.locations import Output, Source
from gapwright.io.storage.files import File
from gapwright.io.storage.filesystem import file_info, is_object_store, open_filesystem
from gapwright.io.storage.fsspec_adapter import matches_glob
from gapwright.io.storage.table_folders import refuse_table_files

Entry = tuple[str, dict[str, Any]]
"""A path below the root, and what fsspec says of it."""


def find_files(source: Source) -> list[File]:
    """One file, or all that a glob or folder holds, in the order of their names."""
    with open_filesystem(source, "read") as (fs, path):
        root, pattern = _root_and_pattern(fs, path)
        entries: list[Entry] = []
        if pattern is None:
            info = file_info(fs, root)
            files = [File.of(root, str(source), info)] if info else []
        else:
            entries = list(_entries(fs, root, pattern, source))
            files = [
                File.of(f"{root}/{name}", name, info)
                for name, info in sorted(entries, key=lambda entry: entry[0])
                if info["type"] != "directory" and _matches(name, pattern)
            ]
        refuse_table_files(fs, root, [name for name, _ in entries], [f.path for f in files], source)
    if not files:
        raise source.address.error(
            f"There is no file at {source}. Put it there, or correct the path; in a config it is "
            "relative to the config file."
        )
    return _without_duplicates(files) if source.is_local else files


def _root_and_pattern(fs: Any, path: str) -> tuple[str, str | None]:
    """Split a path into its fixed root and a glob, which is None for a single file.

    A folder that exists with brackets in its name is no glob.
    """
    root = path.rstrip("/")
    while glob.has_magic(root) and not file_info(fs, root):
        root = posixpath.dirname(root)
    if root != path.rstrip("/"):
        return root, path[len(root) + 1 :]
    info = file_info(fs, root)
    # A store's console marks a folder with an empty object of the same name.
    is_marker = info and info["size"] == 0 and is_object_store(fs)
    is_folder = info and (info["type"] == "directory" or (is_marker and fs.isdir(root)))
    return root, "**" if is_folder else None


def _entries(fs: Any, root: str, pattern: str, source: Source) -> Iterator[Entry]:
    """List what is below the root, entering only folders that the pattern could match."""
    if "**" in pattern and is_object_store(fs):  # One request lists a thousand at any depth.
        for path, info in fs.find(root, detail=True).items():
            if path.startswith(f"{root}/") and not path.endswith("/"):
                yield path[len(root) + 1 :], info
        return
    parts, folders = pattern.split("/"), [""] if file_info(fs, root) else []
    while folders:
        folder = folders.pop()
        for info in fs.ls(f"{root}/{folder}", detail=True):
            name = info["name"].rstrip("/")[len(root) + 1 :]
            if name == folder or not name:
                continue
            depth = name.count("/") + 1
            wanted = [*parts[: parts.index("**")], "**"][:depth] if "**" in parts else parts[:depth]
            is_wanted = _matches(name, "/".join(wanted))
            if info.get("islink") and is_wanted:
                info = _link_target_info(fs, f"{root}/{name}", source)
            yield name, info
            may_hold_more = is_wanted and ("**" in parts or depth < len(parts))
            if info["type"] == "directory" and may_hold_more and not _is_loop(root, name, source):
                folders.append(name)


def _link_target_info(fs: Any, link: str, source: Source) -> dict[str, Any]:
    if info := file_info(fs, link):
        return info
    raise DataError(
        f"{source} holds a link that leads nowhere, so some of its rows may be lost. Mend or "
        "remove the link.",
        f"It is {link}.",
    )


def _is_loop(root: str, name: str, source: Source) -> bool:
    folder = Path(root, name)
    return source.is_local and folder.is_symlink() and any(map(folder.samefile, folder.parents))


def _without_duplicates(files: list[File]) -> list[File]:
    """Drop files that are reached again through a link, such as `latest`."""
    by_target: dict[str, File] = {}
    for file in files:
        target = os.path.realpath(file.path)
        if target not in by_target or target.endswith(f"/{file.label}"):
            by_target[target] = file
    kept = set(by_target.values())
    return [file for file in files if file in kept]


def _is_hidden(relative: str) -> bool:
    """Whether a path is no data: a marker such as _SUCCESS, a draft, or a workbook's lock file."""
    return relative.endswith("_$folder$") or any(
        part.startswith((".", "~$")) or (part.startswith("_") and "=" not in part)
        for part in relative.split("/")
    )


def _matches(relative: str, pattern: str) -> bool:
    try:
        return not _is_hidden(relative) and matches_glob(relative, pattern)
    except ValueError:
        raise ConfigError("In a glob, ** is a whole part of the path, as in a/**/*.csv.") from None


def would_be_read(source: Source, output: Output) -> bool:
    """Whether the output is one of the source's files, or would become one."""
    with open_filesystem(output, "reach") as (output_fs, target):
        pass
    with open_filesystem(source, "read") as (fs, path):
        if type(fs) is not type(output_fs):
            return False
        root, pattern = _root_and_pattern(fs, path)
    targets = [target.rstrip("/")]
    if source.is_local:
        if _is_among_files(source, output):
            return True
        root = Path(root).resolve().as_posix()
        targets = [each.as_posix() for each in (output.file.resolve(), output.real_file)]
        targets.append((output.file.parent.resolve() / output.file.name).as_posix())
    if output.is_delta and any(f"{root}/".startswith(f"{each}/") for each in targets):
        return True
    if pattern is None:
        return root in targets
    if output.parts or output.is_delta:
        targets = [f"{each}/part-0.parquet" for each in targets]
    return any(
        each.startswith(f"{root}/") and _matches(each[len(root) + 1 :], pattern) for each in targets
    )


def _is_among_files(source: Source, output: Output) -> bool:
    """Whether the output has the inode of a source's file or of its folder."""
    with suppress(ConfigError, FileNotFoundError, NotADirectoryError):  # One is not there yet.
        written = output.file.stat()
        paths = [Path(file.path).resolve() for file in find_files(source)]
        return any(os.path.samestat(written, each.stat()) for p in paths for each in (p, p.parent))
    return False

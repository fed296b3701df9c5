"""Files on this machine and in object stores: finding, fetching and replacing them."""

import glob
import os
import posixpath
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from gapwright.errors import (
    ConfigError,
    GapwrightError,
    ResourceError,
    TransientError,
    explaining_os_errors,
)
from gapwright.io.locations import Location, Output, Source
from gapwright.io.publishing import replacing

_APPEAR_WHOLE = {"s3", "s3a", "gs", "gcs", "az", "abfs", "abfss"}
"""In these stores an upload is invisible until it is complete."""
_CHANGE_WITH_CONTENT = ("size", "mtime", "ino", "ETag", "etag", "generation")


@dataclass(frozen=True)
class File:
    path: str
    label: str
    """For messages: the source as configured, or the file's place below its folder."""

    @property
    def is_zipped(self) -> bool:
        return self.path.lower().endswith(".gz")


@contextmanager
def reaching(location: Location, action: str) -> Iterator[tuple[Any, str]]:
    """The location's file system and its path there, with that system's errors explained."""
    import fsspec

    try:
        if location.is_local:
            with explaining_os_errors(f"{action} {location}"):
                yield fsspec.filesystem("file"), location.file.as_posix()
        else:
            # A cached listing could hide today's file.
            yield fsspec.url_to_fs(location.resolved, use_listings_cache=False)
    except GapwrightError:
        raise
    except ImportError as error:
        raise ConfigError(
            f"{location} needs a package that is not installed. For S3, install Gapwright with "
            "its extra: `pip install '.[s3]'`.",
            str(error),
        ) from None
    except Exception as error:  # Each store's client has exceptions of its own.
        if location.is_local:
            raise
        name = type(error).__name__
        can_pass = any(word in name for word in ("Connect", "Timeout")) or type(error) is OSError
        raise (TransientError if can_pass else ResourceError)(
            f"Could not {action} {location} ({name}). Check the store's address, its credentials "
            "and the bucket.",
            location.scrubbed(error),
        ) from None


def _is_hidden(relative: str) -> bool:
    """Markers such as _SUCCESS, drafts, and the lock file of an open workbook."""
    return any(
        part.startswith((".", "_", "~$")) and "=" not in part for part in relative.split("/")
    )


def _root_and_pattern(system: Any, path: str) -> tuple[str, str | None]:
    """The pattern is None for a single file. A folder whose name holds brackets is no glob."""
    root = path.rstrip("/")
    while glob.has_magic(root) and not system.exists(root):
        root = posixpath.dirname(root)
    if root != path.rstrip("/"):
        return root, path[len(root) + 1 :]
    return (root, "**") if system.isdir(root) else (root, None)


def _matches(relative: str, pattern: str) -> bool:
    from fsspec.utils import glob_translate

    return not _is_hidden(relative) and re.match(glob_translate(pattern), relative) is not None


def find_files(source: Source) -> list[File]:
    """One file, or all that a glob or folder holds, in the order of their names."""
    with reaching(source, "read") as (system, path):
        root, pattern = _root_and_pattern(system, path)
        if pattern is None:
            files = [File(root, str(source))] if system.exists(root) else []
        else:
            depth = None if "**" in pattern else pattern.count("/") + 1
            below = sorted(each[len(root) + 1 :] for each in system.find(root, maxdepth=depth))
            files = [File(f"{root}/{each}", each) for each in below if _matches(each, pattern)]
    if not files:
        raise source.address.error(
            f"There is no file at {source}. Put it there, or correct the path; in a config it is "
            "relative to the config file."
        )
    return files


def would_be_read(source: Source, output: Output) -> bool:
    """Whether the output is the source, or would become one of its files."""
    if source.is_local != output.is_local:
        return False
    with reaching(source, "read") as (system, path):
        root, pattern = _root_and_pattern(system, path)
        targets = [system._strip_protocol(output.resolved)]
        if source.is_local:
            if pattern is None and output.file.exists() and source.file.exists():
                return source.file.samefile(output.file)
            root = Path(root).resolve().as_posix()
            targets = [
                each.as_posix()
                for each in (output.file.resolve(), output.file.parent.resolve() / output.file.name)
            ]
    if pattern is None:
        return root in targets
    if output.parts:
        targets = [f"{each}/part-0.parquet" for each in targets]
    return any(
        each.startswith(f"{root}/") and _matches(each[len(root) + 1 :], pattern) for each in targets
    )


def read_bytes(source: Source, file: File) -> bytes:
    with reaching(source, "read") as (system, _):
        if not source.is_local:
            return bytes(system.cat_file(file.path))
        with Path(file.path).open("rb") as stream:
            before = os.fstat(stream.fileno())
            content = stream.read()
            after = os.fstat(stream.fileno())
    has_changed = (before.st_mtime_ns, before.st_size) != (after.st_mtime_ns, len(content))
    if has_changed and Path(file.path).is_file():
        raise changed_while_read(file)
    return content


@contextmanager
def opened(source: Source, file: File) -> Iterator[BinaryIO]:
    """To read a part at a time. `stamps` tells afterwards whether the file changed meanwhile."""
    with reaching(source, "read") as (system, _), system.open(file.path, "rb") as stream:
        yield stream


def stamps(source: Source, files: Sequence[File]) -> list[object]:
    with reaching(source, "read") as (system, _):
        facts = [system.info(file.path) for file in files]
    return [[each.get(key) for key in _CHANGE_WITH_CONTENT] for each in facts]


def changed_while_read(file: File) -> TransientError:
    return TransientError(
        f"{file.label} changed while it was being read. Run again once it is fully written."
    )


def exists(output: Output) -> bool:
    with reaching(output, "reach") as (system, path):
        if system.exists(path) and not system.isfile(path) and not output.parts:
            raise output.address.error(
                f"{output} is a folder or a device. Give the path of a file; or, for a folder of "
                "Parquet parts, end the path in a slash."
            )
        return bool(system.exists(path))


@contextmanager
def replacing_output(
    output: Output, tag: str, before_replacing: Callable[[], None]
) -> Iterator[BinaryIO]:
    """As `replacing`, wherever the output is."""
    if output.is_local:
        with (
            explaining_os_errors(f"write {output}"),
            replacing(output.file, tag, before_replacing) as sink,
        ):
            yield sink
        return
    with explaining_os_errors(f"prepare {output}"), tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch, "draft")
        with draft.open("wb") as sink:
            yield sink
        before_replacing()
        with reaching(output, "write") as (system, path):
            if output.resolved.partition("://")[0] in _APPEAR_WHOLE:
                system.put_file(str(draft), path)
            else:
                beside = posixpath.join(
                    posixpath.dirname(path), f".{posixpath.basename(path)}.{tag}.tmp"
                )
                system.makedirs(posixpath.dirname(path), exist_ok=True)
                system.put_file(str(draft), beside)
                system.mv(beside, path)

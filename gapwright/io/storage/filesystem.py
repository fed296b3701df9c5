"""Files on this machine and in object stores: reaching, fetching and replacing them."""

import os
import posixpath
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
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
from gapwright.io.storage.atomic import replacing
from gapwright.io.storage.files import File
from gapwright.io.storage.permissions import ANYONE, Readers

OBJECT_STORES = frozenset({"s3", "s3a", "gs", "gcs", "az", "abfs", "abfss"})
"""In these, an upload is invisible until it is complete, and folders are only parts of names."""
_PATH_ERRORS = (FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError)


@contextmanager
def open_filesystem(location: Location, action: str) -> Iterator[tuple[Any, str]]:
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
        raise (TransientError if _is_transient(error) else ResourceError)(
            f"Could not {action} {location} ({type(error).__name__}). Check the store's address, "
            "its credentials and the bucket.",
            location.scrubbed(error),
        ) from None


def _is_transient(error: BaseException | None) -> bool:
    """Whether a store's error is, or wraps, a fault of the network or the server."""
    from ssl import SSLError

    # The clients of S3, GCS, Azure and HTTP share aiohttp. It is loaded if it raised anything.
    faults = (OSError, getattr(sys.modules.get("aiohttp"), "ClientConnectionError", OSError))
    while error is not None and not isinstance(error, faults):
        error = error.__cause__ or error.__context__
    return error is not None and not isinstance(error, (*_PATH_ERRORS, PermissionError, SSLError))


def is_object_store(fs: Any) -> bool:
    return bool(OBJECT_STORES & {*fs.protocol})


def file_info(fs: Any, path: str) -> dict[str, Any] | None:
    """fsspec's `info`, or None if nothing is there. Unlike `exists`, it hides no failure."""
    with suppress(FileNotFoundError, NotADirectoryError):
        return dict(fs.info(path))
    return None


def read_bytes(source: Source, file: File) -> bytes:
    """A file's whole content. Stops if a local one changes while it is read."""
    with open_filesystem(source, "read") as (fs, _):
        if not source.is_local:
            return bytes(fs.cat_file(file.path))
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
    """Open a file to read a part at a time. A new listing tells whether it changed meanwhile."""
    with open_filesystem(source, "read") as (fs, _), fs.open(file.path, "rb") as stream:
        yield stream


def changed_while_read(file: File) -> TransientError:
    return TransientError(
        f"{file.label} changed while it was being read. Run again once it is fully written."
    )


def exists(output: Output) -> bool:
    """Whether the output's file is there. Stops if a folder or a device is in its place."""
    with open_filesystem(output, "reach") as (fs, path):
        try:
            info = file_info(fs, path)
        except PermissionError:
            if output.is_local:
                raise
            return False  # To one who may not list its bucket, S3 says this of an absent object.
    if info and info["type"] != "file" and not output.parts:
        raise output.address.error(
            f"{output} is a folder or a device. Give the path of a file; or, for a folder of "
            "Parquet parts, end the path in a slash."
        )
    return bool(info)


@contextmanager
def replacing_output(
    output: Output, tag: str, readers: Readers, before_replacing: Callable[[Path], None]
) -> Iterator[BinaryIO]:
    """Write an output atomically, wherever it is. One that exists keeps its permissions."""
    if output.is_local:
        with explaining_os_errors(f"write {output}"):
            readers = ANYONE if output.file.exists() else readers
            with replacing(output.file, tag, before_replacing, readers) as sink:
                yield sink
        return
    with explaining_os_errors(f"prepare {output}"), tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch, "draft")
        with draft.open("wb") as sink:
            yield sink
        before_replacing(draft)
        with open_filesystem(output, "write") as (fs, path):
            if output.resolved.partition("://")[0] in OBJECT_STORES:
                fs.put_file(str(draft), path)
            else:
                folder, name = posixpath.split(path)
                beside = posixpath.join(folder, f".{name}.{tag}.tmp")
                fs.makedirs(folder, exist_ok=True)
                fs.put_file(str(draft), beside)
                fs.mv(beside, path)

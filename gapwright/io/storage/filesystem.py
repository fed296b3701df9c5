"""Files on this machine and in object stores: reaching, fetching and replacing them."""

import os
import posixpath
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
from gapwright.io.storage.access import ANYONE, Readers
from gapwright.io.storage.atomic import replacing
from gapwright.io.storage.files import File

OBJECT_STORES = frozenset({"s3", "s3a", "gs", "gcs", "az", "abfs", "abfss"})
"""In these, an upload is invisible until it is complete, and folders are only parts of names."""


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


def facts_of(system: Any, path: str) -> dict[str, Any] | None:
    """None only if nothing is there. fsspec's `exists` would say so after any failure."""
    with suppress(FileNotFoundError, NotADirectoryError):
        return dict(system.info(path))
    return None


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
    """To read a part at a time. A new listing tells whether the file changed meanwhile."""
    with reaching(source, "read") as (system, _), system.open(file.path, "rb") as stream:
        yield stream


def changed_while_read(file: File) -> TransientError:
    return TransientError(
        f"{file.label} changed while it was being read. Run again once it is fully written."
    )


def exists(output: Output) -> bool:
    with reaching(output, "reach") as (system, path):
        try:
            facts = facts_of(system, path)
        except PermissionError:
            if output.is_local:
                raise
            return False  # To one who may not list its bucket, S3 says this of an absent object.
    if facts and facts["type"] != "file" and not output.parts:
        raise output.address.error(
            f"{output} is a folder or a device. Give the path of a file; or, for a folder of "
            "Parquet parts, end the path in a slash."
        )
    return bool(facts)


@contextmanager
def replacing_output(
    output: Output, tag: str, readers: Readers, before_replacing: Callable[[Path], None]
) -> Iterator[BinaryIO]:
    """As `replacing`, wherever the output is. One that exists keeps its own permissions."""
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
        with reaching(output, "write") as (system, path):
            if output.resolved.partition("://")[0] in OBJECT_STORES:
                system.put_file(str(draft), path)
            else:
                beside = posixpath.join(
                    posixpath.dirname(path), f".{posixpath.basename(path)}.{tag}.tmp"
                )
                system.makedirs(posixpath.dirname(path), exist_ok=True)
                system.put_file(str(draft), beside)
                system.mv(beside, path)

"""Writing a file so that a reader sees the old one or the new one, never a part."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from gapwright.io.storage.permissions import ANYONE, Readers, copy_access


@contextmanager
def replacing(
    path: Path,
    tag: str = "",
    before_replacing: Callable[[Path], None] | None = None,
    readers: Readers = ANYONE,
) -> Iterator[BinaryIO]:
    """Write beside `path`, and take its place only if the block ends well.

    Writers that may overlap need different tags. A draft left by a killed writer is cleared by
    the next one with its tag. Nobody but `readers` can ever open the draft.
    """
    target = path.resolve()  # A link stays a link.
    target.parent.mkdir(parents=True, exist_ok=True)
    draft, exists = target.with_name(f".{target.name[:100]}.{tag}.tmp"), target.exists()
    mode = 0o600 if exists else 0o666 & readers.mode_in(target.parent)
    draft.unlink(missing_ok=True)
    try:
        with open(draft, "xb", opener=partial(os.open, mode=mode)) as sink:
            if exists:
                copy_access(target, draft, readers)
            yield sink
            sink.flush()
            os.fsync(sink.fileno())
        if before_replacing:
            before_replacing(draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(target.parent)


def write_atomically(path: Path, text: str, readers: Readers = ANYONE) -> None:
    """Write a text file atomically."""
    with replacing(path, tag=str(os.getpid()), readers=readers) as sink:
        sink.write(text.encode(errors="backslashreplace"))


def sync_folder(folder: Path) -> None:
    """Flush a folder to disk where the platform can, so that a rename survives a power cut."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

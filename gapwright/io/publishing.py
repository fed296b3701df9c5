"""Writing a file so that a reader sees the old one or the new one, never a part."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(
    path: Path, tag: str = "", before_replacing: Callable[[], None] | None = None
) -> Iterator[BinaryIO]:
    """Write beside `path`, and take its place only if the block ends well.

    Writers that may overlap need different tags. A draft left by a killed writer is cleared by
    the next one with its tag.
    """
    target = path.resolve()  # A link stays a link.
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name[:100]}.{tag}.tmp")
    draft.unlink(missing_ok=True)
    try:
        with draft.open("xb") as sink:
            copy_access(target, draft)
            yield sink
            sink.flush()
            os.fsync(sink.fileno())
        if before_replacing:
            before_replacing()
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(target.parent)


def write_whole(path: Path, text: str) -> None:
    with replacing(path, tag=str(os.getpid())) as sink:
        sink.write(text.encode(errors="backslashreplace"))


def copy_access(original: Path, draft: Path) -> None:
    """Done before any data is written, so that the draft is never more open than the original."""
    if not original.exists():
        return
    status = original.stat()
    if hasattr(os, "chown"):
        # The group may be ours to give even where the owner is not.
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(draft, owner, group)
    draft.chmod(stat.S_IMODE(status.st_mode))
    if hasattr(os, "getxattr"):
        with suppress(OSError):
            os.setxattr(draft, _ACCESS_LIST, os.getxattr(original, _ACCESS_LIST))


_ACCESS_LIST = "system.posix_acl_access"


def sync_folder(folder: Path) -> None:
    """Make the rename survive a power cut, where the platform can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

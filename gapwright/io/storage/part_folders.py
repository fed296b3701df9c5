"""A folder of Parquet parts as an output.

The parts are written in a hidden folder, two levels down and under names that no reader's glob
matches, and that folder then changes places with the output. Each run's parts have names of their
own, so a reader that listed one run's can never open the next one's.
"""

import ctypes
import hashlib
import os
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from gapwright.errors import ConfigError, explaining_os_errors
from gapwright.io.locations import Output
from gapwright.io.storage.atomic import replacing, sync_folder
from gapwright.io.storage.permissions import Readers, copy_access

_DRAFTS = ".gapwright"
_PART = re.compile(r"\.?part-\d+-gapwright-[0-9a-f]{16}\.(parquet|draft)(\.\w+\.tmp)?")
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2
"""Linux's AT_FDCWD and RENAME_EXCHANGE. The second is also macOS's RENAME_SWAP."""


@dataclass(frozen=True)
class Draft:
    """The hidden folder in which one run's parts are written."""

    folder: Path
    token: str

    def _part(self, number: int) -> Path:
        return self.folder / f"part-{number:06}-gapwright-{self.token}.draft"

    def writing(self, number: int) -> AbstractContextManager[BinaryIO]:
        """Write one part atomically. Two workers may do so, if Dask takes the first for dead."""
        return replacing(self._part(number), tag=secrets.token_hex(4))

    def finished(self, count: int) -> list[Path]:
        """Every part, once all have arrived and what a killed worker left is cleared away."""
        parts = list(map(self._part, range(count)))
        for file in set(self.folder.iterdir()) - set(parts):
            file.unlink(missing_ok=True)
        if not all(map(Path.exists, parts)):
            raise ConfigError(
                f"The workers' parts are not in {self.folder.parent} on this machine. Put the "
                "output in a folder that all of them share, or write one file."
            )
        return parts


@contextmanager
def replacing_parts(
    output: Output, count: int, readers: Readers, before_replacing: Callable[[list[Path]], None]
) -> Iterator[Draft]:
    """Yield a draft for `count` parts, and swap it for the output if the block ends well.

    `readers` may read a new output. One that exists keeps its own permissions.
    """
    if not output.is_local:
        raise output.address.error(
            "Parts need a local or mounted folder. Write a Delta table there, with `format: "
            "delta`, or one file."
        )
    target, token = output.file, secrets.token_hex(8)
    # Readers would take a hidden name with = in it for a partition.
    stem = hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]
    drafts = target.with_name(_DRAFTS)
    with explaining_os_errors(f"write {output}"):
        drafts.mkdir(parents=True, exist_ok=True)
        with FileLock(drafts / f"{stem}.lock"):
            refuse_other_files(output)
            draft = Draft(drafts / f"{stem}-{token}", token)
            try:
                draft.folder.mkdir(0o700 if target.exists() else readers.mode_in(drafts))
                if target.exists():
                    copy_access(target, draft.folder)
                yield draft
                before_replacing(parts := draft.finished(count))
                refuse_other_files(output)
                for part in parts:
                    part.rename(part.with_suffix(".parquet"))
                _swap_in(draft.folder, target)
                sync_folder(target.parent)
            finally:
                # The last output, wherever it was kept, and whatever a killed run left.
                for other in (*drafts.glob(f"{stem}-*"), *_legacy_part_folders(target)):
                    if other.is_symlink() or other.resolve() != target.resolve():
                        _remove(other)


def _swap_in(folder: Path, target: Path) -> None:
    """Put the folder in the target's place atomically.

    Where two folders cannot be exchanged, as on NFS, the target becomes a link.
    """
    if not os.path.lexists(target):
        folder.rename(target)
    elif not _exchange(folder, target):
        link = folder.with_name(f"{folder.name}-link")
        link.symlink_to(folder.relative_to(target.parent), target_is_directory=True)
        if not target.is_symlink():  # Only this once is the output absent for an instant.
            target.rename(folder.with_name(f"{folder.name}-old"))
        link.replace(target)


def _exchange(one: Path, other: Path) -> bool:
    """Exchange two paths in one system call. Returns whether that worked."""
    if os.name != "posix":
        return False
    libc, paths = ctypes.CDLL(None), list(map(os.fsencode, (one, other)))
    if hasattr(libc, "renameat2"):
        return not libc.renameat2(_AT_FDCWD, paths[0], _AT_FDCWD, paths[1], _RENAME_EXCHANGE)
    return hasattr(libc, "renamex_np") and not libc.renamex_np(*paths, _RENAME_EXCHANGE)


def _legacy_part_folders(target: Path) -> list[Path]:
    """The folders beside the target in which version 0.1 kept its parts."""
    ours = re.compile(re.escape(f".{target.name}.") + "(old-)?gapwright-[0-9a-f]{16}")
    return [each for each in target.parent.iterdir() if ours.fullmatch(each.name)]


def _remove(folder: Path) -> None:
    """Delete a folder's parts, and the folder if that empties it."""
    with suppress(OSError):  # Whatever else is in it is somebody's own.
        if folder.is_symlink():
            folder.unlink()
            return
        for file in [each for each in folder.iterdir() if _PART.fullmatch(each.name)]:
            file.unlink()
        folder.rmdir()


def refuse_other_files(output: Output) -> None:
    """Stop if the output's folder holds anything but Gapwright's parts."""
    target = output.file
    if target.is_symlink():
        folder = target.parent / target.readlink()
        is_ours = folder.parent.name == _DRAFTS or folder in _legacy_part_folders(target)
    else:
        is_ours = target.is_dir() or not target.exists()
    files = target.iterdir() if target.is_dir() else ()
    others = [each.name for each in files if not _PART.fullmatch(each.name)]
    if others or not is_ours:
        raise ConfigError(
            f"Replacing {output} would take away a file that Gapwright did not write there as a "
            "part. Move it, or choose another output.",
            f"It is '{min(others) if is_ours else target.name}'.",
        )

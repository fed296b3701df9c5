"""A folder of Parquet parts as an output.

No system swaps two folders at once, but each can swap a link. So the output is a link to a hidden
folder beside it. Each run's parts have names of their own, so a reader that listed one run's can
never open the next one's.
"""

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
from gapwright.io.publishing import copy_access, replacing, sync_folder

_TOKEN = "gapwright-[0-9a-f]{16}"


@dataclass(frozen=True)
class Draft:
    folder: Path

    @property
    def _token(self) -> str:
        return self.folder.suffix[1:].removeprefix("old-")

    def _part(self, number: int) -> Path:
        return self.folder / f"part-{number:06}-{self._token}.parquet"

    def writing(self, number: int) -> AbstractContextManager[BinaryIO]:
        """Two workers may be at one part, if Dask takes the first for dead."""
        return replacing(self._part(number), tag=secrets.token_hex(4))

    def owns(self, file: Path) -> bool:
        return bool(re.fullmatch(rf"\.?part-\d+-{self._token}\.parquet(\.\w+\.tmp)?", file.name))

    def keep_only(self, count: int) -> None:
        """Clear away what a killed worker left, and be sure that every part has arrived."""
        parts = {self._part(number) for number in range(count)}
        for file in set(filter(self.owns, self.folder.iterdir())) - parts:
            file.unlink(missing_ok=True)
        if not all(map(Path.exists, parts)):
            raise ConfigError(
                f"The workers' parts are not in {self.folder.parent} on this machine. Put the "
                "output in a folder that all of them share, or write one file."
            )

    def remove(self) -> None:
        with suppress(OSError):  # Whatever else is in it is somebody's own.
            # Out of sight first, so that a reader who is still in it cannot list half of it.
            folder = self.folder.rename(self.folder.with_suffix(f".old-{self._token}"))
            for file in filter(self.owns, list(folder.iterdir())):
                file.unlink()
            folder.rmdir()


@contextmanager
def replacing_parts(output: Output, before_replacing: Callable[[], None]) -> Iterator[Draft]:
    if not output.is_local:
        raise output.address.error("Parts need a local or mounted folder. Write one file there.")
    link = output.file
    with explaining_os_errors(f"write {output}"):
        link.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(link.with_name(f".{link.name}.lock")):
            _refuse_other_files(output)
            draft = Draft(link.with_name(f".{link.name}.gapwright-{secrets.token_hex(8)}"))
            new_link = draft.folder.with_name(f".{link.name}.gapwright-link")
            try:
                draft.folder.mkdir()
                copy_access(link, draft.folder)
                yield draft
                _refuse_other_files(output)
                new_link.unlink(missing_ok=True)
                new_link.symlink_to(draft.folder.name, target_is_directory=True)
                before_replacing()
                if link.is_dir() and not link.is_symlink():
                    link.rmdir()
                new_link.replace(link)
                sync_folder(link.parent)
            finally:
                new_link.unlink(missing_ok=True)
                for other in _drafts(link):  # The last output, and whatever a killed run left.
                    if other != _published(link):
                        other.remove()


def _drafts(link: Path) -> list[Draft]:
    ours = re.compile(re.escape(f".{link.name}.") + "(old-)?" + _TOKEN)
    return [Draft(each) for each in link.parent.iterdir() if ours.fullmatch(each.name)]


def _published(link: Path) -> Draft | None:
    target = Draft(link.parent / link.readlink()) if link.is_symlink() else None
    return target if target in _drafts(link) else None


def _refuse_other_files(output: Output) -> None:
    link = output.file
    if published := _published(link):
        others = [file.name for file in link.iterdir() if not published.owns(file)]
    elif link.is_dir() and not link.is_symlink():
        others = [file.name for file in link.iterdir()]
    else:
        others = [link.name] if os.path.lexists(link) else []
    if others:
        raise output.address.error(
            f"Replacing {output} would take away '{min(others)}', which Gapwright did not write "
            "there as a part. Move it, or choose another output."
        )

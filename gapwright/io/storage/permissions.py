"""Who may read a source, and so who may read the files that are made from it."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_ACL_ATTRIBUTE = "system.posix_acl_access"


@dataclass(frozen=True)
class Readers:
    """Who may read a file besides its owner: anyone, one group, or nobody."""

    anyone: bool = False
    group: int | None = None

    @classmethod
    def of(cls, files: Iterable[Path], through_folders: bool = True) -> "Readers":
        """Those who may read every file; by default, only if its folders also let them by."""
        files = [file.resolve() for file in files]
        folders = {folder for file in files for folder in file.parents if through_folders}
        needs = [*((each, stat.S_IROTH) for each in files), *((f, stat.S_IXOTH) for f in folders)]
        groups: set[int | None] = set()
        for path, right in needs:
            status = path.stat()
            if not status.st_mode & right:
                # Under an access list, the group's bits are only a ceiling.
                has_right = status.st_mode & right << 3 and not _acl(path)
                groups.add(status.st_gid if has_right else None)
        return cls(group=groups.pop()) if len(groups) == 1 else cls(anyone=not groups)

    def mode_for(self, group: int) -> int:
        """The widest permission bits for a file or folder of this group."""
        return 0o777 if self.anyone else 0o770 if group == self.group else 0o700

    def mode_in(self, folder: Path) -> int:
        """The widest permission bits for a new file or folder there."""
        if self.anyone or not hasattr(os, "getegid"):
            return 0o777
        status = folder.stat()
        return self.mode_for(status.st_gid if status.st_mode & stat.S_ISGID else os.getegid())


ANYONE, OWNER = Readers(anyone=True), Readers()


def copy_access(original: Path, draft: Path, readers: Readers = ANYONE) -> None:
    """Give a draft the owner and permissions of the file that it replaces, as far as `readers`."""
    status = original.stat()
    if hasattr(os, "chown"):
        # The group may be ours to give even where the owner is not.
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(draft, owner, group)
    draft.chmod(stat.S_IMODE(status.st_mode) & (0o7000 | readers.mode_for(draft.stat().st_gid)))
    if readers.anyone and (acl := _acl(original)):
        with suppress(OSError):
            os.setxattr(draft, _ACL_ATTRIBUTE, acl)


def _acl(path: Path) -> bytes:
    """A path's POSIX access control list; empty if it has none."""
    with suppress(OSError, AttributeError):  # It has none, or the system knows none.
        return os.getxattr(path, _ACL_ATTRIBUTE)
    return b""

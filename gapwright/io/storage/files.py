"""One file of a source."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

_VERSION_KEYS = ("mtime", "ino", "ETag", "etag", "generation")


@dataclass(frozen=True)
class File:
    """A file that was listed, with what is needed to notice a later change."""

    path: str
    label: str
    """For messages: the source as configured, or the file's place below its folder."""
    size: int | None = None
    version: tuple[object, ...] = ()
    """Its modification time, inode or ETag. These or the size change with its content."""

    @classmethod
    def of(cls, path: str, label: str, info: Mapping[str, Any]) -> "File":
        """Describe a file from fsspec's `info`. A pipe has no size or version."""
        if info["type"] != "file":
            return cls(path, label)
        return cls(path, label, info["size"], tuple(map(info.get, _VERSION_KEYS)))

    @property
    def is_gzipped(self) -> bool:
        return self.path.lower().endswith(".gz")

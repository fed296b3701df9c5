"""One file of a source."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

_CHANGE_WITH_CONTENT = ("mtime", "ino", "ETag", "etag", "generation")


@dataclass(frozen=True)
class File:
    path: str
    label: str
    """For messages: the source as configured, or the file's place below its folder."""
    size: int | None = None
    stamp: tuple[object, ...] = ()
    """With the size, what differs once the file has been written to."""

    @classmethod
    def of(cls, path: str, label: str, facts: Mapping[str, Any]) -> "File":
        """From what fsspec says of it. A pipe has no size or stamp."""
        if facts["type"] != "file":
            return cls(path, label)
        return cls(path, label, facts["size"], tuple(map(facts.get, _CHANGE_WITH_CONTENT)))

    @property
    def is_zipped(self) -> bool:
        return self.path.lower().endswith(".gz")

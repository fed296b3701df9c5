"""The folder that a run shares with its workers. It holds Arrow files, never code."""

import secrets
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
from pyarrow import ipc

from gapwright.errors import GapwrightError
from gapwright.io.locations import Source
from gapwright.io.storage.filesystem import open_filesystem
from gapwright.table import Rows

Arrays = dict[str, pa.Array]


@dataclass(frozen=True)
class Scratch:
    """A scratch folder, here or in an object store."""

    location: Source

    def create(self) -> None:
        self.clear()
        if self.location.is_local:
            with open_filesystem(self.location, "create") as (_, path):
                Path(path).mkdir(0o700, parents=True)
        with self.writing("marker"):
            pass

    def is_reachable(self) -> bool:
        with open_filesystem(self.location, "reach") as (system, path):
            return bool(system.exists(f"{path}/marker"))

    def clear(self) -> None:
        with suppress(GapwrightError), open_filesystem(self.location, "clear") as (system, path):
            if self.location.is_local:
                shutil.rmtree(path, ignore_errors=True)
            elif system.exists(path):
                system.rm(path, recursive=True)

    def remove(self, names: Collection[str]) -> None:
        with open_filesystem(self.location, "clear") as (system, path):
            for name in names:
                system.rm_file(f"{path}/{name}")

    @contextmanager
    def writing(self, name: str) -> Iterator[BinaryIO]:
        with (
            open_filesystem(self.location, "write in") as (system, path),
            system.open(f"{path}/{name}", "wb") as sink,
        ):
            yield sink

    @contextmanager
    def reading(self, name: str, mapped: bool = True) -> Iterator[BinaryIO]:
        with open_filesystem(self.location, "read") as (system, path):
            if self.location.is_local:
                opening = pa.memory_map if mapped else pa.OSFile
            else:
                opening = partial(system.open, cache_type="none")
            with opening(f"{path}/{name}") as stream:
                yield stream

    def write(
        self, arrays: Mapping[str, pa.Array], cuts: Sequence[int] | Rows | None = None
    ) -> str:
        """Write a new file with a batch between each two `cuts`, and return its name."""
        name, whole = new_name(), pa.record_batch(dict(arrays))
        cuts = [0, len(whole)] if cuts is None else cuts
        with self.writing(name) as sink, ipc.new_file(sink, whole.schema) as writer:
            for start, end in pairwise(cuts):
                writer.write_batch(whole.slice(start, end - start))
        return name

    def read(
        self, name: str, wanted: Collection[str] | None = None, batch: int = 0, mapped: bool = True
    ) -> Arrays:
        """Those of the `wanted` arrays that the file has."""
        with self.reading(name, mapped) as stream:
            reader = ipc.open_file(stream)
            # From a mapped file, an array that is never looked at costs nothing.
            if wanted is not None and not (mapped and self.location.is_local):
                fields = [at for at, each in enumerate(reader.schema.names) if each in wanted]
                if not fields:
                    return {}
                reader = ipc.open_file(stream, options=ipc.IpcReadOptions(included_fields=fields))
            found = reader.get_batch(batch)
            names = enumerate(found.schema.names)
            return {
                each: found.column(at) for at, each in names if wanted is None or each in wanted
            }


def new_name() -> str:
    """A fresh file name, so that no attempt at a task reads what another half wrote."""
    return secrets.token_hex(8)

"""Writing data files into a table's folder, where no reader sees them until they are committed."""

import json
import os
import posixpath
import secrets
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Protocol
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq

from gapwright._utils.parallel import map_in_threads
from gapwright.errors import GapwrightError
from gapwright.io.delta.snapshot import DataFile, DataFileReader, Definition
from gapwright.io.delta.statistics import file_statistics
from gapwright.io.delta.types import partition_folder_text
from gapwright.io.formats.parquet import write_parquet
from gapwright.io.locations import Output
from gapwright.io.storage import Readers
from gapwright.io.storage.atomic import sync_folder
from gapwright.io.storage.filesystem import open_filesystem
from gapwright.io.storage.table_folders import staged_file_name

_LONGEST_FOLDER_NAME = 200


class FileContent(Protocol):
    """The rows of one data file, which have all the table's columns and are of one partition."""

    @property
    def partition(self) -> Mapping[str, pa.Array]: ...

    def batches(self) -> Iterator[pa.Table]: ...


@dataclass(frozen=True)
class StagedFile:
    """A data file that has been written, with what its footer says."""

    file: DataFile
    group_sizes: list[int]
    statistics: str


@dataclass
class Staging:
    """The data files of one commit."""

    output: Output
    definition: Definition
    token: str = field(default_factory=lambda: secrets.token_hex(8))
    """In the name of each file, and in the commit."""
    files: list[StagedFile] = field(default_factory=list)
    _paths: list[str] = field(default_factory=list)

    @property
    def reader(self) -> DataFileReader:
        return DataFileReader(self.output, self.definition)

    def create_folder(self, readers: Readers) -> None:
        """Make a new local table's folder, which keeps out all but `readers` from then on."""
        with open_filesystem(self.output, "write"):
            folder = self.output.real_file
            folder.parent.mkdir(parents=True, exist_ok=True)
            folder.mkdir(readers.mode_in(folder.parent), exist_ok=True)
            status = folder.stat()
            if excess := status.st_mode & 0o777 & ~readers.mode_for(status.st_gid):
                folder.chmod(stat.S_IMODE(status.st_mode) & ~excess)

    def write(self, contents: Sequence[FileContent]) -> list[StagedFile]:
        """Write a file for each, several at once."""
        paths = [self._new_path(each.partition) for each in contents]
        written = map_in_threads(lambda pair: self._write(*pair), zip(paths, contents, strict=True))
        self.files += written
        return written

    def _new_path(self, partition: Mapping[str, pa.Array]) -> str:
        folders = [_folder_name(name, value) for name, value in partition.items()]
        self._paths.append("/".join([*folders, staged_file_name(len(self._paths), self.token)]))
        return self._paths[-1]

    def _write(self, path: str, content: FileContent) -> StagedFile:
        partition, batches = content.partition, content.batches()
        schema = pa.schema(each for each in self.definition.schema if each.name not in partition)
        with self._creating(path) as sink:
            write_parquet((rows.select(schema.names) for rows in batches), schema, sink)
            size = sink.tell()
        file = DataFile(quote(path, safe="/="), size, partition)
        with self.reader.opened(file) as parquet:
            footer: pq.FileMetaData = parquet.metadata
        sizes = [footer.row_group(number).num_rows for number in range(footer.num_row_groups)]
        return StagedFile(file, sizes, json.dumps(file_statistics(footer, schema)))

    @contextmanager
    def _creating(self, path: str) -> Iterator[BinaryIO]:
        with open_filesystem(self.output, "write") as (fs, root):
            if not self.output.is_local:
                with fs.open(posixpath.join(root, path), "wb") as upload:
                    yield upload
                return
            Path(root, path).parent.mkdir(parents=True, exist_ok=True)
            with Path(root, path).open("xb") as sink:
                yield sink
                sink.flush()
                os.fsync(sink.fileno())
            for folder in Path(path).parents:
                sync_folder(root / folder)

    def discard(self) -> None:
        """Delete the files, and the folders that this empties. VACUUM takes any that stay."""
        with suppress(GapwrightError), open_filesystem(self.output, "write") as (fs, root):
            for path in self._paths:
                _delete(fs, root, path, self.output.is_local)


def _delete(fs: Any, root: str, path: str, is_local: bool) -> None:
    with suppress(OSError):
        fs.rm_file(posixpath.join(root, path))
        for folder in Path(path).parents if is_local else ():
            Path(root, folder).rmdir()


def _folder_name(column: str, value: pa.Array) -> str:
    """A partition's folder, by Hive's convention. Readers go by the log, so it may be cut short."""
    name = f"{quote(column, safe='')}={quote(partition_folder_text(value), safe='')}"
    return name[:_LONGEST_FOLDER_NAME]

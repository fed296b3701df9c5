"""The files that make up a source."""

import posixpath
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from gapwright._utils.phrases import counted, listed
from gapwright.errors import ConfigError, GapwrightError, withholding
from gapwright.io.format_spec import FORMATS, Format
from gapwright.io.locations import UNREAD_TABLES, Source, format_of, suffix_of
from gapwright.io.storage.files import File
from gapwright.io.storage.listing import find_files
from gapwright.io.storage.permissions import OWNER, Readers
from gapwright.io.storage.table_folders import DELTA_LOG, is_delta_table


@dataclass(frozen=True)
class SourceFiles:
    """The files of a source that hold its table, and their one format."""

    source: Source
    files: list[File]
    format: Format
    is_one_file: bool
    """False of a glob or a folder, however few files it holds."""
    notes: list[str]
    stand_ins: dict[str, str]
    """What Prefect is told for each name that was found by listing, which may hold a cell."""

    @classmethod
    def of(cls, source: Source) -> Self:
        """List a source, passing over files that hold no table."""
        found = find_files(source)
        is_one_file = found[0].label == str(source)
        names = {} if is_one_file else {f.label: f"file {n}" for n, f in enumerate(found, start=1)}
        with withholding(names):
            files, file_format = _table_files(found, source)
        files = [each for each in files if not _is_empty_part(each, file_format)] or files[:1]
        notes = [] if is_one_file else [f"Read {counted(len(files), 'file')}."]
        if others := sorted(file.label for file in set(found) - set(files)):
            notes.append(f"Passed over files that hold no table: {listed(others)}.")
        return cls(source, files, file_format, is_one_file, notes, names)

    def hash_prefix(self, file: File) -> bytes:
        """The bytes to hash before a file's content: its name, if it is one of several.

        A name may hold a partition's value, and so is part of the input.
        """
        return b"" if self.is_one_file else f"{file.label}\0".encode(errors="surrogateescape")

    def first_changed(self) -> File | None:
        """The first file that has been written to since it was listed."""
        with suppress(ConfigError):  # One that has been moved away was read whole.
            now = {file.path: file for file in find_files(self.source)}
            return next((file for file in self.files if now.get(file.path, file) != file), None)
        return None


def readers_of(
    source: Source, others: Sequence[Path] = (), through_folders: bool = True
) -> Readers | None:
    """Who may read the source and the other files. None where no file system can tell."""
    try:
        if source.sqlite_file:
            return Readers.of([source.sqlite_file, *others], through_folders)
        if source.is_local and is_delta_table(source):
            folder = source.file
            own = [folder, folder / DELTA_LOG, *folder.rglob("*.parquet")]
            return Readers.of([*own, *others], through_folders)
        if source.is_local:
            files = [Path(file.path) for file in find_files(source)]
            return Readers.of([*files, *others], through_folders)
    except (GapwrightError, OSError):  # Reading it will say what is wrong.
        return OWNER
    return None


def _is_empty_part(file: File, file_format: Format) -> bool:
    """Whether it is Spark's file for a partition without rows, and no failed export."""
    is_part = posixpath.basename(file.path).startswith("part-")
    return file.size == 0 and (is_part or not FORMATS.classes[file_format].has_header)


def _table_files(found: list[File], source: Source) -> tuple[list[File], Format]:
    """The files that hold tables, and their format. Stops if they have several."""
    if source.format and source.format != "delta":
        # An empty object that has the name of a folder only marks it.
        folders = {posixpath.dirname(file.path) for file in found}
        return [file for file in found if file.path not in folders], source.format
    formats = {file: file_format for file in found if (file_format := format_of(file.path))}
    if not formats:
        raise source.address.error(source.unknown_format(found[0].label))
    examples = {file_format: file.label for file, file_format in formats.items()}
    unread = [file.label for file in found if suffix_of(file.path) in UNREAD_TABLES]
    if len(labels := [*examples.values(), *unread[:1]]) > 1:
        raise source.address.error(
            f"The source holds files of several formats, such as {' and '.join(labels)}. Narrow "
            "it with a pattern, such as *.csv."
        )
    return list(formats), next(iter(examples))

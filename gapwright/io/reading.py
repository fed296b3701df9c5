"""Reading any kind of source into a typed table in memory."""

import hashlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from gapwright._utils.phrases import counted
from gapwright.io.delta.source import DeltaSource
from gapwright.io.formats.base import format_named
from gapwright.io.formats.footers import refuse_unlabelled_totals
from gapwright.io.inference.ambiguity import Ambiguity
from gapwright.io.inference.columns import ColumnParser
from gapwright.io.inference.tables import infer_table, withholding_names
from gapwright.io.locations import Source
from gapwright.io.sql.databases import read_database
from gapwright.io.storage import File, SourceFiles
from gapwright.io.storage.filesystem import read_bytes
from gapwright.io.storage.table_folders import is_delta_table
from gapwright.table import Table
from gapwright.table.fingerprint import hash_values

AnyTable = TypeVar("AnyTable", covariant=True)


@dataclass(frozen=True)
class ReadResult(Generic[AnyTable]):
    """A typed table, and what reading it has to report."""

    table: AnyTable
    digest: str = ""
    """The SHA-256 of the very bytes, or a database's or Delta table's values, that it came from."""
    notes: tuple[str, ...] = ()
    blank_rows: int = 0
    """How many lines were skipped as empty, or as comments."""
    ambiguities: dict[str, list[Ambiguity]] = field(default_factory=dict)
    """By column, those that a lenient read passed."""

    @property
    def all_notes(self) -> list[str]:
        """The notes, and one of the skipped lines."""
        skipped = f"Skipped {counted(self.blank_rows, 'empty or comment line')}."
        return [*self.notes, skipped] if self.blank_rows else [*self.notes]


def list_source(source: Source | SourceFiles) -> SourceFiles:
    """The files that a path means now; for a Delta table, those of one version."""
    if isinstance(source, SourceFiles):
        return source
    return (DeltaSource if is_delta_table(source) else SourceFiles).of(source)


def read_source(
    source: Source | SourceFiles, parser: ColumnParser, params: Mapping[str, str] | None = None
) -> ReadResult[Table]:
    """Read a source, and type its columns.

    Args:
        source: A location, or its files if they have been listed already.
        parser: What the config says about the columns, and how they are to be parsed.
        params: The values of a query's placeholders.

    Returns:
        The table, with its hash and notes.

    Raises:
        DataError: The source is damaged, or a cell cannot be read exactly.
        ConfigError: It is absent, or lacks a column that is declared.
    """
    if isinstance(source, Source) and source.url:
        table, ambiguities = infer_table(read_database(source, params or {}), parser)
        return ReadResult(table, hash_values(table), ambiguities=ambiguities)

    found = list_source(source)
    if isinstance(found, DeltaSource):
        table, ambiguities = infer_table(found.read(), parser)
        return ReadResult(table, hash_values(table), tuple(found.notes), ambiguities=ambiguities)

    digest = hashlib.sha256()
    with ThreadPoolExecutor(1) as background:

        def hashed(file: File) -> tuple[File, bytes]:
            content = read_bytes(found.source, file)
            background.submit(digest.update, found.hash_prefix(file))
            background.submit(digest.update, content)
            return file, content

        raw = format_named(found.format).read(map(hashed, found.files), found, parser.declarations)
        with withholding_names(raw.origin.header, parser.declarations):
            table, ambiguities = infer_table(raw, parser)
            refuse_unlabelled_totals(table, found.source, table.columns.__getitem__)
    notes = (*raw.notes, *found.notes)
    return ReadResult(table, digest.hexdigest(), notes, raw.blank_rows, ambiguities)

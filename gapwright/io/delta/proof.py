"""Reading staged data files back, as a reader of the table would."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

import pyarrow as pa

from gapwright.errors import DataError
from gapwright.io import cell_comparison
from gapwright.io.delta.file_contents import KeptRows
from gapwright.io.delta.snapshot import DataFileReader
from gapwright.io.delta.staging import StagedFile
from gapwright.io.proof import Batch, ExpectedRows, Proof
from gapwright.io.restoring import text_cells
from gapwright.table import Column, Table, as_text, is_text
from gapwright.table.casting import equal_cells, exact_cast
from gapwright.table.normalizing import normalized


def prove_rows(
    reader: DataFileReader,
    files: Sequence[StagedFile],
    meta: Table,
    expected: Sequence[ExpectedRows],
    proof: Proof,
) -> None:
    """Stop unless the files, one after another, hold the expected rows."""

    def read_back() -> Iterator[Batch]:
        for each in files:
            for group, rows in enumerate(each.group_sizes):
                yield Batch(rows, partial(_read_group, reader, each, group, list(meta.columns)))

    proof.check_rows(read_back, meta, expected, _first_difference)


def prove_copy(kept: KeptRows, copy: StagedFile) -> None:
    """Stop unless a file that was written anew has as many rows as were kept, and the same last."""
    last = kept.last_row
    found = _read_group(kept.reader, copy, len(copy.group_sizes) - 1, last.column_names)[-1:]
    is_same = sum(copy.group_sizes) == kept.count and all(
        equal_cells(normalized(ours), normalized(theirs)).all()
        for ours, theirs in zip(last.columns, found.columns, strict=True)
    )
    if not is_same:
        raise DataError(
            "The rows beside the replaced ones do not read back as they were, so nothing was "
            "published. Check the disk."
        )


def _read_group(
    reader: DataFileReader, staged: StagedFile, group: int, names: list[str]
) -> pa.Table:
    return pa.concat_tables(reader.batches(staged.file, names, [group]))


def _first_difference(column: Column, table: Table, found: pa.Array) -> int | None:
    if column.is_untyped and found.null_count == len(found):
        return None
    if is_text(found.type):
        if text_cells(column, table).equals(as_text(found)):
            return None
    else:
        with suppress(ValueError):  # Where the type differs, this saves comparing them as text.
            if equal_cells(exact_cast(found, column.arrow_type), column.values).all():
                return None
    return cell_comparison.first_difference(column, table, found)

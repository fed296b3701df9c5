"""Which stored rows an upsert replaces. The table is read a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright._utils.phrases import counted
from gapwright.errors import DataError
from gapwright.io.delta.incoming import IncomingRows
from gapwright.io.delta.replacement import Replacement, files_that_may_hold
from gapwright.io.delta.snapshot import DataFile, DataFileReader
from gapwright.io.locations import Output
from gapwright.io.upsert import Upsert
from gapwright.table import NUMERIC, Kind, Mask, Rows, as_mask, is_text, kind_of
from gapwright.table.casting import equal_cells
from gapwright.table.normalizing import normalized


@dataclass(frozen=True)
class _Matches:
    """The rows of one file whose keys the upsert has too."""

    file: DataFile
    live_rows: int
    stored: Rows
    """Their positions among the file's live rows, ascending."""
    incoming: Rows
    """The position of the upsert's row for each."""
    wins: Mask
    """Whether that row replaces the stored one, as far as `order_by` tells."""


def replacing_keys(
    reader: DataFileReader,
    files: Sequence[DataFile],
    incoming: IncomingRows,
    upsert: Upsert,
    output: Output,
) -> Replacement:
    """Replace the rows whose keys come again, and set the upsert's outcome."""
    _refuse_ordering_as_text(incoming, upsert, output)
    versions = incoming.columns(list(dict.fromkeys([*upsert.key, *upsert.order_by])))
    keys = {name: versions[name].combine_chunks() for name in upsert.key}
    found = [_match(reader, file, versions, upsert) for file in files_that_may_hold(files, keys)]
    found = [each for each in found if len(each.stored)]
    matched = _joined([each.incoming for each in found])
    _refuse_repeated_keys(matched, incoming, output)

    replacement = Replacement(skipped=np.sort(matched))
    if upsert.is_backfill and not upsert.order_by:
        _refuse_changes(reader, found, incoming, upsert, output)
    else:
        for each in found:
            replacement.remove(each.file, each.stored[each.wins], each.live_rows)
        replacement.skipped = np.sort(_joined([each.incoming[~each.wins] for each in found]))
        if lacking := incoming.lacking_columns:
            replacement.updated, replacement.kept_cells = _stored_cells(reader, found, lacking)
    upsert.inserted = len(incoming) - len(matched)
    upsert.updated = len(matched) - len(replacement.skipped)
    upsert.superseded = np.sort(incoming.row_ids(replacement.skipped))
    return replacement


def _refuse_ordering_as_text(incoming: IncomingRows, upsert: Upsert, output: Output) -> None:
    for name in upsert.order_by:
        is_amount = kind_of(incoming.meta.columns[name].arrow_type) in {*NUMERIC, Kind.DURATION}
        if is_amount and is_text(incoming.definition.schema.field(name).type):
            raise DataError(
                f"The Delta table {output} stores '{name}' as text, in which 10 sorts before 9, "
                "so it cannot tell which row is newer. Store it as a number, or change order_by."
            )


def _joined(positions: list[Rows]) -> Rows:
    return np.concatenate([np.empty(0, np.intp), *positions])


def _match(reader: DataFileReader, file: DataFile, versions: pa.Table, upsert: Upsert) -> _Matches:
    stored, incoming, wins, first = [], [], [np.zeros(0, bool)], 0
    for rows in reader.batches(file, versions.column_names, size=1 << 20):
        theirs, ours = _equal_keys(rows.select(upsert.key), versions.select(upsert.key))
        stored.append(first + theirs)
        incoming.append(ours)
        wins.append(_is_newer(versions.take(ours), rows.take(theirs), upsert))
        first += len(rows)
    return _Matches(file, first, _joined(stored), _joined(incoming), np.concatenate(wins))


def _equal_keys(stored: pa.Table, incoming: pa.Table) -> tuple[Rows, Rows]:
    """The positions of the pairs of rows with equal keys, in the order of the stored ones."""
    names = [str(number) for number in range(stored.num_columns)]
    sides = [
        rows.rename_columns(names).append_column(side, pa.array(np.arange(len(rows))))
        for side, rows in (("stored", stored), ("incoming", incoming))
    ]
    hashed, probing = sorted(sides, key=len)
    pairs = probing.join(hashed, names, join_type="inner").sort_by("stored")
    return pairs["stored"].to_numpy(), pairs["incoming"].to_numpy()


def _is_newer(incoming: pa.Table, stored: pa.Table, upsert: Upsert) -> Mask:
    """Compare by each column of `order_by` in turn. Null and NaN sort first."""
    wins = np.full(len(incoming), not (upsert.order_by and upsert.is_backfill))
    for name in reversed(upsert.order_by):
        ours, theirs = incoming[name], stored[name]
        has_ours, has_theirs = (~as_mask(each.is_null(nan_is_null=True)) for each in (ours, theirs))
        wins |= as_mask(pc.greater(ours, theirs)) | (has_ours & ~has_theirs)
        wins &= ~(as_mask(pc.less(ours, theirs)) | (has_theirs & ~has_ours))
    return wins


def _refuse_repeated_keys(matched: Rows, incoming: IncomingRows, output: Output) -> None:
    if len(repeated := np.flatnonzero(np.bincount(matched) > 1)):
        table, row = incoming.find(int(repeated[0]))
        raise DataError(
            f"The Delta table {output} has several rows for the key of "
            f"{counted(len(repeated), 'row')}, the first at {table.locate(row)}, so an upsert "
            "cannot tell which to replace. Remove the duplicates there, or add a column to key."
        )


def _stored_cells(
    reader: DataFileReader, found: Sequence[_Matches], names: Sequence[str]
) -> tuple[Rows, pa.Table]:
    """The positions of the upsert's rows that win, ascending, and the stored cells of each."""

    def batches(matches: _Matches) -> Iterator[pa.Table]:
        wanted, first = matches.stored[matches.wins], 0
        for rows in reader.batches(matches.file, names) if len(wanted) else ():
            start, end = wanted.searchsorted([first, first + len(rows)])
            yield rows.take(wanted[start:end] - first)
            first += len(rows)

    schema = reader.definition.schema
    empty = pa.table({name: pa.nulls(0, schema.field(name).type) for name in names})
    cells = pa.concat_tables([empty, *(rows for each in found for rows in batches(each))])
    positions = _joined([each.incoming[each.wins] for each in found])
    return np.sort(positions), cells.take(positions.argsort())


def _refuse_changes(
    reader: DataFileReader,
    found: Sequence[_Matches],
    incoming: IncomingRows,
    upsert: Upsert,
    output: Output,
) -> None:
    """For a backfill without `order_by`: stop unless each stored row is as it would be written."""
    positions, stored = _stored_cells(reader, found, list(incoming.meta.columns))
    changed = []
    for first, table in incoming.tables():
        start, end = positions.searchsorted([first, first + len(table)])
        ours = incoming.in_stored_types(table.take(positions[start:end] - first))
        is_same = [
            equal_cells(normalized(cells), normalized(stored[name][start:end]))
            for name, cells in zip(ours.column_names, ours.columns, strict=True)
        ]
        changed.append(positions[start:end][~np.all(is_same, axis=0)])
    if len(rows := _joined(changed)):
        table, row = incoming.find(int(rows[0]))
        # The message takes their number, and the place of the first.
        raise upsert.overwrites_later_day(output, table, np.full(len(rows), row))

"""Which stored rows an upsert replaces. The table is read a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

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
from gapwright.io.upsert.keys import has_spellings, other_spellings
from gapwright.io.upsert.versions import compare_versions
from gapwright.table import Mask, Rows, is_text
from gapwright.table.casting import equal_cells
from gapwright.table.normalizing import normalized
from gapwright.table.parsing import without_nan


@dataclass(frozen=True)
class _Matches:
    """The rows of one file whose keys the upsert has too."""

    file: DataFile
    live_rows: int
    stored: Rows
    """Their positions among the file's live rows, ascending."""
    incoming: Rows
    """The position of the upsert's row for each."""
    versions: pa.Table
    """Their cells in the columns of `order_by`."""
    wins: Mask
    """Whether the upsert's row replaces the stored one, as far as `order_by` tells."""


def replacing_keys(
    reader: DataFileReader,
    files: Sequence[DataFile],
    incoming: IncomingRows,
    upsert: Upsert,
    output: Output,
) -> Replacement:
    """Replace the rows whose keys come again, and set the upsert's outcome."""
    incoming.refuse_nested([*upsert.key, *upsert.order_by])
    keys, positions = _keys_in_every_spelling(reader, files, incoming, upsert.key, output)
    files = files_that_may_hold(files, {name: keys[name].combine_chunks() for name in upsert.key})
    found = [_match(reader, file, keys, positions, upsert.order_by) for file in files]
    found = [each for each in found if len(each.stored)]
    matched = _joined([each.incoming for each in found])
    _refuse_repeated_keys(matched, incoming, output)
    if upsert.order_by and found:
        found = _with_winners(found, incoming, upsert, output)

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


def _keys_in_every_spelling(
    reader: DataFileReader,
    files: Sequence[DataFile],
    incoming: IncomingRows,
    key: Sequence[str],
    output: Output,
) -> tuple[pa.Table, Rows]:
    """The keys, then again as the table spells their times and fractions; and their positions."""
    texts = [name for name in key if is_text(incoming.definition.schema.field(name).type)]
    stored, values = [], dict[str, list[pa.Array]]()
    for _, table in incoming.tables():
        stored.append(incoming.in_stored_types(table.only(key)))
        for column in table.only(texts):
            if has_spellings(column.arrow_type):
                values.setdefault(column.name, []).append(column.values)
    keys, positions = pa.concat_tables(stored).combine_chunks(), np.arange(len(incoming))
    if not values:
        return keys, positions
    loose = {n: (pa.concat_arrays(own), keys[n].combine_chunks()) for n, own in values.items()}
    rows, spelled = other_spellings(loose, partial(_texts_between, reader, files), output)
    more = {name: spelled.get(name, keys[name].take(rows)) for name in keys.column_names}
    return pa.concat_tables([keys, pa.table(more).cast(keys.schema)]), np.r_[positions, rows]


def _texts_between(
    reader: DataFileReader, files: Sequence[DataFile], name: str, least: str, most: str
) -> Iterator[pa.Array]:
    for file in files:
        is_logged = name in file.partition
        for rows in [file.partition] if is_logged else reader.batches(file, [name]):
            text = rows[name]
            is_inside = pc.and_(pc.greater_equal(text, least), pc.less_equal(text, most))
            yield pc.unique(text.filter(is_inside)).cast(pa.large_string())


def _joined(positions: list[Rows]) -> Rows:
    return np.concatenate([np.empty(0, np.intp), *positions])


def _match(
    reader: DataFileReader, file: DataFile, keys: pa.Table, positions: Rows, order_by: Sequence[str]
) -> _Matches:
    stored, incoming, versions, first = [], [], [], 0
    names = list(dict.fromkeys([*keys.column_names, *order_by]))
    for rows in reader.batches(file, names, size=1 << 20):
        theirs, ours = _equal_keys(rows.select(keys.column_names), keys)
        stored.append(first + theirs)
        incoming.append(positions[ours])
        versions.append(rows.select(order_by).take(theirs) if order_by else pa.table({}))
        first += len(rows)
    cells = pa.concat_tables(versions or [pa.table({})])
    wins = np.ones(sum(map(len, stored)), bool)
    return _Matches(file, first, _joined(stored), _joined(incoming), cells, wins)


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


def _with_winners(
    found: Sequence[_Matches], incoming: IncomingRows, upsert: Upsert, output: Output
) -> list[_Matches]:
    """The matches, in which a row wins only as `order_by` has it."""
    positions = _joined([each.incoming for each in found])
    stored = pa.concat_tables(each.versions for each in found).take(positions.argsort())
    positions, wins = np.sort(positions), np.zeros(len(incoming), bool)
    for first, table in incoming.tables():
        start, end = positions.searchsorted([first, first + len(table)])
        rows = table.only(upsert.order_by).take(positions[start:end] - first)
        cells = {name: _as_version(stored[name][start:end]) for name in upsert.order_by}
        typed = [c.name for c in rows if c.levels is None and not is_text(cells[c.name].type)]
        ours = incoming.in_stored_types(rows.only(typed))
        rows = rows.with_columns(
            replace(rows.columns[name], values=_as_version(ours[name])) for name in typed
        )
        signs = compare_versions(rows, cells, output)
        wins[positions[start:end]] = ~upsert.is_superseded(signs)
    return [replace(each, wins=wins[each.incoming]) for each in found]


def _as_version(cells: pa.ChunkedArray) -> pa.Array:
    values = normalized(cells)
    return without_nan(values) if pa.types.is_floating(values.type) else values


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

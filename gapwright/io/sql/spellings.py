"""Cells that a database keeps as text, in which one value has many spellings.

A date or a time may be in any ISO form or offset, and a fraction may end in zeros.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.errors import DataError
from gapwright.io.locations import Output
from gapwright.io.restoring import is_spelled, observed_spellings
from gapwright.io.sql.cells import text_cells, with_originals
from gapwright.io.sql.output_tables import KeyedRows, OutputTable
from gapwright.io.upsert import Upsert
from gapwright.table import TEMPORAL, Column, Kind, Rows, Table, as_mask, as_text, kind_of, parsing
from gapwright.table.casting import equal_cells, exact_cast
from gapwright.table.table import concatenate

_Spellings = tuple[pa.Array, pa.Array]
"""Stored texts, and the value that each stands for."""
_MOST_RANGES = 8
"""Each is a query, and so a scan of a table that has no index."""


def with_source_spellings(
    stored: OutputTable, table: Table, partition: Collection[str], upsert: Upsert | None
) -> Table:
    """Numbers and booleans as the source spelled them, in the columns that are stored as text.

    A later run must tell the value of a key or a version, and could not from `1.200` or `$5`. So
    those keep only the zeros that end a plain fraction, and a partition's columns keep nothing.
    """
    compared = (*upsert.key, *upsert.order_by) if upsert else ()
    originals, respelled = dict(table.hints.originals), []
    for column in table.without(partition):
        is_text = is_spelled(column.arrow_type) and stored.columns[column.name].is_text
        if not is_text or stored.is_exact(column, table):
            continue
        if (spelled := observed_spellings(column, table)) is None:
            continue
        if column.name not in compared:
            text = pc.coalesce(spelled, text_cells(column, table))
            respelled.append(replace(column, kind=Kind.TEXT, values=text, levels=None))
            originals.pop(column.name, None)
        elif kind_of(column.arrow_type) is Kind.FLOAT:
            originals[column.name] = _plain_fractions(spelled, column, table)
    return with_originals(table.with_columns(respelled), originals)


def _plain_fractions(spelled: pa.Array, column: Column, table: Table) -> pa.Array:
    """For each source row, its spelling if only last zeros set that apart from its value's."""
    is_plain = as_mask(pc.equal(*map(_without_last_zeros, (spelled, as_text(column.values)))))
    positions = np.full(len(table.hints.spellings[column.name].cells), -1)
    positions[table.row_ids[is_plain] - table.hints.first_row] = np.flatnonzero(is_plain)
    return spelled.take(pa.array(positions, mask=positions < 0))


def has_spellings(stored: OutputTable, column: Column) -> bool:
    """Whether the column holds dates, times or fractions, and the database keeps their text."""
    has_many = kind_of(column.values.type) in {*TEMPORAL, Kind.FLOAT}
    return has_many and stored.columns[column.name].keeps_text


def stage_other_spellings(
    stored: OutputTable, keyed: KeyedRows, keys: Table, output: Output
) -> None:
    """Stage each key again in every other spelling in which the table has its values."""
    loose = [column for column in keys if has_spellings(stored, column)]
    others = [name for name in keys.columns if name not in {each.name for each in loose}]
    spelled = keys.with_columns(Column(c.name, Kind.TEXT, text_cells(c, keys)) for c in loose)
    spelled = with_originals(spelled, {name: keys.hints.originals.get(name) for name in others})
    positions = np.arange(len(keys))
    for column in loose:
        if kind_of(column.values.type) in TEMPORAL:
            values = _as_instants(column.values)
            batches = _stored_times(keyed, column.name, values, others, output)
        else:
            values = _without_last_zeros(as_text(column.values))
            numbers = keyed.texts_between(column.name, "", "U", others)
            batches = ((text, _without_last_zeros(text)) for text in numbers)
        rows, respelled = _matching(values.take(positions), batches)
        differs = ~equal_cells(spelled.columns[column.name].values.take(rows), respelled)
        rows, respelled = rows[differs], respelled.filter(differs)
        more = spelled.take(rows).with_columns([Column(column.name, Kind.TEXT, respelled)])
        spelled, positions = concatenate([spelled, more]), np.r_[positions, positions[rows]]
    if len(positions) > len(keys):
        keyed.stage(spelled.slice(len(keys), len(positions)), positions[len(keys) :])


def _matching(values: pa.Array, batches: Iterable[_Spellings]) -> tuple[Rows, pa.Array]:
    """Each pair of a row and a stored text that stands for its value."""
    distinct = pc.unique(values)
    texts, codes = [pa.array([], pa.large_string())], [pa.array([], pa.int32())]
    for text, meant in batches:
        found = pc.index_in(meant, distinct)
        texts.append(text.filter(found.is_valid()))
        codes.append(found.drop_null())
    ours, theirs = (
        pd.DataFrame({"code": each, name: np.arange(len(each))})
        for name, each in (
            ("row", pc.index_in(values, distinct)),
            ("text", pa.concat_arrays(codes)),
        )
    )
    pairs = ours.merge(theirs)
    return pairs["row"].to_numpy(), pa.concat_arrays(texts).take(pairs["text"].to_numpy())


def _without_last_zeros(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, r"^(-?\d+)(?:\.0*|(\.\d*[1-9])0*)$", r"\1\2")


def _as_instants(values: pa.Array) -> pa.Array:
    unit = "ns" if getattr(values.type, "unit", None) == "ns" else "us"
    return values.cast(pa.timestamp(unit, "UTC" if getattr(values.type, "tz", None) else None))


def _stored_times(
    keyed: KeyedRows, name: str, instants: pa.Array, others: list[str], output: Output
) -> Iterator[_Spellings]:
    """The stored times around these instants."""
    for least, most in _text_ranges(instants):
        for batch in keyed.texts_between(name, least, most, others):
            for text, parsed in _parsed_runs(batch, instants.type):
                if bool(parsed.type.tz) != bool(instants.type.tz):
                    raise DataError(
                        f"The key '{name}' has times with an offset on one side and without one on "
                        f"the other, so its rows cannot be found in {output}. Write them alike in "
                        "the source and in the table.",
                        f"The table has {text[0].as_py()!r}.",
                    )
                yield text, parsed


def _text_ranges(instants: pa.Array) -> Iterator[tuple[str, str]]:
    """Ranges of text that hold every spelling: it starts with the day, give or take an offset."""
    days = np.unique(instants.to_numpy().astype("datetime64[D]"))
    gaps = np.diff(days).astype(int)
    widest = np.sort(np.argsort(gaps)[::-1][: _MOST_RANGES - 1])
    margin = np.timedelta64(1 if instants.type.tz else 0, "D")
    for run in np.split(days, widest[gaps[widest] > 2] + 1):
        last = min(run[-1] + margin, np.datetime64("9999-12-31"))
        yield str(run[0] - margin), f"{last}U"  # After both the T and the space that may follow.


def _parsed_runs(text: pa.Array, like: pa.DataType) -> Iterator[_Spellings]:
    """Stretches of the cells with their times in that unit, leaving out those that are none."""
    try:
        times = parsing.datetimes(text)
        times = exact_cast(times, pa.timestamp(like.unit, times.type.tz))
    except ValueError:
        if half := len(text) // 2:
            yield from _parsed_runs(text[:half], like)
            yield from _parsed_runs(text[half:], like)
    else:
        if len(text):
            yield text, times

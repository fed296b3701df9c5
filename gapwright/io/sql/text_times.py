"""Keys with a date or a time that the database keeps as text, in any ISO spelling or offset."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.errors import DataError
from gapwright.io.locations import Output
from gapwright.io.sql.cells import text_cells, with_originals
from gapwright.io.sql.output_tables import KeyedRows, OutputTable
from gapwright.table import TEMPORAL, Column, Kind, Table, as_mask, kind_of, parsing
from gapwright.table.casting import equal_cells, exact_cast
from gapwright.table.table import concatenate

_MOST_RANGES = 8
"""Each is a query, and so a scan of a table that has no index."""


def is_time_as_text(stored: OutputTable, column: Column) -> bool:
    """Whether the column holds dates or times, and the database keeps their text."""
    return kind_of(column.values.type) in TEMPORAL and stored.columns[column.name].keeps_text


def stage_other_spellings(
    stored: OutputTable, keyed: KeyedRows, keys: Table, output: Output
) -> None:
    """Stage each key again in every other spelling in which the table has its times."""
    times = [column for column in keys if is_time_as_text(stored, column)]
    others = [name for name in keys.columns if name not in {each.name for each in times}]
    spelled = keys.with_columns(Column(c.name, Kind.TEXT, text_cells(c, keys)) for c in times)
    spelled = with_originals(spelled, {name: keys.hints.originals.get(name) for name in others})
    positions = np.arange(len(keys))
    for column in times:
        instants = _as_instants(column.values)
        texts, their_instants = _stored_spellings(keyed, column.name, instants, others, output)
        pairs = pd.merge(
            pd.DataFrame({"instant": instants.view(pa.int64()).take(positions)}).reset_index(),
            pd.DataFrame({"instant": their_instants, "text": np.arange(len(texts))}),
        )
        rows, respelled = pairs["index"].to_numpy(), texts.take(pairs["text"].to_numpy())
        differs = ~equal_cells(spelled.columns[column.name].values.take(rows), respelled)
        rows, respelled = rows[differs], respelled.filter(differs)
        more = spelled.take(rows).with_columns([Column(column.name, Kind.TEXT, respelled)])
        spelled, positions = concatenate([spelled, more]), np.r_[positions, positions[rows]]
    if len(positions) > len(keys):
        keyed.stage(spelled.slice(len(keys), len(positions)), positions[len(keys) :])


def _as_instants(values: pa.Array) -> pa.Array:
    unit = "ns" if getattr(values.type, "unit", None) == "ns" else "us"
    return values.cast(pa.timestamp(unit, "UTC" if getattr(values.type, "tz", None) else None))


def _stored_spellings(
    keyed: KeyedRows, name: str, instants: pa.Array, others: list[str], output: Output
) -> tuple[pa.Array, pa.Array]:
    """The stored texts that stand for one of these instants, and the number of each's instant."""
    texts, numbers = [pa.array([], pa.large_string())], [pa.array([], pa.int64())]
    distinct = pc.unique(instants)
    for least, most in _text_ranges(distinct):
        for batch in keyed.texts_between(name, least, most, others):
            for text, parsed in _parsed_runs(batch, instants.type):
                if bool(parsed.type.tz) != bool(instants.type.tz):
                    raise DataError(
                        f"The key '{name}' has times with an offset on one side and without one on "
                        f"the other, so its rows cannot be found in {output}. Write them alike in "
                        "the source and in the table.",
                        f"The table has {text[0].as_py()!r}.",
                    )
                is_wanted = as_mask(pc.is_in(parsed, distinct))
                texts.append(text.filter(is_wanted))
                numbers.append(parsed.filter(is_wanted).view(pa.int64()))
    return pa.concat_arrays(texts), pa.concat_arrays(numbers)


def _text_ranges(instants: pa.Array) -> Iterator[tuple[str, str]]:
    """Ranges of text that hold every spelling: it starts with the day, give or take an offset."""
    days = np.unique(instants.to_numpy().astype("datetime64[D]"))
    gaps = np.diff(days).astype(int)
    widest = np.sort(np.argsort(gaps)[::-1][: _MOST_RANGES - 1])
    margin = np.timedelta64(1 if instants.type.tz else 0, "D")
    for run in np.split(days, widest[gaps[widest] > 2] + 1):
        last = min(run[-1] + margin, np.datetime64("9999-12-31"))
        yield str(run[0] - margin), f"{last}U"  # After both the T and the space that may follow.


def _parsed_runs(text: pa.Array, like: pa.DataType) -> Iterator[tuple[pa.Array, pa.Array]]:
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

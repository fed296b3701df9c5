"""Keys that a table keeps as text, in which one value has many spellings.

A date or a time may be in any ISO form or offset, and a fraction may end in zeros.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.errors import DataError
from gapwright.io.locations import Output
from gapwright.table import TEMPORAL, Kind, Rows, as_text, kind_of, parsing
from gapwright.table.casting import equal_cells, exact_cast

TextsBetween = Callable[[str, str, str], Iterable[pa.Array]]
"""Batches of a stored column's texts, from the least to the most that are given."""
_Spellings = tuple[pa.Array, pa.Array]
"""Stored texts, and the value that each stands for."""
_MOST_RANGES = 8
"""Each is a query, and so a scan of a table that has no index."""


def has_spellings(arrow_type: pa.DataType) -> bool:
    """Whether these are dates, times or fractions."""
    return kind_of(arrow_type) in {*TEMPORAL, Kind.FLOAT}


def other_spellings(
    keys: Mapping[str, tuple[pa.Array, pa.Array]], stored: TextsBetween, output: Output
) -> tuple[Rows, dict[str, pa.Array]]:
    """Each key again in every other spelling in which the table has its values.

    `keys` has the values and the text of one or more columns. Returns each key's position, and
    its text in those columns.
    """
    texts = {name: text.cast(pa.large_string()) for name, (_, text) in keys.items()}
    count = len(next(iter(texts.values())))
    positions = np.arange(count)
    for name, (values, _) in keys.items() if count else ():
        between = partial(stored, name)
        if kind_of(values.type) in TEMPORAL:
            values = _as_instants(values)
            batches = _stored_times(between, name, values, output)
        else:
            values = _without_last_zeros(as_text(values))
            batches = ((text, _without_last_zeros(text)) for text in between("", "U"))
        rows, respelled = _matching(values.take(positions), batches)
        differs = ~equal_cells(texts[name].take(rows), respelled)
        rows, respelled = rows[differs], respelled.filter(differs)
        more = {each: text.take(rows) for each, text in texts.items()} | {name: respelled}
        texts = {each: pa.concat_arrays([text, more[each]]) for each, text in texts.items()}
        positions = np.r_[positions, positions[rows]]
    return positions[count:], {name: text[count:] for name, text in texts.items()}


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
    text = pa.concat_arrays(texts)
    is_repeat = pd.Index(text.dictionary_encode().indices.to_numpy()).duplicated()
    pairs = ours.merge(theirs[~is_repeat])
    return pairs["row"].to_numpy(), text.take(pairs["text"].to_numpy())


def _without_last_zeros(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, r"^(-?\d+)(?:\.0*|(\.\d*[1-9])0*)$", r"\1\2")


def _as_instants(values: pa.Array) -> pa.Array:
    unit = "ns" if getattr(values.type, "unit", None) == "ns" else "us"
    return values.cast(pa.timestamp(unit, "UTC" if getattr(values.type, "tz", None) else None))


def _stored_times(
    between: Callable[[str, str], Iterable[pa.Array]], name: str, instants: pa.Array, output: Output
) -> Iterator[_Spellings]:
    """The stored times around these instants."""
    for least, most in _text_ranges(instants):
        for batch in between(least, most):
            dated = batch.filter(pc.match_substring_regex(batch, r"^\d{4}-\d\d-\d\d"))
            for text, parsed in _parsed_runs(dated, instants.type):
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

"""Reading text as dates under `unreadable`, with null for each cell that is none."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright._utils.phrases import as_yaml
from gapwright.errors import DataError
from gapwright.io.inference.dates import (
    LOOKS_LIKE_A_DATE,
    date_formats,
    in_other_order,
    is_day_first,
    parse_dates,
)
from gapwright.io.inference.text_column import ParsedColumn, TextColumn
from gapwright.io.inference.text_dates import either_order, unclear_layout
from gapwright.io.inference.votes import ISO, ISO_WITH_OFFSET, NO_CENTURY, DateForm, DateVote
from gapwright.io.raw import RawColumn
from gapwright.table import CellState, Kind, Mask, Rows, as_mask, parsing
from gapwright.table.parsing import first_failure, first_parse, where_parses

_DAY = r"\d{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])"
_TIME = r"[T ](?:[01]\d|2[0-3])(?::[0-5]\d(?::[0-5]\d(?:\.\d{1,9})?)?)?"
_OFFSET = r"(?:Z| UTC|[+-](?:[01]\d|2[0-3])(?::?[0-5]\d)?)"
_MOST_LAYOUTS = 8


def tolerant_dates(column: TextColumn, cells: pa.Array) -> ParsedColumn:
    """The dates in the format that most cells have."""
    has_times = column.settings.kind is Kind.DATETIME
    iso = _iso_cells(cells, has_times)
    rows = Counter({_only(each): column.count_rows(mask) for each, mask in iso.items()})
    others = np.flatnonzero(as_mask(cells.is_valid()) & ~np.logical_or.reduce([*iso.values()]))
    others = others[as_mask(pc.match_substring_regex(cells.take(others), LOOKS_LIKE_A_DATE))]
    for form, places in _forms(cells.take(others), has_times):
        rows[form] += column.count_rows(others[places])
    vote = DateVote(+rows, column.tolerance)
    if vote.format == NO_CENTURY:
        raise column.undecided(int(others[0]), unclear_layout(column.name), vote)
    if vote.format in iso:
        parse = parsing.datetimes if has_times else parsing.dates
        fitting = pc.if_else(iso[vote.format], cells, None)
        if (values := first_parse(fitting, [parse])) is None:
            claim = "holds times that no one type can hold, as at {place}. Declare `type: text`."
            raise column.error(first_failure(fitting, parse), claim)
        return ParsedColumn(values, vote=vote)
    dates = parse_dates(cells, vote.format)
    if vote.rival:
        position = pc.index(pc.not_equal(dates, parse_dates(cells, vote.rival)), True).as_py()
        raise column.undecided(position, either_order(column.name, vote.format, vote.rival), vote)
    if has_times and pa.types.is_date(dates.type):
        dates = dates.cast(pa.timestamp("us"))
    return ParsedColumn(dates, date_format=vote.format, vote=vote)


def refuse_other_order(raw: RawColumn, parsed: ParsedColumn, fitted_format: str) -> None:
    """Stop if an unreadable cell puts in doubt the order of day and month that a model stores."""
    if parsed.states is None or parsed.before is None or is_day_first(fitted_format) is None:
        return
    rows = np.flatnonzero(parsed.states == CellState.BLANKED)
    cells = pc.utf8_trim_whitespace(parsed.before.take(rows))
    is_swapped = as_mask(parse_dates(cells, in_other_order(fitted_format)).is_valid())
    if is_swapped.any():
        first = int(is_swapped.argmax())
        raise DataError(
            f"Column '{raw.name}' had the format {fitted_format} when the model was fitted, but "
            f"{raw.locate(int(rows[first]))} has day and month the other way round, so other dates "
            f"may too. Correct them; or under columns add `{as_yaml(raw.name)}: "
            f'{{format: "{fitted_format}"}}` to make gaps of such cells, and refit.',
            f"The value is '{cells[first]}'.",
        )


def _only(reading: str) -> DateForm:
    return frozenset([frozenset([reading])])


def _iso_cells(cells: pa.Array, has_times: bool) -> dict[str, Mask]:
    """Which cells are in ISO 8601, without an offset and with one."""
    pattern = f"^{_DAY}(?:{_TIME})?$" if has_times else f"^{_DAY}$"
    iso = {ISO: as_mask(pc.match_substring_regex(cells, pattern))}
    if has_times:
        rest, iso[ISO_WITH_OFFSET] = ~iso[ISO], np.zeros(len(cells), bool)
        with_offset = pc.match_substring_regex(cells.filter(rest), f"^{_DAY}{_TIME}{_OFFSET}$")
        iso[ISO_WITH_OFFSET][rest] = as_mask(with_offset)
    for mask in iso.values():  # Not every month has a 31st.
        days = pc.binary_slice(cells.filter(mask).view(pa.large_binary()), 0, 10)
        encoded = days.view(pa.large_string()).dictionary_encode()
        mask[mask] = where_parses(encoded.dictionary, parsing.dates)[encoded.indices]
    return iso


def _forms(cells: pa.Array, has_times: bool) -> Iterator[tuple[DateForm, Rows]]:
    """The forms of cells that look like dates, each with the positions of those that have it."""
    layouts = cells
    for pattern, stand_in in ((r"[^\W\d]+", "a"), (r"\d{4}", "Y"), (r"\d+", "0")):
        layouts = pc.replace_substring_regex(layouts, pattern, stand_in)
    encoded = layouts.dictionary_encode()
    codes = encoded.indices.to_numpy()
    for code in np.argsort(-np.bincount(codes), kind="stable")[:_MOST_LAYOUTS]:
        layout, places = encoded.dictionary[code].as_py(), np.flatnonzero(codes == code)
        if "Y" not in layout:
            yield _only(NO_CENTURY), places
        elif has_times or ":" not in layout:
            yield from ((form, places[own]) for form, own in _forms_in_layout(cells.take(places)))


def _forms_in_layout(cells: pa.Array) -> Iterator[tuple[DateForm, Mask]]:
    guessed = date_formats(cells)
    # The few cells from which they were guessed may all be past the 12th.
    swapped = [in_other_order(each) for each in guessed if is_day_first(each) is not None]
    formats = sorted({*guessed, *swapped})
    dates = [parse_dates(cells, each).to_pandas(date_as_object=False) for each in formats]
    # For each format and cell: the first format that gives the same date, or -1 if it gives none.
    twins = np.full((len(formats), len(cells)), -1)
    for own, ours in enumerate(dates):
        for other in reversed(range(own + 1)):
            twins[own, (ours == dates[other]).to_numpy()] = other
    left = (twins >= 0).any(axis=0)
    while left.any():
        first = twins[:, left.argmax()]
        alike = (twins == first[:, None]).all(axis=0)
        groups = (np.flatnonzero(first == twin) for twin in {*first} - {-1})
        yield frozenset(frozenset(formats[at] for at in group) for group in groups), alike
        left &= ~alike

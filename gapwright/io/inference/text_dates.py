"""Reading a column of text as dates, in the one format that fits all of its cells."""

import pyarrow as pa
import pyarrow.compute as pc

from gapwright._utils.phrases import as_yaml
from gapwright.io.inference.ambiguity import Ambiguity
from gapwright.io.inference.dates import LOOKS_LIKE_A_DATE, date_formats, parse_dates
from gapwright.io.inference.text_column import ParsedColumn, TextColumn


def respelled_dates(column: TextColumn, cells: pa.Array) -> ParsedColumn | None:
    """Dates in the one format that fits them all, if they all look like dates."""
    looks = (pc.match_substring_regex(some, LOOKS_LIKE_A_DATE) for some in (cells[:200], cells))
    if any(each.false_count for each in looks):
        return None
    tried = {each: parse_dates(cells, each) for each in date_formats(cells)}
    whole = {each: dates for each, dates in tried.items() if dates.null_count == cells.null_count}
    if not whole and tried:
        return dates_in_format(column, cells, min(tried, key=lambda each: tried[each].null_count))
    if not whole:
        raise column.error(
            pc.index(cells.is_valid(), True).as_py(),
            unclear_layout(column.name),
            Ambiguity.kept_as_text("its dates' layout is unclear", {"format": "%d/%m/%y"}),
        )
    (date_format, dates), *others = whole.items()
    for other_format, other in others:
        if not other.equals(dates):
            raise column.error(
                pc.index(pc.not_equal(dates, other), True).as_py(),
                either_order(column.name, date_format, other_format),
                Ambiguity.kept_as_text(
                    "its dates fit both day first and month first",
                    {"format": date_format},
                    {"format": other_format},
                ),
            )
    return ParsedColumn(dates, date_format=date_format)


def unclear_layout(name: str) -> str:
    """The complaint about dates such as 01/02/03."""
    key = as_yaml(name)
    return (
        "has dates, as at {place}, whose century or layout cannot be told. Under columns, "
        f'write `{key}: {{format: "%d/%m/%y"}}` to match them, or `{key}: {{type: text}}`.'
    )


def either_order(name: str, one_format: str, other_format: str) -> str:
    """The complaint about dates that two formats read differently."""
    key = as_yaml(name)
    return (
        "has dates that fit both day first and month first, as at {place}. Under columns, "
        f'write `{key}: {{format: "{one_format}"}}` or `{key}: {{format: "{other_format}"}}`.'
    )


def dates_in_format(column: TextColumn, cells: pa.Array, date_format: str) -> ParsedColumn:
    """Parse dates in this format, or stop at a cell that does not fit."""
    dates = parse_dates(cells, date_format)
    if dates.null_count > cells.null_count:
        claim, reading = f"has dates in the format {date_format}", f'format: "{date_format}"'
        raise column.misfits(claim, cells, dates.is_valid(), reading)
    return ParsedColumn(dates, date_format=date_format)

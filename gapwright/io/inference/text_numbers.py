"""Reading a column of text as numbers, by the one rule that fits all of its cells."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright._utils.phrases import as_yaml
from gapwright.io.inference import notation
from gapwright.io.inference.ambiguity import Ambiguity
from gapwright.io.inference.text_column import ParsedColumn, TextColumn
from gapwright.table import Kind, parsing
from gapwright.table.parsing import first_failure, first_parse, has_leading_zeros
from gapwright.table.writer_hints import Layout, NumberFormat

NUMBERS = (parsing.integers, parsing.numbers)
EITHER_MARK = (
    "has a number at {place} whose mark could be a decimal one or separate thousands. Add "
    '`decimal: "."` or `decimal: ","` to source.'
)


def takes_points(layout: Layout) -> bool:
    """Whether 1.234 is a fraction."""
    return notation.assumed_mark(layout) == "."


def plain_numbers(cells: pa.Array, layout: Layout) -> pa.Array | None:
    """Numbers with no thousands separator, and a point if the file may have one."""
    numbers = first_parse(cells, NUMBERS if takes_points(layout) else NUMBERS[:1])
    return None if numbers is None or has_leading_zeros(cells) else numbers


def numeric_levels(levels: Sequence[str]) -> pa.Array | None:
    """The levels as numbers, if that keeps them all and keeps them apart."""
    text = pa.array(levels, pa.large_string())
    numbers = None if has_leading_zeros(text) else first_parse(text, NUMBERS)
    return None if numbers is None or len(pc.unique(numbers)) < len(levels) else numbers


def respelled_numbers(column: TextColumn, cells: pa.Array) -> ParsedColumn | None:
    """The cells with a point, and no separators or signs of a unit, if they are all numbers."""
    number_format = notation.format_of_amounts(cells)
    bare = notation.without_symbol(cells, number_format)
    is_undeclared = column.settings.kind is None
    if is_undeclared and has_leading_zeros(bare):
        return None
    if is_undeclared and notation.may_be_codes(cells) and notation.possible_marks(bare):
        raise column.numbers_or_text(
            pc.index(cells.is_valid(), True).as_py(),
            "could hold large numbers, or codes such as telephone numbers",
            "it may hold large numbers, or codes",
            Kind.INTEGER,
        )
    mark = _decimal_mark(column, bare, number_format)
    if mark is None:
        return None
    number_format = replace(number_format, mark=mark)
    return ParsedColumn(notation.to_plain_numbers(cells, number_format), number_format)


def _decimal_mark(column: TextColumn, cells: pa.Array, number_format: NumberFormat) -> str | None:
    """The mark under which all the cells are numbers. It is never a guess."""
    layout = column.layout
    marks = [each for each in notation.possible_marks(cells) if layout.decimal in (None, each)]
    if layout.decimal or not marks:
        return marks[0] if marks else None
    is_in_dollars = layout.sep == "," and number_format.prefix.strip() in ("$", "£")
    if "." in marks and (is_in_dollars or plain_numbers(cells, layout) is not None):
        return "."
    # One file's cells say nothing of a file with another separator.
    if len(marks) > 1 or not layout.sep:
        ambiguous = pc.match_substring_regex(cells, notation.EITHER_WAY)
        if ambiguous.true_count:
            raise column.error(
                pc.index(ambiguous, True).as_py(),
                EITHER_MARK
                if layout.sep
                else f"{EITHER_MARK[:-1]}, if that holds for all of its files.",
                Ambiguity.kept_as_text(
                    "its mark may be a decimal one, or separate thousands",
                    {"decimal": "."},
                    {"decimal": ","},
                ),
            )
    if marks == [","] and layout.sep == "," and column.settings.kind is None:
        if notation.are_lists(cells):
            return None
        raise column.error(
            max(pc.index(notation.fits(cells, "."), False).as_py(), 0),
            "has a comma at {place} that could be a decimal mark, in a file of commas. Add "
            '`decimal: ","` to source; or under columns write '
            f"`{as_yaml(column.name)}: {{type: text}}`.",
            Ambiguity.kept_as_text("its commas may be decimal marks", {"decimal": ","}),
        )
    return marks[0]


def fit_one_rule(column: TextColumn, cells: pa.Array) -> pa.Array:
    """Which cells are numbers by the file's mark and the column's first sign of a unit."""
    bare = notation.without_symbol(cells, notation.format_of_amounts(cells))
    fits = notation.fits(bare, column.layout.decimal or ".")
    if not fits.false_count and first_parse(bare, [parsing.numbers]) is None:
        return pa.array(np.arange(len(bare)) != first_failure(bare, parsing.numbers))
    return fits

"""Reading text as numbers under `unreadable`, with null for each cell that is none."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.io.inference import notation
from gapwright.io.inference.markers import blank_sentinels
from gapwright.io.inference.text_column import ParsedColumn, TextColumn
from gapwright.io.inference.text_numbers import EITHER_MARK, takes_points
from gapwright.io.inference.votes import NumberForm, NumberVote
from gapwright.table import Kind, Mask, Rows, as_mask, parsing
from gapwright.table.column import text_bytes
from gapwright.table.parsing import first_failure, first_parse, where_parses
from gapwright.table.writer_hints import NumberFormat

_LONGEST_PLAIN_NUMBER = 30
_WHOLE = r"^[+-]?\d{1,76}(\.0*)?$"
_EITHER_STRING = (
    "has a string at {place} whose comma could be a decimal mark or separate thousands. Store "
    "such cells as numbers at the source, or declare `type: text`."
)


def tolerant_numbers(column: TextColumn) -> ParsedColumn:
    """Plain numbers are told by their bytes. Only the other cells are matched against patterns."""
    text, weights = column.text, column.row_weights
    is_integer = column.settings.kind is Kind.INTEGER
    is_plain, has_point = _plain_cells(text, takes_points(column.layout) and not is_integer)
    parse = parsing.integers if is_integer else parsing.numbers
    values = parse(text.filter(is_plain))
    if (is_sentinel := blank_sentinels(values, column.settings.missing).is_null()).true_count:
        is_plain[is_plain] = ~as_mask(is_sentinel)
        values = values.filter(pc.invert(is_sentinel))
    is_zero = np.zeros(len(text), bool)
    is_zero[is_plain] = as_mask(pc.equal(values.cast(pa.float64(), safe=False), 0))
    is_either = _has_three_decimals(text, is_plain & has_point)
    doubts_points = _may_doubt_marks(column) and _may_doubt_points(column)
    plain_forms = {
        form._replace(is_zero=zero): is_plain & mask & (is_zero == zero)
        for form, mask in (
            (NumberForm(), ~has_point),
            (NumberForm(".", shows="."), has_point & ~is_either),
            (NumberForm(".", reads_both_ways=doubts_points), is_either),
        )
        for zero in (False, True)
    }
    rows = Counter({form: column.count_rows(mask) for form, mask in plain_forms.items()})

    others = np.flatnonzero(~is_plain & as_mask(text.is_valid()))
    encoded = text.take(others).dictionary_encode()
    cells, codes = column.present(encoded.dictionary), encoded.indices.to_numpy()
    forms, form_of_cell, by_mark = _forms(column, cells)
    form_of_row = form_of_cell[codes]
    counts = np.bincount(form_of_row, None if weights is None else weights[others], len(forms))
    for form, count in zip(forms, counts, strict=True):
        if form is not None:
            rows[form] += int(count)
    raw, layout = column.raw, column.layout
    has_mixed_origins = raw.cell_types is not None or not (layout.sep or layout.decimal)
    vote = NumberVote(+rows, column.tolerance, has_mixed_origins)
    if vote.is_undecided:
        doubted = [at for at, form in enumerate(forms) if form and vote.is_in_doubt(form)]
        is_in_doubt = np.zeros(len(text), bool)
        is_in_doubt[others] = np.isin(form_of_row, doubted)
        for form in filter(vote.is_in_doubt, plain_forms):
            is_in_doubt |= plain_forms[form]
        complaint = EITHER_MARK if _may_doubt_points(column) or not layout.sep else _EITHER_STRING
        raise column.undecided(int(is_in_doubt.argmax()), complaint, vote)

    is_read = np.array([f is not None and vote.reading_of(f) is not None for f in forms], bool)
    plain = pc.if_else(is_read[form_of_cell], by_mark[vote.mark], None)
    is_number = is_plain.copy()
    for form, mask in plain_forms.items():
        if form in vote.rows and vote.reading_of(form) is None:
            is_number &= ~mask
    is_number[others] = as_mask(plain.is_valid())[codes]
    if not np.array_equal(is_number, is_plain):
        is_other = ~is_plain & as_mask(text.is_valid())
        numbers = pc.if_else(
            is_number, pc.replace_with_mask(text, is_other, plain.take(codes)), None
        )
        if (values := first_parse(numbers, [parse])) is None:
            claim = "holds numbers that no one type can hold, as at {place}. Declare `type: text`."
            raise column.error(first_failure(numbers, parse), claim)
    elif not is_plain.all():
        values = pc.replace_with_mask(pa.nulls(len(text), values.type), is_plain, values)
    is_present = is_plain.copy()
    is_present[others] = as_mask(cells.is_valid())[codes]
    parsed = ParsedColumn(values, _format_of(cells.filter(plain.is_valid()), vote), vote=vote)
    return parsed.blanking(is_present & ~is_number)


def _plain_cells(text: pa.Array, may_have_point: bool) -> tuple[Mask, Mask]:
    """Which cells are digits after at most one minus, and which of those have one point too."""
    unsigned = pc.ascii_ltrim(text, "-") if (text_bytes(text)[1] == ord("-")).any() else text
    lengths = np.diff(text_bytes(unsigned)[0])
    is_short = lengths <= _LONGEST_PLAIN_NUMBER
    if unsigned is not text:
        is_short &= np.diff(text_bytes(text)[0]) - lengths <= 1
    has_point = np.zeros(len(text), bool)
    if may_have_point:
        has_point = as_mask(pc.equal(pc.ascii_trim(unsigned, "0123456789"), ".")) & (lengths > 1)
    return (as_mask(pc.ascii_is_decimal(unsigned)) | has_point) & is_short, has_point


def _has_three_decimals(text: pa.Array, has_point: Mask) -> Mask:
    """Which of the plain fractions are `notation.EITHER_WAY`."""
    if not has_point.any():
        return has_point
    starts, content = text_bytes(text)
    firsts = starts[:-1] + (content.take(starts[:-1], mode="clip") == ord("-"))
    points = starts[1:] - 4
    is_either: Mask = has_point & (content.take(points, mode="clip") == ord("."))
    is_either &= (firsts < points) & (points <= firsts + 3)
    is_either &= content.take(firsts, mode="clip") != ord("0")
    return is_either


def _may_doubt_marks(column: TextColumn) -> bool:
    return not column.layout.is_decimal_stated


def _may_doubt_points(column: TextColumn) -> bool:
    """False of typed sources and sheets, whose own numbers come here written with a point."""
    raw = column.raw
    return not raw.is_typed and raw.cell_types is None and not raw.origin.hints.sheet_cells


def _forms(
    column: TextColumn, cells: pa.Array
) -> tuple[list[NumberForm | None], Rows, dict[str, pa.Array]]:
    """The forms (None for no number), each cell's place among them, and its text by each mark."""
    layout = column.layout
    bare, symbols = notation.split_symbols(cells)
    allows = {m: as_mask(notation.fits(bare, m)) for m in ".,"}
    fits = {m: allows[m] & (layout.decimal in (None, m)) for m in ".,"}
    has_point, has_comma = (as_mask(pc.match_substring(bare, m)) for m in ".,")
    depends_on_mark = fits["."] & fits[","] & (has_point | has_comma)
    reads_both_ways = allows["."] & allows[","] & _may_doubt_marks(column)
    reads_both_ways &= has_comma | (has_point & _may_doubt_points(column))
    if takes_points(layout):  # As without `unreadable`, 1.234 and $1,234 are in no doubt here.
        is_dollars = as_mask(pc.match_substring_regex(symbols, "^[$£]"))
        is_known = depends_on_mark & (is_dollars | has_point)
        fits[","] &= ~is_known
        depends_on_mark &= ~is_known
    is_percentage = pc.ends_with(symbols, "%")
    by_mark = {m: _exact(column, pc.if_else(fits[m], bare, None), m, is_percentage) for m in ".,"}
    is_digits = as_mask(pc.match_substring_regex(bare, r"^[+-]?\d+$"))
    features = {
        "is_number": as_mask(by_mark["."].is_valid()) | as_mask(by_mark[","].is_valid()),
        "point": fits["."] & ~is_digits,
        "comma": fits[","] & ~is_digits,
        "depends_on_mark": depends_on_mark,
        "is_zero": ~as_mask(pc.match_substring_regex(bare, "[1-9iI]")),
        "shows_point": allows["."] & ~allows[","],
        "shows_comma": allows[","] & ~allows["."],
        "reads_both_ways": reads_both_ways,
    }
    by_mark = {
        m: pc.if_else(is_digits, pc.coalesce(*by_mark.values()), v) for m, v in by_mark.items()
    }
    flags = np.stack(list(features.values()), axis=1)
    signs = symbols.fill_null("").dictionary_encode().indices.to_numpy().astype(np.intp)
    keys = signs << len(features) | np.packbits(flags, axis=1, bitorder="little")[:, 0]
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)

    def form_at(cell: int) -> NumberForm | None:
        is_number, point, comma, depends, is_zero, *shown, both_ways = flags[cell].tolist()
        marks, shows = "." * point + "," * comma, "." * shown[0] + "," * shown[1]
        if not is_number:
            return NumberForm(shows=shows, is_number=False) if shows else None
        return NumberForm(marks, symbols[cell].as_py(), depends, is_zero, shows, both_ways)

    return list(map(form_at, firsts)), places, by_mark


def _exact(column: TextColumn, bare: pa.Array, mark: str, is_percentage: pa.Array) -> pa.Array:
    """The numbers as a program writes them, or null where the column's type would alter one."""
    plain = notation.with_point(bare, mark)
    plain = pc.if_else(is_percentage, pc.replace_substring_regex(plain, "$", "e-2"), plain)
    if column.settings.kind is Kind.INTEGER:
        whole = pc.replace_substring_regex(plain, r"\.0*$", "")
        return pc.if_else(pc.match_substring_regex(plain, _WHOLE), whole, None)
    return pc.if_else(where_parses(plain, parsing.numbers), plain, None)


def _format_of(numbers: pa.Array, vote: NumberVote) -> NumberFormat | None:
    """How the column writes its numbers, unless plainly. These are those that may not be plain."""
    if vote.symbol:
        amounts = numbers.filter(pc.not_equal(notation.split_symbols(numbers)[1], ""))
        return replace(notation.format_of_amounts(amounts[:1]), mark=vote.mark)
    return (
        None if notation.with_point(numbers, vote.mark).equals(numbers) else NumberFormat(vote.mark)
    )

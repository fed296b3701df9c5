"""Numbers as people write them: decimal commas, thousands, currency signs and percentages."""

import re
from collections.abc import Iterable
from decimal import Context, Decimal

import pyarrow as pa
import pyarrow.compute as pc

from gapwright.table.formatting import joined
from gapwright.table.writer_hints import Layout, NumberFormat

ROWS_THAT_PROVE_THE_MARK = 500
_SPACE = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_SPACES = f"'\N{RIGHT SINGLE QUOTATION MARK}{_SPACE}"
_SIGN = "[+\N{MINUS SIGN}-]?"
_OTHER_MARK = {".": ",", ",": "."}
_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪₫₴₦₱฿¢])"
_PREFIX, _SUFFIX = f"{_CURRENCY}[{_SPACE}]?", f"[{_SPACE}]?(?:{_CURRENCY}|%)"
_DIGITS = rf"(?:(?:\d+|\d{{1,3}}(?:[,.{_SPACES}]\d{{3}})+)(?:[.,]\d*)?|[.,]\d+)"
_AMOUNT = re.compile(rf"{_SIGN}({_PREFIX})?{_SIGN}{_DIGITS}({_SUFFIX})?")

LOOKS_LIKE_A_NUMBER = (
    rf"^{_SIGN}(?:{_PREFIX}{_SIGN})?{_DIGITS}(?:[eE][+-]?\d+|{_SUFFIX})?$"
    rf"|^(?:{_PREFIX})?(?:\((?:{_PREFIX})?\d[\d.,]*(?:{_SUFFIX})?\)|\d[\d.,]*-)$"  # As accountants.
)
ANNOTATED_NUMBER = (
    rf"^[<>≤≥~]=? ?{_SIGN}{_DIGITS}$|^{_SIGN}{_DIGITS}(?: [a-zA-Z]{{1,2}}| ?[*†]+)$"
    rf"|^{_SIGN}\d*[.,]\d+[a-zA-Z]{{1,2}}$"
    "|^[\uff0c-\uff0e\uff10-\uff19]+$"
)
"""Such as `<0.5`, below a limit of detection; `4.9 p`, provisional; or in full-width digits."""
EITHER_WAY = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
"""Such as 1,234, which is a thousand and more in one country, and little over one in the next."""


def assumed_mark(layout: Layout) -> str | None:
    """The mark by which 1.234 and 1,234 are read. Files with semicolons mostly have commas."""
    return layout.decimal or (None if layout.sep in (";", "") else ".")


def _pattern(mark: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}([{_OTHER_MARK[mark]}{_SPACES}]\d{{3}})+"
    number = rf"((\d+|{grouped})([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?"
    return rf"^{_SIGN}({number}|(?i:inf|infinity))$"


def fits(cells: pa.Array, mark: str) -> pa.Array:
    """Which cells are numbers if `mark` is the decimal mark."""
    return pc.match_substring_regex(cells, _pattern(mark))


def possible_marks(cells: pa.Array) -> list[str]:
    """The decimal marks under which every cell is a number."""
    return [
        mark
        for mark in ".,"
        if not any(fits(some, mark).false_count for some in (cells[:200], cells))
    ]


def may_be_codes(cells: pa.Array) -> bool:
    """Whether all have the same three or more groups, as 192.168.100.200 and 555 123 456 do."""
    if pc.match_substring_regex(cells, r"^\d{1,3}([. ]\d{3}){2,}$").false_count:
        return False
    return bool(pc.count_distinct(pc.count_substring_regex(cells, "[. ]")).as_py() == 1)


def may_be_exponent_codes(cells: pa.Array) -> bool:
    """Whether they are digits, some around an E as in 20E5. Programs write 2.0E6 or 2e+06."""
    return not any(
        pc.match_substring_regex(some, r"^\d+(E\d+)?$").false_count for some in (cells[:20], cells)
    ) and bool(pc.match_substring(cells, "E").true_count)


def are_lists(cells: pa.Array) -> bool:
    """Whether commas separate items, as in `1,2` and `2,10`: numbers are all padded, or none."""
    pairs = cells.filter(pc.match_substring(cells, ","))
    tails = pc.replace_substring_regex(pairs, "^.*,", "")
    is_padded = pc.match_substring_regex(tails, r"^\d0$").true_count
    return bool(is_padded and pc.min(pc.binary_length(tails)).as_py() == 1)


def format_of_amounts(cells: pa.Array) -> NumberFormat:
    """The currency or percent sign of the first number that has one, if the cells are numbers."""
    head = cells[:200]
    if pc.match_substring_regex(head, LOOKS_LIKE_A_NUMBER).false_count:
        return NumberFormat()
    first = pc.index(pc.match_substring_regex(cells, f"{_CURRENCY}|%"), True).as_py()
    found = _AMOUNT.fullmatch(cells[first].as_py()) if first >= 0 else None
    return NumberFormat(".", found[1] or "", found[2] or "") if found else NumberFormat()


def split_symbols(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each cell without its own currency or percent sign; and that sign, as in `$#`, or nothing."""
    pattern = rf"^(?P<sign>{_SIGN})(?P<prefix>{_PREFIX})?(?P<digits>.*?)(?P<suffix>{_SUFFIX})?$"
    sign, prefix, digits, suffix = pc.extract_regex(cells, pattern).flatten()
    symbols = joined([pc.utf8_trim(each, _SPACE) for each in (prefix, suffix)], "#")
    return joined([sign, digits], ""), pc.if_else(pc.equal(symbols, "#"), "", symbols)


def without_symbol(cells: pa.Array, number_format: NumberFormat) -> pa.Array:
    """Strip the format's sign. Among percentages, a bare number but 0 is made unreadable."""
    if number_format.is_percentage:
        is_bare = pc.match_substring_regex(cells, "^[^%]*[1-9][^%]*$")
        cells = pc.if_else(is_bare, joined([cells, "?"], ""), cells)
    if prefix := re.escape(number_format.prefix.strip(_SPACE)):
        cells = pc.replace_substring_regex(cells, f"^({_SIGN}){prefix}[{_SPACE}]?", r"\1")
    if suffix := re.escape(number_format.suffix.strip(_SPACE)):
        cells = pc.replace_substring_regex(cells, f"[{_SPACE}]?{suffix}$", "")
    return cells


def with_point(cells: pa.Array, mark: str) -> pa.Array:
    """With a decimal point and no thousands separators."""
    cells = pc.replace_substring_regex(cells, rf"[{_OTHER_MARK[mark]}{_SPACES}](\d{{3}})", r"\1")
    return pc.replace_substring(pc.replace_substring(cells, mark, "."), "\N{MINUS SIGN}", "-")


def to_plain_numbers(cells: pa.Array, number_format: NumberFormat) -> pa.Array:
    """Respell numbers as a program writes them.

    >>> to_plain_numbers(pa.array(["1.250,5 %"], pa.large_string()), NumberFormat(",", "", " %"))[0]
    <pyarrow.LargeStringScalar: '1250.5e-2'>
    """
    plain = with_point(without_symbol(cells, number_format), number_format.mark)
    if number_format.is_percentage:
        return pc.if_else(plain.is_valid(), joined([plain, "e-2"], ""), None)
    return plain


def write_amount(number: str, number_format: NumberFormat) -> str:
    """A plain number with the format's sign and mark.

    >>> write_amount("-12.5", NumberFormat(".", "$"))
    '-$12.50'
    >>> write_amount("0.075", NumberFormat(",", "", "%"))
    '7,5%'
    """
    amount = Decimal(number).scaleb(2 * number_format.is_percentage, Context(len(number)))
    digits = f"{amount.copy_abs():f}"
    if not number_format.is_percentage and re.search(r"\.\d$", digits):
        digits += "0"
    digits = digits.replace(".", number_format.mark)
    return f"{'-' * (amount < 0)}{number_format.prefix}{digits}{number_format.suffix}"


def proven_decimal_mark(columns: Iterable[tuple[pa.ChunkedArray, bool]], sep: str) -> str | None:
    """The mark that the first rows of some column prove, by fitting it and not the other.

    Between commas, `1,5` may be a list and proves nothing. Nor do files with different separators.
    Each column comes with whether it may have wrong cells. If so, most must show the mark,
    and none the other.
    """
    proven = set()
    for cells, is_tolerant in columns if sep else ():
        head = pc.utf8_trim_whitespace(cells[:ROWS_THAT_PROVE_THE_MARK].combine_chunks())
        head = head.filter(pc.match_substring_regex(head, r"\d")).cast(pa.large_string())
        if is_tolerant:
            marks = _marks_of_most(head := split_symbols(head)[0])
        else:
            marks = possible_marks(head := without_symbol(head, format_of_amounts(head)))
        if len(marks) == 1 and not may_be_codes(head):
            proven.add(marks[0])
            if "." in proven:
                return "."
    return "," if proven and sep != "," else None


def _marks_of_most(cells: pa.Array) -> list[str]:
    showing = {
        mark: pc.and_not(fits(cells, mark), fits(cells, other)).true_count
        for mark, other in _OTHER_MARK.items()
    }
    return [
        mark
        for mark, other in _OTHER_MARK.items()
        if 2 * showing[mark] > max(len(cells), 2) and not showing[other]
    ]


def has_unproven_thousands(cells: pa.ChunkedArray, mark: str) -> bool:
    """Whether the first rows separate thousands, but would be numbers by the other mark too."""
    head = cells[:ROWS_THAT_PROVE_THE_MARK].combine_chunks()
    if not pc.match_substring(head, _OTHER_MARK[mark]).true_count:
        return False
    head = pc.utf8_trim_whitespace(head.filter(pc.match_substring_regex(head, r"\d")))
    return bool(pc.match_substring_regex(head, EITHER_WAY).true_count) and (
        len(possible_marks(head)) > 1
    )

"""Which cells are missing."""

import re
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from gapwright._utils.phrases import as_yaml
from gapwright.io.inference.ambiguity import Ambiguity
from gapwright.io.inference.column_settings import ColumnSettings
from gapwright.table.column import TEMPORAL, is_opaque, is_text, kind_of
from gapwright.table.parsing import parse_values

_SPREADSHEET_ERRORS = {"#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"}
_SPREADSHEET_ERRORS |= {"#SPILL!", "#CALC!"}
MARKERS = frozenset(
    {"", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "<NA>", "NaT", r"\N"}
    | _SPREADSHEET_ERRORS
)
"""Missing in every column."""
WORDS = frozenset({"None", "none", "NONE", "Nan", "NAN", "Null", "Na", "na"})
"""Missing among numbers, dates and booleans, but real answers or names among strings."""
PLACEHOLDER = (
    "^[-.?:*_/#~!+\u2013\u2014…•· ]+$"
    r"|^(?i:unknown|missing|undefined|not available|no data|n[./]? ?[ad]\.?|nil|tb[ad]|#[a-z_]+!?)$"
)
"""What people write for "missing" among numbers. It is never taken for a gap unless declared."""
_REGION = "^(EU|EMEA|APAC|APJ|LATAM|LAC|MEA|MENA|ANZ|AMER|ASIA|EUROPE|DACH)$"
_MOST_CODES = 1000
_SIGNS = {"infinity": 1, "-infinity": -1}


def is_among(text: pa.Array, words: Iterable[str] | pa.Array) -> pa.Array:
    """Which cells are one of the words."""
    return pc.is_in(
        text, words if isinstance(words, pa.Array) else pa.array(list(words), text.type)
    )


def blank_where(values: pa.Array, mask: pa.Array) -> pa.Array:
    """The values with null where the mask is true; the same array if it never is."""
    return pc.if_else(mask, None, values) if pc.any(mask).as_py() else values


def _is_sentinel(text: pa.Array, sentinels: Iterable[str], mark: str | None) -> pa.Array:
    """Match sentinels before typing, so that `-999.0` does not turn integers into floats."""
    found = is_among(text, sentinels)
    zeros = "[.,](0{0,2}|0{4,})" + (f"|[{mark}]000" if mark else "")  # 99,000 may be thousands.
    for sentinel in sentinels:
        if whole := re.fullmatch(r"(-?(?:0|[1-9]\d*))(\.0*)?", sentinel):
            alike = pc.match_substring_regex(text, rf"^{whole[1]}({zeros})?$")
            found = pc.or_(found, alike.fill_null(False))
    return found


def blank_markers(
    name: str, text: pa.Array, settings: ColumnSettings, mark: str | None
) -> pa.Array:
    """Make every marker and sentinel among strings null. `mark` is the decimal one, if known."""
    trimmed = pc.utf8_trim_whitespace(text)
    markers = MARKERS - {*settings.literal, *(settings.levels or ())}
    missing = is_among(trimmed, markers)
    if settings.missing:
        missing = pc.or_(missing, _is_sentinel(trimmed, settings.missing, mark))
    if "NA" in markers and "NA" not in settings.missing:
        _refuse_possible_code(name, trimmed, missing)
    return blank_where(text, missing)


def shows_codes(text: pa.Array) -> bool:
    """Whether most of its labels are codes of two capitals, or one is a sales region."""
    if len(pc.unique(text[: 5 * _MOST_CODES])) > _MOST_CODES:
        return False
    labels = pc.utf8_trim_whitespace(pc.unique(text).drop_null())
    regions, pairs, codes = (
        pc.match_substring_regex(labels, each).true_count
        for each in (_REGION, "^[A-Z]{2}$", "^[A-Z]{2,5}$")
    )
    return bool(regions or (pairs and codes == len(labels)) or 2 * pairs > len(labels))


def _refuse_possible_code(name: str, text: pa.Array, missing: pa.Array) -> None:
    if not pc.any(pc.equal(text.filter(missing), "NA")).as_py():
        return
    others = text.filter(pc.invert(missing)).drop_null()
    if shows_codes(others):
        key = as_yaml(name)
        reason = "NA may be a gap, or a code like the other values"
        raise Ambiguity(reason, [{"missing": ["NA"]}], {"literal": ("NA",)}).error(
            f"Column '{name}' holds capital codes, so its NA could be a code too, such as Namibia "
            f"or North America. Under columns, write `{key}: {{missing: [NA]}}` if NA is a gap, "
            f"or `{key}: {{literal: [NA]}}` if it is a value."
        )


def blank_sentinels(values: pa.Array, sentinels: Iterable[str]) -> pa.Array:
    """Make sentinels null among typed values, where one value has many spellings."""
    if not sentinels or is_text(values.type) or is_opaque(values.type):
        return values
    if values.null_count == len(values):
        return values
    typed = parse_values(sentinels, values.type)
    if pa.types.is_floating(values.type):  # 0 also stands for -0.0.
        typed = pa.concat_arrays([typed, pc.negate(typed.filter(pc.equal(typed, 0)))])
    if kind_of(values.type) in TEMPORAL:  # DuckDB stores an infinite date as the largest count.
        ticks = pa.int32() if values.type.bit_width == 32 else pa.int64()
        largest = 2 ** (ticks.bit_width - 1) - 1
        ends = [_SIGNS[each] * largest for each in sentinels if each in _SIGNS]
        typed = pa.concat_arrays([typed, pa.array(ends, ticks).view(values.type)])
    return blank_where(values, pc.is_in(values, typed)) if len(typed) else values

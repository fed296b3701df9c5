"""What a delimited file and a sheet share: naming the columns, and finding the rows of data."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright._utils import limits
from gapwright._utils.phrases import counted
from gapwright.errors import DataError
from gapwright.io.formats.header import refuse_rows_of_labels
from gapwright.io.inference.declarations import Declarations
from gapwright.io.locations import Source
from gapwright.table import Mask, Origin, Rows
from gapwright.table.column import as_mask
from gapwright.table.origin import Spelling

FEWEST_ROWS_WITH_EXTRAS = 3
"""In fewer, a row of units or totals cannot be told from data."""
_ROWS_BELOW_LABELS = 200
_BYTE_ORDER_MARK = "\N{ZERO WIDTH NO-BREAK SPACE}"


def refuse_unusable_names(names: Sequence[str], other_fixes: str = "") -> None:
    refuse_too_many_columns(len(names))
    seen: dict[str, int] = {}
    for position, name in enumerate(names, start=1):
        if "\0" in name:  # Several formats would end the name there.
            raise DataError(f"The name of column {position} holds a NUL character. Remove it.")
        if seen.setdefault(name, position) != position:
            raise DataError(
                f"Columns {seen[name]} and {position} have the same name. Give each its "
                f"own{other_fixes}.",
                f"The name is '{name}'.",
            )


def refuse_too_many_columns(count: int) -> None:
    if count > limits.COLUMNS:
        raise DataError(
            f"The source has over {limits.COLUMNS:,} columns, which is the limit. Check its line "
            "ends and separator, or split it."
        )


def stated_names(source: Source, width: int, label: str) -> list[str]:
    """The names of a file without a header, or those that replace its header's."""
    if source.names is None:
        return [_numbered(position) for position in range(1, width + 1)]
    if len(source.names) != width:
        raise source.names[0].error(
            f"There are {counted(len(source.names), 'name')}, but {label} has "
            f"{counted(width, 'column')}. Give one for each."
        )
    return list(map(str.__str__, source.names))


def _numbered(position: int) -> str:
    return f"column_{position}"


def origin_of(
    cells: Sequence[pa.ChunkedArray],
    quoted: Sequence[Mask | None],
    lines: Rows,
    source: Source,
    label: str,
    comment_lines: Sequence[int] = (),
) -> tuple[Origin, list[int]]:
    """From columns whose first row is the header. Also gives the positions of those that stay."""
    blank = _rows_like([""] * len(cells), cells) if len(cells) > 1 else np.empty(0, np.intp)
    headings = [column[0].as_py() or "" for column in cells]
    is_unwanted = np.isin(lines, [*source.skipped_lines, *comment_lines])
    is_unwanted[blank] = True
    repeats = _rows_like([each.strip() for each in headings], cells) if source.skip != () else blank
    if len(repeats := repeats[~is_unwanted[repeats]]) and not source.skips_repeated_headers:
        line = lines[repeats[0]]
        raise DataError(
            f"Line {line} of {label} repeats the header, as where files were joined. Add "
            f"`skip: [{line}]` to source, or `skip: [header]` to pass over every repeat."
        )
    is_unwanted[repeats] = True
    rows = np.flatnonzero(~is_unwanted[1:]) + 1 if is_unwanted[1:].any() else slice(1, None)
    spellings = [
        Spelling(
            heading=heading,
            heading_is_quoted=quotes is not None and bool(quotes[0]),
            cells=column[rows] if isinstance(rows, slice) else column.take(rows),
            quoted=None if quotes is None else quotes[rows],
        )
        for heading, column, quotes in zip(headings, cells, quoted, strict=True)
    ]
    # A separator at the end of every line makes a column with neither name nor cells.
    kept = [
        position
        for position, each in enumerate(spellings)
        if each.heading.strip() or each.cells.null_count < len(each.cells)
    ]
    # Only the first column, where an index often stands, may go without a name.
    names = [headings[at].strip() or (_numbered(at + 1) if at else "") for at in kept]
    if source.names and source.header:
        names = stated_names(source, len(kept), label)
        for at, name in zip(kept, names, strict=True):
            spellings[at] = Spelling(name, False, spellings[at].cells, spellings[at].quoted)
    refuse_unusable_names(
        names,
        "; or say where the header is, `source: {path: ..., header: 3}`, or that there is none, "
        "`header: false`",
    )
    origin = Origin(
        tuple(names),
        lines=lines[rows],
        blank_rows=len(blank) + len(comment_lines),
        spellings={name: spellings[at] for name, at in zip(names, kept, strict=True)},
    )
    if lines[0] > 1 and source.header is None and source.has_header:
        origin.notes.append(f"The header of {label} was found on line {lines[0]}.")
    return origin, kept


def _rows_like(texts: Sequence[str], cells: Sequence[pa.ChunkedArray]) -> Rows:
    """The rows below the header that hold these texts, but for spaces around them."""
    rows = None
    for text, column in zip(texts, cells, strict=True):
        if rows is None:  # A quick look first, since this is the whole column.
            found = pc.match_substring(column, text) if text else pc.utf8_is_space(column)
            rows = np.flatnonzero(as_mask(found.fill_null(not text)))
            rows = rows[rows > 0]
        if len(rows):
            own = pc.utf8_trim(column.take(rows).fill_null(""), f'{_BYTE_ORDER_MARK}"' * bool(text))
            rows = rows[as_mask(pc.equal(pc.utf8_trim_whitespace(own), text.strip('"')))]
    assert rows is not None
    return rows


def refuse_second_header(
    origin: Origin, source: Source, label: str, declarations: Declarations
) -> None:
    assert origin.lines is not None
    if source.skip == () or len(origin.lines) < FEWEST_ROWS_WITH_EXTRAS:
        return
    labels, most = declarations.names_of_labels(), _ROWS_BELOW_LABELS
    columns: list[list[str]] = [
        [] if name.casefold() in labels else each.cells[:most].fill_null("").to_pylist()
        for name, each in origin.spellings.items()
    ]
    headings, lines = [each.heading for each in origin.spellings.values()], origin.lines[:most]
    refuse_rows_of_labels(columns, headings, lines.tolist(), label, declarations.sentinels)

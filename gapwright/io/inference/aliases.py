"""`aliases`: replacing the values that stand for a label, before a column is typed."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.io.inference.column_settings import ColumnSettings
from gapwright.io.inference.numeric_aliases import NumericAliases
from gapwright.io.raw import NULL, RawColumn
from gapwright.table import Mask, as_mask, as_text, is_text
from gapwright.table.casting import equal_cells
from gapwright.table.column import is_opaque
from gapwright.table.lookalikes import folded
from gapwright.table.parsing import parse_values


def relabelled_column(
    raw: RawColumn, cells: pa.Array, settings: ColumnSettings, are_codes: bool, mark: str
) -> tuple[RawColumn, Mask]:
    """The column as if its source had written the labels, and the cells that this changes."""
    hints = raw.origin.hints
    numeric = NumericAliases(settings.aliases or {}, hints.layout, are_codes)
    cells, is_changed = relabel(cells, settings, numeric, hints.originals.get(raw.name), mark)
    raw = replace(raw, cells=pa.chunked_array([cells]))
    if raw.cell_types is not None:
        raw = replace(raw, cell_types=np.where(is_changed, NULL, raw.cell_types))
    if (stored := hints.sheet_cells.get(raw.name)) is not None:
        # A label is no number that the sheet stores as text.
        hints = replace(hints, sheet_cells={raw.name: np.where(is_changed, np.array(None), stored)})
        raw = replace(raw, origin=replace(raw.origin, hints=hints))
    return raw, is_changed


def relabel(
    cells: pa.Array,
    settings: ColumnSettings,
    numeric: NumericAliases,
    markers: pa.Array | None = None,
    mark: str = ".",
) -> tuple[pa.Array, Mask]:
    """The cells with their labels, and which have changed.

    `markers` are those that the reader took out, and `mark` is the cells' decimal mark. Typed
    cells become text if they can hold an alias but not its label.
    """
    if is_opaque(cells.type) or pa.types.is_null(cells.type):
        return cells, np.zeros(len(cells), bool)
    labels = settings.labels_by_spelling
    if is_text(cells.type):
        found = _labels_of_text(cells, {k: _with_mark(each, mark) for k, each in labels.items()})
        if by_value := numeric.labels_of(cells):
            own = pa.array([_with_mark(each, mark) for each in by_value.values()], found.type)
            positions = pc.index_in(cells, pa.array(list(by_value), cells.type))
            found = pc.coalesce(found, own.take(positions))
        possible: list[str] = []
    else:
        found, possible = _labels_of_values(cells, settings)
    if markers is not None and is_text(markers.type):
        of_markers = _labels_of_text(markers, labels)
        found = pc.coalesce(found, of_markers)
        possible += pc.unique(of_markers).drop_null().to_pylist()
    if not is_text(cells.type):
        if len(values := parse_values(possible, cells.type)) == len(possible):
            found = values.take(pc.index_in(found, pa.array(possible, found.type)))
        else:
            cells = as_text(cells)
    if found.null_count == len(found):
        return cells, np.zeros(len(cells), bool)
    is_changed = as_mask(found.is_valid()) & ~equal_cells(found, cells)
    return pc.if_else(is_changed, found, cells), is_changed


def _with_mark(label: str, mark: str) -> str:
    return label.replace(".", mark) if re.fullmatch(r"-?\d*\.\d+", label) else label


def _labels_of_text(text: pa.Array, labels: Mapping[str, str]) -> pa.Array:
    """Each cell's label, or null. Only the distinct cells that may have one are folded."""
    lower = pc.ascii_lower(pc.ascii_trim_whitespace(text))
    may_match = pc.or_(
        pc.is_in(lower, pa.array(list(labels), text.type)), pc.invert(pc.string_is_ascii(text))
    )
    if any(" " in each for each in labels):
        may_match = pc.or_(may_match, pc.match_substring_regex(lower, r"\s"))
    suspects = pc.unique(text.filter(may_match))
    found = pa.array([labels.get(folded(each)) for each in suspects.to_pylist()], pa.large_string())
    known = suspects.filter(found.is_valid())
    return found.drop_null().take(pc.index_in(text, known))


def _labels_of_values(values: pa.Array, settings: ColumnSettings) -> tuple[pa.Array, list[str]]:
    """Each typed cell's label as text, or null; and the labels that such a column could get."""
    aliases, labels = [], []
    for label, own in (settings.aliases or {}).items():
        for alias in own:
            # Of a stored boolean, `NO` is no spelling.
            if not pa.types.is_boolean(values.type) or folded(alias) in ("true", "false"):
                typed = parse_values([alias], values.type)
                aliases += list(typed)
                labels += [str(label)] * len(typed)
    positions = pc.index_in(values, pa.array(aliases, values.type))
    return pa.array(labels, pa.large_string()).take(positions), labels

"""Labels that a reader would take for one, and that a method takes for two."""

import unicodedata
from collections import defaultdict

import pyarrow.compute as pc

from gapwright.table.column import Column, Kind, is_text


def lookalike_labels(column: Column) -> list[list[str]]:
    """Groups of a category's labels that differ only in case, outer spaces or Unicode form."""
    if column.kind is not Kind.CATEGORY or not is_text(column.values.type):
        return []
    groups = defaultdict(list)
    for label in pc.unique(column.values).drop_null().to_pylist():
        groups[unicodedata.normalize("NFKC", label).strip().casefold()].append(label)
    return [sorted(labels) for labels in groups.values() if len(labels) > 1]

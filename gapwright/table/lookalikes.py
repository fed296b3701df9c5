"""Labels that a reader would take for one, and that a method takes for two."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable

import pyarrow.compute as pc

from gapwright.table.column import Column, Kind, is_text


def category_labels(column: Column) -> set[str]:
    if column.kind is not Kind.CATEGORY or not is_text(column.values.type):
        return set()
    return set(pc.unique(column.values).drop_null().to_pylist())


def find_lookalikes(labels: Iterable[str]) -> list[list[str]]:
    """Groups of labels that differ only in case, outer spaces or Unicode form."""
    groups = defaultdict(list)
    for label in labels:
        groups[unicodedata.normalize("NFKC", label).strip().casefold()].append(label)
    return sorted(sorted(group) for group in groups.values() if len(group) > 1)

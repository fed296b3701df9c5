"""Finding labels that look the same to a person, but are different levels to a method."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable

import pyarrow.compute as pc

from gapwright.table.column import Column, Kind, is_text


def category_labels(column: Column) -> set[str]:
    """Return a category's distinct text labels; for any other column, none."""
    if column.kind is not Kind.CATEGORY or not is_text(column.values.type):
        return set()
    return set(pc.unique(column.values).drop_null().to_pylist())


def find_lookalikes(labels: Iterable[str]) -> list[list[str]]:
    """Group the labels that differ only in case, outer spaces or Unicode form."""
    groups = defaultdict(list)
    for label in labels:
        groups[unicodedata.normalize("NFKC", label).strip().casefold()].append(label)
    return sorted(sorted(group) for group in groups.values() if len(group) > 1)

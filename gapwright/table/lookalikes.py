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


def folded(label: str) -> str:
    """The label in one case and Unicode form, trimmed, and with single spaces between its words.

    >>> folded(" New  YORK"), folded("Stra\N{LATIN SMALL LETTER SHARP S}e")
    ('new york', 'strasse')
    """
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split())


def find_lookalikes(labels: Iterable[str]) -> list[list[str]]:
    """Group the labels that differ only in case, spaces or Unicode form."""
    groups = defaultdict(list)
    for label in labels:
        groups[folded(label)].append(label)
    return sorted(sorted(group) for group in groups.values() if len(group) > 1)

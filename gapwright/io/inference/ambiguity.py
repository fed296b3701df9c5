"""Columns that can be read in more than one way. A run stops at one; exploring carries on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from gapwright.errors import DataError
from gapwright.io.inference.declarations import ColumnSettings
from gapwright.table import Kind


@dataclass(frozen=True)
class Ambiguity:
    reason: str
    others: list[dict[str, Any]]
    """The other readings, each as the column's settings or as the source's `decimal`."""
    taken: Mapping[str, Any]
    """The settings under which no cell changes."""

    @classmethod
    def kept_as_text(cls, reason: str, *others: dict[str, Any]) -> "Ambiguity":
        return cls(reason, list(others), {"type": Kind.TEXT})


class AmbiguousColumnError(DataError):
    doubt: Ambiguity


def refusing(doubt: Ambiguity, error: DataError) -> AmbiguousColumnError:
    ambiguous = AmbiguousColumnError(error.message, error.detail)
    ambiguous.doubt = doubt
    return ambiguous


class Lenient(ColumnSettings):
    """Settings of one column that collect its doubts, rather than stop at them."""

    doubts: list[Ambiguity] = []


def settling_doubts(
    read: Callable[[ColumnSettings], pa.Array], settings: ColumnSettings
) -> pa.Array:
    try:
        return read(settings)
    except AmbiguousColumnError as error:
        if not isinstance(settings, Lenient):
            raise
        settings.doubts.append(error.doubt)
        return read(settings.model_copy(update=error.doubt.taken))

"""Columns that can be read in more than one way. A run stops at one; exploring carries on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from gapwright.errors import DataError
from gapwright.table import Kind


@dataclass(frozen=True)
class Ambiguity:
    """Why a column has several readings, and which they are."""

    reason: str
    others: list[dict[str, Any]]
    """The other readings, each as the column's settings or as the source's `decimal`."""
    fallback: Mapping[str, Any]
    """The column's settings under which no cell changes."""

    @classmethod
    def kept_as_text(cls, reason: str, *others: dict[str, Any]) -> Self:
        """An ambiguity whose fallback is `type: text`."""
        return cls(reason, list(others), {"type": Kind.TEXT})

    def error(self, message: str, detail: str = "") -> "AmbiguousColumnError":
        """The error with which a run stops at it."""
        error = AmbiguousColumnError(message, detail)
        error.ambiguity = self
        return error


class AmbiguousColumnError(DataError):
    """A column can be read in several ways, and the config does not say which."""

    ambiguity: Ambiguity

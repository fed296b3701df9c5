"""The source's column names, and how a name in a config is matched to one."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from gapwright._utils.phrases import as_yaml


@dataclass(frozen=True)
class Header:
    """The names of the source's columns, including those that a step has since dropped."""

    names: tuple[str, ...] = ()
    is_certain: bool = True
    """False where the line that was taken for the header could be a row of data."""

    @property
    def stand_ins(self) -> dict[str, str]:
        """What Prefect is told for each name, if the names could be the cells of a row."""
        return {} if self.is_certain else numbered(self.names)

    def resolve(self, name: str) -> str | None:
        """Match a name exactly, or else ignoring case and outer spaces if that leaves one.

        Args:
            name: As a config spells it.

        Returns:
            The name as the source spells it, or None if no one column has it.
        """
        candidates = self._names_by_folded.get(name.strip().casefold(), [])
        if name in candidates:
            return candidates[candidates.index(name)]
        return candidates[0] if len(candidates) == 1 else None

    @cached_property
    def _names_by_folded(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.names:
            names.setdefault(name.strip().casefold(), []).append(name)
        return names


def numbered(names: Iterable[str]) -> dict[str, str]:
    """`column 1` and so on, under each way in which a message may spell a name."""
    return {
        spelled: f"column {position}"
        for position, name in enumerate(names, start=1)
        for spelled in (name, as_yaml(name), repr(name)[1:-1])
    }

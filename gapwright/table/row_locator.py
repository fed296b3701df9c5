"""Where each row is in the source, for messages."""

from dataclasses import dataclass
from typing import Protocol, SupportsInt


class LineNumbers(Protocol):
    """The line on which each row starts: an array, or something that looks it up when asked."""

    def __getitem__(self, row: int, /) -> SupportsInt: ...


@dataclass(frozen=True)
class RowLocator:
    """Turns a source row's number into its line or row, and its file."""

    lines: LineNumbers | None = None
    """None unless the source is a delimited file or a sheet."""
    files: tuple[tuple[int, str], ...] = ()
    """The first row and the label of each file. The label is empty if the source is one file."""

    def locate(self, row: int) -> str:
        """Point to a data row in the way its owner would look for it."""
        first, file = [(0, ""), *(each for each in self.files if each[0] <= row)][-1]
        place = f"row {row - first + 1}" if self.lines is None else f"line {self.lines[row]}"
        return f"{place} of {file}" if file else place

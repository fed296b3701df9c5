"""What is known of a table without its cells."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Generic, TypeVar

from gapwright.errors import DataError
from gapwright.table.column import Field
from gapwright.table.header import Header
from gapwright.table.origin import Origin
from gapwright.table.writer_hints import WriterHints

AnyField = TypeVar("AnyField", bound=Field, covariant=True)


class Schema(ABC, Generic[AnyField]):
    """A table's columns by name. Iterating gives them; its length is its number of rows."""

    columns: Mapping[str, AnyField]
    origin: Origin

    @property
    def header(self) -> Header:
        """The source's column names, which also resolves a name in a config."""
        return self.origin.header

    @property
    def hints(self) -> WriterHints:
        """How the source wrote and stored its cells."""
        return self.origin.hints

    @abstractmethod
    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[AnyField]:
        return iter(self.columns.values())

    def find(self, name: str) -> AnyField | None:
        """The column that a name in a config means, unless it is absent or was dropped."""
        return self.columns.get(self.header.resolve(name) or name)

    def __getitem__(self, name: str) -> AnyField:
        column = self.find(name)
        if column is None:
            raise DataError(
                f"The config needs the column '{name}', which is not in the table by then. "
                "Keep it, or drop it after the step that needs it."
            )
        return column

    def gap_counts(self) -> dict[str, int]:
        return {column.name: column.gap_count for column in self}

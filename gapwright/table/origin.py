"""What a table carries from its source."""

from dataclasses import dataclass, field

from gapwright.table.header import Header
from gapwright.table.row_locator import RowLocator
from gapwright.table.writer_hints import WriterHints


@dataclass(frozen=True)
class Origin:
    """The source's names, the places of its rows, and the hints for writers. No step changes it."""

    header: Header = field(default_factory=Header)
    locator: RowLocator = field(default_factory=RowLocator)
    hints: WriterHints = field(default_factory=WriterHints)

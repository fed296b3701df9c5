"""Reading sources into tables, and writing tables out."""

from gapwright.io.declarations import ColumnSettings, Declarations
from gapwright.io.files import read_source, write_output
from gapwright.io.locations import Output, Source

__all__ = ["ColumnSettings", "Declarations", "Output", "Source", "read_source", "write_output"]

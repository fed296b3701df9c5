"""Reading sources into tables, and writing tables out."""

from gapwright.io.inference.declarations import ColumnSettings, Declarations
from gapwright.io.locations import Output, Source
from gapwright.io.reading import ReadResult, read_source
from gapwright.io.writing import Publication, publish_output

__all__ = [
    "ColumnSettings",
    "Declarations",
    "Output",
    "Publication",
    "ReadResult",
    "Source",
    "publish_output",
    "read_source",
]

"""Reading sources into tables, and writing tables out."""

from gapwright.io.inference.columns import ColumnParser
from gapwright.io.inference.declarations import ColumnSettings, Declarations
from gapwright.io.locations import Output, Source
from gapwright.io.reading import ReadResult, list_source, read_source
from gapwright.io.storage import SourceFiles
from gapwright.io.writing import Publication, publish_output

__all__ = [
    "ColumnParser",
    "ColumnSettings",
    "Declarations",
    "Output",
    "Publication",
    "ReadResult",
    "Source",
    "SourceFiles",
    "list_source",
    "publish_output",
    "read_source",
]

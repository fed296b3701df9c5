"""The reading that delimited files and sheets share."""

from abc import abstractmethod

from gapwright.io.formats import concatenation, footers
from gapwright.io.formats.base import Contents, FileFormat
from gapwright.io.formats.grid import FEWEST_ROWS_WITH_EXTRAS, Grid, refuse_second_header
from gapwright.io.inference.declarations import Declarations
from gapwright.io.locations import Source
from gapwright.io.raw import RawTable
from gapwright.io.storage import File, SourceFiles


class GridFormat(FileFormat):
    """A format whose cells are text below a header. The files are joined before they are typed."""

    @abstractmethod
    def split(self, content: bytes, source: Source, file: File) -> Grid:
        """Find every cell's text, and every row's line."""

    def read(self, contents: Contents, found: SourceFiles, declarations: Declarations) -> RawTable:
        def checked(file: File, content: bytes) -> Grid:
            grid = self.split(content, found.source, file)
            refuse_second_header(grid, found.source, file.label, declarations)
            if len(grid.lines) >= FEWEST_ROWS_WITH_EXTRAS:
                footers.refuse_footer(grid, found.source, file.label)
            return grid

        grids = [checked(*each) for each in contents]
        return concatenation.source_grid(found, grids, declarations).to_raw()

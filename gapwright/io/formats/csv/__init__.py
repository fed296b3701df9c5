"""Delimited text."""

from gapwright.io.formats.csv.proof import first_difference, read_back_csv
from gapwright.io.formats.csv.reader import split_csv
from gapwright.io.formats.csv.writer import translation_notes, write_csv
from gapwright.io.formats.grid_format import GridFormat


class Csv(GridFormat):
    """Cells between commas or another separator, quoted as RFC 4180 describes."""

    name = "csv"
    suffixes = (".csv", ".tsv", ".txt")
    keeps_spelling = is_partitionable = True

    split = staticmethod(split_csv)
    write = staticmethod(write_csv)
    read_back = staticmethod(read_back_csv)
    first_difference = staticmethod(first_difference)
    notes = staticmethod(translation_notes)

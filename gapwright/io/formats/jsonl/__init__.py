"""JSON Lines."""

from gapwright.io.formats.base import FileFormat
from gapwright.io.formats.jsonl.reader import read_json_lines
from gapwright.io.formats.jsonl.writer import read_back_json_lines, write_json_lines


class JsonLines(FileFormat):
    """One JSON object on each line, whose keys are the columns."""

    name = "jsonl"
    suffixes = (".jsonl", ".ndjson")
    has_header = False

    read = staticmethod(read_json_lines)
    write = staticmethod(write_json_lines)
    read_back = staticmethod(read_back_json_lines)

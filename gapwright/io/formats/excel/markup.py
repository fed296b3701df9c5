"""What a sheet's XML tells and its reader does not: formulas without results, and padded codes."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Self
from xml.etree import ElementTree

from gapwright.io.formats.excel.size_limits import column_number

_FORMULA_END = re.compile(rb"</f>(<v ?/>|<v></v>|<v>0</v>)?</c>")
_REFERENCE = re.compile(rb'r="([A-Z]+)(\d+)"')
_ZEROS = re.compile(rb'formatCode="000+"')


@dataclass(frozen=True)
class Markup:
    """A sheet's formulas without results, and its cells that are shown with leading zeros."""

    uncalculated: dict[int, str] = field(default_factory=dict)
    """By line, a cell whose formula has no result."""
    padded: dict[tuple[int, int], int] = field(default_factory=dict)
    """By row and column, the digits to which a format such as 00000 pads a cell."""

    @classmethod
    def of(cls, parts: Mapping[str, bytes], sheet: str) -> Self:
        """From the workbook's XML parts by name."""
        book, styles = parts.get("xl/workbook.xml", b""), parts.get("xl/styles.xml", b"")
        if not book:
            return cls()
        xml = parts.get(_path_of(sheet, book, parts["xl/_rels/workbook.xml.rels"]), b"")
        return cls(dict(_uncalculated(xml, book)), dict(_padded(xml, styles)))


def _path_of(sheet: str, book: bytes, relations: bytes) -> str:
    targets = {each.get("Id"): each.get("Target", "") for each in ElementTree.fromstring(relations)}
    for each in ElementTree.fromstring(book).iterfind("{*}sheets/{*}sheet"):
        for key, relation in each.items() if each.get("name") == sheet else ():
            if key.endswith("}id"):
                return posixpath.join("xl", targets[relation]).lstrip("/")
    return ""


def _uncalculated(xml: bytes, book: bytes) -> Iterator[tuple[int, str]]:
    found = list(_FORMULA_END.finditer(xml))
    # XlsxWriter gives every formula the result 0, and asks Excel to calculate them as it opens.
    are_zeros_made_up = b'fullCalcOnLoad="1"' in book and len(found) == xml.count(b"</f>")
    for end in found:
        cell = xml[xml.rfind(b"<c ", 0, end.start()) : end.start()]
        # A formula may well have given empty text.
        is_uncalculated = are_zeros_made_up if end[1] == b"<v>0</v>" else b't="str"' not in cell
        if is_uncalculated and (reference := _REFERENCE.search(cell)):
            yield int(reference[2]), (reference[1] + reference[2]).decode()


def _padded(xml: bytes, styles: bytes) -> Iterator[tuple[tuple[int, int], int]]:
    if not _ZEROS.search(styles):
        return
    root = ElementTree.fromstring(styles)
    codes = {each.get("numFmtId"): each.get("formatCode") for each in root.iterfind("*/{*}numFmt")}
    for style, each in enumerate(root.iterfind("{*}cellXfs/{*}xf")):
        if re.fullmatch("000+", code := codes.get(each.get("numFmtId")) or ""):
            for cell in re.finditer(rb'<c r="([A-Z]+)(\d+)" s="%d"(?!/)' % style, xml):
                yield (int(cell[2]) - 1, column_number(cell[1]) - 1), len(code)

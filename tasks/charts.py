"""The summary's charts. Prefect strips inline SVG, so each is an image with its data inside."""

import base64
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from gapwright._utils.phrases import percent, printable
from gapwright.runs import RunRecord
from gapwright.runs.history import PastRun

_WIDTH, _LEFT, _RIGHT = 600, 150, 540
_MAX_BARS = 12
# These read on a light page and on a dark one.
_TEXT, _BEFORE, _AFTER, _FAILED = "#7c8594", "#e69f00", "#2f8fd8", "#e5484d"
_COLOURS = (_BEFORE, _AFTER, "#1fa67a", "#b574d6")
MAX_LINES = len(_COLOURS)


class _Svg:
    """An SVG drawing of the summary's width."""

    def __init__(self, height: int) -> None:
        self._root = Element("svg", xmlns="http://www.w3.org/2000/svg", fill=_TEXT)
        self._root.attrib |= {"width": str(_WIDTH), "height": str(height), "font-size": "13"}
        self._root.attrib |= {"viewBox": f"0 0 {_WIDTH} {height}", "font-family": "sans-serif"}

    def add(self, shape: str, **attributes: float | str) -> Element:
        named = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
        return SubElement(self._root, shape, named)

    def label(
        self, text: str, x: float, y: float, anchor: str = "start", fill: str = _TEXT
    ) -> None:
        text = printable(" ".join(text.split()))
        shown = text if len(text) <= 20 else f"{text[:19]}…"
        self.add("text", x=x, y=y, text_anchor=anchor, fill=fill).text = shown

    def as_image(self, title: str) -> str:
        """Return a Markdown image with the drawing in a `data:` URL."""
        data = base64.b64encode(tostring(self._root)).decode()
        return f"![{title}](data:image/svg+xml;base64,{data})"


def before_and_after_chart(record: RunRecord) -> str:
    """Draw the emptiest columns' missing shares before and after, as bars; empty without gaps."""
    before = record.missing_before
    names = sorted(filter(before.__getitem__, before), key=lambda name: -before[name])[:_MAX_BARS]
    if not names:
        return ""
    series = {
        _BEFORE: (before, record.rows_in or 1),
        _AFTER: (record.missing_after, record.rows_out or 1),
    }
    top = max(gaps.get(name, 0) / rows for gaps, rows in series.values() for name in names)
    svg = _Svg(26 + 36 * len(names))
    svg.label("■ missing before", _LEFT, 14, fill=_BEFORE)
    svg.label("■ missing after", _LEFT + 130, 14, fill=_AFTER)
    for row, name in enumerate(names):
        svg.label(name, _LEFT - 10, 44 + 36 * row, "end")
        for position, (colour, (gaps, rows)) in enumerate(series.items()):
            y = 26 + 36 * row + 14 * position
            length = gaps.get(name, 0) / rows / top * (_RIGHT - _LEFT)
            svg.add("rect", x=_LEFT, y=y, width=round(length, 1), height=12, rx=2, fill=colour)
            caption = percent(gaps[name], rows) if name in gaps else "dropped"
            svg.label(caption, round(_LEFT + length + 5), y + 11)
    return svg.as_image("Missing shares before and after")


def trend_chart(runs: Sequence[PastRun], names: Sequence[str]) -> str:
    """Draw these columns' missing shares over the runs, as lines, with the failed runs shaded."""
    if not names:
        return ""
    shares = {name: _shares(runs, name) for name in names}
    top = max(share for line in shares.values() for share in line.values())
    xs = [round(60 + index * (_RIGHT - 60) / (len(runs) - 1)) for index in range(len(runs))]
    svg = _Svg(190)
    for share in (0, top / 2, top):
        y = round(160 - 125 * share / top)
        svg.add("path", d=f"M60 {y}H{_RIGHT}", stroke=_TEXT, opacity=0.25)
        svg.label(percent(share), 50, y + 4, "end")
    for x, each in zip(xs, runs, strict=True):
        if not each.succeeded:
            svg.add("rect", x=x - 8, y=26, width=16, height=142, rx=4, fill=_FAILED, opacity=0.15)
    for position, (colour, (name, line)) in enumerate(zip(_COLOURS, shares.items(), strict=False)):
        points = [(xs[index], round(160 - 125 * share / top)) for index, share in line.items()]
        path = " ".join(f"{x},{y}" for x, y in points)
        svg.add("polyline", points=path, fill="none", stroke=colour, stroke_width=2)
        for x, y in points:
            svg.add("circle", cx=x, cy=y, r=3, fill=colour)
        svg.label(f"● {name}", 10 + 148 * position, 14, fill=colour)
    for index in (0, -1):
        svg.label(runs[index].run_date, xs[index], 184, "middle")
    return svg.as_image("Missing shares over recent runs")


def _shares(runs: Sequence[PastRun], name: str) -> dict[int, float]:
    """Return a column's missing share, by the position of each run that had the column."""
    sources = enumerate(each.source for each in runs)
    return {index: float(source.share(name)) for index, source in sources if name in source.gaps}

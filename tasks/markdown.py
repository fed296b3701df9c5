"""Markdown in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence


def escape_markdown(text: str) -> str:
    """Escape text so that it has no emphasis, tag, link, table cell or line break."""
    text = re.sub(r"[\\`*_\[\]<>|~&#$!]", r"\\\g<0>", " ".join(text.split()))
    # Markdown would make a link of a bare address, backslashes or not; a word joiner stops it.
    return re.sub(r"(?i)(?<=www)(?=\.)|(?<=:)(?=//)|(?=@)", "\u2060", text)


def bullets(lines: Iterable[str]) -> str:
    """Return a list with one escaped item for each line."""
    return "\n".join(f"- {escape_markdown(line)}" for line in lines)


def table(headings: Sequence[str], rows: Sequence[Sequence[str]], numeric: Sequence[int]) -> str:
    """Return an escaped table, or nothing without rows. `numeric` columns are aligned right."""
    rule = ["--:" if position in numeric else ":--" for position in range(len(headings))]
    lines = [map(escape_markdown, headings), rule, *(map(escape_markdown, row) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines) if rows else ""

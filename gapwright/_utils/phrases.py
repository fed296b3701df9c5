"""Pieces of wording that messages share."""

import difflib
import json
import re
from collections.abc import Iterable, Sequence


def counted(count: int, noun: str) -> str:
    """Put a count before its noun.

    >>> counted(1, "gap"), counted(1200, "gap")
    ('1 gap', '1,200 gaps')
    """
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def percent(part: float, whole: float = 1) -> str:
    """Write a share, without rounding some to none or most to all.

    >>> percent(177, 891), percent(1, 4), percent(1, 10**6), percent(99999, 10**5)
    ('19.9%', '25%', '<0.1%', '>99.9%')
    """
    share = 100 * part / whole if whole else 0
    if 0 < share < 0.1:
        return "<0.1%"
    if 99.9 < share < 100:
        return ">99.9%"
    return f"{round(share, 1):g}%"


def listed(items: Sequence[str], most: int = 8) -> str:
    """Join items with commas, cutting a long list short."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Offer the nearest valid name, or else the names to choose from.

    >>> suggestion("medain", ["mean", "median"])
    "Did you mean 'median'?"
    """
    by_folded = {choice.casefold(): choice for choice in choices}
    if nearest := difflib.get_close_matches(word.casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    if not by_folded:
        return "There is none to choose from."
    return f"Choose from: {listed(list(by_folded.values()), most=20)}."


def printable(text: str) -> str:
    r"""Spell out control characters, which a terminal would obey. Line breaks stay.

    >>> print(printable("a\x1b[2Jb"))
    a\x1b[2Jb
    """
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def as_yaml(name: str) -> str:
    """Spell a name so that a suggested line of config can be pasted."""
    return name if re.fullmatch(r"\w+( \w+)*", name) else json.dumps(name, ensure_ascii=False)

"""Spelling names and values so that a config reads them back as they are, whatever they hold."""

import re
from collections.abc import Mapping
from typing import Any

import yaml

from gapwright.config.params import escaped

_PLAIN = re.compile(r"[^\W\d][\w./-]*( [\w./-]+)*|\.\.?/[\w./-]+")
_WHOLE_NUMBER = re.compile(r"-?(0|[1-9]\d*)")
_NOT_TEXT_TO_EDITORS = {"true", "false", "null", "yes", "no", "on", "off"}
_LONGEST_SIMPLE_KEY = 1000


def scalar(text: str) -> str:
    r"""
    >>> print(*map(scalar, ["Solar.R", "-999", "010", "no", "a: #b\n", "${x}"]))
    Solar.R -999 "010" "no" "a: #b\n" "$${x}"
    """
    is_plain = _PLAIN.fullmatch(text) and text.lower() not in _NOT_TEXT_TO_EDITORS
    if is_plain or _WHOLE_NUMBER.fullmatch(text):
        return text
    inert = escaped(str.__str__(text))
    return yaml.safe_dump(inert, default_style='"', allow_unicode=True, width=2**31).strip()


def key(name: str, indent: str) -> str:
    """A name, indented and with its colon."""
    # `<<` would merge even in quotes, and a name still matches with a space after it.
    spelled = scalar("<< " if name == "<<" else name)
    if len(spelled) > _LONGEST_SIMPLE_KEY:
        return f"{indent}? {spelled}\n{indent}:"
    return f"{indent}{spelled}:"


def flow(value: Any) -> str:
    """On one line.

    >>> flow({"method": "median", "by": ["class", "#"]})
    '{method: median, by: [class, "#"]}'
    """
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{name}: {flow(each)}" for name, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(flow, value))}]"
    return scalar(str(value))


def comment(text: str) -> str:
    """A line break in a name would end the comment, and YAML refuses most control characters."""
    return "# " + "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)

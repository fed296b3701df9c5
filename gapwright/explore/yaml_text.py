"""Spelling names and values so that a config reads them back as they are, whatever they hold."""

import re
from collections.abc import Mapping
from typing import Any

import yaml

from gapwright.config.params import escaped

_PLAIN = re.compile(r"[^\W\d][\w./-]*( [\w./-]+)*|\.\.?/[\w./-]+")
_WHOLE_NUMBER = re.compile(r"-?(0|[1-9]\d*)")
_YAML_KEYWORDS = {"true", "false", "null", "yes", "no", "on", "off"}
_MAX_SIMPLE_KEY_LENGTH = 1000


def scalar(text: str) -> str:
    r"""Write text as a YAML scalar, in quotes unless it is safe without them.

    >>> print(*map(scalar, ["Solar.R", "-999", "010", "no", "a: #b\n", "${x}"]))
    Solar.R -999 "010" "no" "a: #b\n" "$${x}"
    """
    is_plain = _PLAIN.fullmatch(text) and text.lower() not in _YAML_KEYWORDS
    if is_plain or _WHOLE_NUMBER.fullmatch(text):
        return text
    literal = escaped(str.__str__(text))
    return yaml.safe_dump(literal, default_style='"', allow_unicode=True, width=2**31).strip()


def key(name: str, indent: str) -> str:
    """Write a name as a key, with its indent and its colon."""
    # These mean something else even in quotes, and a name still matches with a space after it.
    spelled = scalar(f"{name} " if name in ("<<", "<numeric>", "<categorical>") else name)
    if len(spelled) > _MAX_SIMPLE_KEY_LENGTH:
        return f"{indent}? {spelled}\n{indent}:"
    return f"{indent}{spelled}:"


def flow(value: Any) -> str:
    """Write a value in YAML's flow style, on one line.

    >>> flow({"method": "median", "by": ["class", "#"]})
    '{method: median, by: [class, "#"]}'
    """
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{name}: {flow(each)}" for name, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(flow, value))}]"
    return scalar(str(value))


def comment(text: str) -> str:
    """Write a YAML comment, with unprintable characters escaped.

    A line break in a name would end the comment, and YAML refuses most control characters.
    """
    return "# " + "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)

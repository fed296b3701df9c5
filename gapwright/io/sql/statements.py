"""The text of SQL: names, common conditions, and a PostgreSQL query's parameters and its end."""

import re
import secrets
from collections.abc import Callable, Container, Iterable, Iterator
from functools import cache

_LETTER = r"A-Za-z_\x80-\U0010ffff"
_ESCAPED_STRING = r"'(?:[^'\\]++|\\.|'')*+'?"
_LINE_BREAK = r"[ \t\f]*+(?:--[^\n\r]*+)?[\n\r](?:[ \t\f\n\r]|--[^\n\r]*+)*+"
"""Between two strings, it makes them one."""
_COMMENT_MARK = re.compile(r"/\*|\*/")


def quoted(name: str) -> str:
    """A name as a delimited SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def primary_key(names: Iterable[str]) -> str:
    """The end of a new table's list of columns; nothing if there is no key."""
    listed = ", ".join(map(quoted, names))
    return listed and f", PRIMARY KEY ({listed})"


def temporary_name() -> str:
    """A name that needs no quotes, and that none of the user's tables or columns has."""
    return f"gapwright_{secrets.token_hex(8)}"


def equal_columns(names: Iterable[str], one: str, other: str) -> str:
    """The condition that joins two tables by these columns."""
    return " AND ".join(f"{one}.{quoted(name)} = {other}.{quoted(name)}" for name in names)


def every_nth(number: str, share: float, seed: int) -> str:
    """The condition that keeps at least this share of consecutive numbers.

    >>> every_nth("n", 0.3, 7)
    'n % 3 = 1'
    """
    step = int(1 / share)
    return f"{number} % {step} = {seed % step}" if step > 1 else "true"


@cache
def _token_pattern(backslash_escapes: bool) -> re.Pattern[str]:
    prefix = "[eE]?" if backslash_escapes else "[eE]"
    return re.compile(
        rf"""
          (?P<blank>[ \t\f\v\n\r]+|--[^\n\r]*)
        | (?P<comment>/\*)
        | (?P<parameter>(?<![\w\])"]):[A-Za-z_]\w*)
        | {prefix}{_ESCAPED_STRING}(?:{_LINE_BREAK}{_ESCAPED_STRING})*
        | '[^']*'?
        | "[^"]*"?
        | \$(?P<tag>(?:[{_LETTER}][{_LETTER}0-9]*)?)\$.*?(?:\$(?P=tag)\$|\Z)
        | [{_LETTER}][{_LETTER}0-9$]*
        | ::
        | .
        """,
        re.S | re.X,
    )


def _tokens(query: str, backslash_escapes: bool) -> Iterator[tuple[str | None, str]]:
    """Each token's kind and text, by the rules of PostgreSQL's lexer."""
    start, pattern = 0, _token_pattern(backslash_escapes)
    while token := pattern.match(query, start):
        kind, end = token.lastgroup, token.end()
        if kind == "comment":
            kind, end = _nested_comment(query, start)
        yield kind, query[start:end]
        start = end


def _nested_comment(query: str, start: int) -> tuple[str | None, int]:
    """The token kind and the end of a block comment. The server refuses an unclosed one."""
    depth = 0
    for mark in _COMMENT_MARK.finditer(query, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return "blank", mark.end()
    return None, len(query)


def with_placeholders(
    query: str,
    known: Container[str],
    placeholder: Callable[[str], str],
    backslash_escapes: bool = False,
) -> str:
    """The query without its closing semicolon, and with a placeholder for each `:name`.

    In square brackets, a name that is not known is the end of a slice.

    >>> with_placeholders("SELECT a[:n], a[:id], $$ :b $$, :c::int; -- :d", {"id"}, str.upper)
    'SELECT a[:n], a[ID], $$ :b $$, C::int'
    """
    tokens = list(_tokens(query, backslash_escapes))
    while tokens and (tokens[-1][0] == "blank" or tokens[-1][1] == ";"):
        tokens.pop()
    parts, brackets = [], 0
    for kind, text in tokens:
        brackets += (text == "[") - (text == "]")
        is_parameter = kind == "parameter" and (brackets <= 0 or text[1:] in known)
        parts.append(placeholder(text[1:]) if is_parameter else text)
    return "".join(parts)

"""`extends`: merging a config with the base file that it inherits from."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gapwright._utils.settings import Section, Text
from gapwright.config.document import read_document
from gapwright.config.nulls import Null, without_nulls
from gapwright.config.paths import explaining_bad_path
from gapwright.errors import Problem
from gapwright.io.inference.column_selectors import covers
from gapwright.table import Selector

_EXCLUSIVE_KEYS = {
    "schedule": ("cron", "interval"),
    "notify": ("webhook", "block"),
    "source": ("table", "query"),
}
"""Keys of which only one may be given, so that stating one takes the base's other away."""


def read_extended(file: Path) -> tuple[Section, list[Problem]]:
    """Read a config merged over its base, with the problems found in both files."""
    data, problems = read_document(file)
    base_file = base_of(data, file)
    if base_file is None:
        return without_nulls(data), problems
    extends = data.pop("extends")
    with explaining_bad_path(extends):
        if not base_file.is_file():
            raise extends.error(
                f"There is no file at {base_file}. The path is relative to this file."
            )
    base, base_problems = read_document(base_file)
    if _keys_given(base, ["extends"]):
        raise extends.error(
            f"{extends} extends a file itself, and extends goes one level deep. Merge the two."
        )
    base.pop("name", None)
    for key in ("source", "output", "rejects"):
        if _keys_given(base, [key]) and _keys_given(data, [key]):
            base[key], data[key] = _as_mapping(base[key]), _as_mapping(data[key])
            if {_is_database(base[key]), _is_database(data[key])} == {True, False}:
                del base[key]  # A file's options mean nothing to a database, nor the reverse.
    for key, exclusive in _EXCLUSIVE_KEYS.items():
        own, inherited = data.get(key), base.get(key)
        if isinstance(inherited, dict) and _keys_given(own, exclusive):
            for name in exclusive:
                inherited.pop(name, None)
    merged = _merge(base, data)
    if all(isinstance(each.get("columns"), Section) for each in (base, data)):
        _order_patterns(merged["columns"], base["columns"])
    return without_nulls(merged), problems + base_problems


def base_of(data: Section, file: Path) -> Path | None:
    """Return the file that a config extends, if any. Validation reports one that is no path."""
    extends = data.get("extends")
    if not isinstance(extends, Text) or isinstance(extends, Null):
        return None
    with explaining_bad_path(extends):
        return file.parent / Path(extends).expanduser()


def _keys_given(section: Any, keys: Iterable[str]) -> set[str]:
    """Return those of the keys that a section gives, other than as null."""
    given = section if isinstance(section, dict) else {}
    return {key for key in keys if key in given and not isinstance(given[key], Null)}


def _as_mapping(location: Any) -> Any:
    return Section(path=location) if isinstance(location, Text) else location


def _is_database(location: Any) -> bool | None:
    """Tell a database from a file, or return None where only options are given."""
    keys = _keys_given(location, ["path", "url"])
    return "url" in keys if keys else None


def _order_patterns(columns: Section, inherited: Section) -> None:
    """Put a config's new patterns before its base's, since the first that matches wins.

    One that covers a pattern of the base goes after it, which would otherwise never apply.
    """
    patterns = {key: key for key in columns if Selector(key).looks_like_a_pattern}
    order = [patterns[key] for key in inherited if key in patterns]
    for key in reversed([key for key in patterns if key not in inherited]):
        covered = [at for at, each in enumerate(order) if each in inherited and covers(key, each)]
        order.insert(max(covered, default=-1) + 1, key)
    for key in order:
        columns[key] = columns.pop(key)


def _merge(base: Any, own: Any) -> Any:
    """Merge mappings recursively. Any other value replaces the base's, and null removes it."""
    if not (isinstance(base, Section) and isinstance(own, Section)):
        return own
    merged = Section({key: value for key, value in base.items() if key not in own})
    inherited = _keys_given(base, own)
    for key, value in own.items():
        if not (isinstance(value, Null) and key in inherited):
            merged[key] = _merge(base.get(key), value)
    merged.place = own.place or base.place
    return merged

"""`extends`: a config laid over the settings that it shares with others."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gapwright._utils.settings import Section, Text
from gapwright.config.document import read_document
from gapwright.config.nulls import Null, without_nulls
from gapwright.config.paths import explaining_bad_path
from gapwright.errors import ConfigError, Problem

_RIVALS = {
    "schedule": ("cron", "interval"),
    "notify": ("webhook", "block"),
    "source": ("table", "query"),
}
"""Keys of which only one may be given, so that stating one takes the base's other away."""


def read_extended(file: Path) -> tuple[Section, list[Problem]]:
    data, problems = read_section(file)
    base_file = base_of(data, file)
    if base_file is None:
        return without_nulls(data), problems
    extends = data.pop("extends")
    with explaining_bad_path(extends):
        if not base_file.is_file():
            raise extends.error(
                f"There is no file at {base_file}. The path is relative to this file."
            )
    base, base_problems = read_section(base_file)
    if _stated(base, ["extends"]):
        raise extends.error(
            f"{extends} extends a file itself, and extends goes one level deep. Merge the two."
        )
    base.pop("name", None)
    for key in ("source", "output"):
        if _stated(base, [key]) and _stated(data, [key]):
            base[key], data[key] = _as_mapping(base[key]), _as_mapping(data[key])
            if {_is_database(base[key]), _is_database(data[key])} == {True, False}:
                del base[key]  # A file's options mean nothing to a database, nor the reverse.
    for key, rivals in _RIVALS.items():
        ours, theirs = data.get(key), base.get(key)
        if isinstance(theirs, dict) and _stated(ours, rivals):
            for rival in rivals:
                theirs.pop(rival, None)
    return without_nulls(_merged(base, data)), problems + base_problems


def read_section(file: Path) -> tuple[Section, list[Problem]]:
    data, problems = read_document(file)
    if not isinstance(data, Section):
        raise ConfigError(
            f"{file} is not a config. Expected keys such as source, steps and output."
        )
    return data, problems


def base_of(data: Section, file: Path) -> Path | None:
    """Validation reports an `extends` that is not a path."""
    extends = data.get("extends")
    if not isinstance(extends, Text) or isinstance(extends, Null):
        return None
    with explaining_bad_path(extends):
        return file.parent / Path(extends).expanduser()


def _stated(section: Any, keys: Iterable[str]) -> set[str]:
    """Those of the keys that it gives, other than as null."""
    given = section if isinstance(section, dict) else {}
    return {key for key in keys if key in given and not isinstance(given[key], Null)}


def _as_mapping(location: Any) -> Any:
    return Section(path=location) if isinstance(location, Text) else location


def _is_database(location: Any) -> bool | None:
    """None where it gives only options."""
    keys = _stated(location, ["path", "url"])
    return "url" in keys if keys else None


def _merged(base: Any, own: Any) -> Any:
    if not (isinstance(base, Section) and isinstance(own, Section)):
        return own
    merged = Section({key: value for key, value in base.items() if key not in own})
    inherited = _stated(base, own)
    for key, value in own.items():
        if not (isinstance(value, Null) and key in inherited):
            merged[key] = _merged(base.get(key), value)
    merged.place = own.place or base.place
    return merged

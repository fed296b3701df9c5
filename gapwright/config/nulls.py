"""`null` or `~` as a key's value, which clears the setting."""

from typing import Any

from gapwright._utils.settings import Section, Text

KeyPath = tuple[str | int, ...]


class Null(Text):
    """An unquoted `null` or `~`. In a list it is text, like any other scalar."""


def without_nulls(data: Any, path: KeyPath = ()) -> Any:
    """Remove the keys whose value is null. Each section keeps them as its `null_keys`."""
    if isinstance(data, list):
        return [without_nulls(item, (*path, at)) for at, item in enumerate(data)]
    if not isinstance(data, Section):
        return data
    section = Section.like(data)
    for key, value in data.items():
        if isinstance(value, Null) and not _is_literal(value, (*path, key)):
            section.null_keys = section.null_keys | {key: value}
        else:
            section[key] = without_nulls(value, (*path, key))
    return section


def _is_literal(spelling: str, path: KeyPath) -> bool:
    """Test whether a null at this path is data, such as a value to match or to fill with."""
    match path:
        case ("steps", _, "check", "expect", _, _, *_) | ("steps", *_, "value"):
            return True
        case ("output", "replace", _) | ("columns", _, "applies_when", _):
            return True
        case ("params", name):
            return name != "run_date"
        case ("columns", _, "literal"):
            return spelling == "null"
        case ("columns", _, "missing") | ("source", "missing" | "sep"):
            return spelling == "~"
    return False

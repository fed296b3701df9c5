"""`null` or `~` as a key's value, which clears the setting."""

from typing import Any

from gapwright._utils.settings import Section, Text

KeyPath = tuple[str | int, ...]


class Null(Text):
    """An unquoted `null` or `~`. In a list it is text, like any other scalar."""


def without_nulls(data: Any, path: KeyPath = ()) -> Any:
    """The data without the keys that are null, which each section keeps as `cleared`."""
    if isinstance(data, list):
        return [without_nulls(item, (*path, at)) for at, item in enumerate(data)]
    if not isinstance(data, Section):
        return data
    section = Section.like(data)
    for key, value in data.items():
        if isinstance(value, Null) and not _is_a_value(value, (*path, key)):
            section.cleared = section.cleared | {key: value}
        else:
            section[key] = without_nulls(value, (*path, key))
    return section


def _is_a_value(word: str, path: KeyPath) -> bool:
    """Where the word is data, leaving it out would change which cells are read or replaced."""
    match path:
        case ("steps", _, "check", "expect", _, _, *_) | ("steps", *_, "value"):
            return True
        case ("output", "replace", _) | ("columns", _, "applies_when", _):
            return True
        case ("params", name):
            return name != "run_date"
        case ("columns", _, "literal"):
            return word == "null"
        case ("columns", _, "missing") | ("source", "missing" | "sep"):
            return word == "~"
    return False

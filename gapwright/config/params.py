"""`${name}` in a config. Values are put in after parsing, so none can change the config's shape."""

import re
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from gapwright._utils.phrases import suggestion
from gapwright._utils.settings import Section, Text
from gapwright.config.document import has_lone_surrogate
from gapwright.errors import ConfigError, Problem

_REFERENCE = re.compile(r"\$\$\{|\$\{([^{}]*)\}")
_KEYS_THAT_TAKE_ENV = re.compile(r"(source|output|rejects)(\.path|\.url)?|notify\.webhook")


def resolve_params(
    defaults: Mapping[str, Text], given: Mapping[str, object], zone: ZoneInfo | None
) -> tuple[dict[str, str], list[Problem]]:
    """Resolve every parameter, `run_date` and `previous_date` among them.

    Returns:
        The values by name, and the problems found in the defaults.

    Raises:
        ConfigError: A given name or value is wrong, or `run_date` is not a date.
    """
    overrides = {name: str(value) for name, value in given.items()}
    known = [*defaults, "run_date"]
    for name, value in overrides.items():
        if name not in known:
            raise ConfigError(f"The config has no parameter '{name}'. {suggestion(name, known)}")
        if has_lone_surrogate(value):
            raise ConfigError(
                f"The value given for '{name}' holds half of a character. Correct it."
            )
        if "${" in value:
            raise ConfigError(f"The value given for '{name}' may not hold ${{...}}. Spell it out.")

    run_date = overrides.get("run_date", defaults.get("run_date"))
    try:
        day = date.fromisoformat(run_date) if run_date is not None else datetime.now(zone).date()
        dates = {"run_date": day.isoformat(), "previous_date": (day - timedelta(1)).isoformat()}
    except (ValueError, OverflowError):
        raise ConfigError(
            f"run_date is '{run_date}'. Write it as a date, like 2027-01-31."
        ) from None
    substitution = Substitution(dates)
    substitution.problems += [
        value.problem("A parameter's name may not hold ${...}. Rename it.")
        for name, value in defaults.items()
        if "${" in name
    ]
    values = {name: substitution.apply(value) for name, value in defaults.items()}
    return values | overrides | dates, substitution.problems


def escaped(data: Any, key: str = "") -> Any:
    """Escape `${` as `$${` throughout plain data, except where `${env:...}` must still work.

    >>> escaped({"${a}": ["${env:B}"], "source": "${env:C}/${d}"})
    {'$${a}': ['$${env:B}'], 'source': '${env:C}/$${d}'}
    """
    if isinstance(data, dict):
        return {
            escaped(name): escaped(value, f"{key}.{name}".lstrip("."))
            for name, value in data.items()
        }
    if isinstance(data, list):
        return [escaped(item) for item in data]
    if not isinstance(data, str):
        return data
    return re.sub(r"\$\{(?!env:)" if _KEYS_THAT_TAKE_ENV.fullmatch(key) else r"\$\{", "$${", data)


class Substitution:
    """Replaces each `${name}` with its value, and collects the problems that it meets."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = values
        self.problems: list[Problem] = []

    def apply(self, data: Any) -> Any:
        """Substitute throughout the keys and values. `${env:...}` is left for the run."""
        if isinstance(data, Section):
            items = {self.apply(key): self.apply(value) for key, value in data.items()}
            return Section.like(data, items)
        if isinstance(data, list):
            return [self.apply(item) for item in data]
        if isinstance(data, Text) and "${" in data:
            return Text.at(_REFERENCE.sub(lambda found: self._value(found, data), data), data.place)
        return data

    def _value(self, reference: re.Match[str], text: Text) -> str:
        name = reference[1]
        if name is None:
            return "${"
        if text.place is not None and text.place.key == "source.query":
            message = f"Nothing is pasted into SQL. Write :{name}, without quotes, to bind it."
            self.problems.append(text.problem(message))
            return reference[0]
        if name in self._values:
            return self._values[name]
        if not name.startswith("env:"):
            message = f"Unknown parameter '{name}'. Give it a default under params."
            self.problems.append(text.problem(f"{message} {suggestion(name, self._values)}"))
        elif text.place is None or not _KEYS_THAT_TAKE_ENV.fullmatch(text.place.key):
            message = (
                "${env:...} works only in the path or url of source, output or rejects, and in a "
                "webhook. Use params here."
            )
            self.problems.append(text.problem(message))
        return reference[0]

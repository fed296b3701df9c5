"""`${name}` in a config. Values are put in after parsing, so none can change the config's shape."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from gapwright._utils.phrases import suggestion
from gapwright._utils.settings import Section, Text, find_all
from gapwright.config.document import has_lone_surrogate
from gapwright.config.times import shifted_and_formatted
from gapwright.config.timing import TIME_PARAMS, Timing
from gapwright.errors import ConfigError
from gapwright.io.sql.statements import with_placeholders

_REFERENCE = re.compile(r"\$\$\{|\$\{([^{}]*)\}")
_OFFSETS_AND_FORMAT = re.compile(r"( *[+-] *\d[^:]*)?(?::(.*))?", re.S)
_KEYS_THAT_TAKE_ENV = re.compile(r"(source|output|rejects)(\.path|\.url)?|notify\.webhook")


def defaults_of(data: Section) -> dict[str, Text]:
    """Return the well-formed defaults of `params`. Validation reports the others."""
    params = data.get("params")
    items = params.items() if isinstance(params, dict) else ()
    return {name: value for name, value in items if isinstance(value, Text)}


def built_in_times(declared: Collection[str]) -> list[str]:
    """Return those of `run_time` and `previous_time` that a config has not made its own."""
    return [] if "run_time" in declared else [each for each in TIME_PARAMS if each not in declared]


def checked_overrides(given: Mapping[str, object], declared: Collection[str]) -> dict[str, str]:
    """Return a call's parameters as text, or raise a `ConfigError` for a wrong name or value."""
    overrides = {name: str(value) for name, value in given.items()}
    known = [*declared, "run_date", *built_in_times(declared)]
    for name, value in overrides.items():
        if name not in known:
            raise ConfigError(f"The config has no parameter '{name}'. {suggestion(name, known)}")
        if has_lone_surrogate(value):
            raise ConfigError(
                f"The value given for '{name}' holds half of a character. Correct it."
            )
        if "${" in value:
            raise ConfigError(f"The value given for '{name}' may not hold ${{...}}. Spell it out.")
    return overrides


def times_used(part: Any, data: Section) -> set[str]:
    """Return the built-in times on which a part of a config depends, even through `params`."""
    return _names_used(part, data).intersection(built_in_times(defaults_of(data)))


def looks_back(part: Any, data: Section) -> bool:
    """Whether a part of a config uses `previous_time`, or `run_time` less an offset."""
    defaults, times = defaults_of(data), times_used(part, data)
    texts = (defaults.get(name, "") for name in _names_used(part, data))
    is_shifted = any(re.search(r"\$\{run_time *-", text) for text in texts)
    return "previous_time" in times or ("run_time" in times and is_shifted)


def _names_used(part: Any, data: Section) -> set[str]:
    defaults = defaults_of(data)
    known = [*defaults, *built_in_times(defaults)]
    used: set[str] = set()
    texts = list(find_all(Text, part))
    for text in texts:
        for name in set(_names_in(text, known)) - used:
            used.add(name)
            texts += [defaults[name]] if name in defaults else []
    return used


def _names_in(text: Text, known: Collection[str]) -> Iterator[str]:
    if _is_query(text):
        yield from re.findall("\0(\\w+)", with_placeholders(text, known, "\0{}".format))
    for reference in filter(None, _REFERENCE.findall(text)):
        if parts := _split(reference, known):
            yield parts[0]


def _is_query(text: Text) -> bool:
    return text.place is not None and text.place.key == "source.query"


def _split(reference: str, known: Collection[str]) -> tuple[str, str, str | None] | None:
    """Split a reference into the longest known name, its offsets and its format.

    >>> _split("start-day-7d:%d", ["start", "start-day"])
    ('start-day', '-7d', '%d')
    """
    if reference.startswith("env:") and reference not in known:
        return None
    for name in sorted(filter(reference.startswith, known), key=len, reverse=True):
        if rest := _OFFSETS_AND_FORMAT.fullmatch(reference, len(name)):
            return name, (rest[1] or "").replace(" ", ""), rest[2]
    return None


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

    def __init__(
        self, defaults: Mapping[str, Text], overrides: Mapping[str, str], timing: Timing
    ) -> None:
        own_times = set(TIME_PARAMS).difference(built_in_times(defaults))
        built_in = {name: text for name, text in timing.params.items() if name not in own_times}
        self._values = {name: overrides[name] for name in defaults if name in overrides} | built_in
        self._names = list({**defaults, **built_in})
        self._defaults, self._zone = defaults, timing.zone
        self._resolving: list[str] = []
        self.problems = [
            value.problem("A parameter's name may not hold ${...}. Rename it.")
            for name, value in defaults.items()
            if "${" in name
        ]

    def values(self) -> dict[str, str]:
        """Resolve every parameter, the built-in ones among them."""
        self.apply(list(self._defaults.values()))  # An overridden default may be wrong too.
        return {name: self._value_of(name) for name in self._names}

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

    def _value_of(self, name: str) -> str:
        if name not in self._values:
            default = self._defaults[name]
            if name in self._resolving:
                message = f"'{name}' is defined by itself. Give it a value that is not."
                self.problems.append(default.problem(message))
                return default
            self._resolving.append(name)
            self._values[name] = self.apply(default)
            self._resolving.pop()
        return self._values[name]

    def _value(self, reference: re.Match[str], text: Text) -> str:
        if reference[1] is None:
            return "${"
        try:
            return self._expand(reference[1], text)
        except ValueError as fault:
            self.problems.append(text.problem(str(fault)))
            return reference[0]

    def _expand(self, reference: str, text: Text) -> str:
        parts = _split(reference, self._names)
        if _is_query(text):
            fix = f"Write :{reference}, without quotes, to bind it."
            if parts and parts[0] != reference:
                fix = f'Add `since: "${{{reference}}}"` to params, and write :since to bind it.'
            raise ValueError(f"Nothing is pasted into SQL. {fix}")
        if parts is None:
            return self._left_for_the_run(reference, text)
        name, offsets, pattern = parts
        if name == reference:
            return self._value_of(name)
        try:
            return shifted_and_formatted(self._value_of(name), offsets, pattern, self._zone)
        except ValueError as fault:
            raise ValueError(f"Cannot work out ${{{reference}}}. {fault}") from None

    def _left_for_the_run(self, reference: str, text: Text) -> str:
        """Return an `${env:...}` as it is, where one may stand."""
        if not reference.startswith("env:"):
            name = re.split(r" *[+-] *\d|:", reference)[0]
            hint = suggestion(name, [*self._names, *built_in_times(self._defaults)])
            raise ValueError(f"Unknown parameter '{name}'. Give it a default under params. {hint}")
        if text.place is None or not _KEYS_THAT_TAKE_ENV.fullmatch(text.place.key):
            raise ValueError(
                "${env:...} works only in the path or url of source, output or rejects, and in a "
                "webhook. Use params here."
            )
        return f"${{{reference}}}"

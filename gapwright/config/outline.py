"""What can be read of a config before its run's date is known, and even if it is invalid."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from gapwright._utils.settings import Section, Text, find_all
from gapwright.config.inheritance import read_extended
from gapwright.config.params import Substitution, defaults_of, times_used
from gapwright.config.schedule import Schedule
from gapwright.config.timing import Timing
from gapwright.errors import ConfigError

_NAME_LINE = re.compile(r"""^name: *["']?(.+?)["']? *(?: #.*)?$""", re.M)


@dataclass(frozen=True)
class Outline:
    """A dataset's name, its schedule, and the datasets that it runs after."""

    file: Path
    name: str
    after: tuple[Text, ...] = ()
    schedule: Schedule | None = None
    uses_time: bool = False
    params: tuple[str, ...] = ()
    """The names under its `params`."""

    @classmethod
    def of(cls, data: Section, file: Path, given: Mapping[str, str]) -> Self:
        """Outline a config's data, passing over whatever is invalid."""
        substitution = Substitution(defaults_of(data), given, Timing.provisional())
        name, after, schedule = (
            substitution.apply(data.get(key)) for key in ("name", "after", "schedule")
        )
        try:
            schedule = schedule and Schedule.parse(schedule)
        except ConfigError:
            schedule = None
        return cls(
            file.absolute(),
            str(name) if isinstance(name, str) else file.stem,
            () if isinstance(after, dict) else tuple(find_all(Text, after)),
            schedule or None,
            bool(times_used(data, data)),
            tuple(defaults_of(data)),
        )

    @classmethod
    def read(cls, file: Path, given: Mapping[str, str]) -> Self:
        """Outline a file. One that is no YAML still has a name, so that others can wait for it."""
        with suppress(ConfigError):
            return cls.of(read_extended(file)[0], file, given)
        found = None
        with suppress(OSError, ValueError):
            found = _NAME_LINE.search(file.read_text("utf-8-sig"))
        return cls(file.absolute(), found[1] if found else file.stem)

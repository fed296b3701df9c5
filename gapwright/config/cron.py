"""The adapter for Prefect's cron parser, a private copy of croniter.

The released croniter takes other expressions: `15W` as a day, for one, which Prefect refuses.
Importing Prefect to ask it would cost `lint` a second, so the parser is loaded from its file.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any


def prefect_accepts(cron: str) -> bool:
    """Return whether Prefect's `CronSchedule` would take this expression.

    >>> prefect_accepts("0 2 * * SAT-SUN"), prefect_accepts("0 2 * * 5L")
    (True, False)
    """
    if (parser := _load_croniter()) is None:
        return True  # Prefect itself decides, when the config is served or deployed.
    is_random_or_hashed = bool({"r", "h"} & set(cron.casefold().split()))
    try:
        return not is_random_or_hashed and bool(parser.is_valid(cron))
    except Exception:  # It raises for some malformed fields, and Prefect then refuses them.
        return False


def clock_times_until(cron: str, last: datetime) -> Iterator[datetime]:
    """Yield the naive times that an expression matches, from `last` backwards.

    >>> print(next(clock_times_until("0 2 * * MON", datetime(2027, 1, 6))))
    2027-01-04 02:00:00
    """
    matches = _load_croniter()(cron, last.replace(microsecond=0) + timedelta(seconds=1))
    with suppress(ValueError):  # It has searched fifty years.
        while True:
            yield matches.get_prev(datetime)


@cache
def _load_croniter() -> Any:
    """Return Prefect's `croniter` class, or None if it has moved."""
    prefect = find_spec("prefect")
    assert prefect is not None and prefect.origin is not None
    folder = Path(prefect.origin).parent / "_vendor" / "croniter"
    spec = PathFinder.find_spec("croniter", [str(folder)])
    if spec is None or spec.loader is None:
        return None
    spec.loader.exec_module(module := module_from_spec(spec))
    return module.croniter

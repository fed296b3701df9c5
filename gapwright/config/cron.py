"""Which cron expressions Prefect takes."""

from functools import cache
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any


def prefect_accepts(cron: str) -> bool:
    """Whether Prefect's `CronSchedule` would take this expression.

    >>> prefect_accepts("0 2 * * SAT-SUN"), prefect_accepts("0 2 * * 5L")
    (True, False)
    """
    if (parser := _prefects_parser()) is None:
        return True  # Prefect itself decides, when the config is served or deployed.
    is_random_or_hashed = bool({"r", "h"} & set(cron.casefold().split()))
    try:
        return not is_random_or_hashed and bool(parser.is_valid(cron))
    except Exception:  # It raises for some malformed fields, and Prefect then refuses them.
        return False


@cache
def _prefects_parser() -> Any:
    """Prefect's own copy of croniter, whose dialect differs from the released package's.

    It is loaded from its file. Importing Prefect would take a second, set up its logging in the
    host's process, and freeze its settings.
    """
    prefect = find_spec("prefect")
    assert prefect is not None and prefect.origin is not None
    file = Path(prefect.origin).parent / "_vendor" / "croniter" / "croniter.py"
    if not file.exists():
        return None
    spec = spec_from_file_location("prefects_croniter", file)
    assert spec is not None and spec.loader is not None
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.croniter

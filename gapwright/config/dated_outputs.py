"""Whether the dates in the names of a config's outputs keep each run's rows from the next run's."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from gapwright._utils.settings import Section, Text, find_all
from gapwright.config.config import Config
from gapwright.config.params import Substitution, defaults_of, looks_back, times_used
from gapwright.config.schedule import Schedule
from gapwright.config.timing import Timing
from gapwright.errors import Problem

# Names are compared at fixed times, so that the verdict is the same whenever a config is loaded.
_SOME_TIME = datetime(2025, 1, 30, 23, 59, tzinfo=UTC)
_UNLIKE_TIME = datetime(2026, 8, 12, 10, 11, 12, tzinfo=UTC)
_TICKS_COMPARED = 8


def dated_outputs(data: Section) -> frozenset[str]:
    """Return those of `output` and `rejects` whose name or partition has a date or a time."""
    return frozenset(
        key
        for key in ("output", "rejects")
        if _name_at(_SOME_TIME, key, data) != _name_at(_UNLIKE_TIME, key, data)
    )


def overwriting_problems(
    config: Config, data: Section, schedule: Schedule | None
) -> Iterator[Problem]:
    """Yield a problem for each output in which a run would wipe out other rows of the run before.

    Args:
        config: The config, with its parameters filled in.
        data: The config as it is written.
        schedule: Its own, or the one that it takes from upstream.
    """
    if "previous_date" in defaults_of(data):  # A recorded config, whose names are filled in.
        return
    dated, is_upsert = config.resolution.dated_outputs, config.output.is_upsert
    is_windowed = schedule is not None and _has_window(config, data)
    if is_windowed and not is_upsert and "output" in dated and _repeats("output", data, schedule):
        yield config.output.address.problem(
            "Each run reads only its own window, but several runs write this output, so each would "
            f"wipe out the rows of the one before. Put {_fitting_time(schedule)} in its name or "
            "partition, or upsert into a table with `replace: key`."
        )
    if rejects := config.rejects:
        is_dated = "rejects" in dated
        must_last = (is_upsert or is_windowed) if is_dated else (is_upsert and not rejects.is_table)
        if must_last and _repeats("rejects", data, schedule):
            yield rejects.address.problem(
                "Several runs write these rejects, so each would wipe out those of the one before. "
                f"Put {_fitting_time(schedule)} in their name, or give a table without `replace`."
            )


def _has_window(config: Config, data: Section) -> bool:
    """Whether each tick reads other rows. A query that only ends at `run_time` reads them all."""
    source = data.get("source")
    return looks_back(source, data) if config.source.query else bool(times_used(source, data))


def _fitting_time(schedule: Schedule | None) -> str:
    if not (schedule and schedule.is_finer_than_daily):
        return "${run_date}"
    has_seconds = schedule.period and schedule.period % timedelta(minutes=1)
    return "${run_time:%Y%m%dT%H%M%S%z}" if has_seconds else "${run_time:%Y%m%dT%H%M%z}"


def _repeats(key: str, data: Section, schedule: Schedule | None) -> bool:
    """Whether two runs in a row give an output the same name. By default, runs are daily."""
    day, period = timedelta(days=1), schedule and schedule.period
    ticks = [_SOME_TIME]
    for _ in range(_TICKS_COMPARED):
        if schedule and (period or timedelta()) < day:
            ticks.append(schedule.latest_tick(ticks[-1] - timedelta(seconds=1), UTC))
        else:
            ticks.append(ticks[-1] - (period or day))
    names = [_name_at(tick, key, data) for tick in ticks[1:]]
    return any(one == other for one, other in pairwise(names))


def _name_at(time: datetime, key: str, data: Section) -> list[str]:
    timing = Timing(time.date(), time, UTC, time, time)
    output = Substitution(defaults_of(data), {}, timing).apply(data.get(key))
    if isinstance(output, dict):
        output = [output.get(each) for each in ("path", "url", "table", "replace")]
    return list(find_all(Text, output))

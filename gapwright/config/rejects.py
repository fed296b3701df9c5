"""What `rejects` requires of the rest of a config, and which of its rows a run owns."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import PurePath

from gapwright._utils.settings import ColumnName, Text, find_all
from gapwright.config.config import Config
from gapwright.config.times import parse_date_or_time
from gapwright.errors import Problem
from gapwright.io import Output
from gapwright.steps.check import Check

TIME_STAMPS = ("_run_time", "_previous_time")
"""The stamps that only some runs have."""


def stamps_of(config: Config) -> dict[str, object]:
    """The columns that tell whose rejects a row is among, with this run's values."""
    output = config.output
    name = str.__str__(output.table or PurePath(output.address).name)
    partition = "".join(f" {column}={value}" for column, value in sorted(output.partition.items()))
    changed = sorted(config.resolution.changed_params.items())
    dataset = config.name + "".join(f" {param}={value}" for param, value in changed)
    is_windowed = config.source.query and config.resolution.reads_window
    start = config.timing.previous_time if is_windowed else None
    times = dict(zip(TIME_STAMPS, (_time_due(config), start), strict=True))
    if config.rejects:  # A recorded config has its parameters filled in.
        recorded = {str(k): str(v) for k, v in config.rejects.partition.items()}
        dataset = recorded.get("_dataset", dataset)
        for stamp in times.keys() & recorded:
            if isinstance(time := parse_date_or_time(recorded[stamp]), datetime) and time.tzinfo:
                times[stamp] = time
    when = {stamp: time.astimezone(UTC) for stamp, time in times.items() if time}
    return {"_dataset": dataset, "_output": name + partition, "_run_date": config.run_date, **when}


def _time_due(config: Config) -> datetime | None:
    """The run's time, where each of a day's runs adds to the output, and so has its own rejects."""
    schedule, timing = config.schedule, config.resolution.timing
    if config.run_time or not (config.output.is_upsert and timing):
        return config.run_time
    if schedule and schedule.is_finer_than_daily:
        return schedule.latest_tick(timing.moment, timing.zone)
    return None


def owning_its_rows(rejects: Output, config: Config) -> Output:
    """Unless told otherwise, a run replaces only its own rows of a table, as a rerun must."""
    if not rejects.is_table or rejects.replace:
        return rejects
    own = {ColumnName(name): Text(value) for name, value in stamps_of(config).items()}
    return rejects.model_copy(update={"replace": own})


def rejects_problems(rejects: Output, config: Config) -> Iterator[Problem]:
    if not any(check.on_fail == "reject" for check in find_all(Check, config.steps)):
        yield rejects.address.problem(
            "No check rejects rows, so there is nothing to publish here. Add `on_fail: reject` to "
            "one, or remove rejects."
        )
    if rejects.is_upsert:
        yield rejects.address.problem(
            "A rejected row may lack its key, or repeat one, so rejects cannot be upserted. Remove "
            "replace, and each run replaces its own rows."
        )

"""Good data is never overwritten by accident."""

import json
from collections.abc import Sequence
from pathlib import Path

from gapwright.config import Config
from gapwright.errors import ConfigError, explaining_os_errors
from gapwright.io import Output, Source, storage
from gapwright.io.databases import reads_from
from gapwright.io.publishing import write_whole
from gapwright.runs.job import Job, short_hash


def refuse_overwriting_source(source: Source, output: Output) -> None:
    if (
        reads_from(source, output)
        if source.url or output.url
        else storage.would_be_read(source, output)
    ):
        raise output.address.error(
            "The output is the source, or would be read as part of it, so its gaps would be lost "
            "for good. Choose another."
        )


def refuse_clashes(configs: Sequence[Config]) -> None:
    """Configs in one call need their own names and outputs."""
    names: set[str] = set()
    outputs: dict[str, str] = {}
    for config in configs:
        if config.name.casefold() in names:
            raise ConfigError(f"Two configs are named '{config.name}'. Give each its own name.")
        names.add(config.name.casefold())
        output = config.output.identity
        if output in outputs:
            raise config.output.address.error(
                f"'{outputs[output]}' writes to {config.output} too. Give each its own output."
            )
        outputs[output] = config.name


def _day_file(job: Job) -> Path:
    output = job.config.output
    place = str(output.real_file) if output.is_local else output.identity
    return job.state_folder / f"output-{short_hash(place)}.json"


def refuse_backfill_over_later_day(job: Job) -> None:
    config, day_file = job.config, _day_file(job)
    # A table that the run may not replace is refused anyway, and one that it may is taken to exist.
    exists = (
        config.output.replace is not None if config.output.url else storage.exists(config.output)
    )
    if exists and day_file.exists():
        with explaining_os_errors(f"read {day_file}"):
            published_for = json.loads(day_file.read_bytes())["run_date"]
        if published_for > config.run_date.isoformat():
            raise config.output.address.error(
                f"{config.output} was written for {published_for}, so a run for {config.run_date} "
                "may not replace it. Put ${run_date} in the output's path or partition, or give "
                f"another with --output. To replace it all the same, delete {day_file}."
            )


def note_published_day(job: Job) -> None:
    with explaining_os_errors(f"write in {job.state_folder}"):
        write_whole(_day_file(job), json.dumps({"run_date": job.config.run_date.isoformat()}))

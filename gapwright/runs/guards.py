"""Good data is never overwritten by accident."""

import json
from collections.abc import Sequence
from pathlib import Path

from gapwright.config import Config
from gapwright.errors import ConfigError
from gapwright.io.publishing import write_whole
from gapwright.runs.job import OUTPUT_IS_SOURCE, Job, short_hash


def refuse_overwriting_source(config: Config) -> None:
    source, output = config.source.file, config.output.file
    if source.resolve() == output.resolve() or (
        source.exists() and output.exists() and source.samefile(output)
    ):
        raise config.output.path.error(OUTPUT_IS_SOURCE)
    if output.exists() and not output.is_file():
        raise config.output.path.error(
            f"{config.output.path} is a folder or a device. Give the path of a file."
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
            raise config.output.path.error(
                f"'{outputs[output]}' writes to {config.output.path} too. Give each its own output."
            )
        outputs[output] = config.name


def _day_file(job: Job) -> Path:
    return job.state_folder / f"output-{short_hash(str(job.config.output.file.resolve()))}.json"


def refuse_backfill_over_later_day(job: Job) -> None:
    config, day_file = job.config, _day_file(job)
    if config.output.file.exists() and day_file.exists():
        published_for = json.loads(day_file.read_bytes())["run_date"]
        if published_for > config.run_date.isoformat():
            raise config.output.path.error(
                f"{config.output.path} was written for {published_for}, so a run for "
                f"{config.run_date} may not replace it. Put ${{run_date}} in the output's path, "
                "give another with --output, or move that file away."
            )


def note_published_day(job: Job) -> None:
    write_whole(_day_file(job), json.dumps({"run_date": job.config.run_date.isoformat()}))

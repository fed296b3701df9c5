"""Good data is never overwritten by accident."""

import json
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path

from gapwright.config import Config
from gapwright.errors import ConfigError, ResourceError, explaining_os_errors
from gapwright.io import Output, Source
from gapwright.io.formats.excel.writer import refuse_losing_other_sheets
from gapwright.io.sql.databases import reads_from
from gapwright.io.storage import filesystem
from gapwright.io.storage.atomic import write_whole
from gapwright.io.storage.listing import would_be_read
from gapwright.io.storage.part_folders import refuse_other_files
from gapwright.io.storage.source_files import SourceFiles
from gapwright.runs.job import Job, short_hash


def refuse_overwriting_source(source: Source, output: Output, params: Mapping[str, str]) -> None:
    if (
        reads_from(source, output, params)
        if source.url or output.url
        else would_be_read(source, output)
    ):
        raise output.address.error(
            "The output is the source, or would be read as part of it, so its gaps would be lost "
            "for good. Choose another."
        )


def refuse_losing_other_data(output: Output) -> None:
    """Replacing a workbook or a folder of parts may take away nothing else."""
    if output.parts and output.is_local:
        with explaining_os_errors(f"reach {output}"):
            refuse_other_files(output)
    elif output.file_format == "xlsx":
        refuse_losing_other_sheets(output)


def refuse_changed_source(found: SourceFiles) -> None:
    """A file that is still being written has given only its first rows."""
    if file := found.first_changed():
        raise ResourceError(
            f"The source changed during the run: {file.label} was written to, so nothing was "
            "published. Run again once it is whole."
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
        config.output.replace is not None if config.output.url else filesystem.exists(config.output)
    )
    if exists and day_file.exists():
        published_for = _published_day(day_file)
        if published_for > config.run_date:
            raise config.output.address.error(
                f"{config.output} was written for {published_for}, so a run for {config.run_date} "
                "may not replace it. Put ${run_date} in the output's path or partition, or give "
                f"another with --output. To replace it all the same, delete {day_file}."
            )


def _published_day(day_file: Path) -> date:
    try:
        with explaining_os_errors(f"read {day_file}"):
            return date.fromisoformat(json.loads(day_file.read_bytes())["run_date"])
    except (ValueError, KeyError, TypeError, RecursionError):
        raise ResourceError(
            f"{day_file} is damaged, so it is not known which day the output was written for. "
            "Restore it, or delete it to replace the output all the same."
        ) from None


def note_published_day(job: Job) -> None:
    with explaining_os_errors(f"write in {job.state_folder}"):
        write_whole(_day_file(job), json.dumps({"run_date": job.config.run_date.isoformat()}))

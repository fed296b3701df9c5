"""Running a recorded config again, to see whether it still gives the same output."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from gapwright._utils.settings import Text
from gapwright.config import Config, load_config
from gapwright.errors import ConfigError, DataError
from gapwright.runs.job import Job
from gapwright.runs.record import RunRecord
from gapwright.runs.run import Run
from gapwright.runs.stages import execute
from gapwright.table import Precision

_WHAT_DECIDES_THE_OUTPUT = {
    *("seed", "key", "series", "columns", "steps"),
    *("indicators", "imputations", "model"),
}


@dataclass(frozen=True)
class Replay:
    """A recorded run, beside the same config run again."""

    then: RunRecord
    now: RunRecord
    changes: list[str]
    """What went into the two runs and differs."""
    notes: list[str]

    @property
    def is_identical(self) -> bool:
        outputs = [record.hashes.get("output") for record in (self.then, self.now)]
        return outputs[0] is not None and outputs[0] == outputs[1]


def replay(folder: Path, progress: Callable[[str], None]) -> Replay:
    """Run a folder's config again, with no baseline. Nothing is published or kept."""
    then, recorded = RunRecord.read(folder), folder / "config.yaml"
    config = load_config(recorded)
    engine = config.engine
    if engine and not engine.scratch:  # A cluster's workers may not see this machine's own folders.
        engine = engine.model_copy(update={"scratch": Text(Job(config, recorded).state.folder)})
    source = config.source
    if then.source_version is not None:
        source = source.model_copy(update={"format": "delta", "version": then.source_version})
    with TemporaryDirectory() as runs:
        job = Job(
            config.model_copy(update={"runs": runs, "engine": engine, "source": source}),
            recorded,
            dry_run=True,
            looks_at_output=False,
            precision={name: Precision(**each) for name, each in then.precision.items()},
        )
        run = Run(job, progress)
        with suppress(DataError):  # It is in the record, and the run may have failed then too.
            execute(run)
    run.record.hashes["config"] = hashlib.sha256(recorded.read_bytes()).hexdigest()
    return Replay(then, run.record, list(_changes(then, run.record)), list(_notes(then, config)))


def _changes(then: RunRecord, now: RunRecord) -> Iterator[str]:
    for what in ("input", "config", "model"):
        if what in then.hashes and then.hashes[what] != now.hashes.get(what):
            is_resized = what == "input" and now.rows_in not in (None, then.rows_in)
            rows = f", from {then.rows_in:,} rows to {now.rows_in:,}" if is_resized else ""
            yield f"The {what} has changed{rows}."
    for library, version in then.versions.items():
        if now.versions.get(library) != version:
            yield f"{library} has changed, from {version} to {now.versions.get(library)}."


def _notes(then: RunRecord, recorded: Config) -> Iterator[str]:
    params = {name: value for name, value in then.params.items() if name != "previous_date"}
    try:
        current = load_config(then.config_file, params)
    except ConfigError:
        yield f"{then.config_file} is gone or has changed since. The recorded config was used."
        return
    ours, theirs = (
        each.model_dump_json(include=_WHAT_DECIDES_THE_OUTPUT) for each in (recorded, current)
    )
    if ours != theirs:
        yield f"The config {then.config_file} has changed since. The recorded one was used."

"""The state that a run's stages share, and the folder in which it ends up."""

import hashlib
import json
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, TypeVar

from filelock import Timeout

from gapwright.engines import InMemoryTable
from gapwright.errors import GapwrightError, as_gapwright_error, explaining_os_errors, redacted
from gapwright.io import SourceFiles
from gapwright.io.storage import OWNER
from gapwright.io.storage.atomic import replacing, write_atomically
from gapwright.persistence import Model
from gapwright.pipeline import Pipeline
from gapwright.runs.folders import prune
from gapwright.runs.history import PastRun
from gapwright.runs.interruptions import recording_interruption
from gapwright.runs.job import Job
from gapwright.runs.record import RunRecord
from gapwright.runs.removed import (
    columns_dropped_for_gaps,
    write_dropped_columns,
    write_removed_rows,
)
from gapwright.steps.cell_records import (
    CHANGES,
    FILLS,
    IMPUTATION,
    with_before_and_key,
    write_lines,
)
from gapwright.steps.events import CellsChanged, CellsFilled, Event, Validated, events_of
from gapwright.table import Table

Result = TypeVar("Result")


class Run:
    """One attempt at a job. `progress` is told what the run is doing."""

    def __init__(self, job: Job, progress: Callable[[str], None] = lambda _: None) -> None:
        self.job, self.config, self._watcher = job, job.config, progress
        self.doing = "starting"
        self.engine, self.pipeline = job.new_engine(), Pipeline.of(job.config)
        self.events = self.pipeline.events
        self.model: Model | None = None
        self.history: list[PastRun] = []
        """The dataset's recent runs, oldest first; once this one has ended, it is the last."""
        self.files: SourceFiles | None = None
        self.readers = OWNER
        """Who may read the run's folder and its model."""
        self.stand_ins: dict[str, str] = {}
        """What Prefect and notices are told in place of phrases that may be cells."""
        self.started = time.perf_counter()
        self._has_saved_changes = False
        now = datetime.now(UTC)
        run_id = f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03}-{secrets.token_hex(2)}"
        self.folder = job.dataset_folder / run_id
        self.record = RunRecord(
            name=self.config.name,
            run_id=run_id,
            run_dir=str(self.folder),
            config_file=str(job.file),
            source=str(self.config.source),
            output=str(self.config.output),
            output_pattern=self.config.resolution.output_pattern,
            dry_run=job.dry_run,
            accepted_drift=job.accept_drift,
            started_at=now.isoformat(timespec="milliseconds"),
            params=self.config.recorded_params,
            seed=self.config.seed,
            imputations=self.config.imputations,
        )

    def progress(self, doing: str) -> None:
        self.doing = doing
        self._watcher(doing)

    def public(self, text: str) -> str:
        """The text as it may leave this machine."""
        return redacted(text, self.stand_ins)

    @contextmanager
    def recorded(self, report: "Reporter | None") -> Iterator[None]:
        """Take the dataset's turn, and leave a run folder however the block ends."""
        with ExitStack() as stack:
            with self._writing_folder():
                stack.enter_context(self._lock())
                stack.enter_context(recording_interruption(self.record, self._write))
                stack.callback(self.engine.close)
                self.readers = self.job.readers() or OWNER
                self.folder.parent.mkdir(parents=True, exist_ok=True)
                self.folder.mkdir(self.readers.mode_in(self.folder.parent))
                config_text = self.config.to_yaml()
                self.record.hashes["config"] = hashlib.sha256(config_text.encode()).hexdigest()
                self._write("config.yaml", config_text)
                # Written first, so that a killed run leaves an honest record too.
                self._write("run.json", self.record.to_json())
            try:
                self.history = self.job.state.read_history()
                yield
            except BaseException as error:
                self.record.error = str(as_gapwright_error(error))
                with suppress(GapwrightError):  # The first failure is the one to report.
                    self._finish(report)
                raise
            self.record.status, self.record.error = "succeeded", None
            self._finish(report)

    @contextmanager
    def _lock(self) -> Iterator[None]:
        lock = self.job.state.lock
        try:
            held = lock.acquire(timeout=0)
        except Timeout:
            self.progress("waiting for another run of this dataset")
            held = lock.acquire()
        with held:
            yield

    @contextmanager
    def _writing_folder(self) -> Iterator[None]:
        done = "; the output was published" if self.record.published else ""
        with explaining_os_errors(f"write the run's record in {self.config.runs}{done}"):
            yield

    def _write(self, name: str, text: str) -> None:
        write_atomically(self.folder / name, text, self.readers)

    @property
    def fills_file(self) -> Path:
        return self.folder / "fills.parquet"

    def save_changes(self) -> None:
        """Write every change and the checks' results. Nothing is published before that."""
        if self._has_saved_changes:
            return
        source = self.pipeline.source if self.pipeline.tables else None
        fills = FILLS.append(IMPUTATION) if self.config.imputations else FILLS
        for name, kind, schema in (
            ("fills", CellsFilled, fills),
            ("changes", CellsChanged, CHANGES),
        ):
            with self._writing_parquet(name) as sink:
                lines = (each for event in events_of(kind, self.events) for each in event.lines())
                write_lines(lines, with_before_and_key(schema, source, self.config.key), sink)
        with self._writing_folder():
            report = {"suites": [each.result.report for each in events_of(Validated, self.events)]}
            self._write("validation.json", json.dumps(report, indent=1, default=str))
        if source is not None:
            self.save_removed_rows()
            if names := columns_dropped_for_gaps(source, self.events):
                with self._writing_parquet("dropped") as sink:
                    write_dropped_columns(source, names, sink)
        self._has_saved_changes = True

    def save_removed_rows(self, further: Sequence[Event] = ()) -> None:
        with self._writing_parquet("rejected") as sink:
            write_removed_rows(self.pipeline.source, [*self.events, *further], sink)

    @contextmanager
    def _writing_parquet(self, name: str) -> Iterator[BinaryIO]:
        path = self.folder / f"{name}.parquet"
        with self._writing_folder(), replacing(path, readers=self.readers) as sink:
            yield sink

    def _finish(self, report: "Reporter | None") -> None:
        record = self.record
        if tables := self.pipeline.tables:
            record.rows_out = sum(map(len, tables))
            gaps = [table.gap_counts() for table in tables]
            record.missing_after = {
                name: sum(each.get(name, 0) for each in gaps) for name in gaps[0]
            }
        record.take_from(self.events)
        record.finished_at = datetime.now(UTC).isoformat(timespec="milliseconds")
        with self._writing_folder():
            self._write("run.json", record.to_json())
            if record.rows_in is not None:
                self.history.append(PastRun.of(record))
                if self.job.makes_history:
                    self.job.state.write_history(self.history)
        self.save_changes()
        if report and (troubles := report(self)):
            record.notes += troubles
            with suppress(OSError):
                self._write("run.json", record.to_json())
        if self.config.keep_runs:
            try:
                prune(self.job.dataset_folder, self.config.keep_runs)
            except OSError as error:
                record.notes.append(f"Old run folders could not be pruned: {error.strerror}.")

    def map_with_source(self, work: Callable[[Table, Table], Result]) -> list[Result]:
        """Call `work` on each partition, in order, as it was read and as it is now.

        With several imputations, the second is the first of them. A run that read nothing has no
        partition.
        """
        if not self.pipeline.tables:
            return []
        now = self.pipeline.tables[0]
        if ".imp" in now.columns and (count := self.config.imputations):
            now = InMemoryTable(now.collect().without([".imp", ".id"]).slice(0, len(now) // count))
        return now.map_with_source(work, self.pipeline.source)


Reporter = Callable[[Run], list[str]]
"""Writes a report on a run that has ended, and returns notes of what went wrong with that."""

"""Loading and running a batch of configs in one process."""

import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence
from dataclasses import replace
from os.path import realpath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gapwright._utils.phrases import printable
from gapwright.cli.terminal import Terminal

if TYPE_CHECKING:
    from gapwright.runs import Job, Run


def run_configs(
    paths: Sequence[Path], terminal: Terminal, use_prefect: bool, **options: Any
) -> None:
    """Run each config; a failure stops only those `after` it. `options` go to `Job.load`."""
    prepare_process(terminal.verbose)
    interruption = _Interruption()
    if use_prefect:
        from gapwright.flows import start_server

        start_server()  # First, so that it starts while the libraries below load.

    from gapwright.runs import Run, refuse_clashes

    jobs = load_jobs(paths, terminal, **options)
    refuse_clashes([job.config for job in jobs])

    def progress(doing: str) -> None:
        interruption.raise_if_received()
        terminal.progress(doing)

    unsuccessful = {realpath(file) for job in jobs[:1] for file in job.catalog.files}
    for job in jobs:
        upstream = job.config.resolution.upstream
        failed = frozenset(name for name in upstream if realpath(upstream[name]) in unsuccessful)
        run = Run(replace(job, failed_upstream=failed), progress)
        if job is not jobs[0]:
            _free_last_table()
        with terminal.reporting_run(run.record):
            if use_prefect:
                from gapwright.flows import run_through_prefect

                run_through_prefect(run)
            else:
                _run_without_prefect(run)
            unsuccessful.discard(realpath(job.file))
        interruption.raise_if_received()


class _Interruption:
    """Remembers Ctrl-C or SIGTERM, whose exception a finalizer or a finished flow would drop."""

    def __init__(self) -> None:
        self._is_received = False
        for each in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(each) != signal.SIG_IGN:
                signal.signal(each, self._receive)

    def _receive(self, *_: object) -> None:
        self._is_received = True
        raise KeyboardInterrupt

    def raise_if_received(self) -> None:
        if self._is_received:
            raise KeyboardInterrupt


def _free_last_table() -> None:
    """Collect the last run's table, which a cycle may hold, and freeze the libraries' objects."""
    gc.collect()
    gc.freeze()


def _run_without_prefect(run: "Run") -> None:
    from gapwright.report.run_report import write_report
    from gapwright.runs import execute

    try:
        execute(run, write_report)
    except BaseException as error:
        _notify(run, error)
        raise
    _notify(run, None)


def _notify(run: "Run", error: BaseException | None) -> None:
    if run.config.notify and (error or run.record.warnings):
        from gapwright.flows import notify_of_run  # Only now is Prefect needed.

        notify_of_run(run, error)


def load_jobs(paths: Sequence[Path], terminal: Terminal, **options: Any) -> list["Job"]:
    """Load the valid configs in these files and folders, in order, and show the others' errors."""
    from gapwright.config.catalog import Catalog
    from gapwright.config.discovery import find_configs, unsearched_folders_note
    from gapwright.runs import Job

    jobs, files = [], find_configs(paths)
    if note := unsearched_folders_note(paths, files):
        print(printable(f"Note: {note}"), file=sys.stderr)  # Standard output may be JSON.
    catalog = Catalog(files, options.get("params"))
    for path in catalog.in_order():
        with terminal.reporting_errors():
            jobs.append(Job.load(path, catalog=catalog, **options))
    return jobs


def prepare_process(verbose: bool) -> None:
    """Make SIGTERM act as Ctrl-C and, unless `verbose`, silence the libraries' logs."""
    # A terminated run ends as an interrupted one does, with its record written.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if not verbose:  # Prefect's log still reaches its server.
        os.environ["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "CRITICAL"
        logging.lastResort = logging.NullHandler()
        logging.captureWarnings(True)

"""Running several configs in one call."""

import gc
import logging
import os
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path

from gapwright.cli.terminal import Terminal


def run_configs(
    paths: Sequence[Path],
    terminal: Terminal,
    use_prefect: bool,
    params: Mapping[str, str] | None = None,
    source: Path | None = None,
    output: Path | None = None,
    dry_run: bool = False,
) -> None:
    """One start-up serves them all, and one's failure does not stop the rest."""
    _prepare_process(terminal.verbose)
    if use_prefect:
        from gapwright.flows import start_server

        start_server()  # First, so that it starts while the libraries below load.

    from gapwright.runs import Job, Run, execute, refuse_clashes

    jobs = []
    for path in paths:
        with terminal.reporting_errors():
            jobs.append(Job.load(path, params, source, output, dry_run))
    refuse_clashes([job.config for job in jobs])

    for job in jobs:
        run = Run(job, terminal.progress)
        if job is not jobs[0]:
            gc.collect()  # The command seldom collects, and a cycle may still hold the last table.
        with terminal.reporting_run(run.record):
            if use_prefect:
                from gapwright.flows import run_through_prefect

                run_through_prefect(run)
            else:
                execute(run)


def _prepare_process(verbose: bool) -> None:
    # A terminated run ends as an interrupted one does, with its record written.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if not verbose:  # Prefect's log still reaches its server.
        os.environ["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "CRITICAL"
        logging.lastResort = logging.NullHandler()
        logging.captureWarnings(True)

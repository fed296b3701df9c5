"""The `serve` and `deploy` commands."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import combinations
from pathlib import Path

from gapwright._utils.prefect_home import refuse_unreadable_home
from gapwright.cli.batch import load_jobs, prepare_process
from gapwright.cli.terminal import Terminal, short_path
from gapwright.errors import ConfigError
from gapwright.runs import Job, refuse_clashes


def serve_configs(paths: Sequence[Path], port: int, terminal: Terminal) -> None:
    """Run the valid configs on their schedules, until a signal stops the process."""
    jobs = _schedulable_jobs(paths, terminal)

    def when_ready(ui_address: str | None, password_file: Path | None) -> None:
        gc.set_threshold(10_000)  # Start-up is over, and this process may live for months.
        terminal.exit_status = 0  # What was broken has been reported, and the rest is served.
        terminal.say(f"\nThe Prefect UI is at {ui_address}", "bold")
        if password_file:
            terminal.say(f"To log in, paste the whole line that is in {password_file}")
        terminal.say("Waiting for runs. Press Ctrl-C to stop.")

    with suppress(KeyboardInterrupt, SystemExit):  # A signal may come before the runner starts.
        from gapwright.flows import serve

        serve(jobs, port, partial(_registering, "Serving", terminal), when_ready)
    terminal.say("Stopped.")


def deploy_configs(paths: Sequence[Path], pool: str, terminal: Terminal) -> None:
    """Register the valid configs with a work pool."""
    jobs = _schedulable_jobs(paths, terminal)

    from gapwright.flows import deploy

    deploy(jobs, pool, partial(_registering, "Deployed", terminal))
    terminal.say(f"\nThe workers of '{pool}' need Gapwright installed, and the same paths.")


@contextmanager
def _registering(verb: str, terminal: Terminal, job: Job) -> Iterator[None]:
    """Print that a job was registered, or why it was not, and carry on."""
    with terminal.reporting_errors(f"{job.config.name} is left out"):
        yield
        config = job.config
        starts = [str(config.schedule)] if config.schedule else []
        starts += [f"after {', '.join(config.after)}"] if config.after else []
        terminal.say(f"{verb} {config.name}: {', and '.join(starts) or 'on demand'}")


def _schedulable_jobs(paths: Sequence[Path], terminal: Terminal) -> list[Job]:
    """Load the valid configs. Of two that clash neither is taken: either could be the mistake."""
    prepare_process(terminal.verbose)
    refuse_unreadable_home()
    jobs, clashing = load_jobs(paths, terminal), set()
    for pair in combinations(jobs, 2):
        with terminal.reporting_errors():
            try:
                refuse_clashes([job.config for job in pair])
            except ConfigError as clash:
                clashing |= {job.file for job in pair}
                files = " and ".join(short_path(job.file) for job in pair)
                raise ConfigError(f"{clash}\nLeft out: {files}.") from None
    valid = [job for job in jobs if job.file not in clashing]
    if not valid:
        raise ConfigError("No config is valid. Correct the errors above.")
    return valid

"""The command's output. Users' text is never read as markup or as a control sequence."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from gapwright._utils.credentials import without_known_secrets
from gapwright._utils.phrases import counted, printable
from gapwright.errors import as_gapwright_error

if TYPE_CHECKING:
    from gapwright.runs import RunRecord

_MAX_ROWS = 25
_AUTO_HEADINGS = ("Column", "What auto chose", "Error", "Baseline")


def _plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def short_path(path: str | Path) -> str:
    """Return the path relative to the working directory, if it is inside it."""
    here = Path.cwd()
    return str(Path(path).relative_to(here)) if Path(path).is_relative_to(here) else str(path)


def _auto_row(name: str, choice: dict[str, Any]) -> tuple[str, ...]:
    blend = ", ".join(f"{method} {share:.0%}" for method, share in choice["blend"].items())
    errors = choice["estimated_error"], choice["baseline_error"]
    return name, blend, *("" if error is None else f"{error:.2f}" for error in errors)


class Terminal:
    """Prints results to standard output, and progress and errors to standard error.

    Attributes:
        exit_status: The highest status among the errors shown so far.
    """

    def __init__(self, verbose: bool = False, as_json: bool = False) -> None:
        self.verbose, self.as_json = verbose, as_json
        self.exit_status = 0
        self._out, self._err = Console(soft_wrap=True), Console(stderr=True, soft_wrap=True)
        self._spinner = Progress(
            SpinnerColumn(),
            TextColumn("{task.description}", markup=False),
            TimeElapsedColumn(),
            console=self._err,
            transient=True,
            redirect_stdout=False,
            disable=verbose or not self._err.is_terminal,
        )
        self._dataset = ""

    def say(self, text: str, style: str = "") -> None:
        """Print text literally, in a Rich style."""
        self._out.print(_plain(text, style))

    def progress(self, activity: str) -> None:
        """Set the activity that the spinner shows."""
        for task in self._spinner.task_ids:
            self._spinner.update(task, description=_plain(f"{self._dataset}: {activity}").plain)

    @contextmanager
    def reporting_errors(self, heading: str = "Error") -> Iterator[None]:
        """Show a failure and carry on, remembering the highest exit status."""
        try:
            yield
        except Exception as error:
            self._show_error(error, heading)

    @contextmanager
    def working_on(self, dataset: str) -> Iterator[None]:
        """Show a spinner with what `progress` last said."""
        self._dataset = dataset
        task = self._spinner.add_task("")
        self.progress("starting")
        try:
            with nullcontext() if self._spinner.disable else self._spinner:
                yield
        finally:
            self._spinner.remove_task(task)

    @contextmanager
    def reporting_run(self, record: "RunRecord") -> Iterator[None]:
        """Show a spinner during a run, then its record and any error, and carry on."""
        failure = None
        try:
            with self.working_on(record.name):
                yield
        except Exception as error:
            failure = error
        if failure is not None and record.finished_at is None:
            record.error = str(as_gapwright_error(failure))
        if self.as_json:
            print(record.to_json(indent=None))
        else:
            self._show_record(record)
        if failure is not None:
            at = f" at '{record.failed_stage}'" if record.failed_stage else ""
            self._show_error(failure, f"{record.name} failed{at}")

    def _show_error(self, error: Exception, heading: str) -> None:
        if self.verbose:
            import traceback

            lines = without_known_secrets("".join(traceback.format_exception(error)))
            self._err.print(_plain(lines), end="")
        expecting = as_gapwright_error(error)
        self.exit_status = max(self.exit_status, expecting.exit_status)
        self._err.print(_plain(f"{heading}:", "bold red"))
        for line in str(expecting).splitlines():
            self._err.print(_plain(f"  {line}"))

    def _show_record(self, record: "RunRecord") -> None:
        if record.status == "succeeded":
            self._out.print(_plain(f"{record.name}:", "bold green"), _plain(record.achievement))
        if record.rows_in is not None:
            self._show_before_and_after(record)
            self._show_changes(record)
        for note in record.notes:
            self.say(f"Note: {note}", "dim")
        for warning in record.warnings:
            self.say(f"Warning: {warning}", "yellow")
            for line in record.warning_details.get(warning, "").splitlines():
                self.say(f"  {line}", "dim")
        if record.finished_at is not None:
            if record.flow_run_url:
                self.say(f"Prefect {record.flow_run_url}")
            if record.model:
                self.say(f"Model   {short_path(record.model)}")
            if "store the model" not in record.timings:
                output = short_path(record.output) if record.published else "not written"
                self.say(f"Output  {output}")
            if record.rejects:
                self.say(f"Rejects {short_path(record.rejects)}")
            if record.report.exists():
                self.say(f"Report  {short_path(record.report)}")
            self.say(f"Record  {short_path(record.run_dir)}\n")

    def _show_before_and_after(self, record: "RunRecord") -> None:
        from gapwright.runs.summary import HEADINGS, before_and_after

        rows, left_out = before_and_after(record, _MAX_ROWS)
        if rows:
            self.show_table(HEADINGS, rows, numeric=(1, 2))
        if left_out:
            self.say(f"{counted(left_out, 'more column')} with gaps: see run.json.", "dim")
        # These are learned from the data, so they are shown here and not in Prefect.
        choices = {name: record.learned.get(name, {}).get("auto") for name, *_ in rows}
        auto_rows = [_auto_row(name, choice) for name, choice in choices.items() if choice]
        if auto_rows:
            self.show_table(_AUTO_HEADINGS, auto_rows, numeric=(2, 3))

    def _show_changes(self, record: "RunRecord") -> None:
        from gapwright.runs.summary import CHANGE_HEADINGS, changes

        rows, left_out = changes(record, _MAX_ROWS)
        if rows:
            self.show_table(CHANGE_HEADINGS, rows, numeric=(1,))
        if left_out:
            self.say(f"{counted(left_out, 'more reason')}: see run.json.", "dim")

    def show_table(
        self, headings: Sequence[str], rows: Sequence[Sequence[str]], numeric: Sequence[int]
    ) -> None:
        """Print a table, with the columns at the positions in `numeric` aligned right."""
        table = Table(box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False)
        for position, heading in enumerate(headings):
            table.add_column(
                heading, justify="right" if position in numeric else "left", overflow="fold"
            )
        for row in rows:
            table.add_row(*map(_plain, row))
        # A log file has no width to fit.
        console = self._out if self._out.is_terminal else Console(width=200)
        console.print(table, soft_wrap=False)

"""The `runs` and `replay` commands."""

import json
from collections.abc import Mapping
from datetime import datetime
from itertools import islice
from pathlib import Path

from gapwright._utils.phrases import counted
from gapwright.cli.terminal import Terminal, short_path
from gapwright.runs import Job, RunRecord
from gapwright.runs.folders import past_runs
from gapwright.runs.replay import replay

_HEADINGS = ("Run", "For", "Status", "Rows", "Gaps", "Filled", "Seconds")


def list_runs(config: Path, params: Mapping[str, str], last: int, terminal: Terminal) -> None:
    """Print a dataset's `last` runs, newest first, with the reasons for any failures."""
    job = Job.load(config, params)
    records = [record for _, record in islice(past_runs(job.dataset_folder), last)]
    if terminal.as_json:
        for record in records:
            print(record.to_json(indent=None))
    elif not records:
        terminal.say(f"{job.config.name} has not run yet. Start with `gapwright run {config}`.")
    else:
        folder = short_path(job.dataset_folder)
        terminal.say(f"The last {counted(len(records), 'run')} in {folder}:")
        terminal.show_table(_HEADINGS, list(map(_row, records)), numeric=(3, 4, 5, 6))
        for record in records:
            if record.finished_at and record.error:
                terminal.say(f"{record.run_id}: {record.error.splitlines()[0]}", "red")


def _row(record: RunRecord) -> tuple[str, ...]:
    due = record.params.get("run_time", record.params["run_date"])
    if record.finished_at is None:
        return record.run_id, due, "unfinished", "", "", "", ""
    start, end = map(datetime.fromisoformat, (record.started_at, record.finished_at))
    counts = (record.rows_in, sum(record.missing_before.values()), sum(record.filled.values()))
    return (
        record.run_id,
        due,
        record.status + (" (dry)" if record.dry_run else ""),
        *("" if record.rows_in is None else f"{count:,}" for count in counts),
        f"{(end - start).total_seconds():.1f}",
    )


def replay_run(folder: Path, terminal: Terminal) -> None:
    """Replay the run in `folder`, and print whether its output is the same, and what changed."""
    with terminal.working_on(folder.name):
        result = replay(folder, terminal.progress)
    terminal.exit_status = 0 if result.is_identical else 1
    if terminal.as_json:
        findings = {"changes": result.changes, "notes": result.notes, "error": result.now.error}
        print(json.dumps({"identical": result.is_identical, **findings}))
        return
    then, now = result.then, result.now
    if result.is_identical:
        rows = counted(now.rows_out or 0, "row")
        terminal.say(f"The output is identical: {rows}, with every value the same.", "bold green")
    elif "output" not in then.hashes:
        ending = "fails too" if now.error else "passes, with no history to check against"
        terminal.say(
            f"That run failed, so it has no output to compare. The replay {ending}.", "bold"
        )
    else:
        terminal.say(f"The output differs{': the replay fails' if now.error else ''}.", "bold red")
    unexplained = not (result.is_identical or result.changes)
    same = ["The input, the config and the library versions are the same."] if unexplained else []
    for line in (*(now.error or "").splitlines(), *result.changes, *same):
        terminal.say(f"  {line}")
    for note in result.notes:
        terminal.say(f"Note: {note}", "dim")

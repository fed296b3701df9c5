"""A dataset's run folders: listing them, and pruning them under `keep_runs`."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gapwright.errors import ConfigError
from gapwright.runs.record import RunRecord

_RUN_ID = re.compile(r"\d{8}-\d{6}-\d{3}-[0-9a-f]{4}")
_DATE = re.compile(r"(19|20)\d\d[-_./]?[01]\d[-_./]?[0-3]\d")
# The record goes last, so that an interrupted pruning is taken up again.
_OWN_FILES = (
    *(f"{name}.parquet" for name in ("fills", "changes", "rejected", "dropped")),
    *("config.yaml", "validation.json", "report.html", "run.json"),
)


def past_runs(dataset_folder: Path) -> Iterator[tuple[Path, RunRecord]]:
    """Newest first."""
    for folder in sorted(dataset_folder.glob("*"), reverse=True):
        if _RUN_ID.fullmatch(folder.name):
            with suppress(ConfigError):
                yield folder, RunRecord.read(folder)


def prune(dataset_folder: Path, keep: int) -> None:
    """Keep the newest runs, counting dry runs apart, and the records of the live outputs."""
    runs = dict(past_runs(dataset_folder))
    live = _behind_live_outputs({at: each for at, each in runs.items() if each.published})
    seen: Counter[bool] = Counter()
    for folder, record in runs.items():
        seen[bool(record.dry_run)] += 1
        if seen[bool(record.dry_run)] > keep and folder not in live:
            for name in _OWN_FILES:
                (folder / name).unlink(missing_ok=True)
            if not any(folder.iterdir()):  # Whatever else is there is somebody's own.
                folder.rmdir()


def _behind_live_outputs(runs: dict[Path, RunRecord]) -> set[Path]:
    """Of published runs, newest first: the latest of all, and the last to write each output.

    Outputs that differ only in a date count as one, or none would ever be pruned. Of those the
    latest day stays, which after a backfill is not the latest run.
    """
    by_undated_name = defaultdict(list)
    for folder, record in runs.items():
        if not _is_deleted(output := str(record.output)):
            by_undated_name[record.output_pattern or _DATE.sub("", output)].append(folder)
    days = {folder: record.params["run_date"] for folder, record in runs.items()}
    return {
        *list(runs)[:1],
        *(max(each, key=days.__getitem__) for each in by_undated_name.values()),
    }


def _is_deleted(output: str) -> bool:
    """Only a local path can be seen to be gone."""
    return Path(output).is_absolute() and "${" not in output and not os.path.lexists(output)

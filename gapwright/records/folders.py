"""A dataset's run folders: listing them, and pruning them under `keep_runs`."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gapwright.errors import ConfigError
from gapwright.records.record import RunRecord

_RUN_ID = re.compile(r"\d{8}-\d{6}-\d{3}-[0-9a-f]{4}")
# The record goes last, so that an interrupted pruning is taken up again.
_OWN_FILES = ("config.yaml", "fills.parquet", "validation.json", "report.html", "run.json")


def past_runs(dataset_folder: Path) -> Iterator[tuple[Path, RunRecord]]:
    """Newest first."""
    for folder in sorted(dataset_folder.glob("*"), reverse=True):
        if _RUN_ID.fullmatch(folder.name):
            with suppress(ConfigError):
                yield folder, RunRecord.read(folder)


def prune(dataset_folder: Path, keep: int) -> None:
    """The record of the latest output stays, and dry runs are counted apart from real ones."""
    seen: Counter[bool] = Counter()
    has_seen_output = False
    for folder, record in past_runs(dataset_folder):
        seen[record.dry_run] += 1
        explains_output = record.published and not has_seen_output
        has_seen_output |= record.published
        if seen[record.dry_run] > keep and not explains_output:
            for name in _OWN_FILES:
                (folder / name).unlink(missing_ok=True)
            if not any(folder.iterdir()):  # Whatever else is there is somebody's own.
                folder.rmdir()

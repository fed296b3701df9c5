"""Keeping the record of an interrupted run true, at whatever moment the signal comes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from gapwright.errors import as_gapwright_error, is_interruption, unmasking_interruptions
from gapwright.runs.record import UNFINISHED, RunRecord


@contextmanager
def recording_interruption(record: RunRecord, write: Callable[[str, str], None]) -> Iterator[None]:
    """Write `run.json` after an interruption, which may have come just as it was being written."""
    try:
        with unmasking_interruptions():
            yield
    except BaseException as error:
        if is_interruption(error):
            if record.error == UNFINISHED:
                record.error = str(as_gapwright_error(error))
            now = datetime.now(UTC).isoformat(timespec="milliseconds")
            record.finished_at = record.finished_at or now
            with suppress(OSError):  # There may be no folder yet.
                write("run.json", record.to_json())
        raise

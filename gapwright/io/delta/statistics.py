"""A data file's statistics for the log, by which readers skip files."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from gapwright.table import is_text
from gapwright.table.casting import leaves

_INDEXED_COLUMNS = 32
_LONGEST_TEXT = 64


def file_statistics(footer: pq.FileMetaData, schema: pa.Schema) -> dict[str, Any]:
    """The counts and ranges of the first plain columns, from the file's footer.

    Floats have no range, since a footer's leaves out NaN, which Spark sorts last.
    """
    groups = [footer.row_group(number) for number in range(footer.num_row_groups)]
    nulls, least, greatest = {}, {}, {}
    position = 0
    for column in list(schema)[:_INDEXED_COLUMNS]:
        own = [group.column(position).statistics for group in groups]
        position += len(list(leaves(pa.nulls(0, column.type))))
        if pa.types.is_nested(column.type) or any(each is None for each in own):
            continue
        nulls[column.name] = sum(each.null_count for each in own)
        with suppress(OverflowError, ValueError):  # It has no value, or a date past Python's.
            if ends := _range([each for each in own if each.num_values], column.type):
                least[column.name], greatest[column.name] = ends
    counts = {"numRecords": footer.num_rows, "nullCount": nulls}
    return counts | {"minValues": least, "maxValues": greatest}


def _range(groups: list[pq.Statistics], stored: pa.DataType) -> tuple[object, object] | None:
    if not all(each.has_min_max for each in groups):
        return None
    least, greatest = min(each.min for each in groups), max(each.max for each in groups)
    if pa.types.is_timestamp(stored):  # The log has milliseconds, so the range is widened to them.
        return _milliseconds(least), _milliseconds(greatest + timedelta(microseconds=999))
    if pa.types.is_date(stored):
        return least.isoformat(), greatest.isoformat()
    is_short = is_text(stored) and max(len(least), len(greatest)) <= _LONGEST_TEXT
    return (least, greatest) if is_short or pa.types.is_integer(stored) else None


def _milliseconds(time: datetime) -> str:
    in_utc = time.astimezone(UTC) if time.tzinfo else time
    return in_utc.isoformat(timespec="milliseconds").replace("+00:00", "Z")

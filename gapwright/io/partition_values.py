"""The partition that `replace` names, for any output that takes one."""

import re
from collections.abc import Collection, Iterable

import pyarrow as pa
import pyarrow.compute as pc

from gapwright._utils.phrases import counted
from gapwright.errors import ConfigError, DataError
from gapwright.io.locations import Output
from gapwright.table import TEMPORAL, Column, Table, as_mask, as_text, is_text, kind_of, parsing

NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def partition_values(table: Table, output: Output) -> dict[str, pa.Array]:
    """The one value that each column of `replace` has, which every row must have."""
    return {
        table[name].name: _partition_value(table, table[name], str.__str__(value))
        for name, value in output.partition.items()
    }


def _partition_value(table: Table, column: Column, value: str) -> pa.Array:
    """Parse a partition's value as its column's type, and check that every row has it.

    A rerun would write any other row twice.
    """
    if column.is_opaque or NOT_TEXT.search(value):
        raise ConfigError(
            f"'{column.name}' cannot name a partition, which takes a plain value such as a date. "
            "Change replace."
        )
    as_given = pa.array([value], pa.large_string())
    wanted = as_given if column.is_untyped else parsing.parse_values([value], column.values.type)
    outside = ~as_mask(pc.is_in(column.values.cast(wanted.type), wanted))
    if outside.any():
        raise DataError(
            f"'{column.name}' is not {value} in {counted(int(outside.sum()), 'row')}, the first at "
            f"{table.locate(int(outside.argmax()))}. A run may write only the partition that it "
            "replaces. Narrow the source, or change replace."
        )
    return wanted if len(wanted) else as_given


def as_timestamp(value: pa.Array, has_rows: bool) -> pa.Array | None:
    """A partition's value as a timestamp, if it is a time. A table with no rows may not say."""
    if kind_of(value.type) in TEMPORAL or (is_text(value.type) and not has_rows):
        return parsing.first_parse(as_text(value), [parsing.datetimes])
    return None


def equal_timestamps(timestamp: pa.Array, stored: Iterable[str]) -> Collection[str]:
    """The stored texts that parse as this timestamp. Each run may spell it differently."""

    def is_same(text: str) -> bool:
        found = parsing.first_parse(pa.array([text], pa.large_string()), [parsing.datetimes])
        return found is not None and bool(found.equals(timestamp))

    return list(filter(is_same, stored))

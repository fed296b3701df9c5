"""Publishing to a Delta table: data files are staged and proven, and then one commit shows them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from gapwright.errors import ConfigError, DataError, TransientError
from gapwright.io.delta.commits import commit
from gapwright.io.delta.incoming import IncomingRows, PartitionRows, within
from gapwright.io.delta.merging import replacing_keys
from gapwright.io.delta.proof import prove_copy, prove_rows
from gapwright.io.delta.replacement import Replacement, files_that_may_hold, replacing_partition
from gapwright.io.delta.snapshot import DataFile, DataFileReader, Snapshot
from gapwright.io.delta.staging import Staging
from gapwright.io.delta.target import new_definition, open_target, refuse_misfit
from gapwright.io.delta.types import converted
from gapwright.io.locations import Output
from gapwright.io.partition_values import partition_values
from gapwright.io.proof import ExpectedRows, Proof
from gapwright.io.storage import Readers
from gapwright.io.upsert import Upsert
from gapwright.table import Table, is_text
from gapwright.table.parsing import parse_values

_ROWS_PER_FILE = 1 << 20
"""Bounds what an upsert of one row has to rewrite."""
_COMMIT_ATTEMPTS = 20


@dataclass(frozen=True)
class DeltaWrite:
    """One write to a Delta table, planned against one version of it."""

    output: Output
    snapshot: Snapshot | None
    incoming: IncomingRows
    partition: Mapping[str, pa.Array]
    """The value of each column of `replace`, in its stored type."""
    replacement: Replacement

    @classmethod
    def plan(
        cls, output: Output, meta: Table, partitions: Sequence[ExpectedRows], upsert: Upsert | None
    ) -> "DeltaWrite":
        """Find the stored rows that these replace. Stops if the table cannot take the write."""
        snapshot = open_target(output)
        definition = snapshot.definition if snapshot else new_definition(meta, output)
        refuse_misfit(definition, meta, output)
        incoming = IncomingRows(meta, partitions, definition)
        partition = _stored_partition(incoming, output)
        reader, files = DataFileReader(output, definition), snapshot.files if snapshot else ()
        if upsert:
            replacement = replacing_keys(reader, files, incoming, upsert, output)
        else:
            replacement = replacing_partition(reader, files, partition)
        if replacement.removed and definition.is_enabled("delta.appendOnly"):
            raise output.address.error(
                f"The Delta table {output} is append-only, and this run would replace rows. Unset "
                "delta.appendOnly, or publish to another table."
            )
        if replacement.replaced_rows and definition.is_enabled("delta.enableChangeDataFeed"):
            raise output.address.error(
                f"The Delta table {output} has a change data feed, which would show unchanged rows "
                "as changed. Replace whole partitions, or unset delta.enableChangeDataFeed."
            )
        return cls(output, snapshot, incoming, partition, replacement)

    def rehearse(self) -> None:
        """For a dry run: stop if a cell could not be stored. Nothing is written."""
        for number in range(len(self.incoming.partitions)):
            self._rows_to_write(number)

    def publish(self, readers: Readers, proof: Proof, before_commit: Callable[[], None]) -> None:
        """Commit, once the rows read back as they were written and `before_commit` returns."""
        staging = Staging(self.output, self.incoming.definition)
        try:
            if self.snapshot is None and self.output.is_local:
                staging.create_folder(readers)
            for file in self.replacement.replaced_rows:
                self._copy_other_rows(file, staging)
            copies, numbers = len(staging.files), range(len(self.incoming.partitions))
            expected = [self._stage(number, staging) for number in numbers]
            prove_rows(staging.reader, staging.files[copies:], self.incoming.meta, expected, proof)
            self._latest_unless_conflicting()  # `before_commit` may publish the rejected rows.
            before_commit()
        except BaseException:
            staging.discard()
            raise
        self._commit(staging)

    def _commit(self, staging: Staging) -> None:
        """Commit after other writers' versions. If that fails midway, the files may be live."""
        for _ in range(_COMMIT_ATTEMPTS):
            try:
                latest = self._latest_unless_conflicting()
            except BaseException:
                staging.discard()
                raise
            if commit(staging, self.replacement.removed, latest):
                return
        staging.discard()
        raise self._conflict()

    def _latest_unless_conflicting(self) -> Snapshot | None:
        """The latest version, if nothing has changed in it that the plan depends on."""
        latest = open_target(self.output)
        then, now = (
            set(files_that_may_hold(each.files if each else (), self.partition))
            for each in (self.snapshot, latest)
        )
        definition = self.incoming.definition
        is_defined_alike = latest.definition == definition if latest else self.snapshot is None
        if then != now or not is_defined_alike:
            raise self._conflict()
        return latest

    def _conflict(self) -> TransientError:
        return TransientError(
            f"Another writer changed the Delta table {self.output} during the run, so these rows "
            "were not published. Run again."
        )

    def _copy_other_rows(self, file: DataFile, staging: Staging) -> None:
        """Write a file anew, without its replaced rows."""
        replaced, read, last = self.replacement.replaced_rows[file], 0, pa.table({})

        def kept_rows() -> Iterator[pa.Table]:
            nonlocal read, last
            for rows in staging.reader.batches(file):
                is_kept = np.ones(len(rows), bool)
                is_kept[within(replaced, read, len(rows))] = False
                read += len(rows)
                if is_kept.any():
                    yield (last := rows.filter(is_kept))

        copy = staging.write(kept_rows(), file.partition)
        prove_copy(staging.reader, copy, read - len(replaced), last)

    def _stage(self, number: int, staging: Staging) -> ExpectedRows:
        """Write one of the engine's partitions. Returns its rows in the order of the files."""
        table, rows, groups = self._rows_to_write(number)
        for values, positions in groups:
            for start in range(0, len(positions), _ROWS_PER_FILE):
                own = positions[start : start + _ROWS_PER_FILE]
                is_stretch = own[-1] - own[0] == len(own) - 1
                taken = rows.slice(own[0], len(own)) if is_stretch else rows.take(own)
                staging.write([taken], values)
        load = self._regrouped if len(groups) > 1 else self._unskipped
        return ExpectedRows(len(table), partial(load, number))

    def _unskipped(self, number: int) -> Table:
        table, first = self.incoming.partitions[number].load(), self.incoming.starts[number]
        skipped = within(self.replacement.skipped, first, len(table))
        return table.take(np.delete(np.arange(len(table)), skipped)) if len(skipped) else table

    def _regrouped(self, number: int) -> Table:
        table, _, groups = self._rows_to_write(number)
        return table.take(np.concatenate([positions for _, positions in groups]))

    def _rows_to_write(self, number: int) -> tuple[Table, pa.Table, list[PartitionRows]]:
        """One of the engine's partitions, its rows as they are stored, and their partitions."""
        table = self._unskipped(number)
        partition_values(table, self.output)
        rows = self.incoming.in_stored_types(table)
        for name in self.incoming.lacking_columns:
            column = self.incoming.definition.schema.field(name)
            cells = self._kept_cells(number, column, len(table))
            if cells.null_count and not column.nullable:
                raise DataError(
                    f"The Delta table {self.output} needs a value for '{name}', which the rows "
                    "lack. Keep that column."
                )
            rows = rows.append_column(name, cells)
        return table, rows, self.incoming.by_partition(rows, table)

    def _kept_cells(self, number: int, column: pa.Field, rows: int) -> pa.Array | pa.ChunkedArray:
        """A column that the rows lack: as it is stored for those that update one, else null."""
        replacement = self.replacement
        if replacement.kept_cells is None:
            return pa.nulls(rows, column.type)
        own = np.arange(*self.incoming.starts[number : number + 2])
        own = np.setdiff1d(own, replacement.skipped, assume_unique=True)
        is_new = ~np.isin(own, replacement.updated)
        places = pa.array(replacement.updated.searchsorted(own), mask=is_new)
        return replacement.kept_cells[column.name].take(places)


def _stored_partition(incoming: IncomingRows, output: Output) -> dict[str, pa.Array]:
    """The values that `replace` names, each in the type of the table's column."""
    partition = {}
    for name, value in partition_values(incoming.meta.slice(0, 0), output).items():
        stored = incoming.definition.schema.field(name).type
        try:
            is_unparsed = is_text(value.type) and not is_text(stored)
            value = parse_values(value.to_pylist(), stored) if is_unparsed else value
            partition[name] = converted(value, stored).take([0])
        except (ValueError, IndexError):
            raise ConfigError(
                f"The Delta table {output} stores '{name}' as {stored}, which the value under "
                "replace is not. Correct it."
            ) from None
    return partition

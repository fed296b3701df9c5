"""Publishing to a Delta table: data files are staged and proven, and then one commit shows them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright._utils.parallel import map_in_threads
from gapwright.errors import ConfigError, DataError, TransientError
from gapwright.io.delta.commits import commit
from gapwright.io.delta.file_contents import KeptRows, NewRows
from gapwright.io.delta.incoming import IncomingRows, PartitionRows, within
from gapwright.io.delta.merging import replacing_keys
from gapwright.io.delta.proof import prove_copy, prove_rows
from gapwright.io.delta.replacement import Replacement, files_of_partition, replacing_partition
from gapwright.io.delta.snapshot import DataFileReader, Snapshot
from gapwright.io.delta.staging import Staging
from gapwright.io.delta.target import new_definition, open_target, refuse_misfit
from gapwright.io.delta.types import converted
from gapwright.io.locations import Output
from gapwright.io.partition_values import as_timestamp, partition_values
from gapwright.io.proof import ExpectedRows, Proof
from gapwright.io.restoring import is_spelled
from gapwright.io.storage import Readers
from gapwright.io.upsert import Upsert
from gapwright.table import Table, as_mask, is_text
from gapwright.table.parsing import parse_values

_ROWS_PER_FILE = 1 << 19
"""Bounds what an upsert of one row has to rewrite."""
_COMMIT_ATTEMPTS = 20


@dataclass(frozen=True)
class DeltaWrite:
    """One write to a Delta table, planned against one version of it."""

    output: Output
    snapshot: Snapshot | None
    incoming: IncomingRows
    partition: Mapping[str, pa.Array]
    """The value of each column of `replace`, in its stored type. A time among text stays one."""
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
        times = [name for name, value in partition.items() if pa.types.is_timestamp(value.type)]
        key, compared = (upsert.key, upsert.order_by) if upsert else ((), times)
        incoming = incoming.with_source_spellings(key, compared)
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
        is_untyped = any(each.is_untyped for each in self.incoming.meta)
        if self.snapshot is None and not len(self.incoming) and is_untyped:
            before_commit()  # A later run's rows will tell the types, and create the table.
            return
        staging = Staging(self.output, self.incoming.definition)
        try:
            if self.snapshot is None and self.output.is_local:
                staging.create_folder(readers)
            self._stage_kept_rows(staging)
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
            set(files_of_partition(each.files if each else (), self.partition))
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

    def _stage_kept_rows(self, staging: Staging) -> None:
        """Write anew each file that holds other rows beside replaced ones."""
        kept = [KeptRows(staging.reader, *each) for each in self.replacement.replaced_rows.items()]
        map_in_threads(lambda pair: prove_copy(*pair), zip(kept, staging.write(kept), strict=True))

    def _stage(self, number: int, staging: Staging) -> ExpectedRows:
        """Write one of the engine's partitions. Returns its rows in the order of the files."""
        table, rows, groups = self._rows_to_write(number)
        staging.write(
            [
                NewRows(rows, own, values)
                for values, positions in groups
                for own in np.array_split(positions, math.ceil(len(positions) / _ROWS_PER_FILE))
            ]
        )
        load = self._regrouped if len(groups) > 1 else self._unskipped
        return ExpectedRows(len(table), partial(load, number))

    def _unskipped(self, number: int) -> Table:
        table, first = self.incoming.partitions[number].load(), self.incoming.starts[number]
        return table.without_rows(within(self.replacement.skipped, first, len(table)))

    def _regrouped(self, number: int) -> Table:
        table, _, groups = self._rows_to_write(number)
        return table.take(np.concatenate([positions for _, positions in groups]))

    def _rows_to_write(self, number: int) -> tuple[Table, pa.Table, list[PartitionRows]]:
        """One of the engine's partitions, its rows as they are stored, and their partitions."""
        table = self._unskipped(number)
        rows = self.incoming.in_stored_types(table)
        self._refuse_other_spellings(rows, table)
        partition_values(table, self.output)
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

    def _refuse_other_spellings(self, rows: pa.Table, table: Table) -> None:
        """Stop if a column of text would hold the partition's value in another spelling."""
        for name, value in self.partition.items():
            if not (is_text(value.type) and is_spelled(self.incoming.meta[name].arrow_type)):
                continue
            if (is_other := as_mask(pc.not_equal(rows[name], value[0]))).any():
                raise DataError(
                    f"The Delta table {self.output} stores '{name}' as text, which at "
                    f"{table.locate(int(is_other.argmax()))} is not spelled as under replace. "
                    "Correct either."
                )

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
    values = partition_values(incoming.meta.slice(0, 0), output)
    for key, given in output.partition.items():
        name = incoming.meta[key].name
        value, stored = values[name], incoming.definition.schema.field(name).type
        if is_text(stored) and (time := as_timestamp(value, len(incoming) > 0)) is not None:
            partition[name] = time
            continue
        if is_text(stored) and is_spelled(value.type):
            value = pa.array([str.__str__(given)])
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

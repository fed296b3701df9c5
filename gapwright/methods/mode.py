import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.methods.statistic import Batches, Statistic
from gapwright.table import ALL_KINDS, Column, Rows
from gapwright.table.groups import sorted_codes


class Mode(Statistic):
    """The commonest observed value; of tied ones, the first in sort order.

    Not where many cells are missing, since it inflates the largest level: use `sample`.
    """

    name = "mode"
    kinds = ALL_KINDS

    def summarise(self, column: Column, values: pa.Array, groups: Rows, count: int) -> pa.Array:
        if count == 1 and len(values) and pa.types.is_floating(values.type):
            # Floats seldom repeat, and sorting counts them faster than hashing.
            distinct, tally = np.unique(values.to_numpy(), return_counts=True)
            return pa.array(distinct[tally.argmax() :][:1])
        codes, levels = sorted_codes(column, values)
        pairs, tally = np.unique(groups * len(levels) + codes, return_counts=True)
        group, code = np.divmod(pairs, max(len(levels), 1))
        most = np.zeros(count, dtype=tally.dtype)
        np.maximum.at(most, group, tally)
        best = np.flatnonzero(tally == most[group])
        first_best = best[np.diff(group[best], prepend=-1) > 0]
        winners = np.full(count, -1)
        winners[group[first_best]] = code[first_best]
        return levels.take(pa.array(winners, mask=winners < 0))

    def sufficient_values(self, column: Column, batches: Batches) -> pa.Array:
        """The commonest values."""
        tally = pa.table(
            {"values": pa.nulls(0, column.values.type), "counts": pa.array([], pa.int64())}
        )
        for batch in batches():
            tally = pa.concat_tables([tally, pa.Table.from_struct_array(batch.value_counts())])
            summed = tally.group_by("values").aggregate([("counts", "sum")])
            tally = pa.table({"values": summed["values"], "counts": summed["counts_sum"]})
        commonest = pc.equal(tally["counts"], pc.max(tally["counts"]))
        return tally["values"].filter(commonest).combine_chunks()

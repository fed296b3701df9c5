import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.methods.statistic import Batches, Statistic
from gapwright.table import Column, Rows
from gapwright.table.column import ALL_KINDS
from gapwright.table.groups import sorted_codes


class Mode(Statistic):
    """The commonest observed value; of tied ones, the first in sort order.

    Not where many cells are missing, since it inflates the largest level: use `sample`.
    """

    name = "mode"
    kinds = ALL_KINDS

    def summarise(self, column: Column, values: pa.Array, groups: Rows, count: int) -> pa.Array:
        codes, levels = sorted_codes(column, values)
        tally = pd.Series(groups * len(levels) + codes).value_counts(sort=False)
        group, code = np.divmod(tally.index.to_numpy(), max(len(levels), 1))
        best_first = np.lexsort((code, -tally.to_numpy(), group))
        present, first = np.unique(group[best_first], return_index=True)
        winners = np.full(count, -1)
        winners[present] = code[best_first[first]]
        return levels.take(pa.array(winners, mask=winners < 0))

    def stand_ins(self, column: Column, batches: Batches) -> pa.Array:
        """The commonest values."""
        tally = pa.table({"values": column.values[:0], "counts": pa.array([], pa.int64())})
        for batch in batches():
            tally = pa.concat_tables([tally, pa.Table.from_struct_array(batch.value_counts())])
            summed = tally.group_by("values").aggregate([("counts", "sum")])
            tally = pa.table({"values": summed["values"], "counts": summed["counts_sum"]})
        commonest = pc.equal(tally["counts"], pc.max(tally["counts"]))
        return tally["values"].filter(commonest).combine_chunks()

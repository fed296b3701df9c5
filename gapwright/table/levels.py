"""The levels of a column that is stored in several dictionaries, one for each file or chunk."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from gapwright.table.column import is_opaque


def joint_levels(dictionaries: Sequence[pa.Array], is_ordered: bool) -> pa.Array:
    """An empty dictionary array with them all. It is ordered only if they leave no doubt how.

    >>> joint_levels([pa.array(["mid", "high"]), pa.array(["low", "mid"])], True).dictionary[0]
    <pyarrow.StringScalar: 'low'>
    """
    levels = pa.concat_arrays(list(dictionaries))
    if is_opaque(levels.type):
        return pa.DictionaryArray.from_arrays(pa.nulls(0, pa.int64()), levels)
    levels = pc.unique(levels).drop_null()
    if is_ordered and not all(each.equals(levels) for each in dictionaries):
        order = _only_order([pc.index_in(each, levels).drop_null() for each in dictionaries])
        levels = levels if order is None else levels.take(pa.array(order, pa.int64()))
        is_ordered = order is not None
    return pa.DictionaryArray.from_arrays(pa.nulls(0, pa.int64()), levels, ordered=is_ordered)


def _only_order(partial_orders: Sequence[pa.Array]) -> list[int] | None:
    sorter: TopologicalSorter[int] = TopologicalSorter()
    steps = set()
    for each in partial_orders:
        codes = each.to_pylist()
        steps |= set(pairwise(codes))
        for position, code in enumerate(codes):
            sorter.add(code, *codes[max(position - 1, 0) : position])
    try:
        order = list(sorter.static_order())
    except CycleError:
        return None
    return order if steps.issuperset(pairwise(order)) else None

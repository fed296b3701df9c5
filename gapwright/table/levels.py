"""The levels of a column that is stored in several dictionaries, one for each file or chunk."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from gapwright.table.column import is_opaque


def unify_dictionaries(dictionaries: Sequence[pa.Array], is_ordered: bool) -> pa.Array:
    """Unify dictionaries, as an empty dictionary array that has all their levels.

    It is ordered only if their orders allow exactly one order of the whole.

    >>> parts = [pa.array(["mid", "high"]), pa.array(["low", "mid"])]
    >>> unify_dictionaries(parts, is_ordered=True).dictionary[0]
    <pyarrow.StringScalar: 'low'>
    """
    levels = pa.concat_arrays(list(dictionaries))
    if is_opaque(levels.type):
        return pa.DictionaryArray.from_arrays(pa.nulls(0, pa.int64()), levels)
    levels = pc.unique(levels).drop_null()
    if is_ordered and not all(each.equals(levels) for each in dictionaries):
        order = _unique_order([pc.index_in(each, levels).drop_null() for each in dictionaries])
        levels = levels if order is None else levels.take(pa.array(order, pa.int64()))
        is_ordered = order is not None
    return pa.DictionaryArray.from_arrays(pa.nulls(0, pa.int64()), levels, ordered=is_ordered)


def _unique_order(partial_orders: Sequence[pa.Array]) -> list[int] | None:
    """Sort codes topologically, or return None unless exactly one order fits.

    An order is the only one if each of its consecutive pairs is an edge.
    """
    orders = [each.to_pylist() for each in partial_orders]
    edges = {edge for codes in orders for edge in pairwise(codes)}
    sorter = TopologicalSorter[int]({code: () for codes in orders for code in codes})
    for lower, higher in edges:
        sorter.add(higher, lower)
    try:
        order = list(sorter.static_order())
    except CycleError:
        return None
    return order if edges.issuperset(pairwise(order)) else None

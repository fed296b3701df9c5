"""An upsert into any database: which rows are new, which replace a stored one, and which do not.

The keys are staged in a temporary table and joined with the output's, so the work follows the
number of rows to write, and not the number stored.
"""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright._utils.phrases import counted, listed
from gapwright.errors import DataError
from gapwright.io.cell_comparison import UnreadableCellError
from gapwright.io.locations import Output
from gapwright.io.restoring import text_cells, with_originals
from gapwright.io.sql.output_tables import KeyedRows, OutputTable, UpsertPlan
from gapwright.io.sql.proof import prove_cells
from gapwright.io.upsert import Upsert
from gapwright.io.upsert.keys import has_spellings, other_spellings
from gapwright.io.upsert.versions import compare_versions
from gapwright.table import Column, Kind, Mask, Rows, Table, as_text
from gapwright.table.casting import equal_cells


def plan_upsert(
    stored: OutputTable, keyed: KeyedRows, table: Table, output: Output, upsert: Upsert
) -> UpsertPlan:
    """Look the rows up by key, and decide what becomes of each. Nothing is written yet."""
    keys = table.only(upsert.key)
    order = _key_order(keys)
    keyed.stage(keys.take(order), order)
    _refuse_equal_keys(keyed, keys, output)
    _stage_other_spellings(stored, keyed, keys, output)

    others = [name for name in table.columns if name not in upsert.key]
    names = upsert.order_by or (others if upsert.is_backfill else [])
    matched, found = keyed.find([table.columns[name] for name in names])
    _refuse_stored_repeats(matched, keys, output)
    rows = table.only(names).take(matched)
    cells = dict(zip(names, found, strict=True))

    is_superseded = np.full(len(matched), upsert.is_backfill)
    if upsert.order_by:
        signs = compare_versions(rows, cells, output, stored.ranks)
        is_superseded = upsert.is_superseded(signs)
    elif upsert.is_backfill:
        is_changed = np.zeros(len(matched), bool)
        for column in rows:
            is_changed |= ~_is_stored_as_it_is(stored, column, rows, cells[column.name])
        if is_changed.any():
            raise upsert.overwrites_later_day(output, table, matched[is_changed])

    is_new, is_updated = np.ones(len(table), bool), np.zeros(len(table), bool)
    is_new[matched], is_updated[matched] = False, ~is_superseded
    plan = UpsertPlan(np.flatnonzero(is_new), order[is_updated[order]], matched[is_superseded])
    if len(plan.superseded):  # No later proof would notice a key that was rounded to another row's.
        superseded = keys.take(plan.superseded)
        prove_cells(stored, superseded, keyed.staged_keys(plan.superseded))
    return plan


def _key_order(keys: Table) -> Rows:
    """The rows in the order of their keys, in which an index reads each of its pages once."""
    cells = [as_text(each.values) if each.is_opaque else each.values for each in keys]
    columns = pa.table(cells, list(map(str, range(len(cells)))))
    order = pc.sort_indices(columns, [(name, "ascending") for name in columns.column_names])
    return np.asarray(order, np.intp)


def _stage_other_spellings(
    stored: OutputTable, keyed: KeyedRows, keys: Table, output: Output
) -> None:
    loose = {
        each.name: (each.values, text_cells(each, keys))
        for each in keys
        if has_spellings(each.arrow_type) and stored.columns[each.name].keeps_text
    }
    if not loose:
        return
    others = [name for name in keys.columns if name not in loose]
    rows, texts = other_spellings(loose, partial(keyed.texts_between, others=others), output)
    if len(rows):
        more = keys.take(rows).with_columns(Column(n, Kind.TEXT, each) for n, each in texts.items())
        keyed.stage(with_originals(more, {n: keys.hints.originals.get(n) for n in others}), rows)


def _refuse_equal_keys(keyed: KeyedRows, keys: Table, output: Output) -> None:
    if pair := keyed.first_equal_keys():
        first, second = map(keys.locate, pair)
        raise DataError(
            f"The keys at {first} and {second} differ, but {output} holds them equal, by the type "
            f"or the collation of {listed(list(keys.columns))}. Make them one key and drop the "
            "duplicate, or give that column a type that tells them apart.",
            f"They are {_spelled(keys, pair[0])} and {_spelled(keys, pair[1])}.",
        )


def _refuse_stored_repeats(matched: Rows, keys: Table, output: Output) -> None:
    if len(repeated := np.unique(matched[1:][np.diff(matched) == 0])):
        raise DataError(
            f"{output} has several rows for {counted(len(repeated), 'key')} to be written, the "
            f"first at {keys.locate(int(repeated[0]))}, so an upsert cannot tell which to replace. "
            f"Remove the repeats there and add a unique index on {listed(list(keys.columns))}, or "
            "name more columns in key.",
            f"That key is {_spelled(keys, int(repeated[0]))}.",
        )


def _spelled(keys: Table, row: int) -> str:
    return ", ".join(repr(as_text(each.values[row : row + 1])[0].as_py())[:200] for each in keys)


def _is_stored_as_it_is(stored: OutputTable, column: Column, table: Table, found: pa.Array) -> Mask:
    try:
        return equal_cells(*stored.comparable(column, table, found))
    except UnreadableCellError as error:
        is_same = equal_cells(as_text(column.values), as_text(found))
        is_same[error.position] = False
        return is_same

"""From a `RawTable` to a typed `Table`. Dask takes the same steps, one partition at a time."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright._utils.parallel import map_in_threads
from gapwright.errors import withholding
from gapwright.io.inference.aliases import relabel
from gapwright.io.inference.ambiguity import Ambiguity
from gapwright.io.inference.column_selectors import ColumnEntries
from gapwright.io.inference.column_settings import ColumnSettings
from gapwright.io.inference.columns import ColumnParser
from gapwright.io.inference.declarations import ColumnStatistics, Declarations
from gapwright.io.inference.numeric_aliases import NumericAliases
from gapwright.io.inference.text_column import ParsedColumn
from gapwright.io.raw import CellTypes, RawTable
from gapwright.table import NUMERIC, Column, Header, Kind, Origin, Table
from gapwright.table.applicability import (
    refuse_misspelled_conditions,
    where_conditions_hold,
    with_applicability,
)
from gapwright.table.column import is_opaque
from gapwright.table.parsing import parse_values


def withholding_names(header: Header, declarations: Declarations) -> AbstractContextManager[None]:
    """Keep the names out of errors' messages, unless they are known to be no row of data."""
    return withholding({} if declarations.are_found_in(header) else header.stand_ins)


def table_from_arrow(
    arrow: pa.Table, declarations: Declarations, cell_types: Mapping[str, CellTypes] | None = None
) -> Table:
    """Take over an Arrow table, whose columns keep their types unless others are declared."""
    raw = RawTable.of_arrow(arrow, cell_types=cell_types)
    return infer_table(raw, ColumnParser(declarations))[0]


def infer_table(raw: RawTable, parser: ColumnParser) -> tuple[Table, dict[str, list[Ambiguity]]]:
    """Type and declare every column. Also gives the ambiguities that a lenient parser passed."""
    settings = parser.declarations.by_name(raw.origin.header)
    each = map_in_threads(lambda n: parser.parse(raw.take(n), settings[n]), settings, raw.rows)
    parsed = dict(zip(settings, each, strict=True))
    table = with_declared_dictionaries(undeclared_table(parsed, raw.rows, raw.origin), settings)
    table, holds = declare_columns(parser.declarations, ColumnStatistics(), table)
    refuse_misspelled_conditions([holds])
    return table, {name: [*own.ambiguities] for name, own in parsed.items() if own.ambiguities}


def undeclared_table(parsed: Mapping[str, ParsedColumn], rows: int, origin: Origin) -> Table:
    """The columns' values, as yet of no kind, with what parsing found among the table's hints."""

    def found(attribute: str) -> dict[str, Any]:
        every = {name: getattr(each, attribute) for name, each in parsed.items()}
        return {name: value for name, value in every.items() if value is not None}

    columns = {
        name: Column(name, Kind.TEXT, each.values, each.states, each.before)
        for name, each in parsed.items()
    }
    return Table(columns, np.arange(rows), origin).with_hints(
        spellings=found("spelling"),
        originals=found("originals"),
        number_formats=found("number_format"),
        date_formats=found("date_format"),
    )


def with_declared_dictionaries(table: Table, settings: Mapping[str, ColumnSettings]) -> Table:
    """Take aliases and stray levels out of the source's dictionaries, as out of its cells."""
    dictionaries = dict(table.hints.dictionaries)
    for name, stored in dictionaries.items():
        own, levels = settings[name], stored.dictionary
        if (own.aliases or own.is_tolerant) and not is_opaque(levels.type):
            numeric = NumericAliases(own.aliases or {}, table.hints.layout, own.kind not in NUMERIC)
            levels = pc.unique(relabel(levels, own, numeric)[0])
            if own.is_tolerant and own.levels:
                levels = levels.filter(pc.is_in(levels, parse_values(own.levels, levels.type)))
            ordered = stored.type.ordered
            dictionaries[name] = pa.DictionaryArray.from_arrays(
                stored.indices, levels, ordered=ordered
            )
    return table.with_hints(dictionaries=dictionaries)


def declare_columns(
    declarations: Declarations, statistics: ColumnStatistics, table: Table
) -> tuple[Table, dict[str, bool]]:
    """Give each column its kind, levels and bounds. Also gives which conditions ever hold."""
    entries = ColumnEntries(declarations.columns, table.header)

    def declare(column: Column) -> Column:
        return declarations.declare(column, entries, table.origin, statistics)

    table = with_applicability(table.with_columns(map_in_threads(declare, table, len(table))))
    return table, where_conditions_hold(table)

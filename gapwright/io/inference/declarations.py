"""The `columns` key: what a config says about a column, and what follows from that."""

from collections.abc import Collection
from dataclasses import replace
from typing import Literal, NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc

from gapwright._utils.phrases import as_yaml
from gapwright._utils.settings import ColumnName, OneOrMore, Settings, Text, find_all
from gapwright.errors import ConfigError, DataError
from gapwright.io.inference.before import either, text_where
from gapwright.io.inference.column_selectors import ColumnEntries
from gapwright.io.inference.column_settings import ColumnSettings
from gapwright.io.inference.dates import proves_format
from gapwright.io.inference.markers import blank_sentinels, blank_where, is_among
from gapwright.storable import storable
from gapwright.table import Column, Field, Header, Kind, Origin, Table, as_text
from gapwright.table.casting import exact_cast
from gapwright.table.column import (
    ALL_KINDS,
    MEASURED,
    Condition,
    as_mask,
    is_opaque,
    is_text,
    kind_of,
)
from gapwright.table.keys import is_named_as_id
from gapwright.table.number_line import parse_limit
from gapwright.table.parsing import parse_values
from gapwright.table.selectors import no_such_column

__all__ = ["Cardinality", "ColumnSettings", "ColumnStatistics", "ColumnType", "Declarations"]

_MOST_LEVELS_OF_ANY_CATEGORY = 50


@storable(tag="ColumnType")
class ColumnType:
    """A column's type as it was at fit, so that later batches are read the same way."""

    kind: str
    levels: list[str] | None
    """An ordinal's levels; or, of floats that are a flag, 0 and 1."""
    storage: pa.Array
    """Empty: it is here for its Arrow type, which is null if that is not to be fixed."""
    date_format: str | None = None
    """Stored, since a single row could not tell day from month."""

    @classmethod
    def of(cls, column: Field, date_format: str | None) -> Self:
        levels = None if column.levels is None else as_text(column.levels).to_pylist()
        storage = pa.nulls(0, pa.null() if column.is_opaque else column.arrow_type)
        return cls(
            column.kind.value, ["0", "1"] if column.is_flag else levels, storage, date_format
        )

    def for_reading(self, settings: ColumnSettings) -> ColumnSettings:
        """The settings under which a column's cells parse to the fitted Arrow type."""
        kind = Kind.TEXT if is_text(self.storage.type) else kind_of(self.storage.type)
        markers_as_levels = (
            (*settings.literal, *(self.levels or ())) if kind is Kind.TEXT else settings.literal
        )
        date_format = self.date_format or settings.format
        fitted = {"type": kind, "levels": None, "literal": markers_as_levels, "format": date_format}
        return settings.model_copy(update=fitted)

    @property
    def is_flag(self) -> bool:
        return self.kind == Kind.FLOAT and self.levels is not None

    def for_declaring(self, settings: ColumnSettings) -> ColumnSettings:
        """The settings that give a parsed column its fitted kind and levels."""
        levels = tuple(map(Text, self.levels)) if self.levels and not self.is_flag else None
        return settings.model_copy(update={"type": Kind(self.kind), "levels": levels})

    def conform(self, name: str, values: pa.Array) -> pa.Array:
        """Cast values to the fitted Arrow type, or stop if that would change one."""
        try:
            return exact_cast(values, self.storage.type)
        except ValueError as error:
            raise DataError(
                f"Column '{name}' was {self.storage.type} when the model was fitted, and these "
                "rows hold a value that this would change. Correct it; or declare a type that "
                "holds it, such as float or text, or its own with `unreadable: 1%`, and refit.",
                str(error),
            ) from None


def columns_proving_date_format(table: Table) -> set[str]:
    """The columns with a date that only their own format can read."""
    return {
        column.name
        for column in table
        if (date_format := table.hints.date_formats.get(column.name))
        and column.values.null_count < len(column)
        and proves_format(column.values, date_format)
    }


class Cardinality(NamedTuple):
    """A column's numbers of distinct values, and of cells with a value."""

    distinct: int
    present: int


class ColumnStatistics:
    """What declaring needs to know of a whole column. Dask gathers it from the partitions."""

    def cardinality(self, column: Column) -> Cardinality:
        values = column.values
        return Cardinality(pc.count_distinct(values).as_py(), len(values) - values.null_count)

    def is_zeros_and_ones(self, column: Column) -> bool:
        return not any(
            pc.and_(pc.not_equal(some, 0), pc.not_equal(some, 1)).true_count
            for some in (column.values[:100], column.values)
        )


class Declarations(Settings):
    """All that a config says about how to read its columns."""

    columns: dict[ColumnName, ColumnSettings] = {}
    key: OneOrMore[ColumnName] = ()
    missing: OneOrMore[Text] = ()

    _fixed: dict[str, ColumnType] | None = None

    def fixing(self, types: dict[str, ColumnType]) -> Self:
        """A copy that reads with a stored model's types, and does without absent columns."""
        fixed = self.model_copy()
        fixed._fixed = {
            name: each for name, each in types.items() if not pa.types.is_null(each.storage.type)
        }
        return fixed

    @property
    def sentinels(self) -> list[str]:
        """Every value that is declared to mean "missing", in any column."""
        return [*self.missing, *(word for each in self.columns.values() for word in each.missing)]

    def fixed_type(self, name: str) -> ColumnType | None:
        """The type that a stored model gives a column, if any."""
        return (self._fixed or {}).get(name)

    def by_name(self, header: Header) -> dict[str, ColumnSettings]:
        """The settings of every column in the source. Stops if it lacks one that is needed."""
        entries = ColumnEntries(self.columns, header)
        needed = (*self.key, *find_all(ColumnName, entries.in_use()))
        problems = [] if self._fixed is not None else entries.unmatched()
        problems += [
            n.problem(no_such_column(n, header)) for n in needed if header.resolve(n) is None
        ]
        if problems := [*problems, *entries.problems()]:
            raise ConfigError.listing(problems)
        return self.for_names(header)

    def for_names(self, header: Header) -> dict[str, ColumnSettings]:
        """As `by_name`, for a reader that may have seen only some of the source's columns."""
        entries = ColumnEntries(self.columns, header)
        return {name: self._settings(entries, name) for name in header.names}

    def _settings(
        self, entries: ColumnEntries, name: str, kinds: Collection[Kind] = ()
    ) -> ColumnSettings:
        fixed = self.fixed_type(name)
        settings = entries.settings_of(name, [Kind(fixed.kind)] if fixed else kinds)
        if not (shared := settings.without_values(self.missing)):
            return settings
        return settings.model_copy(update={"missing": (*settings.missing, *shared)})

    def declare(
        self, column: Column, entries: ColumnEntries, origin: Origin, whole: ColumnStatistics
    ) -> Column:
        """Give a column of typed values its kind, levels, conditions and bounds."""
        name, values = column.name, column.values
        settings = self._settings(entries, name)
        if fixed := self.fixed_type(name):
            settings = fixed.for_declaring(settings)
        levels = _levels(name, values, settings, origin)
        kind = Kind.ORDINAL if levels is not None else settings.kind
        is_flag, is_inferred = fixed is not None and fixed.is_flag, kind is None
        if kind is None:
            is_key = name in map(origin.header.resolve, self.key)
            kind = Kind.ID if is_key else _inferred_kind(column, origin, whole)
        if settings.kind is None:
            column, settings = self.with_type_selectors(replace(column, kind=kind), entries)
        if is_inferred and pa.types.is_floating(values.type) and kind is Kind.FLOAT:
            is_plain = name not in origin.hints.number_formats
            column = replace(column, is_inferred_float=is_plain)
            is_flag = is_plain and whole.is_zeros_and_ones(column)
        column = replace(column, kind=kind, levels=levels, is_flag=is_flag)
        return _with_limits(column, settings, origin.header)

    def with_type_selectors(
        self, column: Column, entries: ColumnEntries
    ) -> tuple[Column, ColumnSettings]:
        """Apply `<numeric>` and `<categorical>` to a column whose kind has just been inferred."""
        as_read = self._settings(entries, column.name)
        settings = self._settings(
            entries, column.name, ALL_KINDS if column.is_untyped else [column.kind]
        )
        if not (sentinels := [each for each in settings.missing if each not in as_read.missing]):
            return column, settings
        values = column.values
        if is_text(values.type):
            values = blank_where(values, is_among(pc.utf8_trim_whitespace(values), sentinels))
        values = blank_sentinels(values, sentinels)
        before = text_where(column.values, as_mask(values.is_null()) & ~column.nulls)
        return replace(column, values=values, before=either(column.before, before)), settings

    def are_found_in(self, header: Header) -> bool:
        """Whether the source has a column that is named here, which proves its header."""
        return any(header.resolve(name) is not None for name in (*self.columns, *self.key))


def _with_limits(column: Column, settings: ColumnSettings, header: Header) -> Column:
    """With where it applies, whether it may predict, and what its fills may be."""
    conditions = tuple(
        Condition(Text.at(header.resolve(name) or name, name.place), own.values, own.min, own.max)
        for name, own in settings.applies_when.items()
    )
    low, high = _bound(column, settings.min, "min"), _bound(column, settings.max, "max")
    if settings.min and low is not None and high is not None and low > high:
        raise settings.min.error(f"No value of '{column.name}' lies between this min and its max.")
    return replace(
        column,
        predictor=settings.predictor,
        applies_when=conditions,
        bounds=(low, high),
        sentinels=settings.missing,
        unreadable=settings.unreadable,
        has_aliases=bool(settings.aliases),
    )


def _inferred_kind(column: Column, origin: Origin, whole: ColumnStatistics) -> Kind:
    name, arrow_type = column.name, column.arrow_type
    if name in origin.hints.dictionaries and not is_opaque(arrow_type):
        return Kind.CATEGORY
    may_be_id = is_named_as_id(name) and (is_text(arrow_type) or pa.types.is_integer(arrow_type))
    if may_be_id or is_text(arrow_type):
        distinct, present = whole.cardinality(column)
        if may_be_id and distinct == present:
            return Kind.ID
        if is_text(arrow_type) and distinct > max(_MOST_LEVELS_OF_ANY_CATEGORY, present / 2):
            return Kind.TEXT
    return kind_of(arrow_type)


def _levels(
    name: str, values: pa.Array, settings: ColumnSettings, origin: Origin
) -> pa.Array | None:
    if not settings.levels:
        stored, schema = origin.hints.dictionaries.get(name), origin.hints.schema
        if stored is None or settings.kind or is_opaque(values.type):
            return None
        if schema and schema.field(name).type.ordered and not stored.type.ordered:
            raise DataError(
                f"The parts of column '{name}' do not agree on one order of its levels. Under "
                f"columns, write `{as_yaml(name)}: {{levels: [...]}}`, lowest first; or "
                f"`{as_yaml(name)}: {{type: category}}`."
            )
        return stored.dictionary.cast(values.type) if stored.type.ordered else None
    levels = parse_values(settings.levels, values.type)
    if len(pc.unique(levels)) < len(settings.levels):
        raise settings.levels[0].error(
            f"'{name}' is stored as {values.type}, in which these levels are not all distinct "
            "values. Correct the levels."
        )
    stray = as_mask(values.is_valid()) & ~as_mask(pc.is_in(values, levels))
    if stray.any():
        row = int(stray.argmax())
        raise DataError(
            f"Column '{name}' holds a value at {origin.locator.locate(row)} that is not among its "
            "levels. Add it to levels, to missing if it means a gap, or to aliases if it means a "
            "level; or add `unreadable: 1%` to make gaps of such cells.",
            f"The value is '{values[row]}'.",
        )
    return levels


def _bound(column: Column, text: Text | None, side: Literal["min", "max"]) -> float | None:
    if text is None or column.is_untyped:
        return None
    if column.kind not in MEASURED:
        raise text.error(
            f"Only numbers and dates have a {side}, and '{column.name}' is of type {column.kind}. "
            "Remove it, or declare the column's type."
        )
    try:
        return parse_limit(text, column, side)
    except ValueError:
        raise text.error(f"'{text}' is not a valid {column.kind}. Correct the {side}.") from None

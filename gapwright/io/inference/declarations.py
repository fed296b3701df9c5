"""The `columns` key: what a config says about a column, and what follows from that."""

import re
from dataclasses import replace
from typing import Annotated, Literal, NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import model_validator

from gapwright._utils.phrases import as_yaml
from gapwright._utils.settings import ColumnName, OneOrMore, Settings, Text, find_all, shorthand
from gapwright.errors import ConfigError, DataError
from gapwright.io.inference.dates import proves_format
from gapwright.storable import storable
from gapwright.table import Column, Field, Header, Kind, Origin, Table, as_text
from gapwright.table.casting import exact_cast
from gapwright.table.column import MEASURED, Condition, as_mask, is_opaque, is_text, kind_of
from gapwright.table.keys import is_named_as_id
from gapwright.table.number_line import parse_limit
from gapwright.table.parsing import parse_values
from gapwright.table.selectors import no_such_column

_MOST_LEVELS_OF_ANY_CATEGORY = 50


class ConditionSettings(Settings):
    """What a deciding column must hold: a list of values, or `min` and `max`."""

    values: OneOrMore[Text] = ()
    min: Text | None = None
    max: Text | None = None

    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> Self:
        if bool(self.values) == (self.min is not None or self.max is not None):
            raise ValueError("Give a list of values, such as [yes], or a range, such as {min: 20}.")
        return self


class ColumnSettings(Settings):
    """How to read and fill one column."""

    type: Kind | None = None
    """Inferred when left out."""
    levels: tuple[Text, ...] | None = None
    """An ordinal's levels, lowest first."""
    format: str | None = None
    """How a column of dates is written, such as "%d/%m/%Y"."""
    min: Text | None = None
    """The least value that a fill may take."""
    max: Text | None = None
    """The greatest value that a fill may take."""
    missing: OneOrMore[Text] = ()
    """Further values that mean "missing", such as -999."""
    literal: OneOrMore[Text] = ()
    """Markers, such as NA, that are real values in this column."""
    predictor: bool = True
    """Whether the column may be used to fill others."""
    applies_when: dict[
        ColumnName,
        Annotated[ConditionSettings, shorthand("values", OneOrMore[Text], ConditionSettings)],
    ] = {}
    """Conditions on other columns. Where one fails, an empty cell is no gap, and stays empty."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.type is Kind.ORDINAL and not self.levels:
            raise ValueError("An ordinal needs its order. Add levels: [lowest, ..., highest].")
        if self.levels is not None and self.type not in (None, Kind.ORDINAL):
            raise ValueError("Only an ordinal has levels. Write type: ordinal, or remove them.")
        if self.levels and len(set(self.levels)) < len(self.levels):
            raise ValueError("A level is listed twice. Remove one.")
        may_be_dates = self.kind in (None, Kind.DATE, Kind.DATETIME)
        if self.format and not (may_be_dates and _is_a_date_format(self.format)):
            raise ValueError(
                'A format is for dates, and needs a year and a month, as in "%d/%m/%Y".'
            )
        if both := set(self.missing) & set(self.literal):
            raise ValueError(f"'{min(both)}' is in both missing and literal. Remove one.")
        return self

    @property
    def kind(self) -> Kind | None:
        """The declared type, which `levels` implies to be ordinal."""
        return Kind.ORDINAL if self.levels else self.type


def _is_a_date_format(text: str) -> bool:
    is_made_of_known_fields = "%" not in re.sub("%[YymdbBaAjHIMSfpz%]", "", text)
    fields = re.findall("%.", text)
    return (
        is_made_of_known_fields
        and len(set(fields)) == len(fields)
        and bool(re.search("%[Yy]", text) and re.search("%[mbBj]", text))
    )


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
                "holds it, such as float or text, and refit.",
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
        described = self.columns if self._fixed is None else ()
        present = [own for name, own in self.columns.items() if header.resolve(name) is not None]
        needed = (*described, *self.key, *find_all(ColumnName, present))
        if unknown := [name for name in needed if header.resolve(name) is None]:
            raise ConfigError.listing(n.problem(no_such_column(n, header)) for n in unknown)
        declared = {header.resolve(name): settings for name, settings in self.columns.items()}
        default = ColumnSettings()
        return {name: self._with_shared(declared.get(name, default)) for name in header.names}

    def declare(
        self, column: Column, settings: ColumnSettings, origin: Origin, whole: ColumnStatistics
    ) -> Column:
        """Give a column of typed values its kind, levels, conditions and bounds."""
        name, values = column.name, column.values
        if fixed := self.fixed_type(name):
            settings = fixed.for_declaring(settings)
        levels = _levels(name, values, settings, origin)
        kind = Kind.ORDINAL if levels is not None else settings.kind
        is_flag = fixed is not None and fixed.is_flag
        if kind is None:
            is_key = name in map(origin.header.resolve, self.key)
            kind = Kind.ID if is_key else _inferred_kind(column, origin, whole)
            is_plain = pa.types.is_floating(values.type) and name not in origin.hints.number_formats
            is_flag = is_plain and kind is Kind.FLOAT and whole.is_zeros_and_ones(column)
        column = replace(column, kind=kind, levels=levels, is_flag=is_flag)
        return _with_limits(column, settings, origin.header)

    def are_found_in(self, header: Header) -> bool:
        """Whether the source has a column that is named here, which proves its header."""
        return any(header.resolve(name) is not None for name in (*self.columns, *self.key))

    def names_of_labels(self) -> set[str]:
        """The columns that are declared to hold words, folded as names are matched."""
        return {
            name.strip().casefold()
            for name, each in self.columns.items()
            if each.kind and each.kind not in MEASURED
        }

    def _with_shared(self, settings: ColumnSettings) -> ColumnSettings:
        shared = [marker for marker in self.missing if marker not in settings.literal]
        missing = (*settings.missing, *shared)
        return settings.model_copy(update={"missing": missing}) if shared else settings


def _with_limits(column: Column, settings: ColumnSettings, header: Header) -> Column:
    """With where it applies, whether it may predict, and what its fills may be."""
    conditions = tuple(
        Condition(Text.at(header.resolve(name) or name, name.place), own.values, own.min, own.max)
        for name, own in settings.applies_when.items()
    )
    low, high = _bound(column, settings.min, "min"), _bound(column, settings.max, "max")
    if settings.min and low is not None and high is not None and low > high:
        raise settings.min.error(f"No value of '{column.name}' lies between this min and its max.")
    predictor, missing = settings.predictor, settings.missing
    return replace(
        column, predictor=predictor, applies_when=conditions, bounds=(low, high), sentinels=missing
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
            "levels. Add it to levels, or to missing if it means a gap.",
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

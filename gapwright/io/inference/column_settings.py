"""One entry under `columns`, and how several entries for a column are merged."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, takewhile
from typing import Annotated, Any, Self

from pydantic import (
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from gapwright._utils.settings import ColumnName, OneOrMore, Ratio, Settings, Text, shorthand
from gapwright.table import MEASURED, Kind
from gapwright.table.lookalikes import folded

Aliases = dict[Text, tuple[Text, ...]]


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
    aliases: dict[Text, OneOrMore[Text]] | None = None
    """Labels, each with the other values that stand for it, such as {US: [U.S., USA]}."""
    unreadable: Ratio | None = None
    """The share of cells that may fail to fit the type, format or levels, and become gaps."""
    predictor: bool = True
    """Whether the column may be used to fill others."""
    applies_when: dict[
        ColumnName,
        Annotated[ConditionSettings, shorthand("values", OneOrMore[Text], ConditionSettings)],
    ] = {}
    """Conditions on other columns. Where one fails, an empty cell is no gap, and stays empty."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        for contradiction in self.contradictions():
            raise ValueError(contradiction)
        return self

    @field_validator("aliases")
    @classmethod
    def _has_one_label_each(cls, aliases: Aliases | None) -> Aliases | None:
        labels: dict[str, str] = {}
        for label in aliases or ():
            if not folded(label):
                raise ValueError("A label cannot be empty. List gaps under missing instead.")
            if (twin := labels.setdefault(folded(label), label)) != label:
                raise ValueError(f"The labels '{twin}' and '{label}' are spelled alike. Keep one.")
        owners = dict(labels)
        for label, own in (aliases or {}).items():
            for alias in own:
                if not folded(alias):
                    raise ValueError("An alias cannot be empty. Fill gaps with a constant instead.")
                if (other := owners.setdefault(folded(alias), label)) != label:
                    raise ValueError(
                        f"'{alias}' is both a label and an alias of '{label}'. List all of its "
                        f"aliases under '{label}'."
                        if folded(alias) in labels
                        else f"'{alias}' is an alias of both '{other}' and '{label}'. Remove one."
                    )
        return aliases

    @model_serializer(mode="wrap")
    def _as_stated(self, handler: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        """Without the defaults, which would override a pattern's settings once read again."""
        return {key: each for key, each in handler(self).items() if key in self.model_fields_set}

    def contradictions(self) -> Iterator[str]:
        """What cannot hold together, each with its fix."""
        if self.type is Kind.ORDINAL and not self.levels:
            yield "An ordinal needs its order. Add levels: [lowest, ..., highest]."
        if self.levels is not None and self.type not in (None, Kind.ORDINAL):
            yield "Only an ordinal has levels. Write type: ordinal, or remove them."
        if self.levels and len(set(self.levels)) < len(self.levels):
            yield "A level is listed twice. Remove one."
        may_be_dates = self.kind in (None, Kind.DATE, Kind.DATETIME)
        if self.format and not (may_be_dates and _is_a_date_format(self.format)):
            yield 'A format is for dates, and needs a year and a month, as in "%d/%m/%Y".'
        if both := set(self.missing) & set(self.literal):
            yield f"'{min(both)}' is in both missing and literal. Remove one."
        if self.is_tolerant and not (self.kind or self.format):
            yield (
                "unreadable needs to know what is readable. Add a type, a format or levels beside "
                "it, as in {type: integer, unreadable: 1%}."
            )
        labels = self.labels_by_spelling
        for value in self.missing:
            if folded(value) in labels:
                yield f"'{value}' is in both missing and aliases. Remove one."
        for level in self.levels or ():
            if (label := labels.get(folded(level), level)) not in (self.levels or ()):
                yield f"aliases turns the level '{level}' into '{label}'. List that in levels."

    @property
    def is_tolerant(self) -> bool:
        """Whether a cell that does not fit becomes a gap, rather than stopping the run."""
        return self.unreadable is not None

    @property
    def labels_by_spelling(self) -> dict[str, Text]:
        """The label that each alias, and each label itself, stands for once it is `folded`."""
        aliases = (self.aliases or {}).items()
        return {folded(each): label for label, own in aliases for each in (label, *own)}

    def without_values(self, sentinels: Sequence[Text]) -> tuple[Text, ...]:
        """Of sentinels that are declared for many columns, those that are no values in this one."""
        labels = self.labels_by_spelling
        return tuple(s for s in sentinels if s not in self.literal and folded(s) not in labels)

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


def merged(own: ColumnSettings, patterns: Sequence[ColumnSettings], column: str) -> ColumnSettings:
    """Each setting from the first entry that states it, unless it contradicts an earlier one.

    The patterns' lists of `missing` add up, as far as the first that is empty.
    """
    lists = (each.missing for each in patterns if "missing" in each.model_fields_set)
    sentinels = tuple(dict.fromkeys(chain.from_iterable(takewhile(bool, lists))))
    won = own
    for entry in patterns:
        for setting, value in _stated(entry):
            if setting not in won.model_fields_set and _suits(won, setting, value, column):
                kept = won.without_values(sentinels) if setting == "missing" else value
                both = won.model_copy(update={setting: kept})
                won = won if any(both.contradictions()) else both
    return won


def _stated(entry: ColumnSettings) -> list[tuple[str, Any]]:
    # An ordinal's type is consistent only once it has its levels.
    order = dict.fromkeys(["levels", *ColumnSettings.model_fields])
    return [(each, getattr(entry, each)) for each in order if each in entry.model_fields_set]


def _suits(settings: ColumnSettings, setting: str, value: Any, column: str) -> bool:
    """False for a pattern's bounds on declared labels, and its condition on the deciding column."""
    if setting in ("min", "max"):
        return settings.kind in (None, *MEASURED)
    return setting != "applies_when" or folded(column) not in map(folded, value)

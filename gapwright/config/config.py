"""The top level of a config."""

from datetime import date
from typing import Annotated, Any, Self

import yaml
from pydantic import Field, NonNegativeInt, PositiveInt, field_validator
from pydantic_core import PydanticSerializationError

from gapwright._utils.settings import ColumnName, OneOrMore, Settings, Text, find_all, shorthand
from gapwright.config.engine import EngineSetting
from gapwright.config.notify import Notify
from gapwright.config.params import escaped
from gapwright.config.paths import is_url
from gapwright.config.schedule import Schedule
from gapwright.errors import ConfigError
from gapwright.io import ColumnSettings, Declarations, Output, Source
from gapwright.steps.check import Check
from gapwright.steps.registry import StepEntry
from gapwright.table.series import Series


class Config(Settings):
    """How one dataset is cleaned."""

    name: Annotated[str, Field(min_length=1)] = "dataset"
    """By default, the config file's stem."""
    extends: Text | None = None
    """A file of shared settings. Mappings merge, lists replace, and the name is not inherited."""
    description: str | None = None
    tags: OneOrMore[str] = ()
    """Shown on the deployment and its runs in Prefect."""
    seed: NonNegativeInt = 0
    params: dict[str, Text] = {}
    """Defaults for `${name}`. They are not secret."""
    source: Annotated[Source, shorthand("path", str, Source)]
    key: OneOrMore[ColumnName] = ()
    """The columns that identify a row."""
    series: Series | None = None
    columns: dict[ColumnName, ColumnSettings] = {}
    steps: tuple[StepEntry, ...]
    indicators: bool = False
    """Add a boolean `<column>_imp` for each column whose rule is not keep."""
    imputations: Annotated[int, Field(ge=2)] | None = None
    """Impute this many times, and stack the tables."""
    model: Text | None = None
    """Apply what `gapwright fit` stored here, instead of learning from the source."""
    output: Annotated[Output, shorthand("path", str, Output)]
    rejects: Annotated[Output, shorthand("path", str, Output)] | None = None
    """Where to publish the rows that a check rejects."""
    runs: Text = Text("runs")
    """The folder for run records, relative to the config file."""
    keep_runs: PositiveInt | None = None
    """How many run folders to keep; by default, all."""
    schedule: Schedule | None = None
    notify: Notify | None = None
    engine: EngineSetting = None
    """`memory`, `dask`, or `{dask: ADDRESS}`."""

    _lineage: str = ""

    @field_validator("runs", "model")
    @classmethod
    def _is_local(cls, path: Text | None) -> Text | None:
        if path and is_url(path):
            raise ValueError("This cannot be a URL. Give a path on a local or mounted disk.")
        return path

    @property
    def lineage(self) -> str:
        """The key that runs share if their sources are comparable, for drift and the trend."""
        return self._lineage

    def with_lineage(self, lineage: str) -> Self:
        """Return a copy with this lineage."""
        copy = self.model_copy()
        copy._lineage = lineage
        return copy

    @property
    def run_date(self) -> date:
        """The day that the run is for."""
        return date.fromisoformat(self.params["run_date"])

    @property
    def outputs(self) -> list[Output]:
        """The output, and any rejects."""
        return [self.output, *filter(None, [self.rejects])]

    @property
    def declarations(self) -> Declarations:
        """What the reader needs to know of the columns."""
        return Declarations(columns=self.columns, key=self.key, missing=self.source.missing)

    @property
    def structural_columns(self) -> tuple[str, ...]:
        """The key, and the columns that settings such as `by` and `order_by` name."""
        named = [self.series, self.steps, list(self.columns.values()), self.output]
        return (*self.key, *find_all(ColumnName, named))

    @property
    def allows_no_rows(self) -> bool:
        """Whether a check says that an empty source is acceptable."""
        return any(check.rows and check.rows.min == 0 for check in find_all(Check, self.steps))

    def to_yaml(self) -> str:
        """Write the config with its defaults and parameters filled in, so that it runs as it is."""
        try:
            data: dict[str, Any] = self.model_dump(mode="json", by_alias=True, exclude_none=True)
        except (UnicodeError, PydanticSerializationError):
            raise ConfigError("A name in the config is not valid Unicode. Correct it.") from None
        return yaml.safe_dump(
            escaped(data), sort_keys=False, allow_unicode=True, default_flow_style=None
        )

"""The top level of a config."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path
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
from gapwright.config.times import start_of
from gapwright.config.timing import Timing
from gapwright.errors import ConfigError
from gapwright.io import ColumnSettings, Declarations, Output, Source
from gapwright.steps.check import Check
from gapwright.steps.registry import StepEntry
from gapwright.table.series import Series


@dataclass(frozen=True)
class Resolution:
    """What loading a config for one call has found, beyond the values of its keys."""

    timing: Timing | None = None
    params: Mapping[str, str] = field(default_factory=dict)
    """The parameters as `${name}` spells them. `Config.params` has times as a query binds them."""
    overrides: Mapping[str, str] = field(default_factory=dict)
    """Those of the config's own parameters that the call has set."""
    upstream: Mapping[str, Path] = field(default_factory=dict)
    """The config of each dataset under `after`."""
    output_pattern: str = ""
    """The output as it is written, with every parameter but the dates and times filled in."""
    dated_outputs: frozenset[str] = frozenset()
    """Those of `output` and `rejects` whose name or partition has a date or a time."""
    reads_window: bool = False
    """Whether it reads from `previous_time` on, so that a wider window reads more."""
    changed_params: Mapping[str, str] = field(default_factory=dict)
    """Those of `overrides` that are not their defaults."""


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
    after: OneOrMore[Text] = ()
    """The datasets that must have published for the same date first."""
    notify: Notify | None = None
    engine: EngineSetting = None
    """`memory`, `dask`, or `{dask: ADDRESS}`."""

    _lineage: str = ""
    _resolution: Resolution = Resolution()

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
    def resolution(self) -> Resolution:
        return self._resolution

    def with_resolution(self, resolution: Resolution) -> Self:
        """Return a copy with this resolution."""
        copy = self.model_copy()
        copy._resolution = resolution
        return copy

    @property
    def recorded_params(self) -> dict[str, str]:
        """The parameters for a run's record, where a time has its zone."""
        params = {**self.params, **self._resolution.params}
        return {str(name): str(value) for name, value in params.items()}

    @property
    def timing(self) -> Timing:
        """When the run is due."""
        return self._resolution.timing or Timing(self.run_date, start_of(self.run_date, None))

    @property
    def run_time(self) -> datetime | None:
        """When the run was due, with its UTC offset, if the config uses either built-in time."""
        return timing.run_time if (timing := self._resolution.timing) else None

    @property
    def run_date(self) -> date:
        """The day that the run is for."""
        return date.fromisoformat(self.params["run_date"])

    @property
    def outputs(self) -> list[Output]:
        """The output, and any rejects."""
        return [self.output, *filter(None, [self.rejects])]

    @property
    def keeps_earlier_runs(self) -> bool:
        """Whether a run adds to what earlier ones have published, rather than replacing it."""
        return self.output.is_upsert or "output" in self._resolution.dated_outputs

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
        del data["after"]  # In a run's folder, there is no other config for it to name.
        return yaml.safe_dump(
            escaped(data), sort_keys=False, allow_unicode=True, default_flow_style=None
        )

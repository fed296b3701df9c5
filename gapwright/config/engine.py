"""The `engine` key."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ByteSize, Field, field_validator

from gapwright._utils.phrases import suggestion
from gapwright._utils.settings import Settings, Text, expecting
from gapwright.errors import ConfigError, Problem
from gapwright.io.format_spec import FORMATS, Format
from gapwright.io.locations import Location


class Dask(Settings):
    """Works on the table in partitions, so that it need not fit in memory."""

    dask: str = "local"
    """A scheduler's address, such as tcp://host:8786; `local` starts one on this machine."""
    partition_size: Annotated[
        Annotated[ByteSize, Field(ge=16)] | None, expecting("a size such as 32MB")
    ] = None
    """About how much of the source one task takes. By default, what suits the workers' memory."""
    scratch: Text | None = None
    """A folder or bucket that this machine and the workers share. By default, one under `runs`."""

    @field_validator("dask")
    @classmethod
    def _is_an_address(cls, address: str) -> str:
        if address != "local" and ":" not in address:
            raise ValueError("Expected local, or a scheduler's address such as tcp://host:8786.")
        return address

    @property
    def address(self) -> str | None:
        return None if self.dask == "local" else self.dask

    @staticmethod
    def format_problems(
        location: Location, file_format: Literal[Format, "delta"] | None
    ) -> list[Problem]:
        if file_format == "delta":
            return []
        if not location.url and (not file_format or FORMATS.classes[file_format].is_partitionable):
            return []
        what = "a database" if location.url else file_format
        text = (
            f"Dask takes CSV, Parquet and Delta, not {what}. Use one of those, or engine: memory."
        )
        return [location.address.problem(text)]

    @classmethod
    def refuse_format(cls, location: Location, file_format: Format | None) -> None:
        if problems := cls.format_problems(location, file_format):
            raise ConfigError.listing(problems)


def _spelled_out(given: Any) -> Any:
    if isinstance(given, str) and given not in ("memory", "dask"):
        raise ValueError(f"Unknown engine '{given}'. {suggestion(given, ['memory', 'dask'])}")
    return None if given == "memory" else {} if given == "dask" else given


EngineSetting = Annotated[
    Dask | None,
    BeforeValidator(_spelled_out, json_schema_input_type=Literal["memory", "dask"] | Dask),
]
"""None is the in-memory engine."""

"""What a file format declares of itself, and the registry that finds every format."""

from typing import ClassVar, Literal

from gapwright._utils.registry import Registry

Format = Literal["csv", "parquet", "xlsx", "jsonl", "feather"]
"""The values of the `format` key, in the order in which messages list them."""


class FormatSpec:
    """The part of a `FileFormat` that a config is validated by: its name and capabilities."""

    name: ClassVar[Format]
    suffixes: ClassVar[tuple[str, ...]]
    keeps_spelling: ClassVar[bool] = False
    """Whether it writes an observed cell as a delimited source spelled it."""
    has_schema: ClassVar[bool] = False
    """Whether a file stores its columns' types, even without rows."""
    is_partitionable: ClassVar[bool] = False
    """Whether Dask can read and write a file in parts."""
    has_header: ClassVar[bool] = True
    """Whether a file without rows still names its columns. If not, it has no byte at all."""


FORMATS = Registry(FormatSpec, "gapwright.io.formats")

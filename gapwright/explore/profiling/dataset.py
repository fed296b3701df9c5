"""Reading a table as a run would, but past the ambiguous columns at which a run stops."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gapwright.config import load_config
from gapwright.errors import ConfigError
from gapwright.io import ColumnParser, Declarations, ReadResult, Source, read_source
from gapwright.io.frames import frame_to_arrow
from gapwright.io.inference.ambiguity import Ambiguity
from gapwright.io.inference.tables import infer_table
from gapwright.io.raw import RawTable
from gapwright.report.sampling import hash_row_ids, sample_mask
from gapwright.table import Table

if TYPE_CHECKING:
    import pandas as pd

_MOST_SAMPLED_ROWS, _FEWEST_SAMPLED_ROWS = 20_000, 2000
_SAMPLED_CELLS = 2_000_000


@dataclass(frozen=True)
class Dataset:
    """A table to explore, with the ambiguities that were passed in reading it."""

    name: str
    read: ReadResult[Table]
    source: Source | None = None

    @classmethod
    def of_file(
        cls, path: str, options: Mapping[str, Any], params: Mapping[str, object] | None = None
    ) -> Self:
        """Read a data file with the other keys of `source`, or the source of a config."""
        if not is_config(path):
            source = Source.parse({**options, "path": path})
            parser = ColumnParser(Declarations(missing=source.missing), is_lenient=True)
            return cls(PurePath(path).name, read_source(source, parser), source)
        if options:
            raise ConfigError(f"A config says how to read its source. Set that in {path}.")
        config = load_config(path, params)
        parser = ColumnParser(config.declarations, is_lenient=True)
        return cls(config.name, read_source(config.source, parser, config.params), config.source)

    @classmethod
    def of_frame(cls, frame: "pd.DataFrame", options: Mapping[str, Any]) -> Self:
        """Read a DataFrame. `options` are the keys of `Declarations`."""
        parser = ColumnParser(Declarations.parse(options), is_lenient=True)
        table, ambiguities = infer_table(RawTable.of_arrow(frame_to_arrow(frame)), parser)
        return cls("DataFrame", ReadResult(table, ambiguities=ambiguities))

    @property
    def ambiguities(self) -> dict[str, list[Ambiguity]]:
        return self.read.ambiguities

    @cached_property
    def table(self) -> Table:
        """The table, in which an ambiguous column has the type of its fallback."""
        return self.read.table.with_columns(
            replace(self.read.table.columns[name], kind=each.fallback["type"])
            for name, own in self.ambiguities.items()
            for each in own
            if "type" in each.fallback
        )

    @cached_property
    def sample(self) -> Table:
        """A seeded sample of enough rows to tell how columns relate, and few enough to be quick."""
        affordable = _SAMPLED_CELLS // max(len(self.table.columns), 1)
        wanted = min(max(affordable, _FEWEST_SAMPLED_ROWS), _MOST_SAMPLED_ROWS)
        if len(self.table) <= wanted:
            return self.table
        chosen = sample_mask(hash_row_ids(self.table.row_ids), wanted, len(self.table))
        return self.table.take(np.flatnonzero(chosen))


def is_config(path: str) -> bool:
    """Whether a path names a config rather than data."""
    return PurePath(path).suffix.lower() in (".yaml", ".yml")

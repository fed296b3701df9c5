"""Reading a table as a run would, but past the ambiguous columns at which a run stops."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gapwright.config import load_config
from gapwright.errors import ConfigError
from gapwright.io import ColumnSettings, Declarations, Source, read_source
from gapwright.io.frames import frame_to_arrow
from gapwright.io.inference.ambiguity import Ambiguity, Lenient
from gapwright.io.inference.tables import table_from_arrow
from gapwright.report.sampling import hash_row_ids, sample_mask
from gapwright.table import Origin, Table

if TYPE_CHECKING:
    import pandas as pd

_MOST_SAMPLED_ROWS, _FEWEST_SAMPLED_ROWS = 20_000, 2000
_SAMPLED_CELLS = 2_000_000


class _Inquiring(Declarations):
    _settings: dict[str, Lenient] = {}

    def by_name(self, origin: Origin) -> dict[str, ColumnSettings]:
        self._settings = {
            name: Lenient.model_construct(**dict(each), doubts=[])
            for name, each in super().by_name(origin).items()
        }
        return dict(self._settings)

    def doubts(self) -> dict[str, list[Ambiguity]]:
        return {name: each.doubts for name, each in self._settings.items() if each.doubts}


@dataclass(frozen=True)
class Reading:
    name: str
    table: Table
    doubts: dict[str, list[Ambiguity]]
    source: Source | None = None

    @classmethod
    def of_file(
        cls, path: str, options: Mapping[str, Any], params: Mapping[str, object] | None = None
    ) -> Self:
        """A data file with the other keys of `source`, or the source of a config."""
        if not is_config(path):
            source = Source.parse({**options, "path": path})
            declarations = _Inquiring(missing=source.missing)
            table, _ = read_source(source, declarations)
            return cls._of(PurePath(path).name, table, declarations, source)
        if options:
            raise ConfigError(f"A config says how to read its source. Set that in {path}.")
        config = load_config(path, params)
        declarations = _Inquiring(**dict(config.declarations))
        table, _ = read_source(config.source, declarations, params=config.params)
        return cls._of(config.name, table, declarations, config.source)

    @classmethod
    def of_frame(cls, frame: "pd.DataFrame", options: Mapping[str, Any]) -> Self:
        declarations = _Inquiring.parse(options)
        table = table_from_arrow(frame_to_arrow(frame), declarations)
        return cls._of("DataFrame", table, declarations)

    @classmethod
    def _of(
        cls, name: str, table: Table, declarations: _Inquiring, source: Source | None = None
    ) -> Self:
        doubts = declarations.doubts()
        settled = [
            replace(table.columns[column], kind=doubt.taken["type"])
            for column, own in doubts.items()
            for doubt in own
            if "type" in doubt.taken
        ]
        return cls(name, table.with_columns(settled), doubts, source)

    @cached_property
    def sample(self) -> Table:
        """Enough rows to tell how columns relate, and few enough to be quick about it."""
        affordable = _SAMPLED_CELLS // max(len(self.table.columns), 1)
        wanted = min(max(affordable, _FEWEST_SAMPLED_ROWS), _MOST_SAMPLED_ROWS)
        if len(self.table) <= wanted:
            return self.table
        chosen = sample_mask(hash_row_ids(self.table.row_ids), wanted, len(self.table))
        return self.table.take(np.flatnonzero(chosen))


def is_config(path: str) -> bool:
    return PurePath(path).suffix.lower() in (".yaml", ".yml")

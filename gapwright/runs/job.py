"""A config together with how it was called."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Self

from gapwright.config import Config, load_config
from gapwright.config.catalog import Catalog
from gapwright.config.loader import AnyPath
from gapwright.config.params import built_in_times
from gapwright.engines import Engine, MemoryEngine
from gapwright.errors import ConfigError
from gapwright.io import Source
from gapwright.io.format_spec import FORMATS
from gapwright.io.storage import Readers
from gapwright.io.storage.source_files import readers_of
from gapwright.runs.state import StateStore, short_hash
from gapwright.table import Precision


@dataclass(frozen=True)
class Job:
    """A config, with the options of the call that runs it."""

    config: Config
    file: Path
    dry_run: bool = False
    store_model_at: Path | None = None
    """The model's path under `gapwright fit`, which is a dry run that keeps what it learned."""
    usual_source: Source | None = None
    """The configured source where the call names another, since the output may replace neither."""
    accept_drift: bool = False
    overwrite: bool = False
    """Whether a backfill may replace what a later day wrote."""
    looks_at_output: bool = True
    """Whether the output is inspected, as in a dry run too; `fit` and `replay` need none."""
    precision: Mapping[str, Precision] = field(default_factory=dict)
    """What the output's table was found to hold, where it is not looked at again."""
    is_redirected: bool = False
    """Whether the call names another output than the config's."""
    params: Mapping[str, object] = field(default_factory=dict)
    """As the call gives them."""
    catalog: Catalog = field(default_factory=Catalog, compare=False)
    failed_upstream: frozenset[str] = frozenset()
    """The datasets under `after` that were to run earlier in this call, and did not succeed."""

    @classmethod
    def for_fit(
        cls, path: AnyPath, model: Path, params: Mapping[str, object] | None, source: AnyPath | None
    ) -> Self:
        config = load_config(path, params, source)
        if config.imputations:
            raise ConfigError(
                "Each imputation needs a fit of its own, so a config with imputations has no model."
            )
        return cls(
            config.model_copy(update={"model": None}),
            Path(path).absolute(),
            dry_run=True,
            store_model_at=model.absolute(),
            looks_at_output=False,
        )

    @classmethod
    def load(
        cls,
        path: AnyPath,
        params: Mapping[str, object] | None = None,
        source: AnyPath | None = None,
        output: AnyPath | None = None,
        dry_run: bool = False,
        accept_drift: bool = False,
        overwrite: bool = False,
        *,
        catalog: Catalog | None = None,
        due: datetime | None = None,
    ) -> Self:
        if source is not None and output is None and not dry_run:
            raise ConfigError(
                "Cleaning another source would replace the config's own output. "
                "Add --output, or --dry-run."
            )
        catalog = catalog or Catalog([Path(path)], params)
        load = partial(load_config, path, params, catalog=catalog, due=due)
        usual = load().source if source is not None else None
        return cls(
            load(source, output),
            Path(path).absolute(),
            dry_run,
            usual_source=usual,
            accept_drift=accept_drift,
            overwrite=overwrite,
            is_redirected=output is not None,
            params=params or {},
            catalog=catalog,
        )

    def for_same_time(self, file: Path, catalog: Catalog | None = None) -> Self:
        """Another dataset's job for this one's date: of several, the latest due by its time."""
        timing = self.config.timing
        if "run_time" in built_in_times((catalog or self.catalog).outline(file).params):
            other = self.for_times(file, {"run_time": timing.moment.isoformat()}, catalog)
            if other.config.run_date == timing.run_date:
                return other
        return self.for_times(file, {"run_date": timing.run_date}, catalog)

    def for_times(
        self, file: Path, times: Mapping[str, object], catalog: Catalog | None = None
    ) -> Self:
        """Another dataset's job for these times, with what this call sets of its parameters."""
        catalog, overrides = catalog or self.catalog, self.config.resolution.overrides
        names = overrides.keys() & catalog.outline(file).params
        params = {name: overrides[name] for name in names} | {k: str(v) for k, v in times.items()}
        return self.load(file, params, catalog=catalog)

    @property
    def publishes_own_output(self) -> bool:
        """Whether its run counts as the dataset's publication, for those that run after it."""
        return not (self.dry_run or self.is_redirected)

    @property
    def keeps_spelling(self) -> bool:
        if self.config.source.path and self.config.rejects and self.config.rejects.is_table:
            return True  # It stores a file's cells as text.
        names = [] if self.dry_run else [each.file_format for each in self.config.outputs]
        return any(FORMATS.classes[name].keeps_spelling for name in names if name)

    @property
    def folder_name(self) -> str:
        """The dataset's name, changed only if a file system might refuse it."""
        name = self.config.name
        safe = re.sub(r"[^\w .-]+", "-", name).strip(" .-")[:50]
        return name if safe == name else f"{safe}-{short_hash(name)}".lstrip("-")

    @property
    def dataset_folder(self) -> Path:
        return Path(self.config.runs, self.folder_name)

    @property
    def state(self) -> StateStore:
        return StateStore(Path(self.config.runs) / ".state", self.folder_name, self.config.lineage)

    def readers(self, through_folders: bool = True) -> Readers | None:
        """Who may read the source and the model, if the file system can tell."""
        model = [Path(self.config.model)] if self.config.model else []
        return readers_of(self.config.source, model, through_folders)

    def new_engine(self) -> Engine:
        if (dask := self.config.engine) is None:
            return MemoryEngine()
        from gapwright.engines.dask import DaskEngine

        # Only the holder of the lock uses this folder, so what a killed run left can be cleared.
        folder = f"gapwright-scratch-{short_hash(str(self.dataset_folder))}"
        return DaskEngine(dask, f"{str(dask.scratch or self.state.folder).rstrip('/')}/{folder}")

    @property
    def makes_history(self) -> bool:
        return not self.dry_run and self.usual_source is None

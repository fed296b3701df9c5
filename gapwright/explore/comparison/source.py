"""Reading the table to compare methods on."""

from collections.abc import Mapping
from itertools import takewhile
from pathlib import Path

from gapwright.config import load_config
from gapwright.engines import InMemoryTable
from gapwright.io import ColumnParser, Declarations, Source, read_source
from gapwright.methods import RandomStream
from gapwright.pipeline import Pipeline
from gapwright.table import Table


def load_table(path: Path, params: Mapping[str, str]) -> tuple[Table, RandomStream]:
    """Read a data file as it is, or a config's source as its first `impute` would find it.

    The random stream comes from the config's seed and key, or else from seed 0.
    """
    if path.suffix.lower() not in (".yaml", ".yml"):
        source = read_source(Source.parse({"path": str(path)}), ColumnParser(Declarations())).table
        return source, RandomStream((0,))
    config = load_config(path, params)
    source = read_source(config.source, ColumnParser(config.declarations), config.params).table
    before_impute = takewhile(lambda step: not step.imputes, config.steps)
    steps = [step for step in before_impute if not step.only_checks]
    pipeline = Pipeline(
        steps, config.seed, config.key, config.structural_columns, series=config.series
    )
    table = pipeline.start(InMemoryTable(source)).run_steps().collect()
    return table, RandomStream((config.seed,), config.key)

"""The table to compare methods on."""

from collections.abc import Mapping
from itertools import takewhile
from pathlib import Path

from gapwright.config import load_config
from gapwright.errors import ConfigError
from gapwright.io import Declarations, Source, read_source
from gapwright.methods.randomness import RandomStream
from gapwright.steps import Context, Journal
from gapwright.steps.base import unknown_columns
from gapwright.steps.running import run_step
from gapwright.table import Table


def load_subject(path: Path, params: Mapping[str, str]) -> tuple[Table, RandomStream]:
    """A data file as it is, or a config's source as its first `impute` would find it."""
    if path.suffix.lower() not in (".yaml", ".yml"):
        return read_source(Source.parse({"path": str(path)}), Declarations())[0], RandomStream((0,))
    config = load_config(path, params)
    table, random_stream = (
        read_source(config.source, config.declarations, params=config.params)[0],
        RandomStream((config.seed,), config.key),
    )
    before_impute = takewhile(lambda entry: entry.impute is None, config.steps)
    drops = [entry.step for entry in before_impute if entry.check is None]
    if problems := unknown_columns(drops, table.origin):
        raise ConfigError.listing(problems)
    for step in drops:
        table, _ = run_step(
            step, table, Context(random_stream, Journal(), config.structural_columns)
        )
    return table, random_stream

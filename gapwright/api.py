"""The functions `gapwright.run`, `gapwright.read` and `gapwright.profile`."""

from collections.abc import Mapping
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any

from gapwright._utils.garbage_collector import gc_paused

if TYPE_CHECKING:
    import pandas as pd

    from gapwright.explore.profiling import Profile
    from gapwright.runs import RunRecord


def run(
    config: str | PathLike[str],
    params: Mapping[str, object] | None = None,
    *,
    source: str | PathLike[str] | None = None,
    output: str | PathLike[str] | None = None,
    dry_run: bool = False,
    accept_drift: bool = False,
    overwrite: bool = False,
) -> "RunRecord":
    """Clean a dataset through Prefect, as `gapwright run` does.

    Args:
        config: The path of a YAML config.
        params: Values for the config's `params`, and for `run_date` or `run_time`.
        source: A file to clean instead of the configured source. Needs `output` or `dry_run`.
        output: A file to publish to instead of the configured output. No rejects are published.
        dry_run: Do everything but publish.
        accept_drift: Take this run's source as the new baseline for drift checks.
        overwrite: Let a backfill replace what a later run wrote.

    Returns:
        The run's record, with the fields of `run.json`.

    Raises:
        ConfigError: The config or an argument is wrong.
        DataError: The data was refused or failed a check, or `after` holds the run back.
        ResourceError: A disk, a database or the Prefect server failed.
    """
    from gapwright.flows import start_server

    start_server()  # First, so that it starts while the libraries below load.

    with gc_paused():
        from gapwright.flows import run_through_prefect
        from gapwright.runs import Job, Run

    dataset_run = Run(Job.load(config, params, source, output, dry_run, accept_drift, overwrite))
    run_through_prefect(dataset_run)
    return dataset_run.record


def read(
    path: str | PathLike[str],
    columns: Mapping[str, Mapping[str, Any]] | None = None,
    params: Mapping[str, object] | None = None,
    **options: Any,
) -> "pd.DataFrame":
    """Read a file or a database as a run would, with the same types and the same missing cells.

    Args:
        path: A file or, with the option `table` or `query`, a database's URL.
        columns: Declarations by column name, as under `columns` in a config.
        params: Values to bind in `query`.
        **options: The other keys of a config's `source`, such as `sep` or `missing`.

    Returns:
        The table as a DataFrame.

    Raises:
        ConfigError: There is no such file, or an option or a declaration is wrong.
        DataError: The data is malformed or ambiguous, or does not fit `columns`.
        ResourceError: The disk, the object store or the database failed.

    >>> from gapwright._utils.examples import examples_root
    >>> read(examples_root() / "data" / "penguins.csv")["body_mass_g"].head(4).tolist()
    [3750, 3800, 3250, <NA>]
    """
    from gapwright.engines import InMemoryTable
    from gapwright.io import ColumnParser, Declarations, Source, read_source
    from gapwright.io.frames import table_to_frame
    from gapwright.steps.reading_changes import record_reading

    key = "url" if options.keys() & {"table", "query"} else "path"
    source = Source.parse({key: fspath(path), **options})
    declarations = Declarations.parse({"columns": columns or {}, "missing": source.missing})
    bound = {name: str(value) for name, value in (params or {}).items()}
    table = read_source(source, ColumnParser(declarations), bound).table
    record_reading(InMemoryTable(table), (), [])  # It holds `unreadable` to its limit.
    return table_to_frame(table)


def profile(
    data: "str | PathLike[str] | pd.DataFrame",
    params: Mapping[str, object] | None = None,
    **options: Any,
) -> "Profile":
    """Find what is missing from a table, and whether the gaps look random.

    Args:
        data: A file, a YAML config (for its source) or a DataFrame.
        params: Values for a config's `params`.
        **options: The other keys of a config's `source`, such as `sep`. A DataFrame takes
            only `missing`.

    Returns:
        The profile, which a notebook shows as a page.

    Raises:
        ConfigError: There is no such file, or the config or an option is wrong.
        DataError: The data is malformed or ambiguous.
        ResourceError: The disk, the object store or the database failed.

    >>> from gapwright._utils.examples import examples_root
    >>> profile(examples_root() / "data" / "penguins.csv").columns["sex"].missing
    11
    """
    import pandas as pd

    from gapwright.explore.profiling import Dataset, Profile

    if isinstance(data, pd.DataFrame):
        return Profile.of(Dataset.of_frame(data, options))
    return Profile.of(Dataset.of_file(fspath(data), options, params))

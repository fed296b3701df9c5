"""`gapwright.run`, `gapwright.read` and `gapwright.profile`."""

from collections.abc import Mapping
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any

from gapwright._utils.startup import collector_paused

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
) -> "RunRecord":
    """Clean a dataset through Prefect and return the run's record.

    `source` and `output` replace the configured paths. A dry run does all but publish.
    `accept_drift` takes this run's source as the new normal.
    A failure raises a `GapwrightError` whose message names the cause and the fix.
    """
    from gapwright.flows import start_server

    start_server()  # First, so that it starts while the libraries below load.

    with collector_paused():
        from gapwright.flows import run_through_prefect
        from gapwright.runs import Job, Run

    attempt = Run(Job.load(config, params, source, output, dry_run, accept_drift))
    run_through_prefect(attempt)
    return attempt.record


def read(
    path: str | PathLike[str],
    columns: Mapping[str, Mapping[str, Any]] | None = None,
    params: Mapping[str, object] | None = None,
    **options: Any,
) -> "pd.DataFrame":
    """Read a file as a run would, with the same types and the same missing cells.

    `columns` is as in a config, and `options` are the other keys of `source`, such as `sep`.
    With `table` or `query`, `path` is a database's URL, and `params` are bound in the query.

    >>> from gapwright._utils.examples import examples_root
    >>> read(examples_root() / "data" / "penguins.csv")["body_mass_g"].head(4).tolist()
    [3750, 3800, 3250, <NA>]
    """
    from gapwright.io import Declarations, Source, read_source
    from gapwright.io.frames import table_to_frame

    source = Source.parse(
        {"url" if options.keys() & {"table", "query"} else "path": fspath(path), **options}
    )
    declarations = Declarations.parse({"columns": columns or {}, "missing": source.missing})
    return table_to_frame(
        read_source(
            source,
            declarations,
            params={name: str(value) for name, value in (params or {}).items()},
        )[0]
    )


def profile(
    data: "str | PathLike[str] | pd.DataFrame",
    params: Mapping[str, object] | None = None,
    **options: Any,
) -> "Profile":
    """Find what is missing from a file, a config's source or a DataFrame.

    `options` are the other keys of `source`, such as `sep`; a DataFrame takes `missing`. `params`
    are a config's. A notebook shows the result as a page.

    >>> from gapwright._utils.examples import examples_root
    >>> profile(examples_root() / "data" / "penguins.csv").columns["sex"].missing
    11
    """
    import pandas as pd

    from gapwright.explore.profiling import Profile, Reading

    if isinstance(data, pd.DataFrame):
        return Profile.of(Reading.of_frame(data, options))
    return Profile.of(Reading.of_file(fspath(data), options, params))

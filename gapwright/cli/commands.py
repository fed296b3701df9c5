"""The commands and their options. Each imports what it needs, so that `--help` is quick."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from gapwright.cli.terminal import Terminal, short_path
from gapwright.errors import ConfigError

app = typer.Typer(
    help="Clean missing data on a schedule: one YAML file becomes a validated Prefect flow.",
    epilog="Exit status: 0 success, 1 the data was refused or failed a check, "
    "2 the config or call is wrong, 3 the environment failed.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Configs = Annotated[
    list[Path], typer.Argument(metavar="CONFIG...", help="YAML files, or folders of them.")
]
OneConfig = Annotated[Path, typer.Argument(metavar="CONFIG", help="A YAML file.")]
Params = Annotated[
    list[str] | None,
    typer.Option(
        "--param", metavar="NAME=VALUE", help="Set a parameter, run_date or run_time. Repeatable."
    ),
]
NoPrefect = Annotated[
    bool, typer.Option("--no-prefect", help="Run the same stages without the orchestrator.")
]
SourceKeys = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="A key of source, such as footer=1. Repeatable."
    ),
]
TableOrConfig = typer.Argument(metavar="FILE_OR_CONFIG", help="A table, or a YAML file.")
RecordsAsJson = Annotated[
    bool, typer.Option("--json", help="Print each run's record as one line of JSON.")
]
Verbose = Annotated[bool, typer.Option("--verbose", help="Show tracebacks and Prefect's log.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"gapwright {version('gapwright')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Take the options that come before a command, and make sure that HOME is known."""
    try:
        Path.home()
    except RuntimeError:  # As for a container's bare user id. GX and Prefect would fail to load.
        os.environ["HOME"] = "/nonexistent"


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("gapwright-demo"),
    no_prefect: NoPrefect = False,
    verbose: Verbose = False,
) -> None:
    """Copy the bundled examples to DIR, and clean the Palmer penguins."""
    from gapwright._utils.examples import copy_examples
    from gapwright.cli.batch import run_configs

    config = folder / "configs" / "penguins.yaml"
    with _command_terminal(verbose) as terminal:
        copy_examples(folder)
        run_configs([config], terminal, use_prefect=not no_prefect)
        if not terminal.exit_status:
            terminal.say(f"Next, edit that config and run it again:\n  gapwright run {config}")


@app.command()
def profile(
    file: Annotated[str, TableOrConfig],
    html: Annotated[Path | None, typer.Option(help="Also draw it, as this page.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print it all as JSON.")] = False,
    source_keys: SourceKeys = None,
    param: Params = None,
    verbose: Verbose = False,
) -> None:
    """Show what is missing from a table, and whether the gaps look random."""
    from gapwright.cli.exploring import show_profile

    with _command_terminal(verbose, as_json) as terminal:
        show_profile(file, source_keys or (), _parse_params(param), html, terminal)


@app.command()
def init(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A table.")],
    config: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="CONFIG", help="By default, named after FILE."),
    ] = None,
    source_keys: SourceKeys = None,
    verbose: Verbose = False,
) -> None:
    """Draft a commented config that runs as it is."""
    from gapwright.cli.exploring import draft_config

    with _command_terminal(verbose) as terminal:
        draft_config(file, source_keys or (), config, terminal)


@app.command()
def run(
    configs: Configs,
    param: Params = None,
    source: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="Clean this file instead. Needs --output or --dry-run."),
    ] = None,
    output: Annotated[
        str | None, typer.Option(metavar="PATH", help="Publish to this file instead.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Do all but publish.")] = False,
    accept_drift: Annotated[
        bool, typer.Option("--accept-drift", help="Take today's source as the new normal.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Let a backfill replace what a later run wrote.")
    ] = False,
    as_json: RecordsAsJson = False,
    no_prefect: NoPrefect = False,
    verbose: Verbose = False,
) -> None:
    """Load, clean, validate and publish each dataset."""
    from gapwright.cli.batch import run_configs

    with _command_terminal(verbose, as_json) as terminal:
        options = {"source": source, "output": output, "params": _parse_params(param)}
        flags = {"dry_run": dry_run, "accept_drift": accept_drift, "overwrite": overwrite}
        run_configs(configs, terminal, not no_prefect, **options, **flags)


@app.command()
def serve(
    configs: Configs,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="For the local server, if one is started.")
    ] = 4200,
    verbose: Verbose = False,
) -> None:
    """Run each config on its schedule, and show the runs in the Prefect UI."""
    from gapwright.cli.scheduling import serve_configs

    with _command_terminal(verbose) as terminal:
        serve_configs(configs, port, terminal)


@app.command()
def deploy(
    configs: Configs,
    pool: Annotated[str, typer.Option(metavar="NAME", help="A Prefect work pool.")],
    verbose: Verbose = False,
) -> None:
    """Schedule each config on your own Prefect server, for its workers to run."""
    from gapwright.cli.scheduling import deploy_configs

    with _command_terminal(verbose) as terminal:
        deploy_configs(configs, pool, terminal)


@app.command()
def runs(
    config: OneConfig,
    param: Params = None,
    last: Annotated[int, typer.Option(min=1, help="How many runs to list.")] = 20,
    as_json: RecordsAsJson = False,
    verbose: Verbose = False,
) -> None:
    """List a dataset's runs, newest first."""
    from gapwright.cli.records import list_runs

    with _command_terminal(verbose, as_json) as terminal:
        list_runs(config, _parse_params(param), last, terminal)


@app.command()
def replay(
    folder: Annotated[Path, typer.Argument(metavar="RUN_DIR", help="A run's folder.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
    verbose: Verbose = False,
) -> None:
    """Repeat a past run without publishing, and say whether its output is the same."""
    from gapwright.cli.records import replay_run

    with _command_terminal(verbose, as_json) as terminal:
        replay_run(folder, terminal)


@app.command()
def fit(
    config: OneConfig,
    model: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The file to store.")
    ],
    param: Params = None,
    source: Annotated[
        str | None, typer.Option(metavar="PATH", help="Learn from this file instead.")
    ] = None,
    verbose: Verbose = False,
) -> None:
    """Learn every step for all the columns that a rule covers, and store that as a model."""
    from gapwright.config.paths import refuse_url
    from gapwright.report.run_report import write_report
    from gapwright.runs import Job, Run, execute

    with _command_terminal(verbose) as terminal:
        refuse_url(model, "--output")
        run = Run(Job.for_fit(config, model, _parse_params(param), source), terminal.progress)
        with terminal.reporting_run(run.record):
            execute(run, write_report)


@app.command()
def compare(
    path: Annotated[Path, TableOrConfig],
    param: Params = None,
    rows: Annotated[
        int, typer.Option(min=10, help="Sample a larger table down to this many rows.")
    ] = 2000,
    show_all: Annotated[
        bool, typer.Option("--all", help="Show every method for every column.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print every score as JSON.")] = False,
    verbose: Verbose = False,
) -> None:
    """Hide observed cells, and rank the methods for each column by how well they restore them."""
    from gapwright.cli.comparing import compare_methods

    with _command_terminal(verbose, as_json) as terminal:
        compare_methods(path, _parse_params(param), rows, show_all, terminal)


@app.command()
def lint(configs: Configs, param: Params = None, verbose: Verbose = False) -> None:
    """Check configs without reading any data."""
    from gapwright.cli.batch import load_jobs
    from gapwright.runs import refuse_clashes

    with _command_terminal(verbose) as terminal:
        jobs = load_jobs(configs, terminal, params=_parse_params(param))
        refuse_clashes([job.config for job in jobs])
        for job in jobs:
            terminal.say(f"{short_path(job.file)} is valid.")


@app.command()
def schema() -> None:
    """Print the config's JSON Schema, for editors."""
    from gapwright.config import json_schema

    typer.echo(json.dumps(json_schema(), indent=2))


@contextmanager
def _command_terminal(verbose: bool, as_json: bool = False) -> Iterator[Terminal]:
    """Yield a command's terminal, show any error that escapes, and exit with its status."""
    terminal = Terminal(verbose, as_json)
    with terminal.reporting_errors():
        yield terminal
    raise typer.Exit(terminal.exit_status)


def _parse_params(pairs: list[str] | None) -> dict[str, str]:
    for pair in pairs or ():
        if "=" not in pair:
            raise ConfigError(f"--param takes NAME=VALUE, but got '{pair}'.")
    return dict(pair.split("=", 1) for pair in pairs or ())

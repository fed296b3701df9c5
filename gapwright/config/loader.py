"""Loading a config for one call, with its parameters substituted and its paths made absolute."""

import json
from collections.abc import Mapping
from contextlib import suppress
from os import PathLike, fspath
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from gapwright._utils.settings import Section, Text
from gapwright.config.config import Config
from gapwright.config.consistency import with_shared_settings
from gapwright.config.engine import Dask
from gapwright.config.inheritance import read_extended
from gapwright.config.multiple_imputation import prepare_multiple_imputation
from gapwright.config.notify import Notify
from gapwright.config.params import Substitution, resolve_params
from gapwright.config.paths import explaining_bad_path, is_url
from gapwright.config.schedule import Schedule
from gapwright.errors import ConfigError, Problem
from gapwright.io.locations import Output, anchor, format_of

AnyPath = str | PathLike[str]


def load_config(
    path: AnyPath,
    params: Mapping[str, object] | None = None,
    source: AnyPath | None = None,
    output: AnyPath | None = None,
) -> Config:
    """Load and validate a config file, without reading any data.

    Args:
        path: The YAML file.
        params: Values for the config's `params`, and for `run_date`.
        source: A path that replaces the source's, relative to the working directory.
        output: The same, for the output.

    Returns:
        The config, with absolute paths.

    Raises:
        ConfigError: The file cannot be read or is invalid. It lists every problem found.
    """
    file, given = Path(path), params or {}
    data, problems = read_extended(file)
    values, param_problems = resolve_params(_defaults(data), given, _schedule_zone(data, given))
    substitution = Substitution(values)
    lineage = _lineage(data, given)
    declared = data.pop("params", {})
    data = substitution.apply(data)
    data.setdefault("name", file.stem)
    data["params"] = declared | values if isinstance(declared, dict) else declared
    for key, override in (("source", source), ("output", output)):
        if override is not None:
            if is_url(override) and "://" not in fspath(override):
                raise ConfigError(f"The {key} is a URL that has lost a slash. Give it as a string.")
            with explaining_bad_path(Text(fspath(override))):
                data[key] = _with_path(data.get(key), anchor(fspath(override), Path.cwd()))

    problems += param_problems + substitution.problems
    try:
        config = Config.parse(data)
    except ConfigError as invalid:
        raise ConfigError.listing([*problems, *invalid.problems]) from None
    if problems:
        raise ConfigError.listing(problems)
    config = with_shared_settings(config)
    if config.engine:
        _check_dask_support(config)
    if config.imputations:
        config = prepare_multiple_imputation(config)
    return _with_absolute_paths(config.with_lineage(lineage), file)


def _with_absolute_paths(config: Config, file: Path) -> Config:
    def folder_of(path: Text) -> Path:
        """Return the folder of the file that states a path, to which the path is relative."""
        return Path(path.place.file if path.place else file).absolute().parent

    def anchored(path: Text) -> Text:
        with explaining_bad_path(path):
            return Text.at(anchor(path, folder_of(path)), path.place)

    def anchored_output(output: Output) -> Output:
        with explaining_bad_path(output.address):
            output = output.relative_to(folder_of(output.address))
            _ = output.identity  # It follows links, which may go round in a circle.
        return output

    source, engine = config.source, config.engine
    with explaining_bad_path(source.address):
        source = source.relative_to(folder_of(source.address))
    output = anchored_output(config.output)
    rejects = config.rejects and anchored_output(config.rejects)
    with explaining_bad_path(config.runs):
        runs = Text(Path(anchored(config.runs)).resolve())
    if engine and engine.scratch:
        engine = engine.model_copy(update={"scratch": anchored(engine.scratch)})
    model = config.model and anchored(config.model)
    places = {"source": source, "output": output, "rejects": rejects, "model": model, "runs": runs}
    return config.model_copy(update={**places, "engine": engine})


def _check_dask_support(config: Config) -> None:
    problems = [
        problem
        for location in (config.source, config.output)
        for problem in Dask.format_problems(
            location, location.format or format_of(location.address)
        )
    ]
    if config.imputations:
        text = "Dask does not make imputations. Remove them, or use engine: memory."
        problems.append(Problem(text, config.place))
    if problems:
        raise ConfigError.listing(problems)


def declared_params(path: AnyPath) -> dict[str, Text]:
    """Read the parameters' defaults as they are written, with `${run_date}` still in them."""
    return _defaults(read_extended(Path(path))[0])


def load_notify(path: AnyPath) -> Notify | None:
    """Load only `notify`, so that a fault elsewhere in the config can be announced too."""
    data, _ = read_extended(Path(path))
    values, _ = resolve_params(_defaults(data), {}, None)
    return Notify.parse(Substitution(values).apply(data["notify"])) if "notify" in data else None


def _defaults(data: Section) -> dict[str, Text]:
    """Return the well-formed defaults of `params`. Validation reports the others."""
    params = data.get("params")
    items = params.items() if isinstance(params, dict) else ()
    return {name: value for name, value in items if isinstance(value, Text)}


def _lineage(data: Section, given: Mapping[str, object]) -> str:
    """Compute `Config.lineage` from the source as written and the parameters, the date aside."""
    values = _defaults(data) | {name: str(value) for name, value in given.items()}
    values.pop("run_date", None)
    source = data.get("source")
    options = source if isinstance(source, dict) else {"path": source}
    place = [options.get(key) for key in ("path", "sheet", "url", "table", "query")]
    return json.dumps([place, values], sort_keys=True)


def _schedule_zone(data: Section, given: Mapping[str, object]) -> ZoneInfo | None:
    """Find the schedule's time zone, which decides today's date.

    The schedule may use parameters too, so they are first resolved without it.
    """
    with suppress(ConfigError):
        if "schedule" in data:
            values, _ = resolve_params(_defaults(data), given, None)
            return Schedule.parse(Substitution(values).apply(data["schedule"])).zone
    return None


def _with_path(location: Any, path: str) -> Any:
    """Replace a location's path. Its options stay, but a new extension decides the format."""
    options = dict(location) if isinstance(location, dict) else {}
    if "url" in options:
        options = {key: value for key, value in options.items() if key == "missing"}
    if Path(path).suffix != Path(str(options.get("path", ""))).suffix:
        options.pop("format", None)
        options.pop("parts", None)
    return options | {"path": path}

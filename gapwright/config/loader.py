"""Loading a config for one call, with its parameters substituted and its paths made absolute."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from gapwright._utils.settings import Section, Text, find_all
from gapwright.config.catalog import Catalog
from gapwright.config.config import Config, Resolution
from gapwright.config.consistency import with_shared_settings
from gapwright.config.dated_outputs import dated_outputs, overwriting_problems
from gapwright.config.engine import Dask
from gapwright.config.inheritance import read_extended
from gapwright.config.multiple_imputation import prepare_multiple_imputation
from gapwright.config.notify import Notify
from gapwright.config.outline import Outline
from gapwright.config.params import (
    Substitution,
    built_in_times,
    checked_overrides,
    defaults_of,
    times_used,
)
from gapwright.config.paths import explaining_bad_path, is_url
from gapwright.config.times import parse_date_or_time
from gapwright.config.timing import Clock, Timing
from gapwright.errors import ConfigError, Problem
from gapwright.io.locations import Output, anchor, format_of

AnyPath = str | PathLike[str]

_KEYS_OF_A_FORMAT = ("format", "parts", "replace", "order_by", "partition_by")
_ANY_TIME = datetime(2000, 1, 1, tzinfo=UTC)


def load_config(
    path: AnyPath,
    params: Mapping[str, object] | None = None,
    source: AnyPath | None = None,
    output: AnyPath | None = None,
    *,
    catalog: Catalog | None = None,
    due: datetime | None = None,
) -> Config:
    """Load and validate a config file, without reading any data.

    Args:
        path: The YAML file.
        params: Values for the config's `params`, and for `run_date` or `run_time`.
        source: A path that replaces the source's, relative to the working directory.
        output: The same, for the output. The config then has no `rejects`.
        catalog: Where `after` finds its datasets; by default, in the config's folder.
        due: When a scheduler had the run due, in the scheduler's zone; by default, now.

    Returns:
        The config, with absolute paths.

    Raises:
        ConfigError: The file cannot be read or is invalid. It lists every problem found.
    """
    file = Path(path)
    data, problems = read_extended(file)
    defaults = defaults_of(data)
    given = checked_overrides(params or {}, defaults)
    outline, catalog = Outline.of(data, file, given), catalog or Catalog([file], given)
    timing, upstream, schedule = Timing.provisional(), {}, None
    try:
        upstream = catalog.upstream_of(outline)
        if outline.schedule or "schedule" not in data:  # Else validation says what is wrong.
            clock = _clock(data, [outline, *catalog.ancestors(outline)], due)
            timing, schedule = clock.timing(_given_times(defaults, given)), clock.schedule
    except ConfigError as error:
        problems += error.problems or [Problem(error.message)]
    substitution = Substitution(defaults, given, timing)
    values = substitution.values()
    lineage = _lineage(data, given)
    overrides = {name: given[name] for name in defaults if name in given and name != "run_date"}
    usual = Substitution(defaults, {}, timing).values()
    resolution = Resolution(
        timing,
        values,
        overrides,
        upstream,
        fspath(output) if output else _output_pattern(data, given),
        dated_outputs(data) if output is None else frozenset(),
        _reads_window(data),
        {name: value for name, value in overrides.items() if value != usual.get(name)},
    )
    as_written = Section.like(data, data)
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

    problems += substitution.problems
    try:
        config = Config.parse(data)
    except ConfigError as invalid:
        raise ConfigError.listing([*problems, *invalid.problems]) from None
    if problems:
        raise ConfigError.listing(problems)
    config = with_shared_settings(config.with_lineage(lineage).with_resolution(resolution))
    if output is None and (problems := list(overwriting_problems(config, as_written, schedule))):
        raise ConfigError.listing(problems)
    if config.engine:
        _check_dask_support(config)
    if config.imputations:
        config = prepare_multiple_imputation(config)
    config = _with_absolute_paths(config, file)
    return _with_times_in_utc(config if output is None else _without_rejects(config))


def _clock(data: Section, outlines: Sequence[Outline], due: datetime | None) -> Clock:
    """Build a config's clock. Without a schedule, it takes that of its nearest upstream."""
    used = times_used(data, data)
    scheduled = next((each for each in outlines if each.schedule), outlines[0])
    outputs = [data.get("output"), data.get("rejects")]
    can_span_ticks = _reads_window(data) and not times_used(outputs, data)
    return Clock(scheduled.schedule, used, bool(used) or scheduled.uses_time, can_span_ticks, due)


def _reads_window(data: Section) -> bool:
    source = data.get("source")
    path = source.get("path") if isinstance(source, dict) else source
    return "previous_time" in times_used(data, data) and not times_used(path, data)


def _given_times(defaults: Mapping[str, Text], given: Mapping[str, str]) -> dict[str, str]:
    """Return the built-in dates and times that the call sets, or else the config."""
    times = {name: given[name] for name in ("run_date", *built_in_times(defaults)) if name in given}
    if "run_date" in defaults and "run_time" not in times:
        times.setdefault("run_date", defaults["run_date"])
    return times


def _output_pattern(data: Section, given: Mapping[str, str]) -> str:
    timing = Timing(_ANY_TIME.date(), _ANY_TIME, UTC, _ANY_TIME, _ANY_TIME)
    output = Substitution(defaults_of(data), given, timing).apply(data.get("output"))
    place = (
        [output.get(key) for key in ("path", "url", "table")]
        if isinstance(output, dict)
        else output
    )
    return " ".join(find_all(Text, place))


def _without_rejects(config: Config) -> Config:
    """Leave the rejects alone, since they belong with the output that the call has set aside."""
    rejects, output = config.rejects, config.output
    if rejects and (rejects.identity == output.identity or rejects.path == output.path):
        raise ConfigError("--output names the config's rejects. Choose another.")
    return config.model_copy(update={"rejects": None})


def _with_times_in_utc(config: Config) -> Config:
    """Spell the parameters that are times as the source's database compares them.

    SQLite compares text, so it gets the spelling of its own `datetime()`, which has no zone.
    """
    if config.run_time is None or not config.source.query:
        return config
    zone, params = "+00:00", dict(config.params)
    with suppress(ConfigError):  # Reading will say what is wrong with the URL.
        zone = "" if config.source.sqlite_file else zone
    for name, text in params.items():
        time = parse_date_or_time(text)
        if isinstance(time, datetime) and time.tzinfo and time.isoformat() == text:
            with suppress(OverflowError):
                params[name] = Text(f"{time.astimezone(UTC).replace(tzinfo=None)}{zone}")
    return config.model_copy(update={"params": params})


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
    return defaults_of(read_extended(Path(path))[0])


def load_notify(path: AnyPath) -> Notify | None:
    """Load only `notify`, so that a fault elsewhere in the config can be announced too."""
    data, _ = read_extended(Path(path))
    substitution = Substitution(defaults_of(data), {}, Timing.provisional())
    return Notify.parse(substitution.apply(data["notify"])) if "notify" in data else None


def _lineage(data: Section, given: Mapping[str, str]) -> str:
    """Compute `Config.lineage` from the source as written and the parameters, the date aside."""
    values = {name: given.get(name, default) for name, default in defaults_of(data).items()}
    values.pop("run_date", None)
    source = data.get("source")
    options = source if isinstance(source, dict) else {"path": source}
    place = [options.get(key) for key in ("path", "sheet", "url", "table", "query")]
    return json.dumps([place, values], sort_keys=True)


def _with_path(location: Any, path: str) -> Any:
    """Replace a location's path. Its options stay, but a new extension decides the format."""
    options = dict(location) if isinstance(location, dict) else {}
    if "url" in options:
        options = {key: value for key, value in options.items() if key == "missing"}
    if Path(path).suffix != Path(str(options.get("path", ""))).suffix:
        options = {key: value for key, value in options.items() if key not in _KEYS_OF_A_FORMAT}
    return options | {"path": path}

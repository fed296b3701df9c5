"""Reading a config for one call: with its parameters put in, and its paths anchored."""

import json
from collections.abc import Mapping
from contextlib import suppress
from os import PathLike, fspath
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from gapwright.config.document import read_document
from gapwright.config.imputations import ready_for_imputations
from gapwright.config.model import Config
from gapwright.config.params import Substitution, resolve_params
from gapwright.config.schedule import Schedule
from gapwright.errors import ConfigError
from gapwright.io.locations import anchor
from gapwright.settings import Section, Text

AnyPath = str | PathLike[str]


def load_config(
    path: AnyPath,
    params: Mapping[str, object] | None = None,
    source: AnyPath | None = None,
    output: AnyPath | None = None,
) -> Config:
    """Validate a config file without reading any data.

    `source` and `output` replace the configured paths, and are relative to the working directory.
    """
    file = Path(path)
    data, problems = read_document(file)
    if not isinstance(data, Section):
        raise ConfigError(
            f"{file} is not a config. Expected keys such as source, steps and output."
        )

    values, param_problems = resolve_params(_defaults(data), params or {}, _zone(data))
    substitution = Substitution(values)
    lineage = _lineage(data, params or {})
    declared = data.pop("params", {})
    data = substitution.apply(data)
    data.setdefault("name", file.stem)
    data["params"] = declared | values if isinstance(declared, dict) else declared
    for key, override in (("source", source), ("output", output)):
        if override is not None:
            data[key] = _with_path(data.get(key), anchor(fspath(override), Path.cwd()))

    problems += param_problems + substitution.problems
    try:
        config = Config.parse(data)
    except ConfigError as invalid:
        raise ConfigError.listing([*problems, *invalid.problems]) from None
    if problems:
        raise ConfigError.listing(problems)
    if config.imputations:
        config = ready_for_imputations(config)
    folder = file.absolute().parent
    return config.with_lineage(lineage).model_copy(
        update={
            "source": config.source.relative_to(folder),
            "output": config.output.relative_to(folder),
            "model": config.model and Text.at(anchor(config.model, folder), config.model.place),
            "runs": str(Path(anchor(config.runs, folder)).resolve()),
        }
    )


def _defaults(data: Section) -> dict[str, Text]:
    """The well-formed defaults; validation reports the others."""
    params = data.get("params")
    items = params.items() if isinstance(params, dict) else ()
    return {name: value for name, value in items if isinstance(value, Text)}


def _lineage(data: Section, given: Mapping[str, object]) -> str:
    values = _defaults(data) | {name: str(value) for name, value in given.items()}
    values.pop("run_date", None)
    source = data.get("source")
    options = source if isinstance(source, dict) else {"path": source}
    place = [options.get(key) for key in ("path", "sheet", "url", "table", "query")]
    return json.dumps([place, values], sort_keys=True)


def _zone(data: Section) -> ZoneInfo | None:
    with suppress(ConfigError):
        return Schedule.parse(data["schedule"]).zone if "schedule" in data else None
    return None


def _with_path(location: Any, path: str) -> Any:
    """Keep the options of the configured file, but let a new extension decide the format."""
    options = dict(location) if isinstance(location, dict) else {}
    if "url" in options:
        options = {key: value for key, value in options.items() if key == "missing"}
    if Path(path).suffix != Path(str(options.get("path", ""))).suffix:
        options.pop("format", None)
    return options | {"path": path}

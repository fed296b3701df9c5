"""Writing a drafted config and the JSON Schema beside it, without overwriting a file."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

from gapwright._utils import limits
from gapwright.config import json_schema
from gapwright.errors import ConfigError, explaining_os_errors
from gapwright.explore.drafting.draft import SCHEMA_FILE, Draft
from gapwright.explore.profiling.dataset import Dataset, is_config
from gapwright.io.locations import anchor, format_of, suffix_of


def default_config(source: str) -> Path:
    """Name a config after its source, in the working directory.

    >>> [str(default_config(each)) for each in ("data/a.b.csv.gz", "sales/*.csv", "sales/")]
    ['a.b.yaml', 'sales.yaml', 'sales.yaml']
    """
    path = PurePath(source.removesuffix(".gz"))
    stems = (re.sub(r"[*?$]", "", each).strip("._- ") for each in (path.stem, path.parent.name))
    return Path(f"{next(filter(None, stems), 'dataset')}.yaml")


def write_draft(source: str, options: Mapping[str, Any], config: Path) -> Draft:
    """Read a table, draft a config for it, and write that to `config`.

    Args:
        source: The table's path or URL.
        options: The other keys of a config's `source`.
        config: The file to create.

    Returns:
        The draft that was written.

    Raises:
        ConfigError: A path is wrong, `config` exists, or the draft is too large for a config.
        DataError: The table is malformed.
        ResourceError: A file could not be read or written.
    """
    if is_config(source):
        raise ConfigError(f"{source} is a config already. Give init a table, such as a CSV file.")
    if not is_config(str(config)):
        raise ConfigError(f"A config's name ends in .yaml, and {config} does not. Choose another.")
    if os.path.lexists(config):
        raise ConfigError(f"{config} exists, and init overwrites nothing. Name another with -o.")
    output = f"out/{config.stem}_clean{_output_suffix(source, options)}"
    path = _relative_path(config.parent, source)
    draft = Draft(Dataset.of_file(source, options), {"path": path, **options}, output)
    content = draft.text().encode()
    if len(content) > limits.CONFIG_BYTES:
        raise ConfigError(
            f"Spelling out {len(draft.dataset.table.columns):,} columns takes more than the "
            f"{limits.megabytes(limits.CONFIG_BYTES)} that a config may have. Write one with "
            'patterns instead, such as `"*": median`.'
        )
    with explaining_os_errors(f"write {config}"):
        config.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            _write_new(config.with_name(SCHEMA_FILE), json.dumps(json_schema(), indent=2).encode())
        _write_new(config, content)
    return draft


def _write_new(path: Path, content: bytes) -> None:
    with path.open("xb") as file:
        file.write(content)


def _relative_path(folder: Path, source: str) -> str:
    """Make a relative source relative to `folder`, so that the project can be moved."""
    if "://" in source or source.startswith(("~", "${env:")) or Path(source).is_absolute():
        return source
    return Path(os.path.relpath(anchor(source, Path.cwd()), folder.resolve())).as_posix()


def _output_suffix(source: str, options: Mapping[str, Any]) -> str:
    """Choose the suffix of the source's own format, or else of Parquet."""
    named = format_of(source)
    wanted = options.get("format", named)
    wanted = "parquet" if wanted in (None, "delta") else wanted
    return suffix_of(source) if wanted == named == "csv" else f".{wanted}"

"""Which configs a command line means."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gapwright.config.extending import base_of, read_section
from gapwright.errors import ConfigError


def find_configs(paths: Sequence[Path]) -> list[Path]:
    """Each file, and the YAML files directly in each folder, but for those that are only bases."""
    files = [file for path in paths for file in _files_at(path)]
    bases, whole = set(), set()
    for file in files if len(files) > 1 else ():
        with suppress(ConfigError):  # Loading it will say what is wrong.
            data, _ = read_section(file)
            if base := base_of(data, file):
                bases.add(base.resolve())
            if base or data.keys() >= {"source", "steps", "output"}:
                whole.add(file)
    return [file for file in files if file in whole or file.resolve() not in bases]


def _files_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in sorted(path.iterdir())
        if file.suffix.lower() in (".yaml", ".yml") and not file.name.startswith((".", "_"))
    ]
    if not files:
        raise ConfigError(f"{path} holds no .yaml file. Name a config, or a folder of them.")
    return files

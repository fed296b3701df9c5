"""Finding the configs that the files and folders of a command line stand for."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from os.path import isdir, realpath
from pathlib import Path

from gapwright._utils.phrases import listed
from gapwright.config.document import read_document
from gapwright.config.inheritance import base_of
from gapwright.errors import ConfigError

_MAX_DEPTH = 3
"""How far down to look for configs that are left out. Deeper, it could walk a data lake."""


def find_configs(paths: Sequence[Path]) -> list[Path]:
    """List each file, and the YAML files directly in each folder, except mere bases."""
    files = [file for path in paths for file in _files_at(path)]
    bases, runnable = set(), set()
    for file in files if len(files) > 1 else ():
        with suppress(ConfigError):  # Loading it will say what is wrong.
            data, _ = read_document(file)
            if base := base_of(data, file):
                bases.add(realpath(base))
            if base or data.keys() >= {"source", "steps", "output"}:
                runnable.add(file)
    return [file for file in files if file in runnable or realpath(file) not in bases]


def unsearched_folders_note(paths: Sequence[Path], found: Sequence[Path]) -> str | None:
    """Write a note on the subfolders whose configs are not among those `found`, if any."""
    below = [file for path in paths for file in _files_below(path, _MAX_DEPTH)]
    used = {realpath(file) for file in found}
    configs = []
    for file in (*found, *below) if below else ():
        with suppress(ConfigError):
            data, _ = read_document(file)
            if base := base_of(data, file):
                used.add(realpath(base))
            if base or data.keys() & {"source", "steps"}:
                configs.append(file)
    folders = list({str(each.parent): None for each in configs if realpath(each) not in used})
    fix = f"To include the configs in {listed(folders)}, name them too."
    return f"Subfolders are not searched. {fix}" if folders else None


def _files_at(path: Path) -> list[Path]:
    if not isdir(path):  # noqa: PTH112 (it never raises)
        return [path]
    try:
        files = list(filter(_is_yaml, _entries(path)))
    except OSError as error:
        raise ConfigError(f"Cannot list {path}: {error.strerror}. Check its permissions.") from None
    if not files:
        fix = unsearched_folders_note([path], []) or "Name a config, or a folder of them."
        raise ConfigError(f"{path} holds no .yaml file. {fix}")
    return files


def _files_below(folder: Path, levels: int) -> Iterator[Path]:
    """Yield the YAML files in subfolders, except in those that hold runs."""
    with suppress(OSError):
        for subfolder in filter(Path.is_dir, _entries(folder)) if levels else ():
            with suppress(OSError):
                if not any((subfolder / marker).exists() for marker in (".state", "run.json")):
                    yield from filter(_is_yaml, _entries(subfolder))
                    yield from _files_below(subfolder, levels - 1)


def _entries(folder: Path) -> list[Path]:
    return [each for each in sorted(folder.iterdir()) if not each.name.startswith((".", "_"))]


def _is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml") and not path.is_dir()

"""Which configs a command line means."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from os.path import isdir, realpath
from pathlib import Path

from gapwright._utils.phrases import listed
from gapwright.config.inheritance import base_of, read_section
from gapwright.errors import ConfigError

_LEVELS_SEARCHED = 3
"""For configs that are passed over. A deeper search could wander through a lake of data."""


def find_configs(paths: Sequence[Path]) -> list[Path]:
    """Each file, and the YAML files directly in each folder, but for those that are only bases."""
    files = [file for path in paths for file in _files_at(path)]
    bases, whole = set(), set()
    for file in files if len(files) > 1 else ():
        with suppress(ConfigError):  # Loading it will say what is wrong.
            data, _ = read_section(file)
            if base := base_of(data, file):
                bases.add(realpath(base))
            if base or data.keys() >= {"source", "steps", "output"}:
                whole.add(file)
    return [file for file in files if file in whole or realpath(file) not in bases]


def unsearched_folders_note(paths: Sequence[Path], found: Sequence[Path]) -> str | None:
    """A sentence on the subfolders whose configs are not among those `found`, if there are any."""
    below = [file for path in paths for file in _files_below(path, _LEVELS_SEARCHED)]
    used = {realpath(file) for file in found}
    configs = []
    for file in (*found, *below) if below else ():
        with suppress(ConfigError):
            data, _ = read_section(file)
            if base := base_of(data, file):
                used.add(realpath(base))
            if base or data.keys() & {"source", "steps"}:
                configs.append(file)
    folders = list(
        dict.fromkeys(str(each.parent) for each in configs if realpath(each) not in used)
    )
    if not folders:
        return None
    return (
        f"Subfolders are not searched. To include the configs in {listed(folders)}, name them too."
    )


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
    """The YAML files in its subfolders. A folder of runs holds only their recorded configs."""
    with suppress(OSError):
        for subfolder in filter(Path.is_dir, _entries(folder)) if levels else ():
            with suppress(OSError):
                if not any((subfolder / sign).exists() for sign in (".state", "run.json")):
                    yield from filter(_is_yaml, _entries(subfolder))
                    yield from _files_below(subfolder, levels - 1)


def _entries(folder: Path) -> list[Path]:
    return [each for each in sorted(folder.iterdir()) if not each.name.startswith((".", "_"))]


def _is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml") and not path.is_dir()

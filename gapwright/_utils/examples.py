"""The bundled examples."""

import shutil
from importlib.util import find_spec
from pathlib import Path

from gapwright.errors import explaining_os_errors

_DATA_FILES = ("README.md", "bike_rentals.csv", "penguins.csv", "feeds/*_2026030?.csv")


def examples_root() -> Path:
    """Return the folder that holds configs/ and data/, in a checkout as in a wheel."""
    flows = find_spec("gapwright.flows")
    assert flows is not None and flows.origin is not None
    return Path(flows.origin).parents[1]


def copy_examples(destination: Path) -> None:
    """Copy the configs and their data, leaving alone any file that is already there."""
    root = examples_root()
    patterns = ["configs/*.yaml", *(f"data/{name}" for name in _DATA_FILES)]
    files = [file for pattern in patterns for file in root.glob(pattern)]
    with explaining_os_errors(f"copy the examples to {destination}"):
        for file in files:
            copy = destination / file.relative_to(root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if not copy.exists():
                shutil.copyfile(file, copy)

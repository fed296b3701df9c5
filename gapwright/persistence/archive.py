"""A model file: a zip of `model.json` and NumPy arrays. Reading one runs no code from it."""

import io
import json
import secrets
import zipfile
from contextlib import suppress
from dataclasses import fields
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyarrow as pa

from gapwright.errors import ConfigError, GapwrightError, explaining_os_errors
from gapwright.io.storage.access import OWNER, Readers
from gapwright.io.storage.atomic import replacing
from gapwright.methods import all_methods
from gapwright.persistence.model import Model
from gapwright.storable import CLASS_OF_TAG, TAG_OF_CLASS

FORMAT_VERSION = 1
_MANIFEST = "model.json"


def refuse_overwriting_other_file(path: Path) -> None:
    """A model replaces only a model, never a table or a config named by mistake."""
    with explaining_os_errors(f"reach {path}"):
        if not path.exists() or (path.is_file() and not path.stat().st_size):
            return
        if zipfile.is_zipfile(path):
            with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
                if _MANIFEST in archive.namelist():
                    return
    raise ConfigError(f"{path} exists and is not a model. Choose another path, or delete it first.")


def write_model(model: Model, path: Path, readers: Readers = OWNER) -> None:
    refuse_overwriting_other_file(path)
    with (
        explaining_os_errors(f"write {path}"),
        replacing(path, tag=secrets.token_hex(4), readers=readers) as sink,
        zipfile.ZipFile(sink, "w") as archive,
    ):
        manifest = {
            "format_version": FORMAT_VERSION,
            "written_by": f"gapwright {version('gapwright')}",
            "model": _Writer(archive).encode(model),
        }
        # A ZipInfo has a fixed date, so the same model gives the same bytes.
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest), zipfile.ZIP_DEFLATED)


def read_model(path: Path) -> Model:
    if not path.is_file():
        raise ConfigError(f"There is no model at {path}. Make one with `gapwright fit`.")
    all_methods()  # Their modules define the storable classes.
    with explaining_os_errors(f"read {path}"), path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                manifest = json.loads(archive.read(_MANIFEST))
                if manifest["format_version"] > FORMAT_VERSION:
                    raise ConfigError(
                        f"{path} is in model format {manifest['format_version']}, and this "
                        f"Gapwright reads up to {FORMAT_VERSION}. Upgrade it, or refit the model."
                    )
                model = _decode(manifest["model"], archive)
            if not isinstance(model, Model) or len(model.recipe.steps) != len(model.learned):
                raise ValueError("its parts do not agree")
        except GapwrightError:
            raise
        except Exception as error:  # Damage can surface as nearly any exception.
            raise ConfigError(
                f"{path} is damaged, or is not a Gapwright model. Restore it, or refit it with "
                "`gapwright fit`.",
                f"{type(error).__name__}: {error}",
            ) from error
    return model


class _Writer:
    """Every JSON object that it makes has one key, which says what the value is."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list | tuple):
            return [self.encode(item) for item in value]
        if isinstance(value, dict):
            return {"dict": [[self.encode(key), self.encode(item)] for key, item in value.items()]}
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return {"numpy": self._store(value)}
        if isinstance(value, pa.Array):
            return {"arrow": self._arrow(value)}
        if tag := TAG_OF_CLASS.get(type(value)):
            return {
                tag: {
                    each.name: self.encode(getattr(value, each.name))
                    for each in fields(cast(Any, value))
                }
            }
        raise ConfigError(
            f"A method learned a {type(value).__name__}, which a model cannot hold. It must return "
            "JSON values, NumPy or Arrow arrays, or classes marked `storable`."
        )

    def _store(self, array: np.ndarray) -> str:
        name = f"{len(self._archive.filelist)}.npy"
        with self._archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
            np.save(member, array, allow_pickle=False)
        return name

    def _arrow(self, array: pa.Array) -> dict[str, Any]:
        # A fresh copy, since a slice shares its buffers with cells that are not the model's.
        array = array.take(np.arange(len(array)))
        buffers = [
            None if buffer is None else self._store(np.frombuffer(buffer, np.uint8))
            for buffer in array.buffers()
        ]
        return {"type": _type_to_json(array.type), "length": len(array), "buffers": buffers}


def _type_to_json(arrow_type: pa.DataType) -> list[Any]:
    if pa.types.is_timestamp(arrow_type):
        return ["timestamp", arrow_type.unit, arrow_type.tz]
    if pa.types.is_decimal(arrow_type):
        return [f"decimal{arrow_type.bit_width}", arrow_type.precision, arrow_type.scale]
    if pa.types.is_fixed_size_binary(arrow_type):
        return ["binary", arrow_type.byte_width]
    return [str(arrow_type)]


_TYPES_WITH_ARGUMENTS = (
    "timestamp",
    "binary",
    "decimal32",
    "decimal64",
    "decimal128",
    "decimal256",
)


def _type_from_json(name: str, *arguments: Any) -> pa.DataType:
    return (
        getattr(pa, name)(*arguments) if name in _TYPES_WITH_ARGUMENTS else pa.type_for_alias(name)
    )


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return [_decode(item, archive) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, body),) = value.items()
    if tag == "dict":
        return dict(_decode(body, archive))
    if tag == "numpy":
        return _load(body, archive)
    if tag == "arrow":
        buffers = [name and pa.py_buffer(_load(name, archive)) for name in body["buffers"]]
        array = pa.Array.from_buffers(_type_from_json(*body["type"]), body["length"], buffers)
        array.validate(full=True)
        return array
    if tag not in CLASS_OF_TAG:
        raise ConfigError(
            f"The model holds a {tag}, which is unknown here. Install or upgrade the package "
            f"{tag.partition('.')[0]}, or refit the model."
        )
    return CLASS_OF_TAG[tag](**{name: _decode(item, archive) for name, item in body.items()})


def _load(name: str, archive: zipfile.ZipFile) -> np.ndarray:
    # Read whole, which is when the zip's checksum is verified.
    return np.lib.format.read_array(io.BytesIO(archive.read(name)), allow_pickle=False)

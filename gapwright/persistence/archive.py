"""Reading and writing model files. Reading one runs no code from it.

A model file is a zip of `model.json` and the arrays that it names: NumPy's as `.npy`, and Arrow's
as IPC streams. Format 1 held an Arrow array as its buffers, and had other names for some fields.
"""

import io
import json
import re
import secrets
import zipfile
from contextlib import suppress
from dataclasses import fields
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from gapwright.errors import ConfigError, GapwrightError, explaining_os_errors
from gapwright.io.storage import OWNER, Readers
from gapwright.io.storage.atomic import replacing
from gapwright.methods import all_methods
from gapwright.persistence.model import Model
from gapwright.steps import all_steps
from gapwright.storable import CLASS_OF_TAG, TAG_OF_CLASS

FORMAT_VERSION = 2
_MANIFEST = "model.json"
_FORMAT_1_FIELDS = {
    "gapwright.Baseline": {"score": "prediction"},
    "gapwright.Basis": {"directions": "components", "gains": "factors"},
    "gapwright.Booster": {"start": "intercept"},
    "gapwright.Chains": {"expansion": "scaler"},
    "gapwright.Clues": {"expansion": "scaler"},
    "gapwright.Committee": {"panels": "folds"},
    "gapwright.Decks": {"decks": "pools"},
    "gapwright.LowRankModel": {"expansion": "scaler", "start": "means", "bases": "svds"},
    "gapwright.NormalModel": {"expansion": "scaler"},
    "gapwright.Panel": {"clues": "feature_builder"},
    "gapwright.Prediction": {"parts": "submodels"},
}
"""By tag, the present name of each field that format 1 named otherwise."""


def refuse_overwriting_other_file(path: Path) -> None:
    """Raise a `ConfigError` if the path holds anything but a model, such as a table or a config."""
    with explaining_os_errors(f"reach {path}"):
        if not path.exists() or (path.is_file() and not path.stat().st_size):
            return
        if zipfile.is_zipfile(path):
            with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
                if _MANIFEST in archive.namelist():
                    return
    raise ConfigError(f"{path} exists and is not a model. Choose another path, or delete it first.")


def write_model(model: Model, path: Path, readers: Readers = OWNER) -> None:
    """Write a model atomically. The same model always gives the same bytes.

    Args:
        model: What to store.
        path: Where, which must be free or hold another model.
        readers: Who may read the file.

    Raises:
        ConfigError: If the path holds another kind of file, or a method learned what cannot be
            stored.
    """
    refuse_overwriting_other_file(path)
    with (
        explaining_os_errors(f"write {path}"),
        replacing(path, tag=secrets.token_hex(4), readers=readers) as sink,
        zipfile.ZipFile(sink, "w") as archive,
    ):
        manifest = {
            "format_version": FORMAT_VERSION,
            "written_by": f"gapwright {version('gapwright')}",
            "model": _encode(model, archive),
        }
        # A ZipInfo has a fixed date, so the same model gives the same bytes.
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest), zipfile.ZIP_DEFLATED)


def read_model(path: Path) -> Model:
    """Read a model of this format or an earlier one.

    Args:
        path: The model's file.

    Returns:
        The model.

    Raises:
        ConfigError: If the file is absent, damaged or newer, or holds a class that is unknown here.
    """
    if not path.is_file():
        raise ConfigError(f"There is no model at {path}. Make one with `gapwright fit`.")
    all_methods(), all_steps()  # Their modules define the storable classes.
    with explaining_os_errors(f"read {path}"), path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                manifest = json.loads(archive.read(_MANIFEST))
                if manifest["format_version"] > FORMAT_VERSION:
                    raise ConfigError(
                        f"{path} is in model format {manifest['format_version']}, and this "
                        f"Gapwright reads up to {FORMAT_VERSION}. Upgrade it, or refit the model."
                    )
                model = _decode(manifest["model"], archive, manifest["format_version"])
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


def _encode(value: Any, archive: zipfile.ZipFile) -> Any:
    """Turn a value into JSON, adding each of its arrays to the archive as a member.

    Every JSON object that this makes has one key, which says what the value is.
    """
    encode = partial(_encode, archive=archive)
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        return list(map(encode, value))
    if isinstance(value, dict):
        return {"dict": list(map(encode, value.items()))}
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        with _new_member(archive, "npy") as member:
            np.save(member, value, allow_pickle=False)
        return {"numpy": archive.filelist[-1].filename}
    if isinstance(value, pa.Array) and _is_flat(value.type):
        # A fresh copy, since a slice shares its buffers with cells that are not the model's.
        batch = pa.record_batch({"values": value.take(np.arange(len(value)))})
        with _new_member(archive, "arrows") as sink, pa.ipc.new_stream(sink, batch.schema) as ipc:
            ipc.write_batch(batch)
        return {"arrow": archive.filelist[-1].filename}
    if tag := TAG_OF_CLASS.get(type(value)):
        return {tag: {field.name: encode(getattr(value, field.name)) for field in fields(value)}}
    raise ConfigError(
        f"A method or step learned a {type(value).__name__}, which a model cannot hold. It must "
        "return JSON values, NumPy or Arrow arrays, or classes marked `storable`."
    )


def _is_flat(arrow_type: pa.DataType) -> bool:
    """Tell whether arrays of a type have no children, in which a copy could keep unused cells."""
    return not (pa.types.is_nested(arrow_type) or pa.types.is_dictionary(arrow_type))


def _new_member(archive: zipfile.ZipFile, suffix: str) -> IO[bytes]:
    """Open the archive's next numbered member for writing."""
    return archive.open(zipfile.ZipInfo(f"{len(archive.filelist)}.{suffix}"), "w", force_zip64=True)


def _decode(value: Any, archive: zipfile.ZipFile, format_version: int) -> Any:
    """Reverse `_encode`. Members are read whole, which is when the zip's checksum is verified."""
    decode = partial(_decode, archive=archive, format_version=format_version)
    if isinstance(value, list):
        return list(map(decode, value))
    if not isinstance(value, dict):
        return value
    ((tag, body),) = value.items()
    if tag == "dict":
        return dict(decode(body))
    if tag == "numpy":
        return np.lib.format.read_array(io.BytesIO(archive.read(body)), allow_pickle=False)
    if tag == "arrow":
        if format_version == 1:
            buffers = [name and pa.py_buffer(decode({"numpy": name})) for name in body["buffers"]]
            array = pa.Array.from_buffers(_format_1_type(*body["type"]), body["length"], buffers)
        else:
            array = pa.ipc.open_stream(archive.read(body)).read_next_batch().column(0)
        array.validate(full=True)
        return array
    if tag not in CLASS_OF_TAG:
        raise ConfigError(
            f"The model holds a {tag}, which is unknown here. Install or upgrade the package "
            f"{tag.partition('.')[0]}, or refit the model."
        )
    renamed = _FORMAT_1_FIELDS.get(tag, {}) if format_version == 1 else {}
    return CLASS_OF_TAG[tag](**{renamed.get(key, key): decode(item) for key, item in body.items()})


def _format_1_type(name: str, *arguments: Any) -> pa.DataType:
    """Read an Arrow type as format 1 wrote it: an alias, or a factory's name and arguments."""
    is_factory = re.fullmatch(r"timestamp|binary|decimal(32|64|128|256)", name)
    return getattr(pa, name)(*arguments) if is_factory else pa.type_for_alias(name)

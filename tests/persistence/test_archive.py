import io
import json
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import ROOT, make_frame, table

from gapwright import ConfigError, GapwrightError, Imputer
from gapwright.methods import all_methods
from gapwright.persistence import Model, read_model, write_model
from gapwright.persistence.archive import FORMAT_VERSION
from gapwright.runs import Job, Run, execute
from gapwright.storable import storable

FIXTURES = ROOT / "tests" / "persistence" / "models"


@pytest.mark.parametrize("name", all_methods())
def test_every_method_has_a_stored_model_that_still_opens(name):
    """Never rewrite these files: users' models of the same age must open too."""
    newest = FIXTURES / f"format-{FORMAT_VERSION}" / f"{name}.gw"
    assert newest.exists(), "Add one with scripts/write_model_fixtures.py"
    for path in FIXTURES.glob(f"*/{name}.gw"):
        rows, expected = (
            pd.read_parquet(each)
            for each in (path.with_name("rows.parquet"), path.with_suffix(".parquet"))
        )
        pd.testing.assert_frame_equal(Imputer.load(path).transform(rows), expected, rtol=1e-6)


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("format-1/*.gw")), ids=lambda path: path.stem)
def test_a_model_of_format_1_is_saved_again_in_the_present_format(path, tmp_path):
    rows, old = pd.read_parquet(path.with_name("rows.parquet")), Imputer.load(path)
    old.save(tmp_path / "m.gw")
    assert json.loads(members_of(tmp_path / "m.gw")["model.json"])["format_version"] == 2
    assert Imputer.load(tmp_path / "m.gw").transform(rows).equals(old.transform(rows))


def test_a_model_never_replaces_another_kind_of_file(project):
    project.write(table(x="1"))
    for path in (project.source, project.config):
        with pytest.raises(ConfigError, match="is not a model"):
            execute(Run(Job.for_fit(project.config, path, None, None)))


@pytest.fixture
def saved(tmp_path):
    Imputer({"line": {"method": "forest", "trees": 2}}).fit(make_frame(rows=40)[1]).save(
        tmp_path / "m.gw"
    )
    return tmp_path / "m.gw"


@pytest.fixture
def store(tmp_path):
    """A function that writes a model in which a method learned the given value."""
    model = Imputer({"x": "mean"}).fit(pd.DataFrame({"x": [1]})).model_

    def write(learned):
        write_model(Model(model.written, {}, [[learned]]), tmp_path / "learned.gw")
        return tmp_path / "learned.gw"

    return write


def learned_in(path):
    return read_model(path).learned[0][0]


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def replaced(path, member, old, new):
    """Edit one member, and give it a checksum that agrees."""
    members = members_of(path)
    assert old in members[member]
    members[member] = members[member].replace(old, new)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_a_model_is_json_and_arrays_that_numpy_and_arrow_read(store):
    members = members_of(store([np.arange(3), pa.array(["a", None])]))
    assert list(members) == ["0.npy", "1.arrows", "model.json"]
    assert json.loads(members["model.json"])["format_version"] == 2
    assert np.load(io.BytesIO(members["0.npy"]), allow_pickle=False).tolist() == [0, 1, 2]
    assert pa.ipc.open_stream(members["1.arrows"]).read_all().to_pydict() == {"values": ["a", None]}


ARRAYS = [
    pa.array([True, None, False]),
    pa.array([1, None, 2**63], pa.uint64()),
    pa.array([1.5, None, -0.0], pa.float32()),
    pa.array([Decimal("1.25"), None, Decimal(7)], pa.decimal128(9, 2)),
    pa.array([1, None, 2], pa.timestamp("ns", "Europe/Paris")),
    pa.array([1, None, 2], pa.duration("ms")),
    pa.array([1, None, 2], pa.date32()),
    pa.array(["é", None, ""], pa.large_string()),
    pa.array([b"ab", None, b"cd"], pa.binary(2)),
    pa.array([b"a", None, b""], pa.binary()),
    pa.nulls(3),
]


@pytest.mark.parametrize("array", ARRAYS, ids=lambda array: str(array.type))
def test_an_arrow_array_keeps_its_type_and_values(store, array):
    assert learned_in(store([array, array[1:], array[:0]])) == [array, array[1:], array[:0]]


@pytest.mark.parametrize("array", ARRAYS, ids=lambda array: str(array.type))
def test_a_slice_gives_the_same_bytes_whatever_lies_around_it(store, array):
    one, other = (pa.concat_arrays([around, array, around])[3:6] for around in (array, array[::-1]))
    assert store(one).read_bytes() == store(other).read_bytes() == store(array).read_bytes()


def test_what_lies_under_a_null_is_not_stored(store):
    hidden = np.frombuffer(b"SECRET!!public!!", np.int64)
    assert b"SECRET" not in store(pa.array(hidden, mask=np.array([True, False]))).read_bytes()


@pytest.mark.parametrize(
    "value", [{1}, np.array([None]), pa.array(["a"]).dictionary_encode(), pa.array([[1]])], ids=type
)
def test_what_a_model_cannot_hold_is_refused(store, value):
    with pytest.raises(ConfigError, match="which a model cannot hold"):
        store(value)


def test_two_fits_give_the_same_bytes(tmp_path):
    for name in ("one.gw", "other.gw"):
        Imputer(["sample", "knn", "mode"]).fit(make_frame(rows=40)[1]).save(tmp_path / name)
    assert (tmp_path / "one.gw").read_bytes() == (tmp_path / "other.gw").read_bytes()


def test_an_invalid_arrow_array_is_refused_though_its_checksum_agrees(store):
    with pytest.raises(ConfigError, match="is damaged"):
        read_model(replaced(store(pa.array(["text"])), "0.arrows", b"text", b"\xff\xff\xff\xff"))


@storable
class Quantiles:
    expansion: np.ndarray  # Format 1 had fields of this name, in Gapwright's own classes.
    by_column: dict


@pytest.mark.parametrize("format_version", [b"1", b"2"])
def test_another_packages_class_keeps_its_fields(store, format_version):
    path = store(Quantiles(np.arange(2), {"x": 0.5, 3: None}))
    version = b'"format_version": '
    found = learned_in(replaced(path, "model.json", version + b"2", version + format_version))
    assert isinstance(found, Quantiles)
    assert (found.expansion.tolist(), found.by_column) == ([0, 1], {"x": 0.5, 3: None})


def test_a_newer_format_is_refused(saved):
    with pytest.raises(ConfigError, match="format 3, and this Gapwright reads up to 2"):
        Imputer.load(replaced(saved, "model.json", b'"format_version": 2', b'"format_version": 3'))


def test_a_class_that_is_not_storable_is_never_built(saved):
    with pytest.raises(ConfigError, match="unknown here"):
        Imputer.load(replaced(saved, "model.json", b"gapwright.Grove", b"pathlib.Path"))


def test_damage_anywhere_is_refused_or_harmless(saved):
    whole, rows = saved.read_bytes(), make_frame(rows=40)[1]
    expected, refused = Imputer.load(saved).transform(rows), 0
    for position in range(0, len(whole), len(whole) // 60):
        for damaged in (
            whole[:position],
            whole[:position] + bytes([whole[position] ^ 0x55]) + whole[position + 1 :],
        ):
            saved.write_bytes(damaged)
            try:
                assert Imputer.load(saved).transform(rows).equals(expected)
            except GapwrightError as error:
                refused += "damaged" in error.message
    assert refused > 90

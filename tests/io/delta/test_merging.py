"""Upserts into a Delta table."""

import json
import random

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from support import KEEP
from support.delta_tables import actions, delta, files_in, live_rows

from gapwright import DataError
from gapwright.io import Declarations, Output, Publication
from gapwright.io.inference.tables import table_from_arrow
from gapwright.io.proof import ExpectedRows, Proof
from gapwright.io.upsert import Upsert

SCHEMA = pa.schema(
    {"id": "int64", "shop": "string", "a": "int64", "b": "int64", "p": "string", "x": "int64"}
)


def upsert(table, rows, terms, size=1000, **keys):
    """Publish the rows as an engine would that holds them in partitions of this size."""
    output = Output.parse(json.loads(delta(table, replace="key", **keys)))
    rows = table_from_arrow(rows, Declarations())
    parts = [rows.slice(first, size) for first in range(0, max(len(rows), 1), size)]
    expected = [ExpectedRows(len(part), lambda part=part: part) for part in parts]
    Publication(output, Proof(len(rows)), upsert=terms).write_delta(rows.slice(0, 0), expected)
    return terms.inserted, terms.updated, terms.superseded.tolist()


@pytest.mark.parametrize("seed", range(12))
def test_nights_of_upserts_agree_with_a_dictionary(tmp_path, seed):
    draw, stored = random.Random(seed), {}
    order_by, partition_by = ("a", "b")[: seed % 3], [[], ["p"], ["shop"], ["p", "id"]][seed % 4]

    def version(row):
        return [-1 if row[name] is None else row[name] for name in order_by]

    for night in range(5):
        lacking = draw.sample(["x", "p"], draw.randrange(3)) if night else []
        keys = draw.sample([(n, shop) for n in range(6) for shop in "uv"], draw.randrange(9))
        rows = [
            {"id": n, "shop": shop, "p": draw.choice(["q", "r", None]), "x": draw.randrange(99)}
            | {name: draw.choice([0, 1, None]) for name in "ab"}
            for n, shop in keys
        ]
        rows = pa.Table.from_pylist(rows, SCHEMA).drop_columns(lacking)
        is_backfill = bool(order_by) and draw.random() < 0.4
        inserted, updated, superseded = 0, 0, []
        for position, (key, row) in enumerate(zip(keys, rows.to_pylist(), strict=True)):
            old = stored.get(key)
            if old and (
                version(row) <= version(old) if is_backfill else version(row) < version(old)
            ):
                superseded.append(position)
            else:
                inserted, updated = inserted + (not old), updated + bool(old)
                stored[key] = (old or dict.fromkeys(SCHEMA.names)) | row
        terms = Upsert(("id", "shop"), order_by, is_backfill)
        outcome = upsert(tmp_path, rows, terms, draw.choice([3, 99]), partition_by=partition_by)
        assert outcome == (inserted, updated, superseded)
        found = sorted(live_rows(tmp_path), key=lambda row: (row["id"], row["shop"]))
        assert found == [stored[key] for key in sorted(stored)]


def test_only_files_with_an_updated_row_are_read_or_rewritten(tmp_path):
    for keys in ([1, 2], [3, 9], [4, 6]):
        write_deltalake(tmp_path, pa.table({"id": keys, "x": [0, 0]}), mode="append")
    first, _, last = (actions(tmp_path, "add", version)[0]["path"] for version in range(3))
    (tmp_path / first).rename(tmp_path / "aside")
    assert upsert(tmp_path, pa.table({"id": [4, 5], "x": [1, 1]}), Upsert(("id",))) == (1, 1, [])
    (tmp_path / "aside").rename(tmp_path / first)
    assert [each["path"] for each in actions(tmp_path, "remove")] == [last]
    assert [row["x"] for row in live_rows(tmp_path)] == [0, 0, 0, 1, 1, 0, 0]


def test_a_key_that_is_stored_twice_stops_the_upsert(tmp_path):
    write_deltalake(tmp_path, pa.table({"id": [1, 2, 2]}))
    with pytest.raises(DataError, match="several rows for the key of 1 row, the first at row 2"):
        upsert(tmp_path, pa.table({"id": [1, 2]}), Upsert(("id",)))


def test_a_backfill_adds_rows_but_changes_none_of_a_later_day(project):
    def night(day, rows, **options):
        project.write(f"id,x\n{rows}", KEEP, "key: id", output=delta(replace="key"))
        project.rerun(params={"run_date": day}, **options)

    night("2027-01-02", "1,0.5\n2,\n")
    night("2027-01-01", "2,\n3,1.5\n1,0.5\n")
    before = files_in(project.folder / "t")
    night("2027-01-03", "9,9\n", dry_run=True)
    for is_dry in (True, False):
        with pytest.raises(DataError, match="would change 2 rows there, the first from line 3"):
            night("2027-01-01", "4,1\n2,7\n1,7\n", dry_run=is_dry)
    assert files_in(project.folder / "t") == before
    assert [row["x"] for row in live_rows(project.folder / "t")] == [0.5, None, 1.5]


@pytest.mark.slow
def test_dask_reads_and_upserts_as_memory_does(project):
    source, hashes = project.folder / "source", []
    for first in (0, 20):
        rows = {"id": range(first, first + 20), "p": ["a", "b"] * 10, "x": [1, None, 4, 7] * 5}
        write_deltalake(source, pa.table(rows), mode="append", partition_by=["p"])
    for name, engine in {"memory": "", "dask": "engine: {partition_size: 128}"}.items():
        stored = {"id": [1, 99], "p": ["z", "z"], "x": [0, 0], "note": ["kept", "other"]}
        write_deltalake(project.folder / name, pa.table(stored), partition_by=["p"])
        output = delta(name, replace="key")
        record = project.impute("", "x: mean", f"key: id\n{engine}", source="source", output=output)
        hashes.append([record.hashes[each] for each in ("input", "output")])
    found = live_rows(project.folder / "dask")
    assert found == live_rows(project.folder / "memory") and hashes[0] == hashes[1]
    assert (len(found), found[1]) == (41, {"id": 1, "p": "b", "x": 4, "note": "kept"})
    assert DeltaTable(project.folder / "dask").version() == 1

"""A Delta table as a source."""

import stat
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from support.delta_tables import add_as_spark, delta, live_rows

import gapwright
from gapwright.explore.drafting.saving import write_draft
from gapwright.runs.replay import replay

DELETION_VECTORS = {"delta.enableDeletionVectors": "true"}


@pytest.fixture
def table(project):
    return project.folder / "t"


def read(project, source="t", extra=""):
    project.run(
        "",
        "[check: {rows: {min: 0}}, impute: {'*': keep}]",
        extra,
        source=source,
        output="out.parquet",
    )
    return project.arrow()


def test_only_live_rows_are_read_and_the_version_is_noted(project, table):
    write_deltalake(table, pa.table({"id": [1, 2, 3]}))
    DeltaTable(table).delete("id = 2")
    assert read(project).to_pydict() == {"id": [1, 3]}
    assert "Read version 1 of the Delta table." in project.record.notes
    assert read(project, delta(version=0)).to_pydict() == {"id": [1, 2, 3]}
    assert "no version 7" in project.refusal("", source=delta(version=7))


def test_partition_columns_keep_their_types_and_odd_values(project, table):
    rows = pa.table(
        {
            "text": ["a b/c%20é=+", "007", None],
            "id": [1, 2, 3],
            "day": [date(2027, 1, 31), None, date(1, 1, 1)],
            "small": pa.array([-1, 0, None], pa.int8()),
            "flag": [True, None, False],
            "at": [datetime(2027, 1, 31, 1, 2, 3, 4, UTC), None, None],
            "price": [Decimal("1.50"), None, Decimal("0.05")],
        }
    )
    write_deltalake(table, rows, partition_by=[name for name in rows.column_names if name != "id"])
    assert read(project).sort_by("id").equals(rows)


def test_columns_and_fields_that_were_added_later_are_gaps(project, table):
    write_deltalake(table, pa.table({"id": [1], "s": [{"a": 1}]}))
    later = pa.table({"id": [2], "s": [{"a": 2, "b": "x"}], "new": [0.5]})
    write_deltalake(table, later, mode="append", schema_mode="merge")
    first = {"id": 1, "s": {"a": 1, "b": None}, "new": None}
    assert read(project).to_pylist() == [first, *later.to_pylist()]


def test_mapped_columns_have_their_own_names(project, table):
    nested = {"s": [{"a": 1}, None], "l": [[{"b": "x"}], []]}
    nested["m"] = pa.array(
        [[("k", {"c": 1})], None], pa.map_(pa.string(), pa.struct({"c": "int8"}))
    )
    rows = pa.table({"id": [1, 2], "a b": ["x", "y"], **nested})
    mapping = {"delta.columnMapping.mode": "name"}
    write_deltalake(table, rows, partition_by=["a b"], configuration=mapping)
    assert read(project).sort_by("id").to_pylist() == rows.to_pylist()


@pytest.mark.parametrize(
    "engine", ["", pytest.param("engine: {partition_size: 32}", marks=pytest.mark.slow)]
)
def test_rows_that_a_deletion_vector_marks_stay_deleted(project, table, engine):
    schema = pa.schema({"id": "int64", "at": pa.timestamp("us", "UTC")})
    DeltaTable.create(table, schema, configuration=DELETION_VECTORS)
    assert read(project, extra=engine).equals(schema.empty_table())
    rows = pa.table([list(range(12)), [datetime(9999, 1, 1, tzinfo=UTC)] * 12], schema)
    as_spark = {"row_group_size": 5, "use_deprecated_int96_timestamps": True, "store_schema": False}
    add_as_spark(table, "a%20é.parquet", rows, deleted=[0, 5, 6, 7, 8, 9, 11], **as_spark)
    assert read(project, extra=engine).equals(rows.take([1, 2, 3, 4, 10]))
    assert [row["id"] for row in pa.table(DeltaTable(table).scan(["id"])).to_pylist()] == [
        1,
        2,
        3,
        4,
        10,
    ]


@pytest.mark.parametrize(
    "source", ["t/*/*.parquet", "t/p=a", "t/**/*", "*/*/*.parquet", "", "link"]
)
def test_a_path_into_a_table_never_brings_back_deleted_rows(project, table, source):
    write_deltalake(table, pa.table({"id": [1, 2], "p": ["a", "b"]}), partition_by=["p"])
    DeltaTable(table).delete("p = 'a'")
    (project.folder / "link").symlink_to(table / "p=a")
    source = f"'{source or next(table.glob('p=a/*'))}'"
    assert "in a Delta Lake table" in project.refusal("", source=source, status=2)


def test_files_beside_a_table_are_read(project, table):
    write_deltalake(table, pa.table({"id": [1]}))
    project.put({"a.csv": "id\n5\n"})
    assert read(project, "'*/*.csv'").to_pydict() == {"id": [5]}


def test_what_cannot_be_read_is_named(project, table, monkeypatch):
    assert "no Delta Lake table" in project.refusal("", source=delta(), status=2)
    write_deltalake(table, pa.table({"id": [1], "b": [b"x"]}), partition_by=["b"])
    assert "a binary partition column" in project.refusal("", source="t", status=2)
    monkeypatch.setattr("gapwright.io.delta.log.find_spec", lambda name: None)
    assert "pip install '.[delta]'" in project.refusal("", source="t", status=2)


def test_a_file_outside_the_table_is_not_read(project, table):
    DeltaTable.create(table, pa.schema({"id": "int64"}))
    add_as_spark(table, "../other.parquet", pa.table({"id": [1]}))
    assert "outside its folder" in project.refusal("", source="t", status=2)


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"PAR1")])
def test_a_lost_file_stops_the_run(project, table, damage):
    write_deltalake(table, pa.table({"id": [1]}))
    damage(next(table.glob("*.parquet")))
    assert "missing or damaged" in project.refusal("", source="t")


def test_a_run_replays_on_the_version_that_it_read(project, table):
    write_deltalake(table, pa.table({"id": [1, 2, 3], "x": [1.0, None, 2.0]}))
    folder = Path(project.impute("", "x: mean", source="t").run_dir)
    DeltaTable(table).delete("id = 3")
    same = replay(folder, print)
    assert same.is_identical and not same.changes


def test_an_output_is_no_more_readable_than_the_table(project, table):
    write_deltalake(table, pa.table({"id": [1]}))
    table.chmod(0o700)
    read(project)
    assert stat.S_IMODE(project.output.stat().st_mode) == 0o600


def test_a_table_can_be_explored(project, table):
    write_deltalake(table, pa.table({"id": range(40), "x": [0.5, 1.5, None, 2.5] * 10}))
    assert gapwright.read(table)["x"].isna().sum() == 10
    write_draft(str(table), {"format": "delta"}, project.config)
    project.rerun()
    assert pq.read_table(project.folder / "out/job_clean.parquet").num_rows == len(live_rows(table))

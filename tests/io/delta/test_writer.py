"""A Delta table as an output, read by deltalake's own engine, Polars and DuckDB."""

import json
import stat
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from deltalake import DeltaTable, write_deltalake
from support import KEEP
from support.delta_tables import actions, add_as_spark, delta, files_in, live_rows

from gapwright import DataError, GapwrightError
from gapwright.errors import TransientError
from gapwright.io import Declarations, Output, Publication, publish_output
from gapwright.io.delta import staging, writer
from gapwright.io.inference.tables import table_from_arrow
from gapwright.io.proof import Proof

ALL = delta(replace="all")


@pytest.fixture
def table(project):
    return project.folder / "t"


def publish(table, rows, before_commit=lambda: None, **keys):
    output = Output.parse(json.loads(delta(table, **keys)))
    rows = table_from_arrow(pa.table(rows), Declarations())
    publish_output(rows, Publication(output, Proof(len(rows)), before_commit=before_commit))


def ids(table):
    return [row["id"] for row in live_rows(table)]


def test_a_table_is_created_and_replaced_only_when_told(project, table):
    project.impute("id,x\n1,1\n2,\n3,3\n", "x: mean", output=delta("t/"))
    assert live_rows(table) == [{"id": n, "x": n} for n in (1, 2, 3)]
    assert "already exists" in project.refusal("id,x\n4,4\n", output=delta(), status=2)
    project.run("id,x\n4,4\n", output=ALL)
    assert pl.read_delta(table).to_dicts() == [{"id": 4, "x": 4}]
    assert DeltaTable(table).version() == 1


@pytest.mark.parametrize("partition_by", [None, [], ["shop"], ["shop", "day"]])
def test_a_partition_is_replaced_and_no_other_row(table, partition_by):
    days = [date(2027, 1, n) for n in (1, 2, 2, 3)]
    publish(
        table,
        {"id": [1, 2, 3, 4], "day": days, "shop": ["a", "a", None, "b"]},
        partition_by=["day"] if partition_by is None else partition_by,
    )
    second = {"day": "2027-01-02"}
    publish(table, {"id": [5], "day": days[1:2], "shop": ["b"]}, replace=second)
    assert ids(table) == [1, 4, 5]
    with pytest.raises(DataError, match="'day' is not 2027-01-02 in 1 row"):
        publish(table, {"id": [6], "day": days[:1]}, replace=second)
    publish(table, {"id": pa.nulls(0), "day": pa.nulls(0)}, replace=second)
    assert ids(table) == [1, 4]


def test_no_rows_of_known_types_create_a_table_that_later_rows_fit(table):
    nothing = {
        "id": pa.nulls(0, "int64"),
        "x": pa.nulls(0, "string"),
        "_run_date": pa.nulls(0, "date32"),
    }
    publish(table, nothing, replace={"_run_date": "2027-01-01"})
    assert (ids(table), DeltaTable(table).metadata().partition_columns) == ([], ["_run_date"])
    rows = {"id": [1], "x": [0.5], "_run_date": [date(2027, 1, 2)]}
    publish(table, rows, replace={"_run_date": "2027-01-02"})
    assert live_rows(table) == [{"id": 1, "x": "0.5", "_run_date": date(2027, 1, 2)}]


def test_odd_names_and_values_stay_text(project):
    table, name = project.folder / "a b%20#?é", "it's `a`.b=c/d"
    values = ["x' OR '1'='1", "../up", "a%2Fb é+", " ", "long" * 100]
    times = [datetime(2027, 1, 1, 2, 3, 4, 5, UTC)] * 5
    rows = {"id": range(5), name: values, "at": times, "flag": [True] * 5}
    publish(table, rows, partition_by=[name, "at", "flag"])
    publish(table, {"id": [9], name: values[:1]}, replace={name: values[0]})
    found = live_rows(table)
    new = {"id": 9, name: values[0], "at": None, "flag": None}
    assert found == [*pa.table(rows).to_pylist()[1:], new]
    assert files_in(project.folder) == files_in(table)


def test_types_that_delta_lacks_are_converted_exactly(project, table):
    instant = datetime(2027, 1, 1, 12, tzinfo=UTC)
    cells = {
        "id": (pa.array([255], pa.uint8()), 255),
        "huge": (pa.array([2**64 - 1], pa.uint64()), Decimal(2**64 - 1)),
        "zoned": (pa.array([instant], pa.timestamp("ns", "Asia/Tokyo")), instant),
        "naive": (pa.array([datetime(2027, 1, 1)], pa.timestamp("s")), datetime(2027, 1, 1)),
        "clock": (pa.array([time(1, 2, 3)]), "01:02:03.000000"),
        "took": (pa.array([timedelta(hours=25)]), "1 day, 1:00:00"),
        "level": (pa.array(["a"]).dictionary_encode(), "a"),
        "bytes": (pa.array([b"ab"], pa.binary(2)), b"ab"),
        "wide": (pa.array([Decimal("1.5")], pa.decimal256(50, 2)), Decimal("1.5")),
        "nested": (pa.array([[{"n": 7}]], pa.large_list(pa.struct({"n": "uint16"}))), [{"n": 7}]),
        "pairs": (pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int64())), [("k", 1)]),
        "empty": (pa.nulls(1), None),
    }
    for _ in ("created", "replaced"):
        project.run(pa.table({name: pair[0] for name, pair in cells.items()}), KEEP, output=ALL)
        assert live_rows(table) == [{name: pair[1] for name, pair in cells.items()}]


@pytest.mark.parametrize(
    ("rows", "keys", "message"),
    [
        ({"at": pa.array([1000, 1001], pa.timestamp("ns"))}, {}, "the cell at row 2 exactly"),
        ({"id": [1], "p": pa.array([3_000_000], "date32")}, {"partition_by": "p"}, "outside 1 to"),
        ({"a": [1], "A": [2]}, {}, "ignores case"),
        ({"s": [{"a": 1, "A": 2}]}, {}, "differ only in case"),
        ({"id": [1], "p": [0.5]}, {"partition_by": "p"}, "cannot partition"),
        ({"id": [1]}, {"partition_by": "id"}, "names every column"),
    ],
)
def test_what_a_new_table_cannot_hold_stops_the_run(project, table, rows, keys, message):
    project.write(pa.table(rows), output=delta(**keys))
    for is_dry in (True, False):
        with pytest.raises(GapwrightError, match=message):
            project.rerun(dry_run=is_dry)
    assert not files_in(table)


def test_empty_text_is_no_partition(project):
    rows, extra = pa.table({"id": [1], "p": [""]}), "columns: {p: {literal: ['']}}"
    assert "as null" in project.refusal(rows, KEEP, extra, output=delta(partition_by="p"))


def test_rows_take_an_existing_tables_types_and_fills_its_precision(project, table):
    types = {"id": "int16", "price": pa.decimal128(5, 2), "f": "float32", "note": "string"}
    schema = pa.schema(types).set(0, pa.field("id", pa.int16(), False))
    DeltaTable.create(table, schema, configuration={"delta.checkpointInterval": "1"})
    before = DeltaTable(table).metadata()
    project.impute("f,id,price\n0.1,1,0.1\n0.1,2,0.2\n0.2,3,0.7\n,4,\n", "'*': mean", output=ALL)
    found = duckdb.sql(
        "SELECT price::TEXT, f::TEXT, note FROM read_parquet($1) WHERE id IN (1, 4)",
        params=[DeltaTable(table).file_uris()],
    )
    assert found.fetchall() == [("0.10", "0.1", None), ("0.33", "0.133333", None)]
    assert str(DeltaTable(table).metadata()) == str(before)
    assert (table / "_delta_log/_last_checkpoint").exists()
    for rows, message in {
        "id,price\n1,0.125\n": "'price' as decimal128(5, 2)",
        "id,f\n1,0.123456789\n": "'f' as float",
        "id\n70000\n": "'id' as int16",
        "id\nabc\n": "'id' as int16",
        "id,f\n,1\n": "needs a value for 'id'",
        "f\n1\n": "needs a value for 'id'",
        "id,Price\n1,1\n": "Did you mean 'price'?",
    }.items():
        assert message in project.refusal(rows, KEEP, output=ALL)
    other = delta(replace="all", partition_by="id")
    assert "never altered" in project.refusal("id,f\n1,1\n", output=other, status=2)
    assert DeltaTable(table).version() == 1


def test_readers_that_skip_files_by_statistics_miss_no_row(table):
    at = datetime(2027, 1, 1, 0, 0, 0, 1500, UTC)
    rows = {"s": [{"a": 1, "b": 2}] * 2, "id": [1, 2], "x": [0.5, None], "at": [at, None]}
    rows |= {"day": [at.date()] * 2, "naive": [at.replace(tzinfo=None)] * 2, "text": ["a", "é"]}
    publish(table, rows)
    assert json.loads(actions(table, "add")[0]["stats"])["maxValues"] == {
        "id": 2,
        "at": "2027-01-01T00:00:00.002Z",
        "day": "2027-01-01",
        "naive": "2027-01-01T00:00:00.002",
        "text": "é",
    }
    dataset = DeltaTable(table).to_pyarrow_dataset()
    for name, values in list(rows.items())[1:]:
        expected = values.count(values[0])
        assert dataset.count_rows(pc.field(name) == values[0]) == expected
        assert len(pl.scan_delta(table).filter(pl.col(name) == values[0]).collect()) == expected


@pytest.mark.parametrize("replace", ["all", {"p": "São+Paulo"}, {"id": "1"}])
def test_files_are_removed_as_spark_added_them(table, replace):
    schema, vectors = pa.schema({"id": "int64", "p": "string"}), "delta.enableDeletionVectors"
    properties = {vectors: "true", "delta.checkpointInterval": "2"}
    DeltaTable.create(table, schema, partition_by=["p"], configuration=properties)
    add_as_spark(
        table, "p=São+Paulo/a%3a.parquet", pa.table({"id": [0, 1, 2]}), {"p": "São+Paulo"}, [0]
    )
    publish(table, {"id": [1], "p": ["São+Paulo"]}, replace=replace)
    assert ids(table) == ([1, 2] if "id" in replace else [1])


@pytest.mark.parametrize(
    ("properties", "message"),
    [
        ({"delta.appendOnly": "true"}, "append-only"),
        ({"delta.columnMapping.mode": "name"}, "column mapping"),
        ({"delta.enableChangeDataFeed": "true"}, "change data feed"),
        (None, "a CHECK constraint"),
    ],
)
def test_a_tables_rules_are_not_broken(project, table, properties, message):
    write_deltalake(table, pa.table({"id": [1, 2]}), configuration=properties)
    if not properties:
        DeltaTable(table).alter.add_constraint({"positive": "id > 0"})
    assert message in project.refusal("id\n1\n", output=delta(replace={"id": "1"}), status=2)


def test_a_folder_with_other_files_is_not_taken_over(project):
    project.put({"a/b.parquet": {"x": [1]}})
    assert "holds other files" in project.refusal("id\n1\n", output=delta("in"), status=2)
    assert "holds other files" in project.refusal("id\n1\n", output=delta("job.yaml"), status=2)


@pytest.mark.parametrize("output", [ALL, delta("link", replace="all"), delta("t/in"), "t/a.csv"])
def test_the_source_is_no_output(project, table, output):
    write_deltalake(table, pa.table({"id": [1]}))
    (project.folder / "link").symlink_to(table)
    assert "is the source" in project.refusal("", source="t", output=output, status=2)


def test_a_new_table_is_no_more_readable_than_its_source(project, table):
    project.write("id\n1\n", output=ALL)
    project.source.chmod(0o600)
    table.mkdir()
    project.rerun()
    assert stat.S_IMODE(table.stat().st_mode) == 0o700


def test_nothing_shows_before_the_commit_or_stays_after_a_failure(table):
    def call_off():
        assert ids(table) == [1]
        raise KeyboardInterrupt

    publish(table, {"id": [1]})
    before = files_in(table)
    with pytest.raises(KeyboardInterrupt):
        publish(table, {"id": [2]}, call_off, replace="all")
    assert files_in(table) == before


@pytest.mark.parametrize("replace", ["all", {"p": "a"}], ids=["new rows", "copied rows"])
def test_a_file_that_reads_back_otherwise_is_not_committed(table, monkeypatch, replace):
    def write_wrongly(batches, schema, sink, write=staging.write_parquet):
        write([rows.set_column(0, "id", pc.add(rows["id"], 1)) for rows in batches], schema, sink)

    publish(table, {"id": [1, 2], "p": ["a", "b"]})
    monkeypatch.setattr(staging, "write_parquet", write_wrongly)
    rows = pa.table({"id": [5], "p": ["a"]})
    with pytest.raises(DataError, match="nothing was published"):
        publish(table, rows if replace == "all" else rows[:0], replace=replace)
    assert ids(table) == [1, 2]


@pytest.mark.parametrize("exists", [True, False])
@pytest.mark.parametrize("is_last_moment", [True, False])
@pytest.mark.parametrize("theirs", ["a", "b"])
def test_another_writer_is_never_overwritten(table, monkeypatch, exists, is_last_moment, theirs):
    def append():
        monkeypatch.undo()
        rows = pa.table({"id": [7], "p": [theirs]})
        write_deltalake(table, rows, mode="append", partition_by=["p"])

    def write():
        before_commit = (lambda: None) if is_last_moment else append
        publish(table, {"id": [2], "p": ["a"]}, before_commit, replace={"p": "a"})

    if exists:
        publish(table, {"id": [1], "p": ["a"]}, partition_by="p")
    if is_last_moment:
        monkeypatch.setattr(writer, "commit", lambda *given: append() or writer.commit(*given))
    if theirs == "b":
        write()
        assert ids(table) == [2, 7]
    else:
        with pytest.raises(TransientError, match="Another writer"):
            write()
        assert ids(table) == [1] * exists + [7]


@pytest.mark.slow
def test_a_killed_first_run_leaves_no_table_and_the_next_mends_it(project, table):
    project.write("id\n1\n", output=delta())
    code = """
        import os, gapwright.io.delta.writer as writer
        from gapwright.runs import Job, Run, execute
        writer.commit = lambda *_: os._exit(9)
        execute(Run(Job.load("job.yaml")))
    """
    assert project.call(code=code).returncode == 9
    assert files_in(table) and not DeltaTable.is_deltatable(table)
    assert "in a Delta Lake table" in project.refusal("", source="t", status=2)
    project.run("id\n2\n", output=delta())
    assert ids(table) == [2]


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("{path: a.csv, replace: all}", "replace is for a table"),
        ("{path: a.parquet, partition_by: id}", "partition_by is for a Delta table"),
        (delta(sep=";"), "A Delta table has no sep"),
        (delta("gs://lake/t"), "or on S3"),
        ("s3://lake/parts/", "format: delta"),
    ],
)
def test_keys_that_do_not_go_together(project, output, message):
    assert message in project.refusal("id\n1\n", output=output, status=2)


@pytest.mark.parametrize(
    "engine", ["", pytest.param("engine: {partition_size: 16}", marks=pytest.mark.slow)]
)
def test_a_column_of_text_gets_what_looks_like_numbers_as_it_was_spelled(project, table, engine):
    write_deltalake(table, pa.table({"id": [0], "v": ["1.1"], "ok": ["?"]}))
    output = delta(replace={"v": "1.10"})
    for _ in range(2):
        project.impute("id,v,ok\n1,1.10,TRUE\n2,1.10,\n", "ok: mode", engine, output=output)
    found = [(row["v"], row["ok"]) for row in live_rows(table)]
    assert found == [("1.1", "?"), ("1.10", "TRUE"), ("1.10", "true")]
    assert "not spelled as under replace" in project.refusal("id,v\n3,1.1\n", output=output)


def test_not_null_inside_a_record_is_upheld_and_a_null_record_is_not_minded(table):
    inner = pa.field("a", pa.int64(), nullable=False)
    DeltaTable.create(
        table, pa.schema({"id": "int64", "s": pa.struct([inner]), "l": pa.list_(inner)})
    )
    add_as_spark(table, "a.parquet", pa.table({"id": [1, 2, 3], "s": [None, {"a": 1}, None]}))
    publish(table, {"id": [3, 3], "s": [None, {"a": 2}], "l": [[1], None]}, replace={"id": "3"})
    assert [row["s"] for row in live_rows(table)] == [None, {"a": 1}, None, {"a": 2}]
    for cells in ({"s": [{"a": 1}, {"a": None}]}, {"l": [[], [1, None]]}):
        with pytest.raises(DataError, match="the cell at row 2"):
            publish(table, {"id": [1, 2], **cells}, replace="all")

"""For random sources and configs, no row is lost, and the record rebuilds the source."""

import csv
import io
import tempfile
from pathlib import Path

import duckdb
import pytest
import yaml
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support import Project

CELLS = {
    "id": ["1", "2", "3", "4", "5", "6", "7", "8", ""],
    "qty": ["1", "2", "3", "-3", "many", "", "NA"],
    "wind": ["4.5", "4.5", "4.5", "7.25", "1048.5", "-999", ""],
    "country": ["US", "usa", "U.S.", "DE", "Atlantis", ""],
    "sparse": ["", "", "", "0.5"],
}
COLUMNS = {
    "qty": {"type": "integer", "unreadable": "100%"},
    "wi*": {"type": "float", "missing": [-999]},
    "country": {"aliases": {"US": ["U.S.", "USA"]}},
}


def check(on_fail, **columns):
    return {"check": {"columns": columns, "on_fail": on_fail, "at_most": "100%"}}


BLANKING = [
    check("blank", wind={"between": [0, 120], "stuck_after": 2}),
    check("blank", qty={"between": [1, 100]}, country={"in": ["US", "DE"]}),
]
REMOVING = [
    check("reject", qty={"between": [1, 2]}, id={"not_null": True}),
    check("reject", country={"matches": "^..$"}),
    check("reject", wind={"unique": True}),
    {"drop_duplicates": {}},
    {"drop_duplicates": {"by": "id", "keep": "last", "order_by": "qty"}},
    {"drop_duplicates": {"by": "country", "keep": "first"}},
    {"drop_rows": {"missing_in": "wind"}},
    {"drop_columns": {"missing_above": "60%", "except": ["id", "qty", "wind", "country"]}},
]
CHAINS = [["median", "keep"], ["forward", "keep"], ["sample", "keep"], ["keep"]]


@st.composite
def jobs(draw):
    row = st.fixed_dictionaries({name: st.sampled_from(each) for name, each in CELLS.items()})
    rows = draw(st.lists(row.filter(lambda each: any(each.values())), min_size=2, max_size=14))
    before = draw(st.lists(st.sampled_from(BLANKING + REMOVING), min_size=1, max_size=4))
    rules = {name: draw(st.sampled_from(CHAINS)) for name in ("qty", "wind")}
    rules |= {"country": draw(st.sampled_from([["mode", "keep"], ["keep"]])), "*": "keep"}
    after = draw(st.lists(st.sampled_from(REMOVING), max_size=1))
    steps = [*before, {"impute": rules}, *after, {"check": {"rows": {"min": 0}}}]
    return rows, steps, draw(st.sampled_from(["out.csv", "out.parquet"]))


def read(path):
    """A file's rows as DuckDB reads them, with every cell as text."""
    reader = "read_parquet(?)" if path.suffix == ".parquet" else "read_csv(?, all_varchar = true)"
    found = duckdb.sql(f"select columns(*)::varchar from {reader}", params=[str(path)])
    return found.to_arrow_table().to_pylist()


def rebuilt(output, folder, count):
    """The source's rows, from the output and the run folder alone."""
    removed = {int(row["_row"]): row for row in read(folder / "rejected.parquet")}
    published = [number for number in range(count) if number not in removed]
    rows = dict(zip(published, read(output), strict=True)) | removed
    if (folder / "dropped.parquet").exists():
        for cells in read(folder / "dropped.parquet"):
            rows[int(cells["_row"])] |= cells
    # A cell's first change holds what the source had.
    for line in [*read(folder / "fills.parquet"), *read(folder / "changes.parquet")[::-1]]:
        rows[int(line["row"])][line["column"]] = line["before"]
    return [{name: rows[number].get(name) for name in CELLS} for number in range(count)]


def meaning(rows):
    """The cells, with one spelling for a number and one for a gap."""

    def plain(cell):
        try:
            return float(cell)
        except (TypeError, ValueError):
            return None if cell in ("", "NA") else cell

    return [{name: plain(cell) for name, cell in row.items()} for row in rows]


def assert_all_is_on_record(job, engine):
    rows, steps, output = job
    writer = csv.DictWriter(text := io.StringIO(), list(CELLS), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    extra = {"columns": COLUMNS, "engine": engine}
    if rejects := "reject" in str(steps):
        extra["rejects"] = "rejects.parquet"
    with tempfile.TemporaryDirectory() as folder:
        project = Project(folder)
        flow_style = yaml.safe_dump(steps, default_flow_style=True, sort_keys=False, width=10**6)
        record = project.run(text.getvalue(), flow_style, yaml.safe_dump(extra), output)
        run_folder = Path(record.run_dir)
        removed = read(run_folder / "rejected.parquet")

        assert len(rows) == len(read(project.output)) + len(removed)
        assert (record.rows_in, record.rows_out) == (len(rows), len(rows) - len(removed))
        assert sum(record.removed.values()) == len(removed)
        assert meaning(rebuilt(project.output, run_folder, len(rows))) == meaning(rows)
        if rejects:
            assert [
                (row["_row"], row["_reason"], row["qty"], row["country"])
                for row in read(project.folder / "rejects.parquet")
            ] == [
                (row["_row"], row["_reason"], row["qty"], row["country"])
                for row in removed
                if row["_change"] == "rejected"
            ]
        changes = sorted(read(run_folder / "changes.parquet"), key=str)
        return read(project.output), removed, changes, record.reasons


@given(jobs())
def test_in_memory(job):
    assert_all_is_on_record(job, "memory")


@pytest.mark.slow
@settings(max_examples=settings().max_examples // 3, phases=[Phase.generate])
@given(jobs())
def test_on_dask_with_the_same_result(job):
    on_dask = assert_all_is_on_record(job, {"partition_size": 64})
    assert on_dask == assert_all_is_on_record(job, "memory")

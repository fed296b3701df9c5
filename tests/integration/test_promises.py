"""The five promises, on generated tables. Expected values come from the `csv` module."""

import csv
import io
import tempfile
from contextlib import contextmanager

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st
from support import Project

from gapwright import GapwrightError
from gapwright._utils import parallel

GAPS = ("", "N/A", "null")
WORDS = st.text('ab ,"\n\r;é=', max_size=5).map(lambda text: f"q{text}q")
CELLS = [
    st.integers(-(2**63), 2**63 - 1).map(str),
    st.integers(0, 5).map(str),
    st.floats(-1e9, 1e9).map("{:.3f}".format),
    st.floats(allow_nan=False, allow_infinity=False).map(repr),
    st.sampled_from(["TRUE", "false"]),
    st.dates().map(str),
    st.integers(0, 99).map("{:05}".format),
    WORDS,
]
METHODS = st.sampled_from(
    ["mean", "median", "mode", "sample", "forward", "backward", "interpolate"]
)


@st.composite
def tables(draw):
    count = draw(st.integers(1, 12))
    kinds = draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=4))
    columns = [
        draw(st.lists(kind | st.sampled_from(GAPS), min_size=count, max_size=count))
        for kind in kinds
    ]
    header = ["id", *(f"c{i}" for i in range(len(kinds)))]
    return [header, *([str(i), *row] for i, row in enumerate(zip(*columns, strict=True)))]


def as_csv(rows, quoting=csv.QUOTE_MINIMAL):
    text = io.StringIO()
    csv.writer(text, quoting=quoting).writerows(rows)
    return text.getvalue()


def rules(method):
    return f'"c*": [{method}, keep], "c?": [sample, keep]'


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        yield Project(folder)


def changes(project, rows):
    with project.output.open(newline="", encoding="utf-8") as file:
        output = list(csv.reader(file))
    return {
        (number, name): (before, after)
        for number, pair in enumerate(zip(rows, output, strict=True), start=-1)
        for name, before, after in zip(rows[0], *pair, strict=True)
        if before != after
    }


@given(tables(), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_a_file_with_nothing_filled_comes_out_byte_for_byte(rows, quoting):
    with scratch() as project:
        project.impute(as_csv(rows, quoting), '"*": keep')
        assert project.output.read_bytes() == project.source.read_bytes()


@given(tables(), METHODS)
def test_only_gaps_change_and_every_fill_is_on_record(rows, method):
    with scratch() as project:
        record = project.impute(as_csv(rows), rules(method))
        changed = changes(project, rows)
        recorded = {(fill["row"], fill["column"]): fill["value"] for fill in project.fills()}
    assert all(before in GAPS for before, _ in changed.values())
    assert changed.keys() == recorded.keys()
    assert sum(record.filled.values()) == len(changed)
    for cell, (_, after) in changed.items():
        assert after.lower() in (recorded[cell].lower(), f"{recorded[cell]}.0")


@given(tables(), METHODS)
def test_the_output_is_complete_or_left_as_it_was(rows, method):
    with scratch() as project:
        project.write(as_csv(rows), f'[impute: {{"*": {method}}}]')
        project.output.write_text("yesterday")
        try:
            project.rerun()
        except GapwrightError:
            assert project.output.read_text() == "yesterday"
            assert any(cell in GAPS for row in rows for cell in row)
        else:
            assert len(changes(project, rows)) == sum(cell in GAPS for row in rows for cell in row)


@given(tables(), METHODS)
def test_threads_do_not_change_the_output(rows, method):
    threshold = parallel._MIN_ROWS_FOR_THREADS
    with scratch() as project:
        first = project.impute(as_csv(rows), rules(method)).hashes, project.output.read_bytes()
        parallel._MIN_ROWS_FOR_THREADS = 0
        try:
            assert (project.rerun().hashes, project.output.read_bytes()) == first
        finally:
            parallel._MIN_ROWS_FOR_THREADS = threshold


@given(
    st.integers(0, 29),
    st.sampled_from(
        [
            ("[]", ""),
            ("[]", "columns: {x: {type: date}}"),
            ("[]", "columns: {y: {levels: [1]}}"),
            ("[impute: {y: mean}]", "columns: {x: {type: text}}"),
            ("[check: {columns: {y: {in: [1], matches: z}}}]", "columns: {x: {type: text}}"),
            ("[check: {columns: {x: {unique: true}}}]", "columns: {x: {type: text}}"),
        ]
    ),
)
def test_the_message_for_prefect_holds_no_cell(position, config):
    rows = [["x", "y"], *([["31337", "31337" if i % 2 else "secret"] for i in range(30)])]
    rows[position + 1][0] = "secret"
    with scratch() as project:
        try:
            project.run(as_csv(rows), *config)
        except GapwrightError as error:
            message = error.message
    assert "secret" not in message
    assert "31337" not in message


@given(st.lists(st.none() | st.integers(0, 2**64 - 1), min_size=1), METHODS)
def test_typed_cells_survive_exactly(values, method):
    with scratch() as project:
        project.impute(
            pa.table({"c0": pa.array(values, pa.uint64())}), rules(method), output="o.parquet"
        )
        output = project.arrow()["c0"]
    observed = [value for value in values if value is not None]
    assert output.type == pa.uint64()
    for before, after in zip(values, output.to_pylist(), strict=True):
        assert after == before or (before is None and min(observed) <= after <= max(observed))

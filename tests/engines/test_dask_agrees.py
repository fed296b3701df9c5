"""Dask gives what the in-memory engine gives, whose own answers the other tests check."""

import csv
import gzip
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import Project, make_frame, table
from support.engines import assert_engines_agree

from gapwright.io.formats.csv.quoting import record_ends
from gapwright.methods import all_methods, sample
from gapwright.methods.predictive import Predictive
from gapwright.numeric.selection import middle_two

KEEP = '[impute: {"*": keep}]'
SIZES = (1500, 6000, 10**6)


@pytest.fixture(scope="module")
def holed():
    _, frame = make_frame(240)
    random = np.random.default_rng(1)
    shops = random.choice(["a", "b", "c", None], len(frame), p=[0.7, 0.2, 0.05, 0.05])
    return frame.assign(shop=shops, time=random.permutation(len(frame)), id=range(len(frame)))


def variants_of(name):
    if name == "constant":
        return ["value: 1"]
    if name in ("forward", "backward", "interpolate"):
        return ["max_gap: 1", "order_by: time, by: shop"]
    if issubclass(all_methods()[name], Predictive):
        return ["max_fit_rows: 100" + (", draw: true" if name == "em" else "")]
    return [""] if name == "keep" else ["by: [shop, side]"]


@pytest.mark.parametrize(
    ("name", "options"),
    [(name, options) for name in all_methods() for options in variants_of(name)],
)
@pytest.mark.slow
def test_every_method(project, holed, name, options):
    steps = f'[impute: {{"*": [{{method: {name}, {options}}}, keep]}}]'.replace(
        "{method: keep, }, ", ""
    )
    steps = steps[:-1] + ', impute: {"*": keep}]'
    project.write(pa.Table.from_pandas(holed), steps, "indicators: true", "out.parquet")
    record = assert_engines_agree(project.config, *SIZES)
    assert record.published and (record.filled or name == "keep")


def test_a_whole_config_from_csv_to_csv(project, holed):
    steps = """
      - drop_rows: {missing_above: 30%}
      - drop_columns: {missing_above: 13%, except: [side, count]}
      - impute:
          side: {method: sample, by: shop}
          count: [{method: interpolate, order_by: time, max_gap: 1}, {method: median, by: side}]
          "*": mode
    """
    extra = "key: id\ncolumns: {count: {max: 25, missing: [20], applies_when: {side: [left]}}}"
    project.write(holed.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC), steps, extra)
    record = assert_engines_agree(project.config, 900, 4000)
    assert record.rows_out < 240 and record.dropped_columns and record.fallbacks["count"]


def test_sampled_donors(project, holed, monkeypatch):
    monkeypatch.setattr(sample, "_MAX_DONORS", 30)
    monkeypatch.setattr(sample, "_MIN_DONOR_LIMIT", 4)
    for key in ("", "key: id"):
        steps = '[impute: {line: {method: sample, by: [shop, zone]}, "*": keep}]'
        project.write(pa.Table.from_pandas(holed), steps, key)
        assert assert_engines_agree(project.config, *SIZES).filled["line"]


@pytest.mark.parametrize("method", ["mean", "median", "mode"])
def test_exact_statistics_of_numbers_that_floats_cannot_hold(project, method):
    steps = np.random.default_rng(0).integers(0, 9, 60).tolist()
    columns = {
        "big": pa.array([2**62 + step for step in steps] + [None]),
        "money": pa.array([Decimal(10**17) + Decimal(step) / 100 for step in steps] + [None]),
        "time": pa.array([17 * 10**17 + step for step in steps] + [None], pa.timestamp("ns")),
    }
    project.write(pa.table(columns), f'[impute: {{"*": {method}}}]', output="out.parquet")
    assert assert_engines_agree(project.config, 200).published


@pytest.mark.parametrize(
    ("check", "passes"),
    [
        ("rows: {min: 240, max: 240}", True),
        ("rows: {max: 239}", False),
        ("columns: {id: {not_null: true, unique: true, between: [0, 239]}}", True),
        ("columns: {line: {not_null: true}}", False),
        ("columns: {twice: {unique: true}}", False),
        ("columns: {early: {missing_at_most: 25%}}", True),
        ("columns: {early: {missing_at_most: 24.9%}}", False),
        ("columns: {zone: {filled_at_most: 50%, in: [a, b, c], matches: '^[a-c]$'}}", True),
        ("columns: {zone: {filled_at_most: 1%}}", False),
        ("columns: {id: {between: [0, 238], matches: '^.?.$'}, nothing: {unique: true}}", False),
        ("expect: [{type: expect_column_values_to_be_increasing, column: id}]", True),
        ("expect: [{type: expect_column_values_to_be_increasing, column: twice}]", False),
        ("expect: [{type: expect_column_mean_to_be_between, column: id, min_value: 119.5}]", True),
        ("expect: [{type: expect_table_row_count_to_equal, value: 240}]", True),
        ("expect: [{type: expect_table_column_count_to_equal, value: 3}]", False),
    ],
)
@pytest.mark.slow
def test_every_check(project, holed, check, passes):
    # Only the whole table shows that the last row repeats the first, or that 25% is missing.
    frame = holed.assign(twice=[*range(239), 0], early=[None] * 60 + [1.0] * 180)
    steps = f'[impute: {{zone: mode, "*": keep}}, check: {{{check}}}]'
    project.write(pa.Table.from_pandas(frame), steps, output="out.parquet")
    record = assert_engines_agree(project.config, 3000, 9000, with_examples=False)
    assert record.published == passes


@pytest.mark.parametrize(
    "cells",
    [
        "1, 2, _, 3, 4.5, _",
        "1, 2, 3, 007, _",
        "1, 9007199254740993, 2, 0.5",
        "_, _, _, _, true, false",
        "None, None, None, 1, 2",
        "01/01/2026, 01/02/2026, 03/04/2026, 25/04/2026",
        "01/01/2026, 01/01/2026, 01/02/2026",
        "13/01/2026, 14/01/2026, 01/14/2026",
        "2026-01-01, 2026-01-02, 2026-01-03T10:00:00",
        "NA, NA, NA, NA, ZA, ZA, ZA",
        "1, " * 40 + "oops",
        "a, b, c, d, A, e",
    ],
)
def test_types_are_those_of_the_whole_column(project, cells):
    for output in ("out.csv", "out.parquet"):
        project.write(table(x=cells), KEEP, output=output)
        assert_engines_agree(project.config, 16)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (
            '\ufeffTitle\r\n\r\na;b\r\n1,5;"x\r\ny;""z"\r\n;\r\n2;5" pipe\r\n3,25; "p\nq"'.encode(),
            "",
        ),
        (b"a,b\rkg,m\r1,2\r3,\r5,6\r7,8\rTotal,16\r", "skip: 2, footer: 1"),
        (b"a,b\n1,2\n3,4\n5,6\n7,8\nTotal,20\n\n,\n", ""),
        (b"a,b\n1,2\n3,4\n5,6\n7,8\n9,10\n11\n", ""),
        (b'a,b\n1,2\n3,4\n5,6\n7,8\n9,"10\n11,12\n', ""),
        (b"a,b,\n1,2,\n3,4,\n5,6,\n7,8,\n9,10,x\n", ""),
        ("a,b\nå,2\nø,4\næ,\né,8\n".encode("utf-16"), "encoding: utf-16"),
        (b"a,b\n1,2\n3,4\n5,6\n7,8\n\xe5,9\n", ""),
        (b"a,b\n", ""),
    ],
)
def test_untidy_files(project, content, options):
    project.write(content, KEEP, source=f"{{path: in.csv, {options}}}")
    assert_engines_agree(project.config, 16, 24)


def test_folders_of_zipped_or_typed_files(project):
    for day, x in enumerate([[1, None, 3], [4.5, None, None]]):
        folder = project.folder / "in" / f"day={day}"
        folder.mkdir(parents=True)
        frame = pd.DataFrame({"x": pd.array(x), "c": pd.Categorical([None, f"v{day}", "w"])})
        (folder / "a.csv.gz").write_bytes(gzip.compress(frame.to_csv(index=False).encode()))
        pq.write_table(pa.Table.from_pandas(frame), folder / "a.parquet", row_group_size=2)
    for pattern in ("*.csv.gz", "*.parquet"):
        steps = "[impute: {x: {method: mean, by: day}, c: {method: constant, value: new}}]"
        project.write("", steps, output="out/", source=f"in/*/{pattern}")
        assert assert_engines_agree(project.config, 16, 10**6).filled == {"x": 3, "c": 2}


@pytest.mark.slow
def test_a_model_is_stored_and_applied_alike(project, holed):
    steps = '[impute: {line: [forward, knn], <numeric>: {method: median, by: shop}, "*": mode}]'
    project.write(holed.to_csv(index=False), steps, "engine: {partition_size: 4kB}")
    assert project.call("fit", project.config, "-o", "m.gw").returncode == 0
    expected = project.run(holed.to_csv(index=False), steps).hashes["output"]
    project.write(holed.to_csv(index=False), steps, "model: m.gw")
    assert assert_engines_agree(project.config, 4000).hashes["output"] == expected


CELLS = st.sampled_from(
    ["", "1", "20", "2.50", "NA", "None", "x", " y ", "a\nb", 'q"', "03", "1,5"]
)


@settings(max_examples=15)
@given(st.lists(st.tuples(CELLS, CELLS, CELLS), max_size=12), st.sampled_from(["\n", "\r\n"]))
def test_any_small_file(tmp_path_factory, rows, newline):
    text = io.StringIO()
    csv.writer(text, lineterminator=newline).writerows([("a", "b", "c"), *rows])
    project = Project(tmp_path_factory.mktemp("any"))
    project.write(
        text.getvalue(), '[impute: {"*": [mode, keep]}]', source="{path: in.csv, header: 1}"
    )
    assert_engines_agree(project.config, 16)


@given(st.text('a,"\n', max_size=30))
def test_records_end_where_the_csv_module_ends_them(text):
    lines = io.StringIO(text + "\nlast\n").readlines()
    reader = csv.reader(lines)
    expected = [len("".join(lines[: reader.line_num])) for _ in reader][:-1]
    assert record_ends("".join(lines).encode(), ",").tolist() == expected


@given(st.integers(0, 10**6), st.integers(1, 60_000), st.sampled_from([2, 50, 10**9]))
def test_the_middle_of_batches(seed, count, levels):
    numbers = np.random.default_rng(seed).integers(levels, size=count).astype(float)
    numbers[::256] = -1  # Misleads the sample.
    middle = middle_two(lambda: np.array_split(numbers, 4 * (seed % 2) + 1))
    assert middle.mean() == np.median(numbers)


def test_many_bucket_files_are_merged(project, holed, monkeypatch):
    monkeypatch.setattr("gapwright.engines.dask.executor.MOST_FILES", 2)
    steps = """
      - impute:
          series: [{method: interpolate, columns: [twin, line], order_by: time}, keep]
          <numeric>: {method: median, by: [time, shop]}
          "*": keep
    """
    project.write(pa.Table.from_pandas(holed), steps, "key: id", "out.parquet")
    assert assert_engines_agree(project.config, 1500).published

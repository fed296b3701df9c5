import json
from pathlib import Path

import pandas as pd
import pytest
from support import make_frame, table


@pytest.fixture
def data():
    return make_frame(rows=80)[1].to_csv(index=False)


@pytest.mark.parametrize("method", ["mice", "em"])
def test_tables_are_stacked_and_differ_only_in_their_fills(project, data, method):
    steps = f'[drop_rows: {{missing_in: curve}}, impute: {{"*": {method}}}, '
    steps += "check: {rows: {min: 5}}]"
    record = project.run(data, steps, "imputations: 3\nindicators: true")
    source = pd.read_csv(project.source, dtype="str").dropna(subset="curve")
    output = pd.read_csv(project.output, dtype="str")
    assert list(output.columns[:3]) == [".imp", ".id", "line"]
    tables = [
        rows.set_index(rows[".id"].astype(int).rename(None)) for _, rows in output.groupby(".imp")
    ]
    for each in tables:
        pd.testing.assert_frame_equal(each[source.columns].where(source.notna()), source)
        assert (each.line_imp == "true").equals(source.line.isna().rename("line_imp"))
    assert len({tuple(each.line) for each in tables}) == 3

    fills = pd.DataFrame(project.fills())
    assert fills.groupby("imputation").size().to_dict() == dict.fromkeys(
        [1, 2, 3], source.isna().sum().sum()
    )
    assert all(
        tables[fill.imputation - 1].loc[fill.row, fill.column] == fill.value
        for fill in fills.itertuples()
    )
    assert (record.imputations, record.rows_out, sum(record.filled.values())) == (
        3,
        len(output),
        len(fills),
    )
    suites = json.loads(Path(record.run_dir, "validation.json").read_text())["suites"]
    assert [suite["name"] for suite in suites] == [
        f"{title} (imputation {i})" for title in ("check: rows", "final gate") for i in (1, 2, 3)
    ]


def test_the_key_is_unique_in_each_table(project):
    assert project.impute(table(x="1, 2, _"), "x: mice", "imputations: 2\nkey: id").rows_out == 6


def test_one_failing_table_publishes_nothing(project):
    data = table(x="1, 1, 1, 1, 1, 9, _")
    small_sum = "{type: expect_column_sum_to_be_between, column: x, max_value: 15}"
    steps = f"[impute: {{x: mice}}, check: {{expect: [{small_sum}]}}]"
    project.refusal(data, steps, "imputations: 40")
    suites = json.loads(Path(project.record.run_dir, "validation.json").read_text())["suites"]
    assert len(suites) > 1 and not project.output.exists()


@pytest.mark.parametrize(
    ("steps", "extra", "clue"),
    [
        ("[impute: {x: knn}]", "", "knn does not draw properly"),
        ("[impute: {x: [mice, sample]}]", "", "sample does not draw properly"),
        ("[impute: {x: {method: em, draw: false}}]", "", "em does not draw properly"),
        ("[impute: {x: mice}, drop_rows: {missing_in: any}]", "", "Move drop_rows"),
        ("[impute: {x: mice}]", "model: m.gw", "cannot use a model"),
        ("[]", "", "needs an impute step"),
    ],
)
def test_what_would_make_the_intervals_wrong_is_refused(project, steps, extra, clue):
    message = project.refusal(table(x="1, _"), steps, f"imputations: 5\n{extra}", status=2)
    assert clue in message and "job.yaml:" in message

"""A dataset's folder as 0.1.0 left it in /srv/orders, after two days: run folders and `.state`."""

import hashlib
import shutil

import pyarrow.parquet as pq
import pytest
from support import ROOT, Project, sales

from gapwright import ConfigError, DataError
from gapwright.runs.folders import past_runs
from gapwright.runs.replay import replay


@pytest.fixture
def orders(tmp_path):
    folder = shutil.copytree(ROOT / "tests/runs/released/format-1", tmp_path.resolve() / "orders")
    for file in [*folder.rglob("config.yaml"), *folder.rglob("run.json")]:
        file.write_text(file.read_text("utf-8").replace("/srv/orders", str(folder)), "utf-8")
    # The file that holds an output's day is named after the output's path.
    old, new = (
        folder / "records/.state" / f"output-{hashlib.sha256(path).hexdigest()[:8]}.json"
        for path in (b"/srv/orders/clean.csv", bytes(folder / "clean.csv"))
    )
    old.rename(new)
    project = Project(folder)
    project.config = folder / "orders.yaml"
    return project


def test_its_runs_are_listed_and_replay_identically(orders):
    runs = dict(past_runs(orders.folder / "records/orders"))
    assert [each.params["run_date"] for each in runs.values()] == ["2026-12-02", "2026-12-01"]
    assert [each.filled for each in runs.values()] == [{"discount": 3}, {"discount": 1}]
    for folder in runs:
        assert replay(folder, lambda _: None).is_identical


def test_the_same_day_again_gives_the_same_output_and_fills(orders):
    (*_, fills), output = sorted(orders.folder.rglob("fills.parquet")), orders.folder / "clean.csv"
    published = output.read_bytes()
    orders.rerun(params={"run_date": "2026-12-02"})
    assert output.read_bytes() == published
    then, now = pq.read_table(fills), pq.read_table(f"{orders.record.run_dir}/fills.parquet")
    assert now.column_names == [*then.column_names, "before", "order_id"]
    assert now.select(then.column_names) == then


def test_its_baseline_still_stops_a_drift(orders):
    (orders.folder / "2026-12-03.csv").write_text(sales(40, rows=60))
    with pytest.raises(DataError, match=r"40% missing, against a median of 3\.3% in 2 recent runs"):
        orders.rerun(params={"run_date": "2026-12-03"})


def test_its_published_day_still_stops_a_backfill(orders):
    with pytest.raises(ConfigError, match="was written for 2026-12-02"):
        orders.rerun(params={"run_date": "2026-12-01"})

import hashlib
import json
from pathlib import Path

from support import table

from gapwright.runs import Job, Run, execute

FILES = {"run.json", "config.yaml", "validation.json", "report.html"}
FILES |= {"fills.parquet", "changes.parquet", "rejected.parquet"}
DATA = table(x="1, _, 3, _", y="_, 1, 1, 1", sparse="_, _, _, 1")
STEPS = """
  - drop_columns: {missing_above: 50%}
  - drop_rows: {missing_in: y}
  - impute: {x: [forward, {method: constant, value: 0}]}
"""


def test_a_successful_run(project):
    folder = Path(project.run(DATA, STEPS, "seed: 7").run_dir)
    assert folder.parent == project.folder / "runs" / "job"
    assert {file.name for file in folder.iterdir()} == {*FILES, "dropped.parquet"}
    record = json.loads((folder / "run.json").read_text())
    expected = {
        "format_version": 1,
        "status": "succeeded",
        "output": str(project.output),
        "rows_in": 4,
        "rows_out": 3,
        "dropped_columns": ["sparse"],
        "filled": {"x": 2},
        "fallbacks": {"x": 1},
        "missing_before": {"id": 0, "x": 2, "y": 1, "sparse": 3},
        "missing_after": {"id": 0, "x": 0, "y": 0},
        "seed": 7,
    }
    assert {key: record[key] for key in expected} == expected
    assert record["hashes"]["input"] == hashlib.sha256(DATA.encode()).hexdigest()
    assert [list(each.items()) for each in project.fills()] == [
        list(zip(("row", "column", "value", "method", "fallback", "before"), line, strict=True))
        for line in [(3, "x", "3", "forward", False, None), (1, "x", "0", "constant", True, None)]
    ]


def test_a_run_that_fails_early_or_late_leaves_the_same_files(project):
    for data, stage in (("", "load"), (DATA, "final gate")):
        message = project.refusal(data, "[impute: {x: mean}]")
        record = project.records()[-1]
        assert (record["status"], record["failed_stage"], record["error"]) == (
            "failed",
            stage,
            message,
        )
        absent = {"rejected.parquet"} if stage == "load" else set()  # It has the source's columns.
        assert {file.name for file in Path(record["run_dir"]).iterdir()} == FILES - absent
    assert len(project.fills()) == 2


def test_the_recorded_config_reproduces_the_run(project):
    first = project.impute(table(x="1, 2, 3" + ", _" * 20), "x: sample", "seed: 5")
    again = Run(Job.load(Path(first.run_dir, "config.yaml")))
    execute(again)
    assert again.record.hashes == first.hashes


def test_the_output_hash_follows_the_values_and_not_the_format(project):
    def digest(cells, output):
        return project.impute(table(x=cells), "x: mode", output=output).hashes["output"]

    assert (
        digest("ab, c, _", "o.csv")
        == digest("ab, c, ab", "o.parquet")
        != digest("a, bc, ab", "o.csv")
    )


def test_a_changed_source_is_never_served_stale(project):
    project.impute(table(x="1, _"), "x: mean")
    project.impute(table(x="2, _"), "x: mean")
    assert project.column("x") == "2, 2"


def test_a_name_cannot_lead_out_of_the_runs_folder(project):
    record = project.run(table(x="1"), extra="name: ../../up")
    assert Path(record.run_dir).resolve().parents[1] == project.folder / "runs"

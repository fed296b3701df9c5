"""The file in `.state` that holds a dataset's baseline."""

import json

import pytest
from support import Project, sales

from gapwright.errors import ResourceError
from gapwright.runs import Job
from gapwright.runs.state import StateStore

DRIFT = '[check: {missing_drift: {above: 10%}, same_columns: true}, impute: {"*": mode}]'


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("history"))
    project.run(sales(3), DRIFT)
    state = Job.load(project.config).state
    (run,) = state.read_history()
    assert (run.source.rows, run.source.gaps["discount"]) == (200, 6)
    return state.history_file.read_text()


def with_one_wrong_type(data):
    for other in (None, "x", 1, 1.5, True, [], {}):
        if type(other) is not type(data):
            yield other
    if isinstance(data, dict):
        for key, value in data.items():
            yield from (data | {key: each} for each in with_one_wrong_type(value))
    elif isinstance(data, list) and data:
        yield from ([each] for each in with_one_wrong_type(data[0]))


def test_any_damage_is_named(sound, tmp_path):
    damaged = [
        *map(json.dumps, with_one_wrong_type(json.loads(sound))),
        *(sound[:length] for length in range(0, len(sound), 20)),
        "[" * 100_000,
        "\0" * 10,
        sound.replace('"rows": 200', '"rows": -200'),
        sound.replace('"rows": 200', f'"rows": {"9" * 400}'),
        sound.replace('"discount": 6', '"discount": 600'),
        sound.replace('"discount": 6', '"discounts": 6'),
        sound.replace('"run_date": "', '"run_date": "x'),
        sound.replace('"dropped": []', '"dropped": [1]'),
    ]
    state = StateStore(tmp_path, "job", "")
    for text in damaged:
        state.history_file.write_text(text)
        with pytest.raises(ResourceError, match=r"is damaged.*delete it"):
            state.read_history()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"rows": 200', '"rows": "200"', "is damaged"),
        ('"format_version": 1', '"format_version": 2', "A newer Gapwright"),
    ],
)
def test_the_run_stops_and_changes_nothing(project, old, new, cause):
    project.run(sales(3), DRIFT)
    (file,) = project.folder.glob("runs/.state/job-*.json")
    file.write_text(text := file.read_text().replace(old, new))
    output = project.output.read_bytes()
    assert cause in project.refusal(sales(4), DRIFT, status=3)
    assert (file.read_text(), project.output.read_bytes()) == (text, output)

import signal

import pytest
from support import table
from typer.testing import CliRunner

from gapwright import DataError
from gapwright.cli.commands import app
from gapwright.methods.mean import Mean
from gapwright.runs import run

MEAN = "[impute: {x: mean}]"
INTERRUPTED = "The run was interrupted."


@pytest.mark.parametrize("cleanup_error", [ValueError("not set"), DataError("Cannot undo.")])
def test_an_error_in_cleaning_up_does_not_hide_it(project, monkeypatch, cleanup_error):
    def fit(*_):
        try:
            raise KeyboardInterrupt
        finally:
            raise cleanup_error from None

    monkeypatch.setattr(Mean, "fit", fit)
    with pytest.raises(KeyboardInterrupt):
        project.run(table(x="1, _"), MEAN)
    assert [record["error"] for record in project.records()] == [INTERRUPTED]


def test_one_that_the_caller_is_handling_is_not_the_runs(project):
    try:
        raise KeyboardInterrupt
    except KeyboardInterrupt:
        assert "has 1 gap" in project.refusal(table(x="1, _"))


@pytest.mark.parametrize(("writes", "error"), [(0, INTERRUPTED), (1, INTERRUPTED), (3, None)])
def test_one_that_comes_as_the_folder_is_written(project, monkeypatch, writes, error):
    countdown = iter(range(writes, -99, -1))

    def write(*arguments, real=run.write_atomically):
        if next(countdown) == 0:
            raise KeyboardInterrupt
        real(*arguments)

    monkeypatch.setattr(run, "write_atomically", write)
    with pytest.raises(KeyboardInterrupt):
        project.run(table(x="1, _"), MEAN)
    (record,) = project.records()
    assert (record["error"], record["published"]) == (error, project.output.exists())


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_one_that_a_finalizer_drops_still_stops_the_command(project, monkeypatch):
    class Finalized:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    def fit(*arguments, real=Mean.fit):
        Finalized()
        return real(*arguments)

    monkeypatch.setattr(Mean, "fit", fit)
    project.write(table(x="1, _"), MEAN)
    result = CliRunner().invoke(app, ["run", str(project.config), "--no-prefect"])
    assert (result.exit_code, project.output.exists()) == (130, False)
    assert [record["error"] for record in project.records()] == [INTERRUPTED]

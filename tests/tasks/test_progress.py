from contextlib import suppress

import pytest
from support import table
from support.prefect_servers import wait_for

from gapwright import DataError
from gapwright.runs import Job, Run, execute


@pytest.fixture
def progress():
    from gapwright.tasks import progress  # Late, so that Prefect has its own home.

    return progress


@pytest.fixture
def shown(progress, monkeypatch):
    """Each (percent, description) that is sent to Prefect."""
    sent = []

    def create(percent, description):
        sent.append((round(percent), description))

    monkeypatch.setattr(progress, "create_progress_artifact", create)
    monkeypatch.setattr(progress, "update_progress_artifact", lambda _, *state: create(*state))
    return sent


@pytest.mark.parametrize(
    ("cells", "ending"), [("1, 2", (100, "Finished")), ("1, _", (33, "Stopped at final gate"))]
)
def test_a_slow_run_shows_its_stage(project, progress, shown, monkeypatch, cells, ending):
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    monkeypatch.setattr(progress, "_UPDATE_SECONDS", 0.3)

    def load_slowly(activity):
        if activity == "load":
            wait_for(lambda: (0, "load") in shown, 30)

    run = Run(Job.load(project.write(table(x=cells))), load_slowly)
    with suppress(DataError), progress.showing_progress(run):
        execute(run)
    assert wait_for(lambda: shown[-1] == ending, 30)


def test_a_quick_run_shows_none(project, progress, shown):
    with progress.showing_progress(Run(Job.load(project.write(table(x="1"))))):
        pass
    assert shown == []

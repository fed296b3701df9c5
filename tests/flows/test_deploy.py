"""`deploy` and `notify`, against a team's own server and worker."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import sales, table
from support.prefect_servers import Api, everything_in, prefect_server, webhook
from support.services import free_ports

pytestmark = pytest.mark.slow

MEDIAN = "[impute: {<numeric>: median}]"


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    home = tmp_path_factory.mktemp("team")
    with prefect_server(home) as address:
        api = Api(address)
        api.home, api.env = home, {"PREFECT_API_URL": f"{address}/api"}
        from prefect.workers.process import ProcessWorker  # Late, so that it has its own home.

        template = ProcessWorker.get_default_base_job_template()
        api.post("/work_pools/", {"name": "etl", "type": "process", "base_job_template": template})
        yield api


def test_a_process_worker_runs_a_deployment(team, project):
    with webhook() as (url, received):
        extra = (
            f"params: {{shop: oslo}}\nschedule: {{cron: 0 2 29 2 *}}\nnotify: {{webhook: {url}}}"
        )
        project.write(sales(3), MEDIAN, extra, output="${shop}.csv")
        result = project.call("deploy", project.folder, "--pool", "etl", env=team.env)
        assert (result.returncode, result.stderr) == (0, "")
        assert team.deployment("job")["job_variables"]["env"]["DO_NOT_TRACK"] == "1"

        good, bad = team.start("job", shop="rome"), team.start("job", run_date="soon")
        team.client.patch(
            f"/deployments/{team.deployment('job')['id']}", json={"concurrency_limit": 2}
        )
        worker = [sys.executable, "-m", "prefect", "worker", "start", "--pool=etl", "--run-once"]
        subprocess.run(
            worker, env=os.environ | team.env, capture_output=True, timeout=200, check=True
        )
        assert (team.ending(good)["type"], team.ending(bad)["type"]) == ("COMPLETED", "FAILED")
    assert ",\n" not in (project.folder / "rome.csv").read_text()
    assert [notice["message"] for _, notice in received] == [
        "run_date is 'soon'. Write it as a date, like 2027-01-31."
    ]

    project.write(sales(3), MEDIAN)
    assert project.call("deploy", project.config, "--pool", "etl", env=team.env).returncode == 0
    deployment = team.deployment("job")
    assert (deployment["schedules"], list(deployment["parameters"])) == ([], ["config_file"])


def test_a_run_on_the_embedded_server_shows_on_a_real_one_with_that_home(team, project):
    project.write(table(x="1"), extra="name: embedded")
    assert project.call("run", project.config, env={"PREFECT_HOME": str(team.home)}).returncode == 0
    assert [run["state_type"] for run in team.runs("embedded")] == ["COMPLETED"]


def test_deploy_needs_a_server_that_answers_and_a_pool(team, project):
    project.write(sales(3), MEDIAN)
    down = {"PREFECT_API_URL": f"http://127.0.0.1:{free_ports(1)[0]}/api"}
    for command, env, status, complaint in [
        (["deploy", "--pool=x"], {}, 2, "No Prefect server is configured"),
        (["deploy", "--pool=x"], team.env, 2, "no work pool 'x'"),
        (["deploy", "--pool=x"], down, 3, "does not answer"),
        (["serve"], down, 3, "does not answer"),
    ]:
        result = project.call(*command, project.config, env=env)
        assert (result.returncode, complaint in result.stderr) == (status, True), result.stderr


def test_twenty_configs_in_one_call_with_their_notices(team, project):
    """One process runs them on a profile's server. No failed run or failed notice stops it."""
    with webhook() as (url, received), webhook(500) as (refusing, _):
        save = f"""
            from prefect.blocks.notifications import CustomWebhookNotificationBlock as Block
            Block(name="x", url="{url}/block", json_data={{"said": "{{{{body}}}}"}}).save("on-call")
        """
        assert project.call(code=save, env=team.env).returncode == 0
        notify = {
            3: "{block: on-call}",
            4: '{webhook: "${env:REFUSING}"}',
            5: "{block: nobody}",
            6: f"{{webhook: {url}/own}}",
        }
        (project.folder / "in.csv").write_text(table(**{"<!here> {{text}}": "MARKEDCELL, _"}))
        for number in range(20):
            steps = f"[]\nnotify: {notify[number]}" if number in notify else '[impute: {"*": mode}]'
            text = f"source: in.csv\noutput: {number}.out.csv\nsteps: {steps}"
            (project.folder / f"{number:02}.yaml").write_text(text)
        (home := project.folder / "home").mkdir()
        (home / "profiles.toml").write_text(
            f'active = "team"\n[profiles.team]\nPREFECT_API_URL = "{team.address}/api"\n'
        )
        env = {"PREFECT_HOME": str(home), "REFUSING": f"{refusing}/MARKEDSECRET"}
        result = project.call("run", project.folder, env=env)

    assert result.returncode == 1
    assert [run["state_type"] for run in team.runs("19")] == ["COMPLETED"]
    assert not (home / "prefect.db").exists()
    assert len(list(project.folder.glob("*.out.csv"))) == 16
    assert "could not be announced: HTTPStatusError." in result.stdout
    assert "0 notification blocks named 'nobody'" in result.stdout
    (_, by_block), (_, own) = received
    assert by_block["said"].startswith("Gapwright: 03 failed. '&lt;!here&gt; {{text}}' has 1 gap")
    assert own["message"].startswith("'<!here> {{text}}' has 1 gap")
    assert "MARKED" not in f"{everything_in(team.home)} {received} {result.stdout}"
    assert all("MARKEDSECRET" not in path.read_text() for path in project.folder.rglob("*.yaml"))


def test_a_failure_is_announced_without_the_orchestrator_too_unless_it_is_dry(project):
    with webhook() as (url, received):
        project.write(table(x="1, _"), extra=f"notify: {{webhook: {url}}}")
        for options in ([], ["--dry-run"]):
            assert project.call("run", project.config, "--no-prefect", *options).returncode == 1
    assert [notice["dataset"] for _, notice in received] == ["job"]
    assert not Path(project.output).exists()

import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from support import Project
from support.partitions import reading_with
from support.services import PASSWORD, find_postgres, postgres_server

import gapwright._utils.telemetry  # noqa: F401

pytest.register_assert_rewrite("support.engines")
settings.register_profile(
    "quick",
    max_examples=int(os.environ.get("GAPWRIGHT_EXAMPLES", 40)),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.data_too_large],
)
settings.load_profile("quick")


def pytest_collection_finish():
    """Keep the collector from walking the libraries' objects again and again."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _own_prefect_home(tmp_path_factory):
    """No test touches the Prefect database or server of whoever runs it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREFECT_HOME", str(tmp_path_factory.mktemp("prefect")))
        for name in ("PREFECT_API_URL", "PREFECT_API_KEY", "PREFECT_PROFILE"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="session")
def reference():
    if "GAPWRIGHT_REFERENCE" not in os.environ:
        pytest.skip("GAPWRIGHT_REFERENCE does not name a folder of reference tables")
    return Path(os.environ["GAPWRIGHT_REFERENCE"]).resolve()


@pytest.fixture(scope="session")
def server():
    if not find_postgres():
        pytest.skip("needs PostgreSQL's initdb")
    with postgres_server() as running:
        yield running


@pytest.fixture
def postgres(server, monkeypatch):
    monkeypatch.setenv("TEST_PASSWORD", PASSWORD)
    server.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return server


@pytest.fixture(scope="module", params=["memory", "dask"])
def load(request, tmp_path_factory):
    """Makes a `PartitionedTable` of an Arrow table, on each engine in turn."""
    with reading_with(request.param, tmp_path_factory.mktemp("engine")) as loading:
        yield loading

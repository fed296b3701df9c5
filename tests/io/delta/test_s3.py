"""Delta tables on a real S3 server, on loopback."""

import os
import shutil

import fsspec
import pyarrow as pa
import pytest
import s3fs
from deltalake import write_deltalake
from support.delta_tables import delta, live_rows
from support.services import s3_server

from gapwright import GapwrightError
from gapwright.errors import TransientError
from gapwright.io.delta import writer

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    """What deltalake needs to reach the server. Gapwright has only the usual variables."""
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS's weed on the PATH")
    rights = {"dummy": ["Admin", "Read", "Write", "List"], "reader": ["Read", "List"]}
    with (
        s3_server(tmp_path_factory.mktemp("s3"), rights) as settings,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in settings.items():
            patch.setenv(name, value)
        s3fs.S3FileSystem(skip_instance_cache=True).mkdir("lake")
        yield settings | {"AWS_ALLOW_HTTP": "true", "AWS_REGION": "us-east-1"}


@pytest.fixture(autouse=True)
def _new_clients():
    s3fs.S3FileSystem.clear_instance_cache()
    yield
    s3fs.S3FileSystem.clear_instance_cache()


@pytest.mark.parametrize("engine", ["", "engine: dask"])
def test_a_table_is_upserted_and_read(project, options, engine):
    table = f"s3://lake/a b/orders{len(engine)}"
    output = delta(table, replace="key", partition_by="shop")
    for rows in ("1,São/1,1\n2,São/1,\n3,b,3\n", "1,b,5\n4,b,6\n"):
        project.impute(f"id,shop,x\n{rows}", "x: mean", f"key: id\n{engine}", output=output)
    assert [row["x"] for row in live_rows(table, options=options)] == [5, 2, 3, 6]
    project.run("", extra=engine, source=table)
    assert sorted(map(",".join, project.rows()[1:])) == ["1,b,5", "2,São/1,2", "3,b,3", "4,b,6"]
    inside = f"{table}/shop=b"
    assert "in a Delta Lake table" in project.refusal("", source=inside, status=2)
    assert "is the source" in project.refusal("", source=table, output=output, status=2)
    assert "holds other files" in project.refusal("x\n1\n", output=delta("s3://lake/a b"), status=2)


def test_a_commit_never_replaces_another_writers(project, options, monkeypatch):
    def append():
        monkeypatch.undo()
        write_deltalake(table, pa.table({"id": [7]}), mode="append", storage_options=options)

    table = "s3://lake/contested"
    project.run("id\n1\n", output=delta(table, replace="all"))
    monkeypatch.setattr(writer, "commit", lambda *given: append() or writer.commit(*given))
    with pytest.raises(TransientError, match="Another writer"):
        project.rerun()
    assert live_rows(table, options=options) == [{"id": 1}, {"id": 7}]


def test_a_commit_whose_answer_is_lost_counts_once(project, options, monkeypatch):
    def put_twice(path, content, mode):
        fs.pipe(path, content)
        raise FileExistsError(path)

    fs, _ = fsspec.url_to_fs("s3://lake", use_listings_cache=False)
    monkeypatch.setattr(fs, "pipe_file", put_twice)
    project.run("id\n1\n", output=delta("s3://lake/repeated"))
    assert live_rows("s3://lake/repeated", options=options) == [{"id": 1}]


def test_a_profile_gives_the_keys_and_the_endpoint(project, options, monkeypatch):
    keys = ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
    lines = [
        f"{key.lower().replace('aws_endpoint', 'endpoint')} = {os.environ[key]}" for key in keys
    ]
    (project.folder / "aws").write_text("\n".join(["[profile lake]", *lines]))
    write_deltalake("s3://lake/profiled", pa.table({"id": [1]}), storage_options=options)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(project.folder / "aws"))
    monkeypatch.setenv("AWS_PROFILE", "lake")
    for key in keys:
        monkeypatch.delenv(key)
    project.run("", source="s3://lake/profiled")
    assert project.rows() == [["id"], ["1"]]


@pytest.mark.parametrize(
    ("name", "value"), [("AWS_SECRET_ACCESS_KEY", "wrong-secret"), ("AWS_ACCESS_KEY_ID", "reader")]
)
def test_a_refusal_shows_no_secret(project, options, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(GapwrightError, match="credentials") as caught:
        project.run("id\n1\n", output=delta("s3://lake/refused"))
    assert "-secret" not in f"{caught.value}{project.records()}"

"""Object stores as sources and outputs, against a real S3 server on loopback."""

import os
import shutil
import ssl
from functools import partial

import aiohttp
import botocore.exceptions
import fsspec
import pyarrow as pa
import pytest
import s3fs
from aiobotocore.session import AioSession
from deltalake import DeltaTable, write_deltalake
from support import table
from support.delta_tables import add_as_spark, delta, files_in, live_rows
from support.services import s3_server

import gapwright
from gapwright import ConfigError, GapwrightError, ResourceError
from gapwright.errors import TransientError
from gapwright.io.delta import writer


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS's weed on the PATH")
    rights = {"dummy": ["Admin", "Read", "Write", "List"], "blind": ["Read", "Write"]}
    rights["reader"] = ["Read", "List"]
    with (
        s3_server(tmp_path_factory.mktemp("s3"), rights) as settings,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in settings.items():
            patch.setenv(name, value)
        client = s3fs.S3FileSystem(use_listings_cache=False, skip_instance_cache=True)
        client.mkdir("lake")
        yield client


def use_client(monkeypatch, handlers=None, **options):
    """From now on S3 is reached with these options, and these handlers of botocore's events."""
    session = AioSession()
    for event, handler in (handlers or {}).items():
        session.register(event, handler)
    client = s3fs.S3FileSystem(
        session=session, use_listings_cache=False, skip_instance_cache=True, **options
    )
    monkeypatch.setattr(fsspec, "url_to_fs", lambda url, **_: (client, url.removeprefix("s3://")))
    return client


@pytest.mark.slow
def test_partitions_in_and_one_object_out(project, store):
    store.pipe({"lake/raw/shop=a/0.csv": b"x\n4\n", "lake/raw/shop=b/0.csv": b"x\nNA\n"})
    for source in ("s3://lake/raw", "s3://lake/raw/*/*.csv"):
        project.impute("", "x: mean", source=source, output="s3://lake/clean/all.csv")
        assert store.cat_file("lake/clean/all.csv") == b"x,shop\n4,a\n4,b\n"
    assert store.find("lake/clean") == ["lake/clean/all.csv"]
    with pytest.raises(ConfigError, match="may not replace it"):
        project.rerun(params={"run_date": "2020-01-01"})
    assert "part of it" in project.refusal(
        "", source="s3://lake/raw", output="s3://lake/raw/x.csv", status=2
    )
    assert "There is no file" in project.refusal("", source="s3://lake/absent.csv", status=2)


@pytest.mark.slow
def test_an_upload_that_breaks_off_leaves_the_old_object(project, store, monkeypatch):
    store.pipe("lake/big.csv", b"yesterday")
    parts = []

    def breaking(params, **_):
        if params["PartNumber"] > 1:
            raise ConnectionResetError
        parts.append(params["PartNumber"])

    client = use_client(monkeypatch, {"before-parameter-build.s3.UploadPart": breaking})
    client.put_file = partial(client.put_file, chunksize=5 << 20, max_concurrency=1)
    project.write("a,b\n" + f"1,{'x' * 1000}\n" * 12_000, output="s3://lake/big.csv")
    with pytest.raises(ResourceError, match="Could not write s3://lake/big"):
        project.rerun()
    assert parts == [1]
    assert store.cat_file("lake/big.csv") == b"yesterday"


@pytest.mark.slow
def test_objects_that_only_mark_a_folder_are_passed_over(project, store):
    store.pipe({"lake/marked/a/0.csv": b"x\n4\n", "lake/marked/a_$folder$": b""})
    for key in ("marked/", "marked/a/"):
        store.call_s3("put_object", Bucket="lake", Key=key, Body=b"")
    for path in ("s3://lake/marked", "s3://lake/marked/", "s3://lake/marked/*/*"):
        assert project.run("", source=f"{{path: '{path}', format: csv}}").rows_out == 1


@pytest.mark.slow
def test_the_files_of_a_delta_table_in_the_store_are_refused(project, store):
    store.pipe({"lake/delta/day=1/a.parquet": b"x", "lake/delta/_delta_log/0.json": b"{}"})
    for source in ("s3://lake/delta", "s3://lake/delta/*/*", "s3://lake/delta/day=1"):
        assert "Delta Lake" in project.refusal("", source=source, status=2)


@pytest.mark.parametrize("source", ["s3://lake/two", "s3://lake/two/*/*.csv"])
@pytest.mark.slow
def test_a_prefix_that_cannot_be_listed_stops_the_run(project, store, monkeypatch, source):
    store.pipe({"lake/two/a/0.csv": b"x\n1\n", "lake/two/b/0.csv": b"x\n2\n"})

    def breaking(parsed, **_):
        if any(entry["Key"].endswith("b/0.csv") for entry in parsed.get("Contents", ())):
            raise ConnectionResetError

    use_client(monkeypatch, {"after-call.s3.ListObjectsV2": breaking})
    with pytest.raises(TransientError, match="Could not read"):
        project.run("", source=source)


@pytest.mark.slow
def test_one_object_needs_no_right_to_list(project, store, monkeypatch):
    store.pipe("lake/own/a.csv", b"x\n1\n")
    use_client(monkeypatch, key="blind", secret="dummy-secret")
    for _ in range(2):
        project.run("", source="s3://lake/own/a.csv", output="s3://lake/own/b.csv")
    assert store.cat_file("lake/own/b.csv") == b"x\n1\n"
    with pytest.raises(ResourceError, match="PermissionError"):
        project.run("", source="s3://lake/own/*.csv")


@pytest.mark.parametrize(
    ("error", "cause", "kind"),
    [
        (TimeoutError(), None, TransientError),
        (OSError("Slow down"), None, TransientError),
        (botocore.exceptions.BotoCoreError(), ConnectionRefusedError(), TransientError),
        (botocore.exceptions.BotoCoreError(), aiohttp.ServerDisconnectedError(), TransientError),
        (botocore.exceptions.BotoCoreError(), ssl.SSLCertVerificationError(), ResourceError),
        (botocore.exceptions.NoCredentialsError(), None, ResourceError),
        (PermissionError(), None, ResourceError),
    ],
)
def test_only_a_fault_of_the_network_or_the_server_is_transient(monkeypatch, error, cause, kind):
    def failing(*_, **__):
        raise error from cause

    monkeypatch.setattr(fsspec, "url_to_fs", failing)
    with pytest.raises(ResourceError) as caught:
        gapwright.read("s3://lake/a.csv")
    assert type(caught.value) is kind


@pytest.mark.slow
def test_a_failed_check_uploads_nothing(project, store):
    project.refusal(table(x="1, _"), output="s3://lake/never.parquet")
    assert not store.exists("lake/never.parquet")


def test_a_store_without_whole_uploads_gets_a_draft_first(project):
    project.run(table(x="1"), output="memory://drafts/out.csv")
    assert fsspec.filesystem("memory").find("/drafts") == ["/drafts/out.csv"]


@pytest.mark.slow
def test_dask_with_its_source_scratch_and_output_in_the_store(project, store):
    store.pipe("lake/big.csv", table(x="4, _, 8, 6, _", y="a, b, a, _, a").encode())
    engine = "engine: {partition_size: 16, scratch: 's3://lake/tmp'}"
    rules = "x: [interpolate, mean], y: mode"
    project.impute("", rules, engine, source="s3://lake/big.csv", output="s3://lake/big.parquet")
    project.run("", extra=engine, source="s3://lake/big.parquet", output="s3://lake/again.csv")
    assert store.cat_file("lake/again.csv").decode() == table(x="4, 6, 8, 6, 6", y="a, b, a, a, a")
    assert not [each for each in store.find("lake/tmp") if store.size(each)]


@pytest.fixture
def options(store):
    """What deltalake needs to reach the server. Gapwright has only the usual variables."""
    names = ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
    s3fs.S3FileSystem.clear_instance_cache()
    yield {name: os.environ[name] for name in names} | {
        "AWS_ALLOW_HTTP": "true",
        "AWS_REGION": "us-east-1",
    }
    s3fs.S3FileSystem.clear_instance_cache()


@pytest.mark.parametrize("engine", ["", "engine: dask"])
@pytest.mark.slow
def test_a_delta_table_is_upserted_and_read(project, options, engine):
    table = f"s3://lake/a b/orders{len(engine)}"
    output = delta(table, replace="key", partition_by="shop")
    for rows in ("1,São/1,1\n2,São/1,\n3,b,3\n", "1,b,5\n4,b,6\n"):
        project.impute(f"id,shop,x\n{rows}", "x: mean", f"key: id\n{engine}", output=output)
    assert [row["x"] for row in live_rows(table, options=options)] == [5, 2, 3, 6]
    project.run("", extra=engine, source=table)
    assert sorted(map(",".join, project.rows()[1:])) == ["1,b,5", "2,São/1,2", "3,b,3", "4,b,6"]
    inside = f"{table}/shop=b"
    assert "in a Delta Lake table" in project.refusal("", source=inside, status=2)
    assert "is the source" in project.refusal("", source=table, output=delta(table), status=2)
    assert "holds other files" in project.refusal("x\n1\n", output=delta("s3://lake/a b"), status=2)


@pytest.mark.slow
def test_a_delta_commit_never_replaces_another_writers(project, options, monkeypatch):
    def append():
        monkeypatch.undo()
        write_deltalake(table, pa.table({"id": [7]}), mode="append", storage_options=options)

    table = "s3://lake/contested"
    project.run("id\n1\n", output=delta(table, replace="all"))
    monkeypatch.setattr(writer, "commit", lambda *given: append() or writer.commit(*given))
    with pytest.raises(TransientError, match="Another writer"):
        project.rerun()
    assert live_rows(table, options=options) == [{"id": 1}, {"id": 7}]


@pytest.mark.slow
def test_a_delta_commit_whose_answer_is_lost_counts_once(project, options, monkeypatch):
    def put_twice(path, content, mode):
        fs.pipe(path, content)
        raise FileExistsError(path)

    fs, _ = fsspec.url_to_fs("s3://lake", use_listings_cache=False)
    monkeypatch.setattr(fs, "pipe_file", put_twice)
    project.run("id\n1\n", output=delta("s3://lake/repeated"))
    assert live_rows("s3://lake/repeated", options=options) == [{"id": 1}]


@pytest.mark.slow
def test_a_profile_gives_deltalake_the_keys_and_the_endpoint(project, options, monkeypatch):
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
@pytest.mark.slow
def test_a_delta_tables_refusal_shows_no_secret(project, options, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(GapwrightError, match="credentials") as caught:
        project.run("id\n1\n", output=delta("s3://lake/refused"))
    assert "-secret" not in f"{caught.value}{project.records()}"


@pytest.mark.slow
def test_deletion_vectors_are_followed_in_the_store(project, store, options):
    local, vectors = project.folder / "t", {"delta.enableDeletionVectors": "true"}
    DeltaTable.create(local, pa.schema({"id": "int64"}), configuration=vectors)
    add_as_spark(local, "a%20%2525é.parquet", pa.table({"id": [1, 2, 3]}), deleted=[1])
    store.pipe({f"lake/d v/{f.relative_to(local)}": f.read_bytes() for f in files_in(local)})
    assert gapwright.read("s3://lake/d v")["id"].tolist() == [1, 3]

"""Object stores as sources and outputs, against a real S3 server on loopback."""

import shutil
import ssl
from functools import partial

import aiohttp
import botocore.exceptions
import fsspec
import pytest
import s3fs
from aiobotocore.session import AioSession
from support import table
from support.services import s3_server

import gapwright
from gapwright import ConfigError, ResourceError
from gapwright.errors import TransientError


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS's weed on the PATH")
    rights = {"dummy": ["Admin", "Read", "Write", "List"], "blind": ["Read", "Write"]}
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
def test_a_delta_table_in_the_store_is_refused(project, store):
    store.pipe({"lake/delta/day=1/a.csv": b"x\n4\n", "lake/delta/_delta_log/0.json": b"{}"})
    for source in ("s3://lake/delta", "s3://lake/delta/*/*.csv", "s3://lake/delta/day=1"):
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

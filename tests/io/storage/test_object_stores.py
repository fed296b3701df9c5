import shutil

import pytest
from support import table
from support.services import s3_server

from gapwright import ConfigError, ResourceError
from gapwright.errors import TransientError

pytestmark = pytest.mark.skipif(
    not shutil.which("weed"), reason="needs SeaweedFS's weed on the PATH"
)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    import s3fs

    with (
        s3_server(tmp_path_factory.mktemp("s3")) as settings,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in settings.items():
            patch.setenv(name, value)
        client = s3fs.S3FileSystem(use_listings_cache=False, skip_instance_cache=True)
        client.mkdir("lake")
        yield client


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


def test_an_upload_that_breaks_off_leaves_the_old_object(project, store, monkeypatch):
    import s3fs

    store.pipe("lake/big.csv", b"yesterday")
    put, call, parts = s3fs.S3FileSystem._put_file, s3fs.S3FileSystem._call_s3, []

    async def breaking(self, method, *arguments, **options):
        if method == "upload_part" and options["PartNumber"] > 1:
            raise ConnectionResetError
        result = await call(self, method, *arguments, **options)
        parts.append(method)
        return result

    def in_small_parts(self, *paths):
        return s3fs.core.sync(self.loop, put, self, *paths, chunksize=5 << 20, max_concurrency=1)

    monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", breaking)
    monkeypatch.setattr(
        s3fs.S3FileSystem,
        "__getattribute__",
        lambda self, name: (
            in_small_parts.__get__(self)
            if name == "put_file"
            else object.__getattribute__(self, name)
        ),
    )
    project.write("a,b\n" + f"1,{'x' * 1000}\n" * 12_000, output="s3://lake/big.csv")
    with pytest.raises(ResourceError, match="Could not write s3://lake/big"):
        project.rerun()
    assert "upload_part" in parts
    assert store.cat_file("lake/big.csv") == b"yesterday"


def test_objects_that_only_mark_a_folder_are_passed_over(project, store):
    store.pipe({"lake/marked/a/0.csv": b"x\n4\n", "lake/marked/a_$folder$": b""})
    for key in ("marked/", "marked/a/"):
        store.call_s3("put_object", Bucket="lake", Key=key, Body=b"")
    for path in ("s3://lake/marked", "s3://lake/marked/", "s3://lake/marked/*/*"):
        assert project.run("", source=f"{{path: '{path}', format: csv}}").rows_out == 1


def test_a_delta_table_in_the_store_is_refused(project, store):
    store.pipe({"lake/delta/day=1/a.csv": b"x\n4\n", "lake/delta/_delta_log/0.json": b"{}"})
    for source in ("s3://lake/delta", "s3://lake/delta/*/*.csv", "s3://lake/delta/day=1"):
        assert "Delta Lake" in project.refusal("", source=source, status=2)


@pytest.mark.parametrize("source", ["s3://lake/two", "s3://lake/two/*/*.csv"])
def test_a_prefix_that_cannot_be_listed_stops_the_run(project, store, monkeypatch, source):
    import s3fs

    store.pipe({"lake/two/a/0.csv": b"x\n1\n", "lake/two/b/0.csv": b"x\n2\n"})
    listing = s3fs.S3FileSystem._iterdir

    async def breaking(self, *arguments, **options):
        async for entry in listing(self, *arguments, **options):
            if entry["name"].endswith("b/0.csv"):
                raise ConnectionResetError
            yield entry

    monkeypatch.setattr(s3fs.S3FileSystem, "_iterdir", breaking)
    with pytest.raises(TransientError, match="Could not read"):
        project.run("", source=source)


def test_one_object_needs_no_right_to_list(project, tmp_path):
    rights = {"dummy": ["Admin", "Read", "Write", "List"], "blind": ["Read", "Write"]}
    (data := tmp_path / "s3").mkdir()
    with s3_server(data, rights) as settings:
        code = (
            "import s3fs; s = s3fs.S3FileSystem(); s.mkdir('own'); s.pipe('own/a.csv', b'x\\n1\\n')"
        )
        assert project.call(code=code, env=settings).returncode == 0
        blind = settings | {"AWS_ACCESS_KEY_ID": "blind"}
        project.write("", source="s3://own/a.csv", output="s3://own/b.csv")
        for _ in range(2):
            result = project.call("run", project.config, "--no-prefect", env=blind)
            assert result.returncode == 0, result.stderr
        project.write("", source="s3://own/*.csv")
        result = project.call("run", project.config, "--no-prefect", env=blind)
        assert (result.returncode, "PermissionError" in result.stderr) == (3, True)


def test_a_failed_check_uploads_nothing(project, store):
    project.refusal(table(x="1, _"), output="s3://lake/never.parquet")
    assert not store.exists("lake/never.parquet")


def test_a_store_without_whole_uploads_gets_a_draft_first(project):
    import fsspec

    project.run(table(x="1"), output="memory://drafts/out.csv")
    assert fsspec.filesystem("memory").find("/drafts") == ["/drafts/out.csv"]


def test_dask_with_its_source_scratch_and_output_in_the_store(project, store):
    store.pipe("lake/big.csv", table(x="4, _, 8, 6, _", y="a, b, a, _, a").encode())
    engine = "engine: {partition_size: 16, scratch: 's3://lake/tmp'}"
    rules = "x: [interpolate, mean], y: mode"
    project.impute("", rules, engine, source="s3://lake/big.csv", output="s3://lake/big.parquet")
    project.run("", extra=engine, source="s3://lake/big.parquet", output="s3://lake/again.csv")
    assert store.cat_file("lake/again.csv").decode() == table(x="4, 6, 8, 6, 6", y="a, b, a, a, a")
    assert not [each for each in store.find("lake/tmp") if store.size(each)]

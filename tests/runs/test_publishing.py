import os
import signal
import stat
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import table

from gapwright import ConfigError, ResourceError
from gapwright.runs import Job, Run, execute

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and permissions")
OLD = "id,x\n0,1\n1,1\n"


@pytest.fixture
def published(project):
    """A project with yesterday's output, and today's larger source waiting."""
    project.impute(table(x="1, _"), "x: mean")
    project.source.write_text(table(x="5, _" + ", 5" * 20_000))
    return project


def hidden_files(project):
    return list(project.folder.glob(".*"))


def test_a_failed_check_keeps_the_old_output(published):
    published.refusal(table(x="5, _"), "[impute: {x: mean}, check: {rows: {min: 3}}]")
    assert published.output.read_text() == OLD


@posix_only
def test_a_write_that_fails_part_way_keeps_the_old_output(published):
    limited = """
        import resource
        from gapwright.cli import main
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
        main()
    """
    result = published.call("run", published.config, "--no-prefect", code=limited)
    assert (result.returncode, published.output.read_text()) == (3, OLD)
    assert "File too large" in result.stderr
    assert published.records()[-1]["status"] == "failed"
    assert not hidden_files(published)


@posix_only
def test_a_full_disk_leaves_nothing_of_a_workbook(published):
    limited = """
        import resource
        from gapwright.cli import main
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
        main()
    """
    (scratch := published.folder / "scratch").mkdir()
    arguments = ("run", published.config, "--no-prefect", "--output", "out.xlsx")
    result = published.call(*arguments, code=limited, env={"TMPDIR": str(scratch)})
    assert (result.returncode, "File too large" in result.stderr) == (3, True)
    assert "Unexpected" not in result.stderr and "Traceback" not in result.stderr
    assert not [*scratch.iterdir(), *hidden_files(published), *published.folder.glob("*.xlsx")]


def test_nothing_is_published_unless_its_fills_are_on_record(published, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("gapwright.runs.run.write_lines", full_disk)
    with pytest.raises(ResourceError, match="No space left"):
        published.rerun()
    assert published.output.read_text() == OLD


@posix_only
def test_a_kill_at_any_stage_keeps_the_old_output_and_blocks_nothing(published):
    # One import of GX serves every kill, each in a fork.
    killer = """
        import os, signal, sys
        import gapwright.checks.gx
        from gapwright.runs import Job, Run, stage_names, execute
        from gapwright.io.formats.csv import Csv

        def die(*_):
            os.kill(os.getpid(), signal.SIGKILL)

        def die_mid_write(table, sink, output):
            sink.write(b"id,x")
            sink.flush()
            die()

        job = Job.load(sys.argv[1])
        for moment in [*stage_names(job), "mid-write"]:
            if os.fork() == 0:
                Csv.write = staticmethod(die_mid_write)
                execute(Run(job, lambda doing: doing == moment and die()))
            print(os.wait()[1], repr(job.config.output.file.read_text()))
    """
    result = published.call(published.config, code=killer)
    assert result.stdout.splitlines() == [f"{signal.SIGKILL} {OLD!r}"] * 5, result.stderr
    assert [record["status"] for record in published.records()] == ["succeeded"] + ["failed"] * 5
    assert hidden_files(published)
    assert published.rerun().published
    assert not hidden_files(published)


def test_runs_of_one_dataset_take_turns(published):
    events = []

    def run(number):
        def note(doing):
            if not doing.startswith("waiting"):
                events.append(number)
                time.sleep(0.02)

        execute(Run(Job.load(published.config), note))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(run, range(3)))
    assert events == [number for number in events[::4] for _ in range(4)]
    assert sorted(events[::4]) == [0, 1, 2]


@posix_only
def test_a_replaced_file_keeps_its_permissions_and_its_links(published):
    real = published.output.rename(published.folder / "real.csv")
    published.output.symlink_to(real)
    real.chmod(0o640)
    published.rerun()
    assert published.output.is_symlink()
    assert stat.S_IMODE(real.stat().st_mode) == 0o640
    assert real.read_text() != OLD


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_the_source_is_never_the_output(project, link):
    data = table(x="1, _")
    project.write(data, "[impute: {x: mean}]", output="link.csv" if link else "sub/../in.csv")
    if link:
        link(project.source, project.output)
    with pytest.raises(ConfigError, match="The output is the source"):
        project.rerun()
    assert project.source.read_text() == data


def test_another_source_needs_another_output_or_a_dry_run(published):
    with pytest.raises(ConfigError, match="--output, or --dry-run"):
        published.rerun(source=published.source)
    record = published.rerun(source=published.source, dry_run=True)
    assert (record.status, record.published, record.filled) == ("succeeded", False, {"x": 1})
    assert published.rerun(source=published.source, output=published.folder / "o.parquet").published
    assert published.output.read_text() == OLD


def test_an_override_cannot_overwrite_the_configured_source(published):
    other = published.folder / "other.csv"
    other.write_text(OLD)
    with pytest.raises(ConfigError, match="The output is the source"):
        published.rerun(source=other, output=published.source)


def test_a_backfill_never_replaces_a_later_day(published):
    with pytest.raises(ConfigError, match="a run for 2020-01-01 may not replace it"):
        published.rerun(params={"run_date": "2020-01-01"})
    assert published.output.read_text() == OLD
    assert published.rerun(
        params={"run_date": "2020-01-01"}, output=published.folder / "b.csv"
    ).published

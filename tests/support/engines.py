"""Running one config on both engines, which must agree."""

import gzip
import shutil
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq

from gapwright import GapwrightError
from gapwright.config.engine import Dask
from gapwright.report.run_report import write_report
from gapwright.runs import Job, Run, execute

SAME_IN_THE_RECORD = [
    *("status", "failed_stage", "rows_in", "rows_out", "blank_rows_skipped", "types"),
    *("dropped_columns", "drop_reasons", "missing_before", "missing_after", "filled"),
    *("fallbacks", "clipped", "infinite", "not_applicable", "lookalike_labels", "warnings"),
    *("blanked", "relabelled", "removed", "reasons"),
]


def run_on(config_file, folder, engine, **options):
    """Its record and its error, with an output and a history of its own in `folder`."""
    job = Job.load(config_file, **options)
    shutil.rmtree(folder, ignore_errors=True)
    output = job.config.output
    moved = type(output.path)(folder / Path(output.path).name)
    changes = {"output": output.model_copy(update={"path": moved}), "runs": str(folder / "runs")}
    run = Run(Job(job.config.model_copy(update=changes | {"engine": engine}), job.file))
    try:
        execute(run, write_report)
    except GapwrightError as error:
        return run.record, error
    return run.record, None


def assert_engines_agree(
    config_file, *partition_sizes, with_examples=True, with_reasons=True, **options
):
    """Without `with_reasons`, a source with several faults may be refused for any of them."""
    folder = Path(config_file).parent
    ours, our_error = run_on(config_file, folder / "on-memory", None, **options)
    for size in partition_sizes:
        theirs, error = run_on(
            config_file, folder / "on-dask", Dask(partition_size=size), **options
        )
        if error and our_error and not with_reasons:
            assert error.exit_status == our_error.exit_status, error
            continue
        assert _words(error, with_examples) == _words(our_error, with_examples)
        for field in SAME_IN_THE_RECORD + ([] if error else ["methods"]):
            assert getattr(theirs, field) == getattr(ours, field), field
        assert sorted(theirs.notes) == sorted(ours.notes)
        assert theirs.hashes.get("input") == ours.hashes.get("input")
        assert not list((folder / "on-dask").glob("runs/.state/*scratch*"))
        if error is None:
            _assert_same_output(
                Path(theirs.output),
                Path(ours.output),
                theirs.hashes["output"] == ours.hashes["output"],
            )
            assert _filled_cells(theirs) == _filled_cells(ours)
    return ours


def _words(error, with_examples):
    """The offending values that are shown come from one partition."""
    return error and (str(error) if with_examples else error.message)


def _assert_same_output(theirs, ours, has_same_values):
    """Exactly, unless floats were summed in another order."""
    is_parquet = ours.is_dir() or ours.suffix in (".parquet", ".pq")
    if is_parquet:
        tables = [pq.read_table(each) for each in (theirs, ours)]
        assert tables[0].schema == tables[1].schema
        frames = [each.to_pandas() for each in tables]
    elif has_same_values:
        read = gzip.decompress if ours.suffix == ".gz" else bytes
        assert read(theirs.read_bytes()) == read(ours.read_bytes())
        return
    else:
        frames = [pd.read_csv(each) for each in (theirs, ours)]
    pd.testing.assert_frame_equal(
        *frames,
        check_exact=has_same_values,
        **({} if has_same_values else {"rtol": 1e-9, "atol": 1e-12}),
    )
    assert has_same_values or any(dtype.kind == "f" for dtype in frames[0].dtypes)


def _filled_cells(record):
    fills = pq.read_table(Path(record.run_dir, "fills.parquet")).drop_columns("value")
    return sorted(zip(*fills.to_pydict().values(), strict=True))

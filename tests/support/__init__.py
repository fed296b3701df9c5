"""A scratch project, in which a test writes files and runs them as a user would."""

import csv
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gapwright import GapwrightError
from gapwright.report.run_report import write_report
from gapwright.runs import Job, Run, execute

ROOT = Path(__file__).parents[2]
KEEP = '[impute: {"*": keep}]'
ENGINES = pytest.mark.parametrize("engine", ["", "engine: {partition_size: 16}"], ids=["", "dask"])


def table(**columns):
    """CSV text from columns written as "1, 2, _", where _ is a gap, with row numbers in front."""
    cells = [[cell.strip() for cell in text.split(",")] for text in columns.values()]
    rows = [
        [str(i), *("" if c == "_" else c for c in row)]
        for i, row in enumerate(zip(*cells, strict=True))
    ]
    return "".join(",".join(row) + "\n" for row in [["id", *columns], *rows])


class Project:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.config = self.folder / "job.yaml"

    def write(self, data, steps="[]", extra="", output="out.csv", source=None):
        """`data` is CSV text or bytes, an Arrow table, or the path of a file."""
        if isinstance(data, Path):
            self.source = data
        elif isinstance(data, pa.Table):
            self.source = self.folder / "in.parquet"
            pq.write_table(data, self.source)
        else:
            self.source = self.folder / "in.csv"
            self.source.write_bytes(data.encode() if isinstance(data, str) else data)
        self.output = self.folder / output
        self.config.write_text(
            f"source: {source or self.source}\noutput: {output}\n"
            f"steps: {textwrap.dedent(steps)}\n{textwrap.dedent(extra)}\n",
            encoding="utf-8",
        )
        return self.config

    def rerun(self, **options):
        run = Run(Job.load(self.config, **options))
        self.record = run.record
        execute(run, write_report)
        return run.record

    def run(self, *args, **kwargs):
        self.write(*args, **kwargs)
        return self.rerun()

    def impute(self, data, rules, extra="", **kwargs):
        return self.run(data, f"[impute: {{{rules}}}]", extra, **kwargs)

    def refusal(self, *args, status=1, **kwargs):
        """The message of a run that must fail with this exit status."""
        with pytest.raises(GapwrightError) as caught:
            self.run(*args, **kwargs)
        assert caught.value.exit_status == status, str(caught.value)
        return str(caught.value)

    def put(self, files):
        """A folder `in`, of text, bytes, or Parquet from a dictionary of columns."""
        for name, content in files.items():
            path = self.folder / "in" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, dict):
                pq.write_table(pa.table(content), path)
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        return self.folder / "in"

    def workbook(self, merged=(), **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
            for cells in merged:
                sheet.merge_cells(cells)
        book.save(self.folder / "in.xlsx")
        return self.folder / "in.xlsx"

    def rows(self):
        """The CSV output, header included."""
        with self.output.open(newline="", encoding="utf-8") as file:
            return list(csv.reader(file, strict=True))

    def column(self, name):
        """One column of the CSV output, in the notation of `table`."""
        with self.output.open(newline="", encoding="utf-8") as file:
            return ", ".join(row[name] or "_" for row in csv.DictReader(file))

    def arrow(self):
        return pq.read_table(self.output)

    def fills(self):
        return self.recorded("fills")

    def recorded(self, name):
        """The rows of one of the run folder's Parquet files."""
        return pq.read_table(Path(self.record.run_dir, f"{name}.parquet")).to_pylist()

    def records(self):
        return [
            json.loads(path.read_bytes()) for path in sorted(self.folder.glob("runs/*/*/run.json"))
        ]

    def start(self, *arguments, code=None, env=None):
        """Start the CLI, or some Python, in another process."""
        program = ["-c", textwrap.dedent(code)] if code else ["-m", "gapwright"]
        return subprocess.Popen(
            [sys.executable, *program, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )

    def call(self, *arguments, **options):
        return finished(self.start(*arguments, **options))


def finished(process):
    try:
        out, err = process.communicate(timeout=300)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def make_frame(rows=300, seed=0, gap_share=0.15):
    """A complete table in which every column follows one hidden factor, and a copy with gaps."""
    random = np.random.default_rng(seed)
    factor = random.uniform(-2, 2, rows)

    def noise(scale):
        return random.normal(0, scale, rows)

    truth = pd.DataFrame(
        {
            "line": 3 * factor + noise(0.3),
            "twin": 10 - factor + noise(0.1),
            "curve": factor**2 + noise(0.1),
            "count": pd.array(np.rint(20 + 5 * factor + noise(1)), "Int64"),
            "side": np.where(factor + noise(0.1) > 0, "right", "left"),
            "zone": np.array(["a", "b", "c"])[np.digitize(factor + noise(0.1), [-0.7, 0.7])],
        }
    )
    return truth, truth.mask(random.random(truth.shape) < gap_share)


def error(filled, truth, holed, name):
    """RMSE in standard deviations, or the share of wrong levels."""
    hidden = holed[name].isna()
    if truth[name].dtype == "str":
        return (filled[name] != truth[name])[hidden].mean()
    return ((filled[name] - truth[name])[hidden] ** 2).mean() ** 0.5 / truth[name].std()


def sales(missing_percent, rows=200):
    """An order table in which exactly this share of `discount` is missing."""
    gaps = rows * missing_percent // 100
    lines = [
        f"{i},{'north' if i % 3 else 'MARKEDCELL'},{'' if i % 50 == 7 else 10 + i % 9},"
        f"{'' if i < gaps else i % 4 * 5}"
        for i in range(rows)
    ]
    return "\n".join(["order_id,region,units,discount", *lines, ""])

"""A scratch project, in which a test writes files and runs them as a user would."""

import csv
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gapwright import GapwrightError
from gapwright.runs import Job, Run, execute

ROOT = Path(__file__).parents[1]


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
        execute(run)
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

    def column(self, name):
        """One column of the CSV output, in the notation of `table`."""
        with self.output.open(newline="", encoding="utf-8") as file:
            return ", ".join(row[name] or "_" for row in csv.DictReader(file))

    def arrow(self):
        return pq.read_table(self.output)

    def fills(self):
        return pq.read_table(Path(self.record.run_dir, "fills.parquet")).to_pylist()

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

"""A project of datasets that run after each other."""

import json

import pytest
from typer.testing import CliRunner

from gapwright import DataError
from gapwright.cli.commands import app
from support import Project, table

MONDAY, TUESDAY = "2026-03-02", "2026-03-03"
HOURLY = "schedule: {cron: 0 * * * *, timezone: Asia/Tokyo}"


class Chain(Project):
    """`report` runs after `clean`, which runs after `stage`. Their files sort the other way."""

    def __init__(self, folder):
        super().__init__(folder)
        self.feed("1, 2")
        self.files = {}
        self.add("stage", "in.csv")
        self.add("clean", "stage.csv", "after: stage")
        self.add("report", "clean.csv", "after: [clean]")

    def feed(self, cells):
        (self.folder / "in.csv").write_text(table(x=cells))

    def add(self, name, source, extra="", output=None):
        file = self.files.setdefault(name, self.folder / f"{9 - len(self.files)}.yaml")
        output = output or f"{name}.csv"
        file.write_text(f"name: {name}\nsource: {source}\noutput: {output}\nsteps: []\n{extra}")

    def alone(self, name, day=MONDAY, **options):
        self.config = self.files[name]
        params = {"run_time" if "T" in day else "run_date": day} | options.pop("params", {})
        return self.rerun(params=params, **options)

    def held_back(self, name, day=MONDAY, **options):
        with pytest.raises(DataError, match="Held back") as caught:
            self.alone(name, day, **options)
        assert not self.record.published
        return caught.value.message

    def together(self, *options):
        command = ["run", str(self.folder), "--no-prefect", "--json", *options]
        command.append(f"--param=run_date={MONDAY}")
        result = CliRunner().invoke(app, command)
        records = map(json.loads, result.stdout.splitlines())
        return result, {each["name"]: each["failed_stage"] for each in records}

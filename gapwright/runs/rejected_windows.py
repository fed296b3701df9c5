"""The windows whose rejects a table holds, so that a run over a wider one can replace them."""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter

from gapwright._utils.settings import ColumnName, Text
from gapwright.errors import ResourceError, explaining_os_errors
from gapwright.io import Output
from gapwright.io.storage import write_atomically
from gapwright.runs.job import Job
from gapwright.runs.places import whole_place_of
from gapwright.runs.state import short_hash

_Stamps = dict[str, str]


@dataclass(frozen=True)
class RejectedWindows:
    """A dataset's partitions of its rejects' table, in a file for each date."""

    rejects: Output
    own: _Stamps
    folder: Path

    @classmethod
    def of(cls, job: Job) -> Self | None:
        """None unless the job's rejects are told apart by their windows."""
        rejects = job.config.rejects
        own = {str(k): str(v) for k, v in rejects.partition.items()} if rejects else {}
        if not (rejects and own.keys() >= {"_dataset", "_run_date", "_run_time", "_previous_time"}):
            return None
        owner = short_hash(f"{own['_dataset']} in {whole_place_of(rejects)}")
        return cls(rejects, own, job.state.folder / f"{job.state.dataset}.rejects" / owner)

    def add_own(self) -> None:
        """Note the job's window. That comes before its rows, so a crash leaves none unknown."""
        file = self.folder / f"{self.own['_run_date']}.json"
        if self.own not in (known := _read(file)):
            _write(file, [*known, self.own])

    def within_own(self) -> list[Output]:
        """The partitions of the other runs whose windows lie within the job's."""
        partitions = (
            {ColumnName(name): Text(value) for name, value in stamps.items()}
            for file in self._files()
            for stamps in filter(self._is_within, _read(file))
        )
        return [self.rejects.model_copy(update={"replace": each}) for each in partitions]

    def forget_within_own(self) -> None:
        for file in self._files():
            known = _read(file)
            if (kept := [each for each in known if not self._is_within(each)]) != known:
                _write(file, kept)

    def _files(self) -> list[Path]:
        first = _window(self.own)[0].toordinal() - 1  # A run's date is local, and this is in UTC.
        files = self.folder.glob("[0-9]*.json")
        return [each for each in files if datetime.fromisoformat(each.stem).toordinal() >= first]

    def _is_within(self, other: _Stamps) -> bool:
        (start, end), (other_start, other_end) = _window(self.own), _window(other)
        return other != self.own and start <= other_start and other_end <= end


def _window(stamps: _Stamps) -> list[datetime]:
    return [datetime.fromisoformat(stamps[name]) for name in ("_previous_time", "_run_time")]


def _read(file: Path) -> list[_Stamps]:
    with explaining_os_errors(f"read {file}"):
        if not file.exists():
            return []
        content = file.read_bytes()
    with suppress(ValueError, KeyError):
        known = TypeAdapter(list[_Stamps]).validate_json(content)
        if all(start < end for start, end in map(_window, known)):
            return known
    raise ResourceError(
        f"{file} is damaged, so it is not known whose rejects this run replaces. Restore it; or "
        "delete it, and that date's rejects may repeat."
    )


def _write(file: Path, known: list[_Stamps]) -> None:
    with explaining_os_errors(f"write {file}"):
        write_atomically(file, json.dumps(known))

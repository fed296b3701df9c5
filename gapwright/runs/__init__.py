"""One run of one dataset: its stages, its guards, and the record that it leaves."""

from gapwright.records.record import RunRecord
from gapwright.runs.guards import refuse_clashes, refuse_overwriting_source
from gapwright.runs.job import Job
from gapwright.runs.run import Run
from gapwright.runs.stages import Stage, compile_stages, execute

__all__ = [
    "Job",
    "Run",
    "RunRecord",
    "Stage",
    "compile_stages",
    "execute",
    "refuse_clashes",
    "refuse_overwriting_source",
]

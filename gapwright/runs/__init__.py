"""One run of one dataset: its stages, its guards, and the record that it leaves."""

from gapwright.runs.guards import refuse_clashes
from gapwright.runs.job import Job
from gapwright.runs.record import RunRecord
from gapwright.runs.run import Run
from gapwright.runs.stages import Stage, execute, stage_names

__all__ = ["Job", "Run", "RunRecord", "Stage", "execute", "refuse_clashes", "stage_names"]

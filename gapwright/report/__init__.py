"""Self-contained HTML pages: a run's report, and the parts that a profile shares with it."""

from gapwright.report.pages import render

__all__ = ["render"]

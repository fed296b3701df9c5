"""Self-contained HTML pages: a run's report, and the parts that a profile shares with it."""

from gapwright.report.pages import for_notebook, render, report_for_notebook, report_path

__all__ = ["for_notebook", "render", "report_for_notebook", "report_path"]

"""Self-contained HTML pages: a run's report, and the parts that a profile shares with it."""

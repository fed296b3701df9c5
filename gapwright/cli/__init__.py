"""The `gapwright` command."""

from gapwright.cli.process import main

__all__ = ["main"]

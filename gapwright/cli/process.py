"""The command's entry point, tuned for start-up and shutdown, which are most of a small run."""

import atexit
import gc
import io
import os
import sys


def main() -> None:
    """Run the `gapwright` command. It owns the process, and may end it without returning."""
    # Importing Prefect and GX makes millions of objects and next to no garbage.
    gc.set_threshold(5_000_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")

    from gapwright.cli.commands import app

    try:
        app(prog_name="gapwright")
    except SystemExit as request:
        if "prefect" not in sys.modules or not isinstance(request.code, int):
            raise
        # Tearing down those objects one by one would take a second, and achieve nothing.
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(request.code)

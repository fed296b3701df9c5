"""The local cluster."""

from contextlib import ExitStack

import distributed

from gapwright.engines.dask.workers import Workers


def periodic_work(_):
    return set(distributed.get_worker().periodic_callbacks)


def test_its_worker_has_no_profiler_which_could_deadlock():
    with ExitStack() as stack:
        (names,) = Workers(None, stack).map(periodic_work, [0])
    assert "heartbeat" in names and "profile" not in names

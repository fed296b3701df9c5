"""The connection to a Dask cluster. No other module imports Dask."""

import logging
import pickle
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from itertools import islice
from typing import Any, TypeVar

import cloudpickle
import pyarrow as pa

from gapwright._utils.parallel import core_count
from gapwright._utils.warning_filters import ignoring_warnings
from gapwright.errors import ConfigError, GapwrightError, ResourceError, as_gapwright_error

Item = TypeVar("Item")
Result = TypeVar("Result")

_SECONDS_TO_CONNECT = 10
_SECONDS_WITHOUT_WORKERS = 90


class Workers:
    """A cluster by its address, or else threads of this process behind a scheduler on loopback."""

    def __init__(self, address: str | None, stack: ExitStack) -> None:
        try:
            import dask
            import distributed
        except ImportError:
            raise ConfigError(
                "engine: dask needs a package that is not installed. Install Gapwright with its "
                "extra: `pip install '.[dask]'`."
            ) from None
        self._address, self._is_lost = address, False
        for name in ("distributed", "distributed.client"):  # What matters is raised.
            logger = logging.getLogger(name)
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        for logger in map(logging.getLogger, ["distributed.worker", "distributed.scheduler"]):
            # A local cluster adds a handler to each, and leaves it until it is collected.
            stack.callback(setattr, logger, "handlers", list(logger.handlers))
        # A worker's profiler reads every thread's frames, which can deadlock Python 3.11.
        no_profiler = dask.config.set({"distributed.worker.profile.enabled": False})
        with no_profiler, self._explaining_loss():
            # Arrow, NumPy and numba release the interpreter, and threads load the libraries once.
            cluster = address or stack.enter_context(
                distributed.LocalCluster(
                    n_workers=1,
                    threads_per_worker=core_count(),
                    processes=False,
                    memory_limit=0,
                    protocol="tcp://",
                    host="127.0.0.1",
                    dashboard_address="127.0.0.1:0",
                    scheduler_kwargs={"dashboard": False},
                    silence_logs=logging.CRITICAL,
                )
            )
            self._client: Any = distributed.Client(
                cluster, timeout=_SECONDS_TO_CONNECT, set_as_default=False
            )
            stack.callback(self._client.close)
            self._client.wait_for_workers(1, timeout=_SECONDS_WITHOUT_WORKERS)
            workers = self._workers()
            found = self._client.run(version, "gapwright", on_error="return").values()
        self.threads: int = sum(each["nthreads"] for each in workers)
        self.memory_per_thread: int | None = min(
            (each["memory_limit"] // each["nthreads"] for each in workers if each["memory_limit"]),
            default=None,
        )
        if any(each != version("gapwright") for each in found):
            raise ResourceError(
                f"A worker at {address} lacks Gapwright {version('gapwright')}. Install it on all."
            )

    def _workers(self) -> list[dict[str, Any]]:
        return list(self._client.scheduler_info(n_workers=-1)["workers"].values())

    def all_agree(self, question: Callable[[], bool]) -> bool:
        with self._explaining_loss():
            return all(
                each is True for each in self._client.run(question, on_error="return").values()
            )

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Map in order, only a few items ahead of the caller so that results never pile up."""
        remaining = iter(items)
        # As a task, rather than scattered, it can be had again from the scheduler.
        shared = self._submit(pickle.loads, cloudpickle.dumps(work))
        pending: deque[Any] = deque()
        while True:
            for item in islice(remaining, 3 * self.threads - len(pending)):
                pending.append(self._submit(_attempt, shared, pickle.dumps(item)))
            if not pending:
                return
            result = self._result(pending.popleft())
            if isinstance(result, GapwrightError):
                raise result
            yield result

    def _submit(self, *call: Any) -> Any:
        with self._explaining_loss(), ignoring_warnings():
            return self._client.submit(*call, pure=False)

    def _result(self, future: Any) -> Any:
        with self._explaining_loss():
            deadline = time.monotonic() + _SECONDS_WITHOUT_WORKERS
            while True:
                try:
                    return future.result(timeout=5)
                except TimeoutError:
                    # Workers that are gone, or paused for want of memory, execute nothing.
                    if any(
                        each["metrics"].get("task_counts", {}).get("executing")
                        for each in self._workers()
                    ):
                        deadline = time.monotonic() + _SECONDS_WITHOUT_WORKERS
                    elif time.monotonic() > deadline:
                        raise

    @contextmanager
    def _explaining_loss(self) -> Iterator[None]:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        lost = ResourceError(
            f"The Dask cluster{f' at {self._address}' if self._address else ''} does not answer, "
            "or has no worker with memory to spare. Check it, then run again."
        )
        if self._is_lost:
            raise lost
        try:
            yield
        except KilledWorker:
            raise ResourceError(
                "Several Dask workers died on one task, most likely for want of memory. Lower "
                "the engine's partition_size, or give the workers more."
            ) from None
        except (Exception, CancelledError) as error:
            self._is_lost, lost.detail = True, f"{type(error).__name__}: {error}"
            raise lost from error


def _attempt(work: Callable[[Any], Any], item: bytes) -> Any:
    """Do one task. A failure is returned, since Dask would log it, and it may quote a cell."""
    try:
        return work(pickle.loads(item))
    except Exception as error:
        known = as_gapwright_error(error)
        if known is not error:
            known.add_note("".join(traceback.format_exception(error)))
        return known
    finally:
        # Dask counts what Arrow keeps for reuse, and would pause the worker for good.
        pa.default_memory_pool().release_unused()

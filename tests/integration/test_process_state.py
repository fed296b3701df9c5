"""As a library, Gapwright leaves its host's process as it found it.

The test runs this file as a script: a fresh process that makes each call between two snapshots.
"""

import gc
import importlib
import json
import locale
import logging
import os
import signal
import socket
import sys
import tempfile
import threading
import warnings
from pathlib import Path

import pytest

# What these do to a process when they are imported is not Gapwright's doing.
LIBRARIES = """
    numpy pandas pyarrow.csv pyarrow.parquet scipy.linalg scipy.stats sklearn.ensemble numba
    sqlalchemy fsspec great_expectations distributed prefect.main prefect.artifacts
"""
TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}
CONFIGS = {
    "good": "steps: [impute: {x: linear, day: keep, word: mode}]",
    "bad": "steps: []",
    "good_dask": "steps: [impute: {x: mean, day: keep, word: mode}]\nengine: dask",
    "bad_dask": "steps: []\nengine: dask",
}
# Each statement, and the error that it ends in. Each needs only the imports before it.
CALLS = {
    "import gapwright": None,
    "from gapwright import *": None,
    "from gapwright.flows import build_flow": None,
    "read('in.csv')": None,
    "read('in.csv', {'word': {'type': 'float'}})": "DataError",
    "profile('in.csv').to_html()": None,
    "profile(read('in.csv'))": None,
    "profile('absent.csv')": "ConfigError",
    "Imputer({'x': 'auto', 'word': 'knn'}).fit_transform(read('in.csv'))": None,
    "Imputer({'word': 'mean'}).fit(read('in.csv'))": "ConfigError",
    "run('good.yaml')": None,
    "run('bad.yaml')": "DataError",
    "run('absent.yaml')": "ConfigError",
    "build_flow('good.yaml')()": None,
    "build_flow('bad.yaml')()": "RunFailed",
    "run('good_dask.yaml')": None,
    "run('bad_dask.yaml')": "DataError",
    "build_flow('good_dask.yaml')()": None,
}


def snapshot():
    """Every process-wide setting, by name. A logger counts only if it has been configured."""
    import dask
    import numpy as np
    import pyarrow as pa
    import sklearn
    from threadpoolctl import threadpool_info

    os.umask(umask := os.umask(0))
    state = {
        "allocator": pa.default_memory_pool().backend_name,
        "arrow threads": (pa.cpu_count(), pa.io_thread_count()),
        "gc": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count(), gc.callbacks),
        "warnings": warnings.showwarning,
        "logging": (logging.root.manager.disable, logging.lastResort, logging.getLoggerClass()),
        "hooks": (sys.excepthook, sys.unraisablehook, sys.displayhook, threading.excepthook),
        "tracing": (sys.gettrace(), sys.getprofile()),
        "streams": (sys.stdout, sys.stderr, sys.stdout.errors, sys.stderr.errors),
        "interpreter": (sys.getrecursionlimit(), sys.getswitchinterval(), sys.path),
        "files": (Path.cwd(), umask, tempfile.gettempdir()),
        "locale": locale.setlocale(locale.LC_ALL),
        "socket timeout": socket.getdefaulttimeout(),
        "numpy seed": hash(np.random.get_state()[1].tobytes()),
        "numpy errors": np.geterr(),
        "scikit-learn": sklearn.get_config(),
        "dask scheduler": dask.config.get("scheduler", None),
    }
    state |= {f"warning filter {each}": True for each in warnings.filters}
    state |= {f"signal {each}": signal.getsignal(each) for each in signal.valid_signals()}
    state |= {f"threads of {each['filepath']}": each["num_threads"] for each in threadpool_info()}
    state |= {f"variable {name}": value for name, value in os.environ.items()}
    for logger in [logging.root, *list(logging.root.manager.loggerDict.values())]:
        if isinstance(logger, logging.Logger):
            handlers = [(id(each), each) for each in logger.handlers]
            setup = (logger.level, handlers, logger.disabled, not logger.propagate)
            if any(setup):
                state[f"logger {logger.name}"] = setup
    return {name: repr(value) for name, value in state.items()}


def make_calls():
    os.environ.update(TELEMETRY)  # Gapwright's one lasting change, and needed before Prefect loads.
    gc.set_threshold(1_000_000)  # A host's own choice, which also makes these imports quicker.
    for library in LIBRARIES.split():
        importlib.import_module(library)
    outcomes, namespace = {}, {}
    for call in CALLS:
        before, error = snapshot(), None
        try:
            exec(call, namespace)
        except Exception as raised:
            error = type(raised).__name__
        after = snapshot()
        names = [name for name in before | after if before.get(name) != after.get(name)]
        outcomes[call] = error, {name: (before.get(name), after.get(name)) for name in names}
    Path("outcomes.json").write_text(json.dumps(outcomes))


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    from support import Project  # It imports Gapwright, which the script must not do early.

    project = Project(tmp_path_factory.mktemp("host"))
    rows = [f"{i},{i * 2 if i % 7 else ''},{i % 28 + 1}/03/2026,{'ab '[i % 3]}" for i in range(60)]
    (project.folder / "in.csv").write_text("\n".join(["id,x,day,word", *map(str.strip, rows), ""]))
    for name, text in CONFIGS.items():
        (project.folder / f"{name}.yaml").write_text(f"source: in.csv\noutput: {name}.csv\n{text}")
    result = project.call(code=f"import runpy; runpy.run_path({__file__!r}, run_name='__main__')")
    assert result.returncode == 0, result.stderr
    return json.loads((project.folder / "outcomes.json").read_text())


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.slow
def test_nothing_process_wide_is_changed(outcomes, call):
    assert outcomes[call] == [CALLS[call], {}]


if __name__ == "__main__":
    make_calls()

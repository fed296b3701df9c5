"""The model-based methods beside their peers. Each job has a process of its own.

Usage: uv run benchmarks/methods.py [peers] [compile]
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from measuring import measure_process, print_heading, print_row
from r_peers import run_peer
from synthetic import make_table

AGAINST_PEERS = [
    ("knn", "numbers", 20_000, 8, "KNNImputer"),
    ("knn", "noise", 20_000, 30, "KNNImputer"),
    ("knn", "mixed", 20_000, 12, "VIM"),
    ("knn", "mixed", 200_000, 12, None),
    ("knn", "categories", 20_000, 12, None),
    ("forest", "mixed", 5_000, 12, "missForest"),
    ("em", "numbers", 20_000, 20, "Amelia"),
    ({"method": "svd", "rank": 6, "scale": False}, "rank 6", 20_000, 20, "softImpute"),
    ("mice", "mixed", 5_000, 12, "mice"),
]
METHODS = ["knn", "svd", "em", "linear", "mixture", "forest", "boost", "auto", "mice"]


def time_calls(method: str | dict, shape: str, rows: int, columns: int, calls: int) -> list[float]:
    """Runs in the job's own process. The first call includes importing the library."""
    frame, seconds = make_table(shape, rows, columns), []
    for _ in range(calls):
        started = time.perf_counter()
        if method == "KNNImputer":
            from sklearn.impute import KNNImputer

            KNNImputer().fit_transform(frame)
        else:
            from gapwright import Imputer

            # R's mice makes five imputations by default.
            for seed in range(5 if method == "mice" and rows == 5_000 else 1):
                filled = Imputer({"*": method}, seed=seed).fit_transform(frame)
        seconds.append(time.perf_counter() - started)
    assert method == "KNNImputer" or filled.notna().all(axis=None)
    return seconds


def in_own_process(*job: object) -> tuple[list[float], float]:
    cost = measure_process([sys.executable, Path(__file__), "--job", json.dumps(job)])
    return json.loads(cost.output.splitlines()[-1]), cost.megabytes


def against_peers() -> None:
    print_heading("Job", "Cold s", "Warm s", "MB", "Peer", "Peer s", "Peer MB", "Speed")
    for method, shape, rows, columns, peer in AGAINST_PEERS:
        (cold, *warm), megabytes = in_own_process(method, shape, rows, columns, 4)
        name = method if isinstance(method, str) else method["method"]
        cells = [
            f"`{name}`, {rows:,} x {columns} {shape}",
            f"{cold:.2f}",
            f"{median(warm):.3f}",
            f"{megabytes:,.0f}",
        ]
        if peer == "KNNImputer":
            times, peak = in_own_process(peer, shape, rows, columns, 2)
            seconds, memory = times[-1], f"{peak:,.0f}"
        elif peer:
            seconds, memory = run_peer(peer, make_table(shape, rows, columns))[1], ""
        theirs = (
            [peer, f"{seconds:.2f}", memory, f"{seconds / median(warm):,.1f}x"]
            if peer
            else [""] * 4
        )
        print_row(cells + theirs)


def first_ever_call() -> None:
    print_heading("Method", "First call after installing, which compiles")
    for method in ("knn", "em", "forest"):
        with tempfile.TemporaryDirectory() as empty:
            os.environ["NUMBA_CACHE_DIR"] = empty
            print_row([f"`{method}`", f"{in_own_process(method, 'mixed', 500, 12, 1)[0][0]:.1f} s"])
    del os.environ["NUMBA_CACHE_DIR"]


if __name__ == "__main__":
    if sys.argv[1:2] == ["--job"]:
        print(json.dumps(time_calls(*json.loads(sys.argv[2]))))
    else:
        for method in METHODS:  # Fill the cache of compiled code.
            in_own_process(method, "mixed", 300, 6, 1)
        parts = {"peers": against_peers, "compile": first_ever_call}
        for part in sys.argv[1:] or parts:
            parts[part]()

"""Error and speed on real tables, as ratios to missForest run on the same masks.

Usage: uv run benchmarks/accuracy.py [reference] [other]
"""

import sys
import time
from collections.abc import Iterable
from statistics import geometric_mean, mean

from masked_tables import Case, other_cases, reference_cases
from measuring import print_heading, print_row
from r_peers import run_peer

from gapwright import Imputer

METHODS = ["auto", "forest", "boost", "mixture", "em", "linear", "knn", "svd"]


def ratios(case: Case) -> list[float]:
    theirs, their_seconds = run_peer("missForest", case.masked)
    best_peer = min([case.error(theirs), *case.peer_errors.values()])
    errors, seconds, imputers = {}, {}, {method: Imputer(method) for method in METHODS}
    for method, imputer in imputers.items():
        started = time.perf_counter()
        filled = imputer.fit_transform(case.masked)
        seconds[method], errors[method] = time.perf_counter() - started, case.error(filled)
    with_gaps = case.masked.columns[case.masked.isna().any()]
    estimated = mean(
        imputers["auto"].learned_[name]["auto"]["estimated_error"] for name in with_gaps
    )
    return [
        *(errors[method] / best_peer for method in METHODS),
        estimated / errors["auto"],
        their_seconds / seconds["auto"],
        their_seconds / seconds["forest"],
    ]


def report(cases: Iterable[Case]) -> None:
    def show(name: str, row: list[float]) -> None:
        print_row(
            [
                name,
                *(f"{ratio:.2f}" for ratio in row[:-2]),
                *(f"{speed:.1f}x" for speed in row[-2:]),
            ]
        )

    print_heading(
        "Table",
        *(f"`{name}`" for name in METHODS),
        "Estimated / true",
        "`auto` speed",
        "`forest` speed",
    )
    rows = []
    for case in cases:
        rows.append(ratios(case))
        show(case.name, rows[-1])
    show("**Geometric mean**", [geometric_mean(column) for column in zip(*rows, strict=True)])


if __name__ == "__main__":
    for method in METHODS:  # Warm up.
        Imputer(method).fit_transform(next(reference_cases()).masked.head(300))
    parts = {"reference": reference_cases, "other": other_cases}
    for part in sys.argv[1:] or parts:
        report(parts[part]())

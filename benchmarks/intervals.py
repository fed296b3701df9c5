"""How often pooled 95% intervals cover the truth, beside R's mice and Amelia on the same samples.

Usage: uv run benchmarks/intervals.py [REPLICATES]
"""

import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import print_heading, print_row
from r_peers import rscript_with

import gapwright

ROWS, IMPUTATIONS = 200, 5
TRUTH = {"mean": 1.0, "slope": 0.6}
OURS = {
    "mice": "mice",
    "mice, cart": {"method": "mice", "model": "cart"},
    "em, draw": {"method": "em", "draw": True},
}


def sample(shape: str, replicate: int) -> pd.DataFrame:
    """y = 1 + 0.6 x + noise. About 30% of y and 15% of x are hidden, more often where z is high."""
    random = np.random.default_rng([replicate, len(shape)])
    size = (3, ROWS)
    z, own, noise = (
        random.normal(size=size)
        if shape == "normal"
        else random.gamma(2, size=size) / 2**0.5 - 2**0.5
    )
    x = 0.6 * z + 0.8 * own
    frame = pd.DataFrame({"x": x, "y": TRUTH["mean"] + TRUTH["slope"] * x + noise, "z": z})
    for column, offset in (("y", 1), ("x", 2)):
        frame[column] = frame[column].mask(random.random(ROWS) < 1 / (1 + np.exp(offset - z)))
    return frame


def intervals(tables: list[pd.DataFrame]) -> pd.DataFrame:
    estimates, variances = [], []
    for table in tables:
        (slope, _), covariance = np.polyfit(table.x, table.y, 1, cov=True)
        estimates.append({"mean": table.y.mean(), "slope": slope})
        variances.append({"mean": table.y.var() / ROWS, "slope": covariance[0, 0]})
    return gapwright.pool(pd.DataFrame(estimates), pd.DataFrame(variances), df_complete=ROWS - 2)


def imputed(name: str, shape: str, replicates: int) -> list[list[pd.DataFrame]]:
    samples = [sample(shape, replicate) for replicate in range(replicates)]
    if name in OURS:
        return [
            [
                gapwright.Imputer({"*": OURS[name]}, seed=IMPUTATIONS * i + each).fit_transform(
                    frame
                )
                for each in range(IMPUTATIONS)
            ]
            for i, frame in enumerate(samples)
        ]
    with tempfile.TemporaryDirectory() as scratch:
        source, output, package = (
            Path(scratch, "in.csv"),
            Path(scratch, "out.csv"),
            name.removeprefix("R "),
        )
        pd.concat(frame.assign(replicate=i) for i, frame in enumerate(samples)).to_csv(
            source, index=False
        )
        script = Path(__file__).with_name("intervals.R")
        subprocess.run(
            [rscript_with(package), script, package, source, output, str(IMPUTATIONS)], check=True
        )
        stacked = pd.read_csv(output)
    return [
        [table for _, table in rows.groupby("imputation")]
        for _, rows in stacked.groupby("replicate")
    ]


def summary(name: str, shape: str, replicates: int) -> list[str]:
    pooled = pd.concat(map(intervals, imputed(name, shape, replicates)))
    cells = [shape, name]
    for term, truth in TRUTH.items():
        own = pooled.loc[term]
        covered = ((own.ci_low <= truth) & (truth <= own.ci_high)).mean()
        cells += [f"{covered:.1%}", f"{(own.ci_high - own.ci_low).mean():.3f}"]
    return cells


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 400
    print_heading("Data", "Method", "Mean covered", "Width", "Slope covered", "Width")
    with ProcessPoolExecutor() as pool:
        names = ["R mice", "mice", "mice, cart", "R Amelia", "em, draw"]
        jobs = [
            pool.submit(summary, name, shape, count)
            for shape in ("normal", "skewed")
            for name in names
        ]
        for job in jobs:
            print_row(job.result())

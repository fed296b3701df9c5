"""Generated tables for timing. Each column has a tenth of its cells hidden."""

import numpy as np
import pandas as pd


def make_table(shape: str, rows: int, columns: int, seed: int = 1) -> pd.DataFrame:
    """`numbers` follow three factors and `noise` none; in `mixed`, a third are categories."""
    random = np.random.default_rng(seed)
    factors = {"noise": 0, "rank 6": 6}.get(shape, 3)
    values = random.normal(size=(rows, factors)) @ random.normal(size=(factors, columns))
    values += random.normal(scale=0.5, size=(rows, columns))
    frame = pd.DataFrame(values).add_prefix("x")
    for position in range({"mixed": columns // 3, "categories": columns}.get(shape, 0)):
        levels = [f"level{i}" for i in range(2 + position % 4)]
        frame[f"x{position}"] = pd.qcut(values[:, position], len(levels), levels).astype("str")
    return frame.mask(random.random(frame.shape) < 0.1)

"""Add a stored model, and its answers, for each method that has none in the current format.

Existing files are never rewritten: they prove that what users stored still opens.
"""

from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd

from gapwright import Imputer
from gapwright.methods import all_methods
from gapwright.persistence.archive import FORMAT_VERSION

FOLDER = Path(__file__).parents[1] / "tests/persistence/models" / f"format-{FORMAT_VERSION}"
PARAMETERS = {
    "constant": {"value": 1},
    "forest": {"trees": 3},
    "median": {"by": "kind"},
    "mice": {"iterations": 2},
    "sample": {"by": "kind"},
    "svd": {"iterations": 3},
}


def make_rows(count: int, seed: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    size = random.normal(size=count)
    frame = pd.DataFrame(
        {
            "size": size,
            "price": [Decimal(round(100 * each + random.normal(500, 20))) / 100 for each in size],
            "kind": np.where(size + random.normal(0, 0.3, count) > 0, "large", "small"),
        }
    )
    return frame.mask(random.random(frame.shape) < 0.2)


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    if not (FOLDER / "rows.parquet").exists():
        make_rows(15, seed=1).to_parquet(FOLDER / "rows.parquet")
    for name in all_methods():
        if not (FOLDER / f"{name}.gw").exists():
            imputer = Imputer({"*": {"method": name, **PARAMETERS.get(name, {})}}).fit(
                make_rows(40, seed=0)
            )
            imputer.save(FOLDER / f"{name}.gw")
            imputer.transform(pd.read_parquet(FOLDER / "rows.parquet")).to_parquet(
                FOLDER / f"{name}.parquet"
            )

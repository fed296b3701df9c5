import json
from statistics import geometric_mean

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import error, make_frame

from gapwright import Imputer


def table_error(filled, truth, holed):
    return np.mean(
        [error(filled, truth, holed, name) for name in truth if holed[name].isna().any()]
    )


@pytest.mark.slow
def test_it_is_ahead_of_every_peer_on_the_reference_tables(reference):
    ratios = {"auto": [], "forest": []}
    for name, facts in json.loads((reference / "accuracy/peers.json").read_text()).items():
        types = {
            column: "str" if kind == "category" else float
            for column, kind in facts["types"].items()
        }
        truth = pd.read_csv(reference / f"accuracy/{name}.full.csv.gz", dtype=types)
        holed = truth.mask(pd.read_csv(reference / f"accuracy/{name}.masked.csv.gz").isna())
        for method, found in ratios.items():
            found.append(
                table_error(Imputer(method).fit_transform(holed), truth, holed)
                / min(facts["errors"].values())
            )
    assert max(ratios["auto"]) < 1
    assert geometric_mean(ratios["auto"]) <= 0.95
    assert geometric_mean(ratios["forest"]) <= 1


@pytest.mark.parametrize(
    ("rows", "repeats", "margin"), [(8, 30, 1.05), (40, 15, 1.04), (600, 2, 1.02)]
)
def test_on_pure_noise_it_does_as_well_as_the_median_or_mode(rows, repeats, margin):
    random, ours, plain = np.random.default_rng(rows), [], []
    for _ in range(repeats):
        truth = pd.DataFrame(random.normal(size=(rows, 3))).assign(
            c=random.choice(list("aaab"), rows)
        )
        holed = truth.mask(
            random.permuted(np.arange(rows)[:, None] < np.full(4, rows // 4), axis=0)
        )
        ours.append(table_error(Imputer("auto").fit_transform(holed), truth, holed))
        plain.append(
            table_error(Imputer({"c": "mode", "*": "median"}).fit_transform(holed), truth, holed)
        )
    assert np.mean(ours) < margin * np.mean(plain)


def test_the_record_has_the_blend_and_an_honest_estimate(project):
    truth, holed = make_frame(rows=2000, gap_share=0.25)
    record = project.impute(pa.table(holed), '"*": auto', output="o.parquet")
    found = {name: record.learned[name]["auto"] for name in truth}
    assert all(sum(each["blend"].values()) == pytest.approx(1, abs=0.01) for each in found.values())
    assert found["curve"]["blend"].get("linear", 0) < 0.3
    estimated = np.mean([each["estimated_error"] for each in found.values()])
    assert estimated == pytest.approx(
        table_error(project.arrow().to_pandas(), truth, holed), rel=0.1
    )

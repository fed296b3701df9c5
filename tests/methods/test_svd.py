import numpy as np
import pandas as pd
import pytest

from gapwright import Imputer
from gapwright.methods.svd import TruncatedSvd


def svd(**options):
    return Imputer({"*": {"method": "svd", "clip": False, **options}})


def test_ten_iterations_equal_base_r(reference):
    folder = reference / "expected/svd"
    filled = svd(rank=6, iterations=10, scale=False).fit_transform(
        pd.read_csv(folder / "input.csv")
    )
    np.testing.assert_allclose(filled, pd.read_csv(folder / "output.csv"), rtol=0, atol=1e-10)


@pytest.mark.parametrize(("shrinkage", "rank"), [(3, 2), (9, 5)])
def test_it_equals_softimpute(reference, shrinkage, rank):
    folder = reference / "expected/softimpute"
    expected = pd.read_csv(folder / f"airquality_lambda{shrinkage}_rank{rank}.csv")
    scaled = pd.read_csv(folder / "airquality_input.csv")
    filled = svd(rank=rank, shrinkage=shrinkage, scale=False).fit_transform(scaled)
    np.testing.assert_allclose(filled, expected, rtol=0, atol=1e-6)

    raw = pd.read_csv(reference / "airquality.csv").astype(float)
    filled = svd(rank=rank, shrinkage=shrinkage).fit_transform(raw)
    np.testing.assert_allclose((filled - raw.mean()) / raw.std(), expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("shape", [(400, 20), (30, 80)])
def test_it_finds_the_rank_and_restores_the_table(shape):
    random = np.random.default_rng(0)
    truth = random.normal(size=(shape[0], 3)) @ random.normal(size=(3, shape[1]))
    holed = np.where(random.random(shape) < 0.1, np.nan, truth + random.normal(0, 0.1, shape))
    imputer = svd(scale=False)
    assert np.std((imputer.fit_transform(holed) - truth)[np.isnan(holed)]) < 0.1
    assert imputer.learned_["x0"]["svd"]["rank"] == 3


def test_a_wide_tables_fixed_point_is_the_limit_of_its_steps():
    random = np.random.default_rng(0)
    decomposition = TruncatedSvd(
        np.linalg.qr(random.normal(size=(200, 3)))[0].T, np.array([1, 0.9, 0.5])
    )
    rows = np.where(random.random((6, 200)) < 0.3, np.nan, random.normal(size=(6, 200)))
    stepped = np.nan_to_num(rows)
    for _ in range(200):
        stepped = decomposition.refill(rows, stepped)
    np.testing.assert_allclose(decomposition.fixed_point(rows), stepped, atol=1e-8)

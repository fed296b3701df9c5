import numpy as np
import pytest
from scipy.stats import multivariate_normal

from gapwright.numeric.gaussian import Gaussian


def test_conditional_moments_equal_the_textbook_formula():
    random = np.random.default_rng(0)
    mean, covariance = random.normal(size=5), np.cov(random.normal(size=(5, 9)))
    row = np.array([0.3, np.nan, -1.0, np.nan, 2.0])
    (density,), (means,), (variances,) = Gaussian(mean, covariance).cell_conditionals(row[None])
    observed = [0, 2, 4]
    normal = multivariate_normal(mean[observed], covariance[np.ix_(observed, observed)])
    assert density == pytest.approx(normal.logpdf(row[observed]) + 1.5 * np.log(2 * np.pi))
    for cell in range(5):
        given = [other for other in observed if other != cell]
        slopes = np.linalg.solve(covariance[np.ix_(given, given)], covariance[given, cell])
        assert means[cell] == pytest.approx(mean[cell] + slopes @ (row - mean)[given])
        assert variances[cell] == pytest.approx(
            covariance[cell, cell] - slopes @ covariance[given, cell]
        )


@pytest.mark.parametrize("noise", [0.1, 0])
def test_a_wide_covariance_is_inverted_even_if_singular(noise):
    factors = np.random.default_rng(0).normal(size=(250, 40)) * 100
    covariance = factors @ factors.T + noise * np.eye(250)
    row = factors[:, :1].T.copy()
    holed = np.where(np.arange(250) < 5, np.nan, row)
    completed = Gaussian(np.zeros(250), covariance).complete(holed)
    np.testing.assert_allclose(completed, row, atol=0.01 if noise else 1)

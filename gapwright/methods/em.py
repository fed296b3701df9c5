"""The method `em`. Its model is in `gapwright.numeric.gaussian`."""

from typing import Self

import numpy as np

from gapwright.methods.predictive import EncodedRows, FitResult, Predictive
from gapwright.numeric.gaussian import Gaussian
from gapwright.numeric.one_hot import OneHotScaler
from gapwright.storable import storable
from gapwright.table import Floats


@storable(tag="NormalModel")
class NormalModel:
    """A multivariate normal over the scaled numbers and the categories' indicators."""

    scaler: OneHotScaler
    gaussian: Gaussian

    def draw(self, target: int, rows: Floats, uniforms: Floats) -> Floats:
        """Draw a target given the scaled rows' other cells, by inverting its distribution."""
        from scipy.special import ndtri

        own = self.scaler.slice_of(target)
        _, means, variances = self.gaussian.cell_conditionals(rows)
        if not self.scaler.levels[target]:
            drawn = means[:, own] + np.sqrt(variances[:, own]) * ndtri(uniforms)[:, None]
            return self.scaler.inverse_transform(target, drawn)[:, 0]
        cdf = np.clip(self.scaler.inverse_transform(target, means[:, own]), 1e-12, 1).cumsum(axis=1)
        return np.asarray((cdf < uniforms[:, None] * cdf[:, -1:]).sum(axis=1), dtype=float)


class Em(Predictive):
    """The conditional mean under a multivariate normal, fitted to all rows by expectation
    maximisation (EM). A category enters as indicators, and takes its likeliest level.

    Not for strongly curved relations or heavy skew, since it sees only straight lines.
    """

    name = "em"

    draw: bool = False
    """Fit a bootstrap sample and draw from the conditional distribution, as Amelia does."""

    @property
    def draws(self) -> bool:
        return self.draw

    def for_multiple_imputation(self) -> Self | None:
        is_refused = "draw" in self.model_fields_set and not self.draw
        return None if is_refused else self.model_copy(update={"draw": True})

    def learn(self, data: EncodedRows) -> FitResult:
        scaler = OneHotScaler.fit(data.design)
        rows = scaler.transform(data.design.known_values)
        count, width = rows.shape
        # Plain maximum likelihood, unless there are too few rows for so many covariances, or
        # indicators, of which a rare one can be fitted perfectly.
        prior_rows = max(width - 2 - count / 5, 0) + 0.5 * scaler.levels.any()
        weights: Floats | None = None
        tolerance = 1e-7 / (100 if count < 1000 else 1)
        if self.draw:
            # Unlike resampling, a Bayesian bootstrap cannot lose all of a sparse column's cells.
            weights = data.random_stream.spawn("bootstrap").generator().exponential(1, (count,))
            tolerance = 1e-5
        if prior_rows > count / 10:  # The prior then outweighs any last digits.
            tolerance = 1e-4
        gaussian = Gaussian.fit(rows, prior_rows, tolerance, 3000, weights)
        return FitResult(NormalModel(scaler, gaussian))

    def predict(self, model: NormalModel, data: EncodedRows) -> Floats:
        scaler, rows = model.scaler, model.scaler.transform(data.design.values)
        if not self.draw:
            return scaler.fill_gaps(data.design, model.gaussian.complete(rows), data.targets)
        values = data.design.values.copy()
        # Each draw is conditioned on those before it, which makes them one joint draw.
        for target in data.targets:
            gaps = data.gaps(target)
            drawn = model.draw(target, rows[gaps], data.uniforms(target, gaps))
            values[gaps, target] = drawn
            rows[gaps, scaler.slice_of(target)] = scaler.transform_feature(target, drawn)
        return values

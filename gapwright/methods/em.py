from typing import Self

import numpy as np

from gapwright.methods.predictive import Lesson, Predictive, Query
from gapwright.numeric.expansion import Expansion
from gapwright.numeric.gaussian import Gaussian
from gapwright.storable import storable
from gapwright.table import Floats

_MOST_LEVELS = 30


@storable(tag="NormalModel")
class NormalModel:
    expansion: Expansion
    gaussian: Gaussian


class Em(Predictive):
    """The conditional mean under a multivariate normal, fitted to all rows by EM.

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

    def learn(self, query: Query) -> Lesson:
        expansion = Expansion.fit(query.design, _MOST_LEVELS)
        rows = expansion.expand(query.design.known_values)
        count, width = rows.shape
        # Plain maximum likelihood, unless there are too few rows for so many covariances, or
        # indicators, of which a rare one can be fitted perfectly.
        prior_rows = max(width - 2 - count / 5, 0) + 0.5 * expansion.levels.any()
        weights: Floats | None = None
        tolerance = 1e-7 / (100 if count < 1000 else 1)
        if self.draw:
            # Unlike resampling, a Bayesian bootstrap cannot lose all of a sparse column's cells.
            weights = (
                query.random_stream.spawn("bootstrap").generator().exponential(1, size=(count,))
            )
            tolerance = 1e-5
        if prior_rows > count / 10:  # The prior then outweighs any last digits.
            tolerance = 1e-4
        gaussian = Gaussian.fit(rows, prior_rows, tolerance, 3000, weights)
        return Lesson(NormalModel(expansion, gaussian))

    def predict(self, model: NormalModel, query: Query) -> Floats:
        expansion, values = model.expansion, query.design.values.copy()
        rows = expansion.expand(values)
        if not self.draw:
            return expansion.fill_in(values, model.gaussian.complete(rows), query.targets)
        # Each draw is conditioned on those before it, which makes them one joint draw.
        for target in query.targets:
            gaps, span = query.gaps(target), expansion.span(target)
            _, means, variances = model.gaussian.assess_cells(rows[gaps])
            uniforms = query.uniform(gaps, query.design.features[target].name)
            values[gaps, target] = _draw(
                expansion, target, means[:, span], variances[:, span], uniforms
            )
            rows[gaps, span] = expansion.expand_one(target, values[gaps, target])
        return values


def _draw(
    expansion: Expansion, target: int, means: Floats, variances: Floats, uniforms: Floats
) -> Floats:
    from scipy.special import ndtri

    if not expansion.levels[target]:
        return expansion.scores(target, means + np.sqrt(variances) * ndtri(uniforms)[:, None])[:, 0]
    cumulative = np.clip(expansion.scores(target, means), 1e-12, 1).cumsum(axis=1)
    return np.asarray(
        (cumulative < uniforms[:, None] * cumulative[:, -1:]).sum(axis=1), dtype=float
    )

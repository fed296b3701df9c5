"""The method `mice`.

See van Buuren and Groothuis-Oudshoorn (2011), "mice: Multivariate imputation by chained equations
in R", Journal of Statistical Software 45.
"""

from collections.abc import Iterator
from typing import Any, Literal, Self

import numpy as np
from pydantic import PositiveInt

from gapwright.methods.predictive import EncodedRows, FitResult, Predictive
from gapwright.numeric.donor_pools import LeafPool, MatchingPool
from gapwright.numeric.one_hot import OneHotScaler
from gapwright.storable import storable
from gapwright.table import Floats, Rows

_MAX_PREDICTORS = 60
_MAX_STARTING_VALUES = 1000


@storable(tag="Equation")
class Equation:
    """One feature's conditional model."""

    feature: int
    inputs: Rows
    """The dimensions that predict it."""
    starts: Floats
    """Observed values, from which a gap draws its starting value."""
    pools: list[MatchingPool | LeafPool]
    """For each iteration, the model fitted to that iteration's bootstrap sample."""


@storable(tag="Chains")
class ChainedEquations:
    """The conditional models of all iterations, which can be replayed on new rows."""

    scaler: OneHotScaler
    equations: list[Equation]


class Mice(Predictive):
    """Multivariate imputation by chained equations (MICE): each column in turn takes an observed
    value from a row that its model finds alike. Every model is fitted to a new bootstrap sample,
    so the draws are proper.

    Not where each single fill should be near the truth, since a draw adds noise on purpose.
    """

    name = "mice"
    is_joint = False

    model: Literal["pmm", "cart"] = "pmm"
    """Predictive mean matching, or a tree's leaf, which also keeps curves and interactions."""
    iterations: PositiveInt = 5
    """How many times to go through the columns."""
    donors: PositiveInt = 5
    """How many of the nearest rows to draw from; for `cart`, the smallest leaf."""

    @property
    def draws(self) -> bool:
        return True

    def for_multiple_imputation(self) -> Self:
        return self

    def learn(self, data: EncodedRows) -> FitResult:
        scaler = OneHotScaler.fit(data.design)
        model = ChainedEquations(scaler, list(_equations(data, scaler)))
        return FitResult(model, self._run_chain(model, data, is_fitting=True))

    def predict(self, model: ChainedEquations, data: EncodedRows) -> Floats:
        return self._run_chain(model, data, is_fitting=False)

    def describe_target(self, model: ChainedEquations, target: int) -> dict[str, Any]:
        return {"model": self.model, "iterations": self.iterations}

    def _run_chain(self, model: ChainedEquations, data: EncodedRows, is_fitting: bool) -> Floats:
        """Complete the rows. At fit, each iteration's pool is fitted just before it is drawn from.

        A row gets the same uniform numbers, and so the same draws, at fit and afterwards.
        """
        scaler, values = model.scaler, data.design.values.copy()
        gaps = [(equation, data.gaps(equation.feature)) for equation in model.equations]
        for equation, rows in gaps:
            chosen = (data.uniforms(equation.feature, rows) * len(equation.starts)).astype(int)
            values[rows, equation.feature] = equation.starts[chosen]
        # What is still unknown, such as an unseen level, stands at the mean.
        dimensions = np.nan_to_num(scaler.transform(values))
        for iteration in range(self.iterations):
            for equation, rows in gaps:
                feature, own = equation.feature, scaler.slice_of(equation.feature)
                if is_fitting:
                    equation.pools.append(self._fit_pool(equation, data, dimensions, own))
                if len(rows):
                    values[rows, feature] = drawn = equation.pools[iteration].draw(
                        dimensions[rows].take(equation.inputs, axis=1),
                        data.uniforms(feature, rows, iteration),
                        data.uniforms(feature, rows, iteration, "tie"),
                    )
                    dimensions[rows, own] = scaler.transform_feature(feature, drawn)
        return values

    def _fit_pool(
        self, equation: Equation, data: EncodedRows, dimensions: Floats, own: slice
    ) -> MatchingPool | LeafPool:
        """Fit an equation's next pool to a bootstrap sample. `own` is its feature's slice."""
        design, feature = data.design, data.design.features[equation.feature]
        random = data.random_stream.spawn("model", feature.name, len(equation.pools)).generator()
        known = np.flatnonzero(design.known[:, equation.feature])
        sample = np.sort(random.choice(known, len(known)))
        rows, values = dimensions[sample], design.values[sample, equation.feature]
        inputs = rows.take(equation.inputs, axis=1)
        if self.model == "cart" and len(equation.inputs):
            seed = int(random.integers(2**31))
            return LeafPool.fit(inputs, values, feature.is_category, self.donors, seed)
        return MatchingPool.fit(inputs, rows[:, own], values, self.donors)


def _equations(data: EncodedRows, scaler: OneHotScaler) -> Iterator[Equation]:
    """Yield an equation, without pools yet, for each target and each predictor that has gaps."""
    design = data.design
    dimensions = np.nan_to_num(scaler.transform(design.values[:: len(design) // 20_000 + 1]))
    is_input = scaler.repeat(np.array([feature.is_predictor for feature in design.features]))
    covariance = dimensions.T @ dimensions * is_input
    covariance[np.diag_indices_from(covariance)] = np.square(dimensions).sum(axis=0)
    for position, feature in enumerate(design.features):
        observed = np.sort(design.values[design.known[:, position], position])
        is_needed = position in data.targets or (feature.is_predictor and len(data.gaps(position)))
        if is_needed and len(observed):
            inputs = scaler.most_correlated(position, covariance, _MAX_PREDICTORS)
            starts = observed[:: len(observed) // _MAX_STARTING_VALUES + 1].copy()
            yield Equation(position, inputs[is_input[inputs]], starts, [])

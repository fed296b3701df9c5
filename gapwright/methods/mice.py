from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
from pydantic import PositiveInt

from gapwright.methods.predictive import Lesson, Predictive, Query
from gapwright.numeric.donor_pools import DonorPool, LeafPool, MatchingPool
from gapwright.numeric.expansion import Expansion
from gapwright.storable import storable
from gapwright.table import Floats, Rows

_MOST_LEVELS = 30
_MOST_PREDICTORS = 60
_STARTING_VALUES = 1000


@storable(tag="Equation")
class Equation:
    """One feature's model, drawn afresh for each iteration."""

    feature: int
    inputs: Rows
    starts: Floats
    """Observed values from which a gap gets its first one."""
    pools: list[DonorPool]


@storable(tag="Chains")
class Chains:
    expansion: Expansion
    equations: list[Equation]


class Mice(Predictive):
    """Chained equations: each column in turn takes an observed value from a row that its model
    finds alike. Every model is fitted to a new bootstrap sample, so the draws are proper.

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

    def learn(self, query: Query) -> Lesson:
        design = query.design
        expansion = Expansion.fit(design, _MOST_LEVELS)
        chains = Chains(expansion, self._equations(query, expansion))

        def draw_model(equation: Equation, iteration: int, dimensions: Floats) -> None:
            feature = design.features[equation.feature]
            random = query.random_stream.spawn("model", feature.name, iteration).generator()
            known = np.flatnonzero(design.known[:, equation.feature])
            sample = np.sort(random.choice(known, len(known)))
            rows, values = dimensions[sample], design.values[sample, equation.feature]
            inputs = rows.take(equation.inputs, axis=1)
            if self.model == "cart" and len(equation.inputs):
                equation.pools.append(
                    LeafPool.fit(inputs, values, feature.is_category, self.donors, random)
                )
            else:
                outcomes = rows[:, expansion.span(equation.feature)]
                equation.pools.append(MatchingPool.fit(inputs, outcomes, values, self.donors))

        return Lesson(chains, self._run(chains, query, draw_model))

    def predict(self, model: Chains, query: Query) -> Floats:
        return self._run(model, query, lambda *_: None)

    def findings(self, model: Chains, target: int) -> dict[str, Any]:
        return {"model": self.model, "iterations": self.iterations}

    def _equations(self, query: Query, expansion: Expansion) -> list[Equation]:
        """One for each target, and for each predictor with gaps, which the chain needs filled."""
        design = query.design
        dimensions = np.nan_to_num(expansion.expand(design.values[:: len(design) // 20_000 + 1]))
        is_input = np.repeat(
            [each.is_predictor for each in design.features], np.diff(expansion.starts)
        )
        covariance = dimensions.T @ dimensions * is_input
        covariance[np.diag_indices_from(covariance)] = np.square(dimensions).sum(axis=0)
        equations = []
        for position, feature in enumerate(design.features):
            observed = np.sort(design.values[design.known[:, position], position])
            is_needed = position in query.targets or (
                feature.is_predictor and len(query.gaps(position))
            )
            if is_needed and len(observed):
                inputs = expansion.closest(position, covariance, _MOST_PREDICTORS)
                starts = observed[:: len(observed) // _STARTING_VALUES + 1].copy()
                equations.append(Equation(position, inputs[is_input[inputs]], starts, []))
        return equations

    def _run(
        self, chains: Chains, query: Query, before_each: Callable[[Equation, int, Floats], None]
    ) -> Floats:
        """The same chain, with the same luck for each row, at fit and on new rows."""
        expansion, values = chains.expansion, query.design.values.copy()
        gaps = {each.feature: query.gaps(each.feature) for each in chains.equations}

        def uniforms(equation: Equation, *labels: int | str) -> Floats:
            return query.uniform(
                gaps[equation.feature], query.design.features[equation.feature].name, *labels
            )

        for each in chains.equations:
            values[gaps[each.feature], each.feature] = each.starts[
                (uniforms(each) * len(each.starts)).astype(int)
            ]
        # What is still unknown, such as an unseen level, stands at the mean.
        dimensions = np.nan_to_num(expansion.expand(values))
        for iteration in range(self.iterations):
            for each in chains.equations:
                before_each(each, iteration, dimensions)
                if len(rows := gaps[each.feature]):
                    inputs = dimensions[rows].take(each.inputs, axis=1)
                    drawn = each.pools[iteration].draw(
                        inputs, uniforms(each, iteration), uniforms(each, iteration, "tie")
                    )
                    values[rows, each.feature] = drawn
                    dimensions[rows, expansion.span(each.feature)] = expansion.expand_one(
                        each.feature, drawn
                    )
        return values

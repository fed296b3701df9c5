"""Drawing an observed value from the rows that a model finds most like a given one."""

from typing import Protocol, Self

import numpy as np

from gapwright.numeric.trees import Trees
from gapwright.storable import storable
from gapwright.table import Floats, Rows

_RIDGE = 1e-5


class DonorPool(Protocol):
    def draw(self, inputs: Floats, uniforms: Floats, more_luck: Floats) -> Floats:
        """One value for each row, given two uniform numbers for each."""


def _draw_among_equals(
    keys: Floats | Rows, values: Floats, chosen: Floats | Rows, uniforms: Floats
) -> Floats:
    """Any of the donors that have the chosen key; `keys` is sorted."""
    first, end = keys.searchsorted(chosen, "left"), keys.searchsorted(chosen, "right")
    return values[first + (uniforms * (end - first)).astype(np.intp)]


@storable(tag="MatchingPool")
class MatchingPool:
    """Predictive mean matching. A category is matched on its levels' predicted shares."""

    slopes: Floats
    points: Floats
    """The donors' predictions."""
    keys: Floats
    """Equal where the predictions are."""
    values: Floats
    donors: int

    @classmethod
    def fit(cls, inputs: Floats, outcomes: Floats, values: Floats, donors: int) -> Self:
        from gapwright.numeric.row_kernels import row_products

        # An intercept moves all predictions alike, so matching can do without it.
        centred = inputs - inputs.mean(axis=0)
        products = centred.T @ centred + _RIDGE * len(inputs) * np.eye(inputs.shape[1])
        slopes = np.ascontiguousarray(np.linalg.solve(products, centred.T @ outcomes).T)
        points = row_products(inputs, slopes)
        keys = row_products(points, np.sqrt(np.arange(2.0, 2 + len(slopes)))[None])[:, 0]
        order = keys.argsort(kind="stable")
        return cls(slopes, points[order], keys[order], values[order], donors)

    def draw(self, inputs: Floats, uniforms: Floats, more_luck: Floats) -> Floats:
        from gapwright.numeric.neighbours import Metric, nearest
        from gapwright.numeric.row_kernels import row_products

        width = len(self.slopes)
        metric = Metric(np.arange(width), np.ones(width), squared=width, uncapped=width)
        wanted = row_products(inputs, self.slopes)
        found, _ = nearest(self.points, np.arange(len(self.points)), wanted, metric, self.donors)
        chosen = found[np.arange(len(found)), (uniforms * found.shape[1]).astype(np.intp)]
        # With categorical predictors, hundreds of donors tie; a few must not serve every gap.
        return _draw_among_equals(self.keys, self.values, self.keys[chosen], more_luck)


@storable(tag="LeafPool")
class LeafPool:
    """The donors in the same leaf of one tree."""

    tree: Trees
    leaves: Rows
    values: Floats

    @classmethod
    def fit(
        cls,
        inputs: Floats,
        values: Floats,
        is_category: bool,
        smallest: int,
        random: np.random.Generator,
    ) -> Self:
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        # A classifier's memory grows with its levels, so the rare ones are grown as one.
        grow = DecisionTreeClassifier if is_category else DecisionTreeRegressor
        outcomes = (
            np.minimum(values, 100)
            if is_category
            else (values - values.mean()) / (values.std() or 1)
        )
        estimator = grow(
            min_samples_leaf=smallest,
            min_impurity_decrease=1e-4,
            random_state=random.integers(2**31),
        )
        tree = Trees.of_estimators(
            [estimator.fit(inputs.astype(np.float32), outcomes, check_input=False)]
        )
        (leaves,) = tree.reach(inputs)
        order = leaves.argsort(kind="stable")
        return cls(tree, leaves[order], values[order])

    def draw(self, inputs: Floats, uniforms: Floats, more_luck: Floats) -> Floats:
        return _draw_among_equals(self.leaves, self.values, self.tree.reach(inputs)[0], uniforms)

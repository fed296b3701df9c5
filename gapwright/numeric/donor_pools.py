"""The donor pools of `mice`, which draw an observed value from the rows most like a given one."""

from typing import Self

import numpy as np

from gapwright.numeric.sklearn_adapter import fit_trees
from gapwright.numeric.trees import TreeEnsemble
from gapwright.storable import storable
from gapwright.table import Floats, Rows

_RIDGE = 1e-5
_MAX_CLASSES = 100
"""A classifier's memory grows with its classes, so the rarer levels are fitted as one."""


def _draw_by_key(keys: Floats | Rows, values: Floats, wanted: Floats | Rows, at: Floats) -> Floats:
    """Draw among the donors that have each wanted key. `keys` is sorted, and `at` is uniform."""
    first, end = keys.searchsorted(wanted, "left"), keys.searchsorted(wanted, "right")
    return values[first + (at * (end - first)).astype(np.intp)]


@storable(tag="MatchingPool")
class MatchingPool:
    """Predictive mean matching. A category is matched on its levels' predicted shares.

    See Little (1988), "Missing-data adjustments in large surveys", Journal of Business & Economic
    Statistics 6.
    """

    slopes: Floats
    points: Floats
    """The donors' predictions."""
    keys: Floats
    """One sorted number per donor, equal where the predictions are."""
    values: Floats
    donors: int
    """How many of the nearest to draw from."""

    @classmethod
    def fit(cls, inputs: Floats, outcomes: Floats, values: Floats, donors: int) -> Self:
        """Regress `outcomes`, the scaled form of the donors' `values`, on `inputs`."""
        from gapwright.numeric.row_kernels import row_products

        # An intercept moves all predictions alike, so matching can do without it.
        centred = inputs - inputs.mean(axis=0)
        gram = centred.T @ centred + _RIDGE * len(inputs) * np.eye(inputs.shape[1])
        slopes = np.ascontiguousarray(np.linalg.solve(gram, centred.T @ outcomes).T)
        points = row_products(inputs, slopes)
        keys = row_products(points, np.sqrt(np.arange(2.0, 2 + len(slopes)))[None])[:, 0]
        order = keys.argsort(kind="stable")
        return cls(slopes, points[order], keys[order], values[order], donors)

    def draw(self, inputs: Floats, uniforms: Floats, tie_uniforms: Floats) -> Floats:
        """Draw one of the nearest donors for each row, and then any donor that ties with it."""
        from gapwright.numeric.neighbours import Metric, nearest
        from gapwright.numeric.row_kernels import row_products

        width = len(self.slopes)
        metric = Metric(np.arange(width), np.ones(width), squared=width, uncapped=width)
        queries = row_products(inputs, self.slopes)
        found, _ = nearest(self.points, np.arange(len(self.points)), queries, metric, self.donors)
        chosen = found[np.arange(len(found)), (uniforms * found.shape[1]).astype(np.intp)]
        # With categorical predictors, hundreds of donors tie; a few must not serve every gap.
        return _draw_by_key(self.keys, self.values, self.keys[chosen], tie_uniforms)


@storable(tag="LeafPool")
class LeafPool:
    """Imputation by CART: the donors are the training rows in the same leaf of one tree.

    See Burgette and Reiter (2010), "Multiple imputation for missing data via sequential regression
    trees", American Journal of Epidemiology 172.
    """

    tree: TreeEnsemble
    leaves: Rows
    """Each donor's leaf, sorted."""
    values: Floats

    @classmethod
    def fit(cls, inputs: Floats, values: Floats, is_category: bool, donors: int, seed: int) -> Self:
        """Grow a tree whose leaves each hold at least `donors` rows."""
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        if is_category:
            tree_class, outcomes = DecisionTreeClassifier, np.minimum(values, _MAX_CLASSES)
        else:
            tree_class = DecisionTreeRegressor
            outcomes = (values - values.mean()) / (values.std() or 1)
        cart = tree_class(min_samples_leaf=donors, min_impurity_decrease=1e-4, random_state=seed)
        tree = fit_trees([cart], inputs, outcomes)
        (leaves,) = tree.apply(inputs)
        order = leaves.argsort(kind="stable")
        return cls(tree, leaves[order], values[order])

    def draw(self, inputs: Floats, uniforms: Floats, tie_uniforms: Floats) -> Floats:
        """Draw a donor from each row's leaf. There are no ties to break."""
        return _draw_by_key(self.leaves, self.values, self.tree.apply(inputs)[0], uniforms)

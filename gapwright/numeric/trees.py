"""scikit-learn's trees as plain arrays, which can be stored and which outlive its versions."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gapwright.storable import storable
from gapwright.table import Floats, Rows

Indices = NDArray[np.int32]


@storable(tag="Trees")
class Trees:
    """The splits of all trees in one list. A negative child `c` is the leaf `~c`."""

    roots: Indices
    feature: Indices
    threshold: NDArray[np.float32]
    children: Indices
    """Splits by 2: the child for a value up to the threshold, and for one above."""
    leaves: NDArray[np.float32]
    """Leaves by outputs."""

    def __post_init__(self) -> None:
        # The compiled walk checks no bounds, so a file's word is not taken for them.
        splits = len(self.feature)
        goes_forward = (self.children < 0) | (self.children > np.arange(splits)[:, None])
        links = np.concatenate([self.roots, self.children.ravel()])
        is_in_range = -len(self.leaves) <= links.min() and links.max() < splits
        if not (is_in_range and goes_forward.all() and len(self.threshold) == splits):
            raise ValueError("these are not trees")

    @classmethod
    def join(cls, trees: Sequence[tuple[Any, Any, Any, Any, Any]]) -> Self:
        """Each is its nodes' left child (at most 0 in a leaf), right, feature, threshold, value."""
        left, right, feature, threshold, value = map(np.concatenate, zip(*trees, strict=True))
        sizes = [len(tree[0]) for tree in trees]
        firsts, is_leaf = np.cumsum([0, *sizes[:-1]]), left <= 0
        renumbered = np.where(is_leaf, 0 - np.cumsum(is_leaf), np.cumsum(~is_leaf) - 1).astype(
            np.int32
        )
        children = (
            np.column_stack([left, right]).astype(np.intp) + np.repeat(firsts, sizes)[:, None]
        )
        # Rounding down keeps every single-precision input on the side where it was at fit.
        exact = threshold[~is_leaf]
        single = exact.astype(np.float32)
        single = np.where(single > exact, np.nextafter(single, np.float32(-np.inf)), single)
        return cls(
            renumbered[firsts],
            feature[~is_leaf].astype(np.int32),
            single,
            renumbered[children[~is_leaf]],
            value[is_leaf].astype(np.float32),
        )

    @classmethod
    def of_estimators(cls, estimators: Sequence[Any]) -> Self:
        """From fitted `sklearn.tree` estimators."""
        return cls.join(
            [
                (
                    t.children_left,
                    t.children_right,
                    t.feature,
                    t.threshold,
                    t.value.reshape(t.node_count, -1),
                )
                for t in (estimator.tree_ for estimator in estimators)
            ]
        )

    def reach(self, inputs: Floats) -> Rows:
        """The leaf in which each row lands, trees by rows."""
        from gapwright.numeric.row_kernels import walk_trees

        if (
            len(self.feature)
            and not 0 <= self.feature.min() <= self.feature.max() < inputs.shape[1]
        ):
            raise ValueError("the trees were grown on other inputs")
        singles = np.ascontiguousarray(inputs, dtype=np.float32)
        return walk_trees(self.roots, self.feature, self.threshold, self.children, singles)

    def total(self, inputs: Floats) -> Floats:
        """The sum of the trees' outputs for each row."""
        total = np.zeros((len(inputs), self.leaves.shape[1]))
        for first in range(0, len(inputs), _ROWS_AT_ONCE):
            batch = slice(first, first + _ROWS_AT_ONCE)
            for leaves in self.reach(inputs[batch]):
                total[batch] += self.leaves.take(leaves, axis=0)
        return total


_ROWS_AT_ONCE = 20_000

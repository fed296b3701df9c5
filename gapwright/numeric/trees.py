"""Decision trees as plain arrays, which can be stored and which outlive scikit-learn's versions."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gapwright.storable import storable
from gapwright.table import Floats, Rows

Nodes = tuple[Any, Any, Any, Any, Any]
"""A tree's arrays by node: left child (at most 0 in a leaf), right, feature, threshold, value."""
_ROWS_PER_BATCH = 20_000


@storable(tag="Trees")
class TreeEnsemble:
    """Binary trees, with all their splits in one list. A negative child `c` is the leaf `~c`."""

    roots: NDArray[np.int32]
    feature: NDArray[np.int32]
    threshold: NDArray[np.float32]
    children: NDArray[np.int32]
    """Splits by 2: the child for a value up to the threshold, and for one above."""
    leaves: NDArray[np.float32]
    """Leaves by outputs."""

    def __post_init__(self) -> None:
        """Validate the links, which may come from a file: the compiled walk checks no bounds."""
        splits = len(self.feature)
        goes_forward = (self.children < 0) | (self.children > np.arange(splits)[:, None])
        links = np.concatenate([self.roots, self.children.ravel()])
        is_in_range = -len(self.leaves) <= links.min() and links.max() < splits
        if not (is_in_range and goes_forward.all() and len(self.threshold) == splits):
            raise ValueError("these are not trees")

    @classmethod
    def from_nodes(cls, trees: list[Nodes]) -> Self:
        """Join trees, numbering their splits and their leaves apart."""
        left, right, feature, exact, value = map(np.concatenate, zip(*trees, strict=True))
        sizes = [len(tree[0]) for tree in trees]
        roots, is_split = np.cumsum([0, *sizes[:-1]]), left > 0
        ids = np.where(is_split, np.cumsum(is_split) - 1, 0 - np.cumsum(~is_split)).astype(np.int32)
        children = np.column_stack([left, right]).astype(np.intp) + np.repeat(roots, sizes)[:, None]
        # Rounding down keeps every single-precision input on the side where it was at fit.
        single = exact.astype(np.float32)
        threshold = np.where(single > exact, np.nextafter(single, np.float32(-np.inf)), single)
        splits = feature[is_split].astype(np.int32), threshold[is_split], ids[children[is_split]]
        return cls(ids[roots], *splits, value[~is_split].astype(np.float32))

    def apply(self, inputs: Floats) -> Rows:
        """Return the leaf that each row reaches, as trees by rows."""
        from gapwright.numeric.row_kernels import walk_trees

        if self.feature.min(initial=0) < 0 or self.feature.max(initial=-1) >= inputs.shape[1]:
            raise ValueError("the trees were grown on other inputs")
        singles = np.ascontiguousarray(inputs, dtype=np.float32)
        return walk_trees(self.roots, self.feature, self.threshold, self.children, singles)

    def predict_sum(self, inputs: Floats) -> Floats:
        """Return the sum of the trees' outputs for each row."""
        total = np.zeros((len(inputs), self.leaves.shape[1]))
        for first in range(0, len(inputs), _ROWS_PER_BATCH):
            batch = slice(first, first + _ROWS_PER_BATCH)
            for leaves in self.apply(inputs[batch]):
                total[batch] += self.leaves.take(leaves, axis=0)
        return total

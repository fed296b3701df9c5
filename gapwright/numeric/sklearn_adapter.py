"""Every use of scikit-learn's internals: its trees' nodes, and a transformer's output setting.

Only pickle can store its fitted trees, and its boosted ones have no public view at all.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gapwright.numeric.trees import Nodes, TreeEnsemble
from gapwright.table import Floats


def relabels_output(transformer: Any) -> bool:
    """Whether `set_output` makes scikit-learn write the fitted names over a result's own."""
    from sklearn import get_config

    own = getattr(transformer, "_sklearn_output_config", {})
    return bool(own.get("transform", get_config()["transform_output"]) != "default")


def fit_trees(estimators: Iterable[Any], inputs: Floats, outcomes: Floats) -> TreeEnsemble:
    """Fit `sklearn.tree` estimators in turn, without validation, so `inputs` must be finite."""
    from sklearn import config_context

    inputs = inputs.astype(np.float32, copy=False)
    with config_context(skip_parameter_validation=True):
        trees = [each.fit(inputs, outcomes, check_input=False).tree_ for each in estimators]
    return TreeEnsemble.from_nodes(list(map(_decision_tree_nodes, trees)))


def boosted_trees(model: Any) -> tuple[Floats, list[TreeEnsemble]]:
    """Return a fitted `HistGradientBoosting*` model's intercept and trees, for each output."""
    by_output = zip(*model._predictors, strict=True)
    trees = [TreeEnsemble.from_nodes(list(map(_predictor_nodes, each))) for each in by_output]
    return model._baseline_prediction[0], trees


def _decision_tree_nodes(tree: Any) -> Nodes:
    values = tree.value.reshape(tree.node_count, -1)
    return tree.children_left, tree.children_right, tree.feature, tree.threshold, values


def _predictor_nodes(predictor: Any) -> Nodes:
    nodes, values = predictor.nodes, predictor.nodes["value"][:, None]
    return nodes["left"], nodes["right"], nodes["feature_idx"], nodes["num_threshold"], values

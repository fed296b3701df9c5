from typing import Any

import numpy as np

from gapwright.methods.learner import Examples, Learner, probabilities
from gapwright.methods.predictive import RowLimit
from gapwright.numeric.clues import Inputs
from gapwright.numeric.threads import single_threaded_openmp
from gapwright.numeric.trees import Trees
from gapwright.storable import storable
from gapwright.table import Floats

_FEWEST_ROWS_TO_STOP_EARLY = 200


@storable(tag="Booster")
class Booster:
    start: Floats
    trees: list[Trees]
    """For each output, its trees."""
    is_classifier: bool

    def scores(self, inputs: Inputs) -> Floats:
        matrix = inputs.for_trees()
        scores = self.start + np.hstack([trees.total(matrix) for trees in self.trees])
        return probabilities(scores) if self.is_classifier else scores + inputs.first_guess


class Boost(Learner):
    """Gradient-boosted trees for each column, stopped when held-out rows no longer improve.

    Not for small tables or categories with many levels, where `forest` is better and faster.
    """

    name = "boost"
    clusters = [12]

    max_fit_rows: RowLimit = 50_000

    def train(self, examples: Examples) -> Booster:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        inputs, outcomes = examples.inputs.for_trees(), examples.outcomes
        if not examples.is_category:
            outcomes = outcomes - examples.inputs.first_guess[:, 0]
        # Each level's first row stays in training, so that the model knows them all.
        held_out = np.random.default_rng(examples.seed).random(len(outcomes)) < 0.15
        held_out[np.unique(outcomes, return_index=True)[1] if examples.is_category else 0] = False
        stops_early = len(outcomes) >= _FEWEST_ROWS_TO_STOP_EARLY and bool(held_out.any())
        held_out &= stops_early
        booster = (
            HistGradientBoostingClassifier
            if examples.is_category
            else HistGradientBoostingRegressor
        )
        model = booster(
            learning_rate=0.15,
            max_iter=150 if stops_early else 20,
            max_leaf_nodes=15 if len(outcomes) < 10_000 else 31,
            max_bins=127,
            min_samples_leaf=int(np.clip(len(outcomes) // 10, 1, 20)),
            l2_regularization=1,
            early_stopping=stops_early,
            n_iter_no_change=4,
            tol=1e-5,
            random_state=examples.seed,
        )
        validation = {"X_val": inputs[held_out], "y_val": outcomes[held_out]} if stops_early else {}
        with single_threaded_openmp():
            model.fit(inputs[~held_out], outcomes[~held_out], **validation)
        return booster_of(model, examples.is_category)


def booster_of(model: Any, is_classifier: bool) -> Booster:
    """scikit-learn has no public view of these trees, so a test checks this against `predict`."""
    parts = ("left", "right", "feature_idx", "num_threshold")
    trees = [
        Trees.join(
            [
                (*(tree.nodes[part] for part in parts), tree.nodes["value"][:, None])
                for tree in output
            ]
        )
        for output in zip(*model._predictors, strict=True)
    ]
    return Booster(model._baseline_prediction[0], trees, is_classifier)

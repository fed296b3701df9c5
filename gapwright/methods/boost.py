"""The method `boost`.

See Friedman (2001), "Greedy function approximation: a gradient boosting machine", Annals of
Statistics 29.
"""

import numpy as np

from gapwright.methods.learner import Learner, TrainingSet, probabilities
from gapwright.methods.predictive import RowLimit
from gapwright.numeric.feature_builder import ModelInputs
from gapwright.numeric.sklearn_adapter import boosted_trees
from gapwright.numeric.threads import single_threaded_openmp
from gapwright.numeric.trees import TreeEnsemble
from gapwright.storable import storable
from gapwright.table import Floats

_MIN_ROWS_TO_STOP_EARLY = 200


@storable(tag="Booster")
class BoostedModel:
    """Boosted trees that sum to the classes' log odds, or to a number's residual."""

    intercept: Floats
    trees: list[TreeEnsemble]
    """For each output, its trees."""
    is_classifier: bool

    def predict(self, inputs: ModelInputs) -> Floats:
        matrix = inputs.tree_matrix()
        total = self.intercept + np.hstack([trees.predict_sum(matrix) for trees in self.trees])
        return probabilities(total) if self.is_classifier else total + inputs.base_prediction


class Boost(Learner):
    """Gradient-boosted trees on the residuals of a Gaussian mixture, for each column, stopped when
    held-out rows no longer improve. For a category, the mixture's probabilities are among the
    inputs of a boosted classifier.

    Not for small tables or categories with many levels, where `forest` is better and faster.
    """

    name = "boost"
    clusters = [12]

    max_fit_rows: RowLimit = 50_000

    def train(self, training: TrainingSet) -> BoostedModel:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        (inputs, outcomes), is_category = training.for_trees(), training.is_category
        # Each level's first row stays in training, so that the model knows them all.
        held_out = np.random.default_rng(training.seed).random(len(outcomes)) < 0.15
        held_out[np.unique(outcomes, return_index=True)[1] if is_category else 0] = False
        stops_early = len(outcomes) >= _MIN_ROWS_TO_STOP_EARLY and bool(held_out.any())
        held_out &= stops_early
        booster = HistGradientBoostingClassifier if is_category else HistGradientBoostingRegressor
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
            random_state=training.seed,
        )
        validation = {"X_val": inputs[held_out], "y_val": outcomes[held_out]} if stops_early else {}
        with single_threaded_openmp():
            model.fit(inputs[~held_out], outcomes[~held_out], **validation)
        return BoostedModel(*boosted_trees(model), is_category)

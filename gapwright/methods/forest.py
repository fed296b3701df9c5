"""The method `forest`.

See Geurts, Ernst and Wehenkel (2006), "Extremely randomized trees", Machine Learning 63.
"""

import numpy as np
from pydantic import PositiveInt

from gapwright.methods.learner import Learner, TrainingSet
from gapwright.methods.predictive import RowLimit
from gapwright.numeric.feature_builder import ModelInputs
from gapwright.numeric.sklearn_adapter import fit_trees
from gapwright.numeric.trees import TreeEnsemble
from gapwright.storable import storable
from gapwright.table import Floats


@storable(tag="Grove")
class ForestModel:
    """Trees that average to the classes' probabilities, or to a number's residual."""

    trees: TreeEnsemble
    is_classifier: bool

    def predict(self, inputs: ModelInputs) -> Floats:
        average = self.trees.predict_sum(inputs.tree_matrix()) / len(self.trees.roots)
        return average if self.is_classifier else average + inputs.base_prediction


class Forest(Learner):
    """Extremely randomised trees on the residuals of a Gaussian mixture, for each column. For a
    category, the mixture's probabilities are among the inputs of a forest of classifiers. Unlike
    missForest, it makes one pass.

    Not where fills must be explained, or extrapolated beyond the data: use `linear`.
    """

    name = "forest"
    clusters = [12]

    trees: PositiveInt = 32
    """How many trees for each column."""
    max_fit_rows: RowLimit = 25_000

    def train(self, training: TrainingSet) -> ForestModel:
        from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

        inputs, outcomes = training.for_trees()
        tree_class = ExtraTreeClassifier if training.is_category else ExtraTreeRegressor
        parameters = {
            "max_features": int(np.clip(round(inputs.shape[1] / 3), 2, 10)),
            "min_samples_leaf": int(np.clip(len(inputs) // 10, 1, 4)),
            "random_state": np.random.RandomState(training.seed),
        }
        estimators = [tree_class(**parameters) for _ in range(self.trees)]
        return ForestModel(fit_trees(estimators, inputs, outcomes), training.is_category)

import numpy as np
from pydantic import PositiveInt

from gapwright.methods.learner import Examples, Learner
from gapwright.methods.predictive import RowLimit
from gapwright.numeric.clues import Inputs
from gapwright.numeric.trees import Trees
from gapwright.storable import storable
from gapwright.table import Floats


@storable(tag="Grove")
class Grove:
    trees: Trees
    is_classifier: bool

    def scores(self, inputs: Inputs) -> Floats:
        average = self.trees.total(inputs.for_trees()) / len(self.trees.roots)
        return average if self.is_classifier else average + inputs.first_guess


class Forest(Learner):
    """A forest of extremely randomised trees for each column, for regression or classification.

    Not where fills must be explained, or extrapolated beyond the data: use `linear`.
    """

    name = "forest"
    clusters = [12]

    trees: PositiveInt = 32
    """How many trees for each column."""
    max_fit_rows: RowLimit = 25_000

    def train(self, examples: Examples) -> Grove:
        from sklearn import config_context
        from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

        inputs, outcomes = examples.inputs.for_trees(), examples.outcomes
        if not examples.is_category:
            outcomes = outcomes - examples.inputs.first_guess[:, 0]
        grow = ExtraTreeClassifier if examples.is_category else ExtraTreeRegressor
        shape = {
            "max_features": int(np.clip(round(inputs.shape[1] / 3), 2, 10)),
            "min_samples_leaf": int(np.clip(len(inputs) // 10, 1, 4)),
            "random_state": np.random.RandomState(examples.seed),
        }
        with config_context(skip_parameter_validation=True):
            trees = [
                grow(**shape).fit(inputs, outcomes, check_input=False) for _ in range(self.trees)
            ]
        return Grove(Trees.of_estimators(trees), examples.is_category)

"""The method `linear`."""

import numpy as np

from gapwright.methods.learner import Learner, TrainingSet, probabilities
from gapwright.numeric.feature_builder import ModelInputs
from gapwright.storable import storable
from gapwright.table import Floats

_PENALTIES = 10.0 ** np.array([-8, -2, -1, 0, 1, 1.5, 2, 2.5, 3, 4, 6])


@storable(tag="Line")
class LinearModel:
    """The coefficients of a linear or logistic regression, with a row for each output."""

    slopes: Floats
    intercepts: Floats
    is_classifier: bool

    def predict(self, inputs: ModelInputs) -> Floats:
        total = inputs.predictors @ self.slopes.T + self.intercepts
        return probabilities(total) if self.is_classifier else total


class Linear(Learner):
    """Ridge regression on the other columns, its penalty chosen by leave-one-out cross-validation;
    logistic regression for a category. Gaps in the predictors stand at their conditional means
    under a multivariate normal.

    Not where relations bend or interact: use `forest`.
    """

    name = "linear"

    def train(self, training: TrainingSet) -> LinearModel:
        from sklearn.linear_model import LogisticRegression, RidgeCV

        predictors = training.inputs.predictors
        if training.is_category:
            model = LogisticRegression(C=3 / predictors.shape[1], tol=1e-3, max_iter=60)
        else:
            # With no row to spare, leaving one out cannot tell that a line is exact.
            model = RidgeCV(_PENALTIES[:1] if len(predictors) <= 2 else _PENALTIES)
        model.fit(predictors, training.outcomes)
        slopes, intercepts = np.atleast_2d(model.coef_), np.atleast_1d(model.intercept_)
        return LinearModel(slopes, intercepts, training.is_category)

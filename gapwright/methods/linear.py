import numpy as np

from gapwright.methods.learner import Examples, Learner, probabilities
from gapwright.numeric.clues import Inputs
from gapwright.storable import storable
from gapwright.table import Floats

_PENALTIES = 10.0 ** np.array([-8, -2, -1, 0, 1, 1.5, 2, 2.5, 3, 4, 6])


@storable(tag="Line")
class Line:
    slopes: Floats
    intercepts: Floats
    is_classifier: bool

    def scores(self, inputs: Inputs) -> Floats:
        scores = inputs.others @ self.slopes.T + self.intercepts
        return probabilities(scores) if self.is_classifier else scores


class Linear(Learner):
    """Ridge regression on the other columns, its penalty cross-validated; logistic for categories.

    Not where relations bend or interact: use `forest`.
    """

    name = "linear"

    def train(self, examples: Examples) -> Line:
        from sklearn.linear_model import LogisticRegression, RidgeCV

        others = examples.inputs.others
        if examples.is_category:
            model = LogisticRegression(C=3 / others.shape[1], tol=1e-3, max_iter=60)
        else:
            # With no row to spare, leaving one out cannot tell that a line is exact.
            model = RidgeCV(_PENALTIES[:1] if len(others) <= 2 else _PENALTIES)
        model.fit(others, examples.outcomes)
        return Line(
            np.atleast_2d(model.coef_), np.atleast_1d(model.intercept_), examples.is_category
        )

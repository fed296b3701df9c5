"""The method `mixture`. Its model is in `gapwright.numeric.mixture`."""

import numpy as np

from gapwright.methods.learner import Learner, TrainingSet
from gapwright.numeric.feature_builder import ModelInputs
from gapwright.storable import storable
from gapwright.table import Floats, Rows


@storable(tag="CurvedGuess")
class MixtureMean:
    """An estimator that passes on its inputs' `mixture_mean`."""

    codes: Rows | None
    """For a category, the level that each class stands for."""

    def predict(self, inputs: ModelInputs) -> Floats:
        mean = inputs.mixture_mean
        if self.codes is None:
            return mean
        # A table too wide for mixtures has the single normal's mean, which knows fewer levels.
        padded = np.pad(mean, [(0, 0), (0, max(self.codes.max() + 1 - mean.shape[1], 0))])
        return np.clip(padded[:, self.codes], 0, 1)


class Mixture(Learner):
    """The conditional mean under a Gaussian mixture, fitted by EM: clusters of rows, each with
    linear relations of its own. It averages four mixtures, of up to 8, 16, 24 and 32 clusters.

    Not for tables that are mostly categories. With over 40 numeric columns it is one cluster.
    """

    name = "mixture"
    clusters = [8, 16, 24, 32]

    def train(self, training: TrainingSet) -> MixtureMean:
        return MixtureMean(training.codes)

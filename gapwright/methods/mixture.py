import numpy as np

from gapwright.methods.learner import Examples, Learner
from gapwright.numeric.clues import Inputs
from gapwright.storable import storable
from gapwright.table import Floats, Rows


@storable(tag="CurvedGuess")
class CurvedGuess:
    codes: Rows | None

    def scores(self, inputs: Inputs) -> Floats:
        guess = inputs.curved_guess
        if self.codes is None:
            return guess
        # On a table too wide for clusters the guess is a straight one, which knows fewer levels.
        padded = np.pad(guess, [(0, 0), (0, max(self.codes.max() + 1 - guess.shape[1], 0))])
        return np.clip(padded[:, self.codes], 0, 1)


class Mixture(Learner):
    """The conditional mean under clusters of rows, each with linear relations of its own.

    Not for tables that are mostly categories. With over 40 numeric columns it is one cluster.
    """

    name = "mixture"
    clusters = [8, 16, 24, 32]

    def train(self, examples: Examples) -> CurvedGuess:
        return CurvedGuess(examples.codes)

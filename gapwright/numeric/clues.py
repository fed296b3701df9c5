"""Complete inputs for predicting one feature, from rows in which any feature may have a gap.

The other gaps are completed without the target's own cell, in training as in use. A model therefore
never sees its answer, and one pass does the work of missForest's repeated ones.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapwright._utils.parallel import map_in_threads
from gapwright.numeric.encoding import Design
from gapwright.numeric.expansion import Expansion
from gapwright.numeric.gaussian import Gaussian
from gapwright.numeric.mixture import Mixture
from gapwright.storable import storable
from gapwright.table import Floats, Rows

MOST_CLASSES = 100
"""Only a category's commonest levels can be predicted."""
_MOST_INDICATORS = 12
_MOST_PREDICTORS = 40
_MOST_ROWS = 10_000
_ROWS_PER_CLUSTER_AND_NUMBER = 12


@dataclass(frozen=True)
class Inputs:
    """What there is to predict one feature from. Its guesses are a value, or a share per level."""

    others: Floats
    """The other features, standardised and complete."""
    codes: Floats
    """The categories that have more levels than indicators, as codes."""
    straight_guess: Floats
    curved_guess: Floats

    @property
    def first_guess(self) -> Floats:
        """Trees make steps of a smooth trend, so for a number they learn only what this leaves."""
        return 0.75 * self.curved_guess + 0.25 * self.straight_guess

    def for_trees(self) -> Floats:
        guesses = [self.straight_guess[:, :6], self.curved_guess[:, :6]]
        return np.asfortranarray(np.hstack([self.others, self.codes, *guesses]), dtype=np.float32)


@storable(tag="Clues")
class Clues:
    expansion: Expansion
    gaussian: Gaussian
    mixtures: list[Mixture]

    @classmethod
    def fit(cls, design: Design, clusters: list[int], random: np.random.Generator) -> Self:
        """`clusters` has the size of each mixture to average, given rows enough."""
        expansion = Expansion.fit(design, _MOST_INDICATORS)
        if len(design) > _MOST_ROWS:
            # Rows that hold a sparse column's few cells come first.
            rarity = (design.known / np.maximum(design.known.sum(axis=0), 1)).max(axis=1)
            design = design.take(
                np.argsort(random.exponential(size=len(design)) / (rarity + 1e-12))[:_MOST_ROWS]
            )
        rows = expansion.expand(design.known_values)
        width = rows.shape[1]
        prior_rows = max(width - 2 - len(rows) / 5, 0) + (width - len(design.features)) / 10
        numbers = int(np.sum(expansion.levels == 0))
        affordable = max(len(design) // (_ROWS_PER_CLUSTER_AND_NUMBER * max(numbers, 4)), 1)
        counts = (
            [min(count, affordable) for count in clusters] if numbers <= _MOST_PREDICTORS else []
        )

        def fit_mixture(job: tuple[int, np.random.Generator]) -> Mixture:
            return Mixture.fit(design, job[0], MOST_CLASSES, job[1])

        gaussian = Gaussian.fit(
            rows, prior_rows, tolerance=0.005, most_iterations=30 if width < 30 else 10
        )
        return cls(
            expansion,
            gaussian,
            map_in_threads(fit_mixture, zip(counts, random.spawn(len(counts)), strict=True)),
        )

    def read(self, values: Floats) -> "Reading":
        guesses = map_in_threads(lambda mixture: mixture.predict(values), self.mixtures)
        averaged = {
            feature: np.mean([each[feature] for each in guesses], axis=0)
            for feature in (guesses[0] if guesses else ())
        }
        return Reading(self, values, self.expansion.expand(values), averaged)


@dataclass(frozen=True)
class Reading:
    """Some rows, with the work that all of their targets share already done."""

    clues: Clues
    values: Floats
    dimensions: Floats
    curved_guesses: dict[int, Floats]

    def inputs(self, target: int, rows: Rows) -> Inputs:
        expansion, gaussian = self.clues.expansion, self.clues.gaussian
        others = expansion.closest(target, gaussian.covariance, _MOST_PREDICTORS)
        used = np.concatenate([others, np.arange(len(gaussian.mean))[expansion.span(target)]])
        hidden = self.dimensions[np.ix_(rows, used)]
        hidden[:, len(others) :] = np.nan
        completed = gaussian.marginal(used).complete(hidden)
        straight = expansion.scores(target, completed[:, len(others) :])
        curved = self.curved_guesses[target][rows] if target in self.curved_guesses else straight

        is_crowded = expansion.levels > expansion.classes
        is_crowded[target] = False
        codes = np.nan_to_num(self.values[np.ix_(rows, np.flatnonzero(is_crowded))], nan=-1)
        if not expansion.levels[target]:
            span = expansion.span(target)
            straight, curved = (
                (each - expansion.mean[span]) / expansion.scale[span] for each in (straight, curved)
            )
        return Inputs(completed[:, : len(others)], codes, straight, curved)

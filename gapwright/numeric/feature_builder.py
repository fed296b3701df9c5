"""Building complete inputs for a model of one column, from rows that may have gaps anywhere.

The predictors' gaps are filled with their conditional means under a multivariate normal, with the
target's own cell hidden, in training as in use. So the target never leaks into its inputs, and one
pass does the work of missForest's repeated ones.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapwright._utils.parallel import map_in_threads
from gapwright.numeric.encoding import DesignMatrix
from gapwright.numeric.gaussian import Gaussian
from gapwright.numeric.mixture import GaussianMixture
from gapwright.numeric.one_hot import OneHotScaler
from gapwright.storable import storable
from gapwright.table import Floats, Rows

MAX_CLASSES = 100
"""Only this many of a category's commonest levels can be predicted."""
_MAX_INDICATORS = 12
_MAX_PREDICTORS = 40
_MAX_ROWS = 10_000
_ROWS_PER_CLUSTER_AND_NUMBER = 12


@dataclass(frozen=True)
class ModelInputs:
    """The inputs of one target's model, for some rows."""

    predictors: Floats
    """The other features, standardised and complete."""
    codes: Floats
    """The categories that have more levels than indicators, as codes."""
    gaussian_mean: Floats
    """The target's conditional mean under the normal: a number, or a probability per level."""
    mixture_mean: Floats
    """The same under the Gaussian mixtures; without any, `gaussian_mean` again."""

    @property
    def base_prediction(self) -> Floats:
        """The prediction of a number whose residuals trees learn, as they fit a trend in steps."""
        return 0.75 * self.mixture_mean + 0.25 * self.gaussian_mean

    def tree_matrix(self) -> Floats:
        """Stack all the inputs, in the layout that scikit-learn's trees take without a copy."""
        blocks = [self.predictors, self.codes, self.gaussian_mean[:, :6], self.mixture_mean[:, :6]]
        return np.asfortranarray(np.hstack(blocks), dtype=np.float32)


@storable(tag="Clues")
class FeatureBuilder:
    """The joint models of all features, from which each target's `ModelInputs` are built."""

    scaler: OneHotScaler
    gaussian: Gaussian
    mixtures: list[GaussianMixture]

    @classmethod
    def fit(cls, design: DesignMatrix, clusters: list[int], random: np.random.Generator) -> Self:
        """Fit the normal, and a mixture of each size in `clusters`, or smaller if rows are few."""
        scaler = OneHotScaler.fit(design, _MAX_INDICATORS)
        if len(design) > _MAX_ROWS:
            # A weighted sample, which favours the rows that hold a sparse column's few cells.
            rarity = (design.known / np.maximum(design.known.sum(axis=0), 1)).max(axis=1)
            sample_keys = random.exponential(size=len(design)) / (rarity + 1e-12)
            design = design.take(np.argsort(sample_keys)[:_MAX_ROWS])
        rows = scaler.transform(design.known_values)
        width = rows.shape[1]
        prior_rows = max(width - 2 - len(rows) / 5, 0) + (width - len(design.features)) / 10
        gaussian = Gaussian.fit(rows, prior_rows, 0.005, most_iterations=30 if width < 30 else 10)
        numbers = int(np.sum(scaler.levels == 0))
        max_clusters = max(len(design) // (_ROWS_PER_CLUSTER_AND_NUMBER * max(numbers, 4)), 1)
        sizes = [min(size, max_clusters) for size in clusters if numbers <= _MAX_PREDICTORS]
        generators = random.spawn(len(sizes))

        def fit_mixture(index: int) -> GaussianMixture:
            return GaussianMixture.fit(design, sizes[index], MAX_CLASSES, generators[index])

        return cls(scaler, gaussian, map_in_threads(fit_mixture, range(len(sizes))))

    def prepare(self, values: Floats) -> "PreparedRows":
        """Do the work on these rows that all their targets share."""
        means = map_in_threads(lambda mixture: mixture.predict(values), self.mixtures)
        features = means[0] if means else {}
        averaged = {at: np.mean([each[at] for each in means], axis=0) for at in features}
        return PreparedRows(self, values, self.scaler.transform(values), averaged)


@dataclass(frozen=True)
class PreparedRows:
    """Some rows, with their scaled dimensions and each feature's mean under the mixtures."""

    builder: FeatureBuilder
    values: Floats
    dimensions: Floats
    mixture_means: dict[int, Floats]

    def inputs(self, target: int, rows: Rows) -> ModelInputs:
        """Build one target's inputs for some of the rows, without using its own cells."""
        scaler, gaussian = self.builder.scaler, self.builder.gaussian
        own = scaler.slice_of(target)
        predictors = scaler.most_correlated(target, gaussian.covariance, _MAX_PREDICTORS)
        used = np.concatenate([predictors, np.arange(own.start, own.stop)])
        masked = self.dimensions[np.ix_(rows, used)]
        masked[:, len(predictors) :] = np.nan
        completed = gaussian.marginal(used).complete(masked)
        means = [scaler.inverse_transform(target, completed[:, len(predictors) :])] * 2
        if target in self.mixture_means:
            means[1] = self.mixture_means[target][rows]
        if not scaler.levels[target]:
            means = [scaler.transform_feature(target, mean[:, 0]) for mean in means]

        has_rare_levels = scaler.levels > scaler.classes
        has_rare_levels[target] = False
        codes = np.nan_to_num(self.values[np.ix_(rows, np.flatnonzero(has_rare_levels))], nan=-1)
        return ModelInputs(completed[:, : len(predictors)], codes, *means)

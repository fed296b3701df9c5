"""Evaluating each method on the same hidden cells, by repeated holdout."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gapwright.engines import InMemoryTable
from gapwright.errors import DataError
from gapwright.explore.comparison.masking import MASKED_SHARE, choose_cells, hide
from gapwright.methods import Method, RandomStream, all_methods
from gapwright.methods.base import Distribution
from gapwright.numeric.encoding import Feature
from gapwright.report.sampling import top_by_count
from gapwright.steps import Context
from gapwright.steps.chain import apply_chain, fit_chain
from gapwright.table import FREE_FORM, Column, Floats, Kind, Table

_MAX_TARGETS = 25
_MAX_OTHER_PREDICTORS = 50
_MAX_ROUNDS = 3
_HIDDEN_CELLS_PER_TARGET = 60
_MIN_OBSERVED = 5


@dataclass(frozen=True)
class Score:
    """One method's result on one column. Lower is better in all three metrics."""

    method: str
    error: float
    """The root mean squared error in standard deviations, or the share of wrong levels."""
    distortion: float
    """From 0 to 1, how far the fills' distribution is from that of the hidden values."""
    seconds: float
    """The time to fill all the compared columns of the sample."""


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`: how many rows and cells it used, and every score."""

    rows: int
    sampled_rows: int
    hidden_cells: dict[str, int]
    scores: dict[str, list[Score]]
    """For each compared column, from the least error to the most."""


def compare(
    table: Table, random_stream: RandomStream, max_rows: int, progress: Callable[[str], None]
) -> Comparison:
    """Hide observed cells, refill them with each method, and score the fills.

    Args:
        table: The table to compare on.
        random_stream: The source of the sample, the hidden cells and the methods' draws.
        max_rows: A larger table is sampled down to this many rows.
        progress: Called with the name of each method and round as it starts.

    Returns:
        The scores of the columns with the most gaps.

    Raises:
        DataError: No column has enough observed cells to test on.
    """
    random = random_stream.spawn("compare").generator()
    sample = table.take(np.sort(random.permutation(len(table))[:max_rows]))
    features = {name: Feature.fit(sample[name], True) for name in _choose_targets(table, sample)}
    sample = _screen_predictors(sample, list(features))
    cells_wanted = _HIDDEN_CELLS_PER_TARGET * len(features)
    rounds = int(np.clip(-(-cells_wanted // (MASKED_SHARE * len(sample))), 1, _MAX_ROUNDS))
    methods = _candidate_methods()
    truths: dict[str, list[Floats]] = defaultdict(list)
    fills: dict[str, dict[str, list[Floats]]] = defaultdict(lambda: defaultdict(list))
    seconds: dict[str, float] = defaultdict(float)

    for number in range(rounds):
        cells = choose_cells(sample, list(features), random)
        hidden, rows = hide(sample, cells), {name: np.flatnonzero(cells[name]) for name in features}
        for name, feature in features.items():
            truths[name].append(feature.encode(sample[name], rows[name]))
        for method in methods:
            progress(f"{method.name}, round {number + 1} of {rounds}")
            names = [name for name in features if _is_applicable(method, sample[name])]
            if not number:  # Loading a library is not part of a method's time.
                _fill(method, names[:2], _warm_up_table(hidden, names[:2]), random_stream)
            started = time.perf_counter()
            filled = _fill(method, names, hidden, random_stream.spawn(number))
            seconds[method.name] += (time.perf_counter() - started) / rounds
            for name in names:
                fills[name][method.name].append(features[name].encode(filled[name], rows[name]))

    scores, counts = {}, {}
    for name, feature in features.items():
        if len(truth := np.concatenate(truths[name])):
            scale = float(np.nanstd(feature.encode(sample[name], np.arange(len(sample))))) or 1
            predictions = {method: np.concatenate(parts) for method, parts in fills[name].items()}
            unranked = [
                Score(
                    method,
                    *_error_and_distortion(predicted, truth, feature, scale),
                    round(seconds[method], 4),
                )
                for method, predicted in predictions.items()
                if not np.isnan(predicted).any()  # One that leaves gaps cannot stand alone.
            ]
            scores[name], counts[name] = sorted(unranked, key=lambda score: score.error), len(truth)
    return Comparison(len(table), len(sample), counts, scores)


def _choose_targets(table: Table, sample: Table) -> list[str]:
    """Choose the columns with the most gaps or, in a complete table, any that can be filled."""
    eligible = [each.name for each in sample if _is_learnable(each, _MIN_OBSERVED)]
    if not eligible:
        raise DataError(
            f"No column has {_MIN_OBSERVED} observed numbers, dates or levels to test on. "
            "Compare on a larger table."
        )
    gap_counts = table.gap_counts()
    with_gaps = [name for name in eligible if gap_counts[name]]
    return top_by_count(with_gaps or eligible, gap_counts, _MAX_TARGETS)


def _is_learnable(column: Column, min_observed: int) -> bool:
    return column.kind not in FREE_FORM and column.usable_count >= min_observed


def _screen_predictors(sample: Table, targets: list[str]) -> Table:
    """Drop a wide table's other predictors, but for those most correlated with a target."""
    others = [
        each.name
        for each in sample
        if each.name not in targets and each.predictor and _is_learnable(each, 1)
    ]
    if len(others) <= _MAX_OTHER_PREDICTORS:
        return sample

    def unit_vectors(names: list[str]) -> Floats:
        rows = np.arange(len(sample))
        values = np.array([Feature.fit(sample[n], True).encode(sample[n], rows) for n in names])
        centred = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True))
        norms = np.linalg.norm(centred, axis=1, keepdims=True)
        return np.asarray(centred / np.maximum(norms, 1e-300))

    # Each target's best predictor comes before any target's second best.
    ranks = (
        (-np.abs(unit_vectors(targets) @ unit_vectors(others).T)).argsort(axis=1).argsort(axis=1)
    )
    surplus = ranks.min(axis=0).argsort(kind="stable")[_MAX_OTHER_PREDICTORS:]
    return sample.without(others[at] for at in surplus)


def _candidate_methods() -> list[Method]:
    """List the methods that learn from data and need no setting, such as an order or a value."""
    return [
        method()
        for method in all_methods().values()
        if method.needs_observations
        and not any(field.is_required() for field in method.model_fields.values())
        and method().distribution is not Distribution.ORDERED
    ]


def _is_applicable(method: Method, column: Column) -> bool:
    return method.can_fill(column) and not (method.name == "mode" and column.kind is Kind.FLOAT)


def _warm_up_table(table: Table, names: list[str]) -> Table:
    """Take just enough rows for a method to fit and to fill each of the columns."""
    rows = np.zeros(len(table), dtype=bool)
    for name in names:
        rows[np.flatnonzero(table[name].usable)[:20]] = rows[table[name].gaps.argmax()] = True
    return table.take(np.flatnonzero(rows))


def _fill(method: Method, names: list[str], table: Table, random_stream: RandomStream) -> Table:
    """Fit one method on the table, and fill the named columns with it."""
    source = InMemoryTable(table)
    context = Context(source, random_stream)
    fitted = fit_chain([method], names, source, context)
    return apply_chain([method], fitted, source, context).collect()


def _error_and_distortion(
    predicted: Floats, truth: Floats, feature: Feature, scale: float
) -> tuple[float, float]:
    """Score one column's fills against the hidden values.

    For levels: the misclassification rate, and the total variation distance between the two
    distributions. For numbers: the RMSE over `scale`, and the two-sample Kolmogorov-Smirnov
    statistic.
    """
    _, codes = np.unique(np.concatenate([predicted, truth]), return_inverse=True)
    pmf_difference = np.bincount(codes, np.repeat([1, -1], len(truth))) / len(truth)
    if feature.is_category:
        error, distortion = np.mean(predicted != truth), np.abs(pmf_difference).sum() / 2
    else:
        error = np.sqrt(np.mean((predicted - truth) ** 2)) / scale
        distortion = np.abs(pmf_difference.cumsum()).max()
    return round(float(error), 4), round(float(distortion), 4)

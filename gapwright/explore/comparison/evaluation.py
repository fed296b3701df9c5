"""Running each method on the same hidden cells, and scoring it."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gapwright.engines import InMemoryTable
from gapwright.errors import DataError
from gapwright.explore.comparison.masking import choose_cells, hide
from gapwright.methods import Method, all_methods
from gapwright.methods.base import Distribution
from gapwright.methods.randomness import RandomStream
from gapwright.numeric.encoding import Feature
from gapwright.steps import Context
from gapwright.steps.chain import apply_chain, fit_chain
from gapwright.table import Column, Floats, Kind, Table
from gapwright.table.column import FREE_FORM

_MOST_COLUMNS = 25
_MOST_OTHER_PREDICTORS = 50
_MOST_ROUNDS = 3
_CELLS_WANTED_PER_COLUMN = 60
_FEWEST_OBSERVED = 5


@dataclass(frozen=True)
class Score:
    """Lower is better in all three."""

    method: str
    error: float
    """The root mean squared error in standard deviations, or the share of wrong levels."""
    distortion: float
    """From 0 to 1, how far the fills' distribution is from that of the hidden values."""
    seconds: float
    """To fill all the compared columns of the sample."""


@dataclass(frozen=True)
class Comparison:
    rows: int
    sampled_rows: int
    hidden_cells: dict[str, int]
    scores: dict[str, list[Score]]
    """For each compared column, from the least error to the most."""


def compare(
    table: Table, random_stream: RandomStream, most_rows: int, progress: Callable[[str], None]
) -> Comparison:
    random = random_stream.spawn("compare").generator()
    sample = table.take(np.sort(random.permutation(len(table))[:most_rows]))
    features = {each.name: Feature.fit(each, is_predictor=True) for each in _judged(table, sample)}
    sample = _narrowed(sample, list(features))
    rounds = int(
        np.clip(
            -(-_CELLS_WANTED_PER_COLUMN * len(features) // (0.3 * len(sample))), 1, _MOST_ROUNDS
        )
    )
    methods = _contestants()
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
            names = [name for name in features if _suits(method, sample[name])]
            if not number:  # Loading a library is not part of a method's time.
                _fill(
                    method,
                    names[:2],
                    hidden.take(np.flatnonzero(_warm_up_rows(hidden, names[:2]))),
                    random_stream,
                )
            started = time.perf_counter()
            filled = _fill(method, names, hidden, random_stream.spawn(number))
            seconds[method.name] += (time.perf_counter() - started) / rounds
            for name in names:
                fills[name][method.name].append(features[name].encode(filled[name], rows[name]))

    scores, counts = {}, {}
    for name, feature in features.items():
        if len(truth := np.concatenate(truths[name])):
            unit = float(np.nanstd(feature.encode(sample[name], np.arange(len(sample))))) or 1
            guesses = {method: np.concatenate(parts) for method, parts in fills[name].items()}
            found = [
                Score(method, *_misses(guess, truth, feature, unit), round(seconds[method], 4))
                for method, guess in guesses.items()
                if not np.isnan(guess).any()  # One that leaves gaps cannot stand alone.
            ]
            scores[name], counts[name] = sorted(found, key=lambda score: score.error), len(truth)
    return Comparison(len(table), len(sample), counts, scores)


def _judged(table: Table, sample: Table) -> list[Column]:
    """The columns with the most gaps; in a table without any, those that could have them."""
    able = [
        each
        for each in sample
        if each.kind not in FREE_FORM and each.usable.sum() >= _FEWEST_OBSERVED
    ]
    if not able:
        raise DataError(
            f"No column has {_FEWEST_OBSERVED} observed numbers, dates or levels to test on. "
            "Compare on a larger table."
        )
    with_gaps = [each for each in able if table[each.name].gap_count] or able
    most = sorted(with_gaps, key=lambda each: -table[each.name].gap_count)[:_MOST_COLUMNS]
    return [each for each in with_gaps if each in most]


def _narrowed(sample: Table, judged: list[str]) -> Table:
    """Of a wide table's other columns, keep the predictors most correlated with a judged one."""
    others = [
        each.name
        for each in sample
        if each.name not in judged
        and each.predictor
        and each.kind not in FREE_FORM
        and each.usable.any()
    ]
    if len(others) <= _MOST_OTHER_PREDICTORS:
        return sample

    def directions(names: list[str]) -> Floats:
        rows = np.arange(len(sample))
        values = np.array(
            [Feature.fit(sample[name], True).encode(sample[name], rows) for name in names]
        )
        centred = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True))
        return np.asarray(
            centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-300)
        )

    # Each judged column's best predictor comes before any one's second best.
    ranks = (-np.abs(directions(judged) @ directions(others).T)).argsort(axis=1).argsort(axis=1)
    surplus = ranks.min(axis=0).argsort(kind="stable")[_MOST_OTHER_PREDICTORS:]
    return sample.without(others[at] for at in surplus)


def _contestants() -> list[Method]:
    """Every method that works without being told anything, such as an order or a constant."""
    return [
        method()
        for method in all_methods().values()
        if method.needs_observations
        and not any(field.is_required() for field in method.model_fields.values())
        and method().distribution is not Distribution.ORDERED
    ]


def _suits(method: Method, column: Column) -> bool:
    return method.can_fill(column) and not (method.name == "mode" and column.kind is Kind.FLOAT)


def _warm_up_rows(table: Table, names: list[str]) -> np.ndarray:
    rows = np.zeros(len(table), dtype=bool)
    for name in names:
        rows[np.flatnonzero(table[name].usable)[:20]] = rows[table[name].gaps.argmax()] = True
    return rows


def _fill(method: Method, names: list[str], table: Table, random_stream: RandomStream) -> Table:
    source = InMemoryTable(table)
    context = Context(source, random_stream)
    fitted = fit_chain([method], names, source, context)
    return apply_chain([method], fitted, source, context).collect()


def _misses(guess: Floats, truth: Floats, feature: Feature, unit: float) -> tuple[float, float]:
    """For levels, the total variation distance; for numbers, Kolmogorov and Smirnov's."""
    _, codes = np.unique(np.concatenate([guess, truth]), return_inverse=True)
    excess = np.bincount(codes, np.repeat([1, -1], len(truth))) / len(truth)
    if feature.is_category:
        error, distortion = np.mean(guess != truth), np.abs(excess).sum() / 2
    else:
        error, distortion = (
            np.sqrt(np.mean((guess - truth) ** 2)) / unit,
            np.abs(excess.cumsum()).max(),
        )
    return round(float(error), 4), round(float(distortion), 4)

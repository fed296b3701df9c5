"""Selecting the two middle numbers, from which an exact median follows, without a full sort."""

from collections.abc import Callable, Iterable

import numpy as np

from gapwright.table.number_line import Numbers

_SAMPLED_ONE_IN = 256


def middle_of(numbers: Numbers) -> Numbers:
    """Return the two middle numbers, which of an odd count are one and the same.

    >>> middle_of(np.array([9, 1, 5, 3])).tolist(), middle_of(np.array([9, 1, 5])).tolist()
    ([3, 5], [5, 5])
    """
    if not len(numbers):
        return numbers
    upper = len(numbers) // 2
    partitioned = np.partition(
        numbers, upper
    )  # NumPy is much faster with one position than with two.
    lower = partitioned[upper] if len(numbers) % 2 else partitioned[:upper].max()
    return np.array([lower, partitioned[upper]], numbers.dtype)


def middle_two(batches: Callable[[], Iterable[Numbers]]) -> Numbers:
    """Return the two middle numbers of batches that are too many to hold at once.

    A sample brackets the middle, and a second pass keeps only what is within the bracket, as in
    Floyd and Rivest (1975), "Expected time bounds for selection", Communications of the ACM 18.

    >>> middle_two(lambda: [np.arange(0.0, 9000), np.arange(9000.0, 10000)]).tolist()
    [4999.0, 5000.0]
    """
    samples, count = [np.empty(0)], 0
    for batch in batches():
        samples.append(batch[::_SAMPLED_ONE_IN].copy())
        count += len(batch)
    if not count:
        return np.empty(0)
    sample = np.concatenate([[-np.inf], np.sort(np.concatenate(samples)), [np.inf]])
    ranks, middle = np.array([(count - 1) // 2, count // 2]), len(sample) // 2
    margin = int(2 * len(sample) ** 0.5)
    while True:
        low, high = sample[max(middle - margin, 0)], sample[min(middle + margin, len(sample) - 1)]
        below, tallies = 0, []
        for batch in batches():
            below += int(np.count_nonzero(batch < low))
            tallies.append(np.unique(batch[(low <= batch) & (batch <= high)], return_counts=True))
        numbers, counts = map(np.concatenate, zip(*tallies, strict=True))
        order = numbers.argsort()
        ends = below + counts[order].cumsum()
        if below <= ranks[0] and ranks[1] < ends[-1]:
            found: Numbers = numbers[order[ends.searchsorted(ranks, side="right")]]
            return found
        margin *= 4

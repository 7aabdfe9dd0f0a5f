"""P-values for differences between two systems, and their correction when there are many."""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from earbench.core.events import Floats
from earbench.core.intervals import Z_95, Interval

LEVEL = 0.05
# Every assignment of signs is counted for up to this many recordings.
_MOST_ENUMERATED = 24


def smallest_p_value(differing: int) -> float:
    """Return the p-value when all recordings that differ do so in one direction."""
    return min(1.0, 2.0 ** (1 - differing))


def fewest_for_a_test(tests: float = 1) -> int:
    """Return how many recordings must differ for one of so many tests to be significant."""
    return math.ceil(1 + math.log2(tests / LEVEL))


def every_sign(count: int) -> Floats:
    """Return all rows of `count` numbers that are each 1 or -1."""
    bits = np.arange(2**count)[:, None] >> np.arange(count) & 1
    return np.asarray(1.0 - 2 * bits)


def sign_flip_p_value(effects: Floats) -> float:
    """Return the chance that random signs give the effects a sum at least as far from zero."""
    observed = abs(float(effects.sum())) * (1 - 1e-9)
    if not observed:
        return 1.0
    if len(effects) > _MOST_ENUMERATED:
        # Far in the tail, where this is used, the normal distribution errs on the safe side.
        return math.erfc(observed / math.sqrt(2 * float(effects @ effects)))
    first, second = (np.sort(every_sign(len(half)) @ half) for half in np.array_split(effects, 2))
    as_large = len(second) - second.searchsorted(observed - first)
    return min(1.0, 2 * int(as_large.sum()) / 2 ** len(effects))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values so that the chance of any false alarm among them stays at the level."""
    adjusted, highest = list(p_values), 0.0
    for rank, position in enumerate(np.argsort(p_values, kind="stable").tolist()):
        highest = max(highest, min(1.0, p_values[position] * (len(p_values) - rank)))
        adjusted[position] = highest
    return adjusted


def tests_that_count(differing: Sequence[int], level: float) -> int:
    """Count the tests that share `level`, given how many recordings differ in each.

    A test in which too few differ can never be significant, so it raises no false alarm and need
    not make the others stricter (Tarone, 1990). Rare labels are such tests.
    """
    smallest = np.sort([smallest_p_value(count) for count in differing])
    tests = 1
    while smallest.searchsorted(level / tests, "right") > tests:
        tests += 1
    return tests


def interval_that_agrees(interval: Interval, difference: float, p_value: float) -> Interval:
    """Move the end nearest to zero, if need be, so that zero is outside just when p is low."""
    low, high = interval
    if p_value >= LEVEL:
        return min(low, 0.0), max(high, 0.0)
    if not low <= 0 <= high:
        return interval
    # This is where the end lies for a normal error of the size that the p-value implies.
    near = difference * (1 + Z_95 / NormalDist().inv_cdf(max(p_value, 1e-300) / 2))
    return (near, high) if difference > 0 else (low, near)

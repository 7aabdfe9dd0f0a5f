"""Thresholds that are short to write, and keep exactly the detections that they should.

People copy a threshold into a suite or another program. A score such as 0.07858019322156906 is
too long for that, and once it is rounded it may no longer keep its own detection.
"""

import math
from decimal import ROUND_FLOOR, Context, Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbench.core.events import Floats

# The most points that a stored curve has.
MOST_THRESHOLDS = 200

_TWO_DIGITS_DOWN = Context(prec=2, rounding=ROUND_FLOOR)
# Above every probability, so that it keeps nothing of other recordings either.
_ABOVE_PROBABILITIES = 1.1


def pick_evenly(values: NDArray[Any], most: int) -> NDArray[Any]:
    """Pick at most `most` values, evenly spaced, among them the first and the last."""
    if len(values) <= most:
        return values
    return values[np.linspace(0, len(values) - 1, most).round().astype(np.intp)]


def short_threshold(level: float, scores: Floats) -> float:
    """Return a short threshold that keeps the same `scores` (distinct, rising) as `level`."""
    dropped = int(np.searchsorted(scores, level))
    if dropped == len(scores):
        return _above(float(scores[-1]) if dropped else 0.0)
    if dropped == 0:
        return float(_TWO_DIGITS_DOWN.plus(Decimal(repr(float(scores[0])))))
    return _between(float(scores[dropped - 1]), float(scores[dropped]))


def _between(lower: float, upper: float) -> float:
    """Return the most central of the numbers with the fewest digits between two others."""
    middle = (lower + upper) / 2
    coarsest = math.floor(-math.log10(upper - lower))
    for places in range(coarsest, coarsest + 3):
        if lower < (rounded := round(middle, places)) < upper:
            return rounded + 0.0  # never -0.0
    return upper


def _above(highest: float) -> float:
    if highest <= 1:
        return _ABOVE_PROBABILITIES
    return float(f"1e{math.floor(math.log10(highest)) + 1}")

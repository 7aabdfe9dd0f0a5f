"""Choosing which of a label's detections to hear.

The choice depends only on scores and the seed, never on whether a detection is right. So the
verdicts give an unbiased curve, and their ranks correct for the rest (see `calibrate.population`).
"""

import numpy as np

from earbench.commands.calibrate.population import SCORE_BANDS
from earbench.core.details.calibration import Calibration
from earbench.core.events import Floats, Indices

# Without a threshold to aim at, more are drawn from this share of the range of scores.
_TOP_SHARE = 0.3


def spread_order(scores: Floats, rng: np.random.Generator) -> Indices:
    """Order detections so that the first few, however many, are spread evenly over the scores.

    The range of scores is cut into ten bands. Each round takes one detection from every band that
    has any left, in a random order, so that the listener cannot guess a score.
    """
    shuffled = rng.permutation(len(scores))
    if not len(scores) or not np.ptp(scores) > 0:
        return shuffled
    # A threshold is never below the lowest score that was heard, so the lowest of all is drawn.
    lowest = int(scores[shuffled].argmin())
    shuffled[[0, lowest]] = shuffled[[lowest, 0]]
    shares = (scores[shuffled] - scores.min()) / np.ptp(scores)
    band = np.minimum(shares * SCORE_BANDS, SCORE_BANDS - 1).astype(np.int8)
    by_band = np.argsort(band, kind="stable")
    turn = np.arange(len(band)) - np.searchsorted(band[by_band], band[by_band])
    return shuffled[by_band[np.argsort(turn + rng.random(len(band)))]]


def focused_order(scores: Floats, so_far: Calibration, rng: np.random.Generator) -> Indices:
    """Order detections so that the first few tell most about the precision at the threshold.

    Those are the ones that it may keep, and among them the most doubtful (Neyman's allocation).
    """
    if not len(scores) or not np.ptp(scores) > 0:
        return rng.permutation(len(scores))
    least = scores.max() - _TOP_SHARE * np.ptp(scores)
    weights = np.ones(len(scores))
    if so_far.threshold and so_far.curve:
        least = so_far.threshold.low or so_far.threshold.value
        chances = np.interp(scores, so_far.curve.scores, so_far.curve.chances).clip(0.01, 0.99)
        weights = np.sqrt(chances * (1 - chances))
    return np.lexsort([rng.exponential(size=len(scores)) / weights, scores < least])

"""A detection's chance of being right, as a logistic curve over its score.

Scores from 0 to 1 are taken as probabilities, and the curve is fitted to their logits. The fit is
Firth's, which stays finite when a score separates right from wrong, as it often does in a small
sample. It is also the peak of the posterior under Jeffreys' prior, which gives the intervals.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from earbench.core.events import Floats, Mask

_CURVES = 1000
_MOST_GROUPS = 1000
_MOST_STEPS = 200
_LONGEST_STEP = 3.0
# A score of 0 or 1 has no logit. It is taken to have been rounded, to two decimals or more.
_ROUNDING = 0.005
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
_CHI_SQUARED_97_5 = 5.02
_TAILS = np.array([0.025, 0.975])


@dataclass(frozen=True)
class Axis:
    """Turns scores into the predictor, which has mean 0 and spread 1 among the verdicts."""

    # The limits of probabilities, or None for scores of another kind.
    limits: tuple[float, float] | None
    centre: float = 0.0
    spread: float = 1.0

    @classmethod
    def of(cls, scores: Floats, *, are_probabilities: bool) -> Self:
        """Choose the axis for the scores of some verdicts."""
        limits = None
        if are_probabilities:
            least = scores.min(where=scores > 0, initial=2 * _ROUNDING) / 2
            gap = (1 - scores.max(where=scores < 1, initial=1 - 2 * _ROUNDING)) / 2
            limits = max(least, 1e-300), 1 - max(gap, 1e-15)
        raw = cls(limits).place(scores)
        return cls(limits, float(raw.mean()), float(raw.std()) if np.ptp(raw) else np.inf)

    def place(self, scores: Floats) -> Floats:
        """Return the predictor at some scores."""
        if self.limits:
            inner = scores.clip(*self.limits)
            scores = np.log(inner) - np.log1p(-inner)
        return (scores - self.centre) / self.spread


@dataclass(frozen=True, eq=False)
class Curves:
    """The best curve, which is the first, and many others with their shares of the posterior."""

    axis: Axis
    # A row of intercept and slope for each curve.
    coefficients: Floats
    weights: Floats

    def chances(self, scores: Floats) -> Floats:
        """Return the chance of being right, in a row per curve and a column per score."""
        intercept, slope = self.coefficients.T[:, :, None]
        return _sigmoid(intercept + slope * self.axis.place(scores))

    def interval(self, values: Floats) -> tuple[float, float]:
        """Return the 95% interval of a figure that has one value for each curve."""
        order = np.argsort(values, kind="stable")
        low, high = values[order[np.searchsorted(np.cumsum(self.weights[order]), _TAILS)]]
        return float(min(low, values[0])), float(max(high, values[0]))


def fit_curves(scores: Floats, is_right: Mask, *, are_probabilities: bool) -> Curves:
    """Fit the verdicts of one label. If they all have one score, the curve is flat."""
    axis = Axis.of(scores, are_probabilities=are_probabilities)
    places, heard, right = _grouped(axis.place(scores), is_right)
    design = np.vander(places, min(2, len(places)), increasing=True)
    best = _firth(design, heard, right)

    # The posterior is integrated over a spiral of points that follow Student's t with 2 degrees of
    # freedom. Its tails are long, as the posterior's are when the verdicts are separated.
    outside = 1 - (np.arange(_CURVES) + 0.5) / _CURVES
    radius, angle = np.sqrt(2 / outside - 2), _GOLDEN_ANGLE * np.arange(_CURVES)
    spiral = (radius * [np.cos(angle), np.sin(angle)])[: len(best)].T
    log_density = -(1 + len(best) / 2) * np.log1p(np.square(spiral).sum(axis=1) / 2)
    covariance = np.linalg.inv(_information(best[None], design, heard)[0])
    others = best + spiral @ np.linalg.cholesky(covariance).T
    log_weights = _log_posterior(others, design, heard, right) - log_density
    weights = np.exp(log_weights - log_weights.max())

    coefficients = np.pad(np.vstack([best, others]), [(0, 0), (0, 2 - len(best))])
    return Curves(axis, coefficients, np.append(0, weights / weights.sum()))


def is_bent(curves: Curves, scores: Floats, is_right: Mask) -> bool:
    """Whether the verdicts depart from the best curve, by Rao's score test of a quadratic term."""
    places, heard, right = _grouped(curves.axis.place(scores), is_right)
    if len(places) < 3:
        return False
    design, best = np.vander(places, 3, increasing=True), np.append(curves.coefficients[0], 0)
    gradient = design.T @ (right - heard * _sigmoid(design @ best))
    covariance = np.linalg.pinv(_information(best[None], design, heard)[0])
    return bool((covariance @ gradient)[2] ** 2 > _CHI_SQUARED_97_5 * covariance[2, 2])


def _grouped(places: Floats, is_right: Mask) -> tuple[Floats, Floats, Floats]:
    """Count the verdicts, and the right ones, at each place. Very many places are pooled."""
    distinct, group = np.unique(places, return_inverse=True)
    group = group * min(len(distinct), _MOST_GROUPS) // len(distinct)
    heard = np.bincount(group).astype(np.float64)
    right = np.bincount(group, is_right).astype(np.float64)
    return np.bincount(group, places) / heard, heard, right


def _firth(design: Floats, heard: Floats, right: Floats) -> Floats:
    """Climb to the peak by Fisher scoring, halving any step that would go down."""
    best = np.zeros(design.shape[1])
    halvings = 0.5 ** np.arange(12)[:, None]
    for _ in range(_MOST_STEPS):
        chance = _sigmoid(design @ best)
        covariance = np.linalg.inv(_information(best[None], design, heard)[0])
        leverage = heard * chance * (1 - chance) * (design @ covariance * design).sum(axis=1)
        step = covariance @ design.T @ (right - heard * chance + leverage * (0.5 - chance))
        if (length := np.abs(step).max()) < 1e-7:
            break
        tried = best + halvings * step * min(1, max(_LONGEST_STEP, *np.abs(best)) / length)
        best = tried[_log_posterior(tried, design, heard, right).argmax()]
    return best


def _information(coefficients: Floats, design: Floats, heard: Floats) -> Floats:
    """Return Fisher's information matrix at each row of coefficients."""
    chance = _sigmoid(coefficients @ design.T)
    products = design[:, :, None] * design[:, None, :]
    return np.tensordot(heard * chance * (1 - chance), products, 1)


def _log_posterior(coefficients: Floats, design: Floats, heard: Floats, right: Floats) -> Floats:
    logits = coefficients @ design.T
    softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
    volume = np.linalg.det(_information(coefficients, design, heard))
    return np.asarray(logits @ right - softplus @ heard + np.log(np.maximum(volume, 1e-300)) / 2)


def _sigmoid(logits: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-logits.clip(-700, 700))))

"""Choosing one label's threshold from its verdicts.

The curve gives each score's chance of being right. The precision at a threshold is the mean of
those chances over the detections that it keeps. A threshold is never put below the lowest score
that was heard, nor where almost nothing was.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from earbench.commands.calibrate.logistic import fit_curves, is_bent
from earbench.commands.calibrate.population import Population
from earbench.core.details.calibration import Calibration, Curve, Estimate
from earbench.core.events import Floats, Mask
from earbench.errors import EarbenchError
from earbench.scoring.metrics.thresholds import pick_evenly

USUAL_PRECISION = 0.9
FEWEST_VERDICTS = 20
# Enough has been heard once the interval of the precision is no wider than this.
WIDEST_INTERVAL = 0.1
_FEWEST_KEPT = 5
# A target is surely out of reach if at best this share of the detections would meet it.
_NEGLIGIBLE_SHARE = 0.01
_FEWEST_TO_GIVE_UP = 30
_FEWEST_TO_REFIT = 60
_CURVE_POINTS = 60
_MOST_SHOWN = 500


@dataclass(frozen=True)
class Rule:
    """What the kept detections must reach: a `precision` together, or each a `probability`."""

    precision: float | None = None
    probability: float | None = None
    min_verdicts: int = FEWEST_VERDICTS

    def __post_init__(self) -> None:
        if self.precision is not None and self.probability is not None:
            raise EarbenchError("Give --precision or --probability, not both.")
        if not 0 < self.target < 1:
            raise EarbenchError(
                f"--{self.name} must be above 0 and below 1, such as 0.9, not {self.target:g}."
            )
        if self.min_verdicts < _FEWEST_KEPT:
            raise EarbenchError(f"--min-verdicts must be at least {_FEWEST_KEPT}.")

    @property
    def name(self) -> str:
        """Which of the two rules this is."""
        return "precision" if self.probability is None else "probability"

    @property
    def target(self) -> float:
        """The figure to reach."""
        given = (self.precision, self.probability, USUAL_PRECISION)
        return next(value for value in given if value is not None)


@dataclass(frozen=True, eq=False)
class Heard:
    """One label's verdicts of right and wrong, and the detections that they were drawn from."""

    label: str
    scores: Floats
    is_right: Mask
    unsure: int
    # None if no detection has a score.
    population: Population | None
    are_probabilities: bool


def choose_threshold(heard: Heard, rule: Rule, *, seed: int = 0) -> Calibration:
    """Return the lowest threshold that meets the rule, or say why there is none."""
    right = int(heard.is_right.sum())
    result = Calibration(heard.label, "no scores", right, len(heard.scores) - right, heard.unsure)
    if (population := heard.population) is None:
        return replace(result, remark="Its detections have no scores to set a threshold on.")
    right_scores, wrong_scores = (
        pick_evenly(np.sort(heard.scores[which]), _MOST_SHOWN).tolist()
        for which in (heard.is_right, ~heard.is_right)
    )
    result = replace(
        result,
        detections=round(population.total) if population.is_known else None,
        right_scores=right_scores,
        wrong_scores=wrong_scores,
    )
    count = len(heard.scores)
    if count and not right:
        remark = f"It is never right (0 of {count:,})."
        is_enough = count >= _FEWEST_TO_GIVE_UP
        return replace(result, outcome="never right", remark=remark, is_enough=is_enough)
    fit = _best_fit(heard, population, rule, seed) if count >= _FEWEST_KEPT else None
    result = replace(result, curve=fit.curve() if fit else None)
    if fit is None or count < rule.min_verdicts:
        remark = f"It has too few verdicts: {count}, and {rule.min_verdicts} are needed."
        return replace(result, outcome="too few verdicts", remark=remark)
    return _with_threshold(result, fit, heard)


def _with_threshold(result: Calibration, fit: "_Fit", heard: Heard) -> Calibration:
    rule, curves, chosen = fit.rule, fit.curves, fit.chosen
    kept = Estimate(float(fit.kept_shares[0]), *curves.interval(fit.kept_shares))
    if chosen[0] == len(fit.edges):
        is_sure = (kept.high or 0) < _NEGLIGIBLE_SHARE and len(fit.scores) >= _FEWEST_TO_GIVE_UP
        remark = f"No threshold reaches a {rule.name} of {rule.target:g}."
        return replace(result, outcome="out of reach", remark=remark, is_enough=is_sure)
    thresholds = np.append(fit.edges, np.inf)[chosen]
    if (above := int((fit.scores >= thresholds[0]).sum())) < _FEWEST_KEPT:
        remark = (
            f"It has too few verdicts at the scores that might do, from {thresholds[0]:g} up: "
            f"{above}, and {_FEWEST_KEPT} are needed."
        )
        return replace(result, outcome="too few verdicts", remark=remark)
    low, high = curves.interval(thresholds)
    # Low scores may pull the curve away from the truth, as when the chance levels off above 0. So
    # the interval also spans that of a curve that is fitted to the higher scores alone.
    upper = fit.from_score(min(float(np.median(heard.scores)), thresholds[0]))
    places = [(x, min(x.edges.searchsorted(thresholds[0]), len(x.edges) - 1)) for x in (fit, upper)]
    precision = [end for x, at in places for end in x.curves.interval(x.precisions[:, at])]
    reached = [end for x, at in places for end in x.curves.interval(x.reached[:, at])]
    return replace(
        result,
        outcome="found",
        is_enough=max(reached) - min(reached) <= WIDEST_INTERVAL and np.isfinite(high).item(),
        threshold=Estimate(float(thresholds[0]), low, high if np.isfinite(high) else None),
        precision=Estimate(float(fit.precisions[0, chosen[0]]), min(precision), max(precision)),
        kept_share=kept,
    )


def _best_fit(heard: Heard, population: Population, rule: Rule, seed: int) -> "_Fit":
    """Fit all verdicts. If one curve does not describe them, leave out the lowest scores.

    Those matter least, since they are below the threshold.
    """
    fit = _Fit(heard, -np.inf, population, rule, seed)
    while len(fit.scores) >= _FEWEST_TO_REFIT and is_bent(fit.curves, fit.scores, fit.is_right):
        upper = fit.from_score(float(np.quantile(fit.scores, 0.2)))
        if len(upper.scores) == len(fit.scores) or upper.chosen[0] == 0:
            break  # the threshold is among the scores that would be left out
        fit = upper
    return fit


class _Fit:
    """What each curve says of each threshold. Arrays have a row for each curve, the best first."""

    def __init__(
        self, heard: Heard, least: float, population: Population, rule: Rule, seed: int
    ) -> None:
        self._heard, self._population, self.rule, self._seed = heard, population, rule, seed
        used = heard.scores >= least
        self.scores, self.is_right = scores, is_right = heard.scores[used], heard.is_right[used]
        self.curves = curves = fit_curves(
            scores, is_right, are_probabilities=heard.are_probabilities
        )
        self.edges, means, sizes = population.bins(scores.min())
        sizes = np.append(max(population.total - sizes.sum(), 0), sizes)[None]
        if not population.is_known:
            # The mix of scores is itself only estimated, so each curve gets a Bayesian bootstrap.
            shape = len(curves.weights) - 1, sizes.shape[1]
            sizes = np.vstack([sizes, np.random.default_rng(seed).gamma(sizes, size=shape)])
        counts = _from_the_top(sizes)
        self._shares = np.pad(counts[:, 1:] / counts[:, :1], [(0, 0), (0, 1)])
        self.precisions = _from_the_top(curves.chances(means) * sizes[:, 1:]) / counts[:, 1:]
        self._means = means

    def from_score(self, least: float) -> "_Fit":
        """Fit again, to all the verdicts from a score up."""
        return _Fit(self._heard, least, self._population, self.rule, self._seed)

    @cached_property
    def reached(self) -> Floats:
        """The figure that the rule is about, at each threshold."""
        if self.rule.name == "precision":
            return self.precisions
        chances = self.curves.chances(self._means)
        return np.minimum(chances, chances[:, -1:])

    @cached_property
    def chosen(self) -> np.ndarray:
        """The position of the lowest threshold that meets the rule, or one past the last."""
        is_met = np.pad(self.reached >= self.rule.target, [(0, 0), (0, 1)], constant_values=True)
        return np.asarray(is_met.argmax(axis=1))

    @property
    def kept_shares(self) -> Floats:
        """The share of the detections that the chosen threshold keeps."""
        return np.take_along_axis(self._shares, self.chosen[:, None], axis=1)[:, 0]

    def curve(self) -> Curve:
        """Trace the best curve and its interval over the scores that were heard."""
        scores = np.linspace(self.scores.min(), self.scores.max(), _CURVE_POINTS)
        chances = self.curves.chances(scores)
        lows, highs = np.array([self.curves.interval(column) for column in chances.T]).T
        return Curve(scores.tolist(), *(x.round(4).tolist() for x in (chances[0], lows, highs)))


def _from_the_top(values: Floats) -> Floats:
    """Sum each row from each column to its end."""
    return np.cumsum(values[:, ::-1], axis=1)[:, ::-1]

"""Counts over all thresholds: precision-recall curves, and the best threshold of each label."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from earbench.core.details.scoring import CurvePoints, PrecisionRecall
from earbench.core.events import Floats
from earbench.core.formulas import ratio
from earbench.scoring.labels import label_key
from earbench.scoring.metrics.rates import precision_recall_f1
from earbench.scoring.metrics.threshold_counts import (
    KINDS,
    Kind,
    ThresholdCounts,
)
from earbench.scoring.metrics.thresholds import MOST_THRESHOLDS, pick_evenly, short_threshold
from earbench.scoring.prepared import Prepared

MOST_LABELS = 100


def average_precision(counts: Floats, mode: str) -> Floats:
    """Weigh each threshold's precision by the recall that it gains, as scikit-learn does.

    `counts` is by kind first, and by falling threshold last.
    """
    truth, hit, false, detection = counts
    precision = np.nan_to_num(precision_recall_f1(truth, hit, false, detection, mode)[0])
    gain = np.diff(np.maximum.accumulate(hit, axis=-1), prepend=0)
    return ratio((precision * gain).sum(axis=-1), truth[..., -1])


def auroc(counts: Floats, cases: Floats) -> Floats:
    """Return the chance that a true case outscores a false one, with a tie counting half.

    `counts` is as for `average_precision`. Of all `cases`, which are segments or clips, those that
    are never detected tie with each other below every score.
    """
    truth, hit, false, _ = counts
    positives = truth[..., -1]
    negatives = cases - positives
    heights = hit - np.diff(hit, prepend=0) / 2
    area = (np.diff(false, prepend=0) * heights).sum(axis=-1)
    area += (negatives - false[..., -1]) * (hit[..., -1] + positives) / 2
    return ratio(area, positives * negatives)


@dataclass(frozen=True, eq=False)
class Curve:
    """Counts by kind, at each of some falling levels."""

    levels: Floats
    counts: Floats
    mode: str
    # The distinct scores of the detections, rising. Not every one is a level.
    scores: Floats

    @classmethod
    def of(cls, counts: ThresholdCounts, mode: str, scores: Floats) -> "Curve":
        """Accumulate the counts of detections that have these scores."""
        counts = counts.without_cross_triggers()
        # The infinite level, at which no score is enough, is there even if nothing was counted.
        falling, step = np.unique(np.append(-counts.level, -np.inf), return_inverse=True)
        changes = np.bincount(
            counts.kind * len(falling) + step[:-1], counts.amount, len(KINDS) * len(falling)
        )
        so_far = changes.reshape(len(KINDS), -1).cumsum(axis=1, dtype=float)
        return cls(-falling, so_far, mode, np.unique(scores[np.isfinite(scores)]))

    @property
    def truth(self) -> float:
        """How much there was to find."""
        return float(self.counts[Kind.TRUTH, -1])

    def average_precision(self) -> float:
        """Return the area under the curve, or NaN if nothing is true."""
        return float(average_precision(self.counts, self.mode))

    def best(self) -> tuple[float, float]:
        """Return the threshold that gives the best F1, and that F1; NaN if there are no scores.

        Of equally good thresholds it is the strictest, so it keeps nothing if nothing is right.
        """
        if not len(self.scores):
            return np.nan, np.nan
        f1 = self._rates(self.counts)[2]
        step = np.nan_to_num(f1).argmax()
        return short_threshold(self.levels[step], self.scores), float(f1[step])

    def points(self, applied: float | None) -> CurvePoints:
        """Return some of the points, among them the best one and that of the applied threshold."""
        best = self.best()[0] if len(self.scores) else None
        finite = self.levels[np.isfinite(self.levels)]
        # Half are spread over the recall, or a crowd of low scores would take all of them.
        gains_hits = np.diff(self.counts[Kind.HIT], prepend=0) != 0
        gaining = self.levels[gains_hits & np.isfinite(self.levels)]
        if len(finite) > MOST_THRESHOLDS:
            half = MOST_THRESHOLDS // 2
            finite = np.append(pick_evenly(finite, half), pick_evenly(gaining, half))
        named = [value for value in (applied, best) if value is not None]
        short = [short_threshold(level, self.scores) for level in finite.tolist()]
        thresholds = np.union1d(short, named)
        step = (-self.levels).searchsorted(-thresholds, "right") - 1
        counts = np.where(step >= 0, self.counts[:, step], 0)
        truth, tp, fp, found = counts.astype(np.int64).tolist()
        fn = np.subtract(truth, tp).tolist()
        precision, recall, f1 = (
            [None if math.isnan(value) else value for value in values.round(6).tolist()]
            for values in self._rates(counts)
        )
        return CurvePoints(thresholds.tolist(), tp, fn, fp, found, precision, recall, f1, best)

    def _rates(self, counts: Floats) -> tuple[Floats, Floats, Floats]:
        truth, hit, false, detection = counts
        return precision_recall_f1(truth, hit, false, detection, self.mode)


def describe_curves(data: Prepared, overall: Curve, curves: Mapping[str, Curve]) -> PrecisionRecall:
    """Return the overall curve, and those of the labels with the most true events."""
    scoring = data.scoring
    commonest = sorted(curves, key=lambda name: -curves[name].truth)[:MOST_LABELS]
    shown = sorted(commonest, key=label_key)
    applied: Any = scoring.threshold
    common = applied
    if isinstance(applied, Mapping):
        applied, common = {name: scoring.threshold_of(name) for name in shown}, None
    # With merging, counts are known only at the thresholds that the sweep tried.
    is_exact = common is not None or data.merge_gap is None
    labels = {x: curves[x].points(scoring.threshold_of(x) if is_exact else None) for x in shown}
    left_out = len(curves) - len(shown)
    return PrecisionRecall(applied, scoring.unit, overall.points(common), labels, left_out)

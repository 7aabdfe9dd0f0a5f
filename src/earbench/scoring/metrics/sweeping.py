"""Counting at every threshold, or at separate operating points."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from earbench.scoring.metrics.counting import judge
from earbench.scoring.metrics.threshold_counts import MOST_THRESHOLDS, TRUTH, Ledger, spread
from earbench.scoring.side import merge
from earbench.scoring.trial import Trial

_FEWEST_THRESHOLDS = 10
_EVENTS_PER_SWEEP = 3_000_000


def sweep(trial: Trial) -> Ledger:
    """Count at every threshold.

    What is merged depends on what a threshold lets through. So if any detections do merge, they
    are judged anew at each of a limited number of thresholds, spread evenly over the scores.
    """
    detections = trial.detections
    if trial.merge_gap is None or len(merge(detections, trial.merge_gap)) == len(detections):
        return judge(trial, trial.answers(trial.sift(), sweeping=True))
    affordable = _EVENTS_PER_SWEEP // (len(detections) + len(trial.truth))
    count = min(MOST_THRESHOLDS, max(_FEWEST_THRESHOLDS, affordable))
    levels = spread(np.unique(detections.score), count)
    if isinstance(trial.scoring.threshold, int | float):
        levels = np.union1d(levels, [trial.scoring.threshold])
    return as_changes(
        (level, judge(trial, trial.sift(detections.score >= level))) for level in levels[::-1]
    )


def as_changes(points: Iterable[tuple[float, Ledger]]) -> Ledger:
    """Write separate operating points, in order of falling level, as changes from each other."""
    changes: list[Ledger] = []
    undo: list[Ledger] = []
    for level, ledger in points:
        counts = ledger.summed(level)
        changes.append(Ledger.join([counts, *undo]).summed(level))
        undo = [replace(counts, amount=-counts.amount)]
    joined = Ledger.join(changes)
    return replace(joined, level=np.where(joined.kind == TRUTH, np.inf, joined.level))

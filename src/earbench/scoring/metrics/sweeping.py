"""Counting at every threshold, or at each of several operating points."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from earbench.scoring.metrics.counting import count_events
from earbench.scoring.metrics.threshold_counts import Kind, ThresholdCounts
from earbench.scoring.metrics.thresholds import MOST_THRESHOLDS, pick_evenly
from earbench.scoring.prepared import Prepared
from earbench.scoring.side import merge

_FEWEST_THRESHOLDS = 10
_EVENTS_PER_SWEEP = 3_000_000


def sweep(data: Prepared) -> ThresholdCounts:
    """Count at every threshold.

    What is merged depends on what a threshold lets through. So if any detections do merge, they
    are judged anew at each of a limited number of thresholds, spread evenly over the scores.
    """
    detections = data.detections
    if data.merge_gap is None or len(merge(detections, data.merge_gap)) == len(detections):
        return count_events(data, data.answers(data.postprocess(), sweeping=True))
    affordable = _EVENTS_PER_SWEEP // (len(detections) + len(data.truth))
    count = min(MOST_THRESHOLDS, max(_FEWEST_THRESHOLDS, affordable))
    levels = pick_evenly(np.unique(detections.score), count)
    if isinstance(data.scoring.threshold, int | float):
        levels = np.union1d(levels, [data.scoring.threshold])
    outputs = ((level, data.postprocess(detections.score >= level)) for level in levels[::-1])
    return as_changes((level, count_events(data, found)) for level, found in outputs)


def as_changes(points: Iterable[tuple[float, ThresholdCounts]]) -> ThresholdCounts:
    """Write separate operating points, in order of falling level, as changes from each other."""
    changes: list[ThresholdCounts] = []
    undo: list[ThresholdCounts] = []
    for level, point in points:
        counts = point.summed(level)
        changes.append(ThresholdCounts.join([counts, *undo]).summed(level))
        undo = [replace(counts, amount=-counts.amount)]
    joined = ThresholdCounts.join(changes)
    return replace(joined, level=np.where(joined.kind == Kind.TRUTH, np.inf, joined.level))

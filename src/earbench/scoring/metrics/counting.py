"""Counting hits, false alarms and cross-triggers from the verdicts on events."""

import numpy as np

from earbench.scoring.matching.modes import Matching, covered_share, find_overlaps, match_events
from earbench.scoring.matching.segments import Segments
from earbench.scoring.metrics.threshold_counts import Kind, ThresholdCounts, entries
from earbench.scoring.options import Scoring
from earbench.scoring.prepared import Prepared
from earbench.scoring.side import Side
from earbench.scoring.spans import packed, unpacked


def count_events(data: Prepared, found: Side, matching: Matching | None = None) -> ThresholdCounts:
    """Count events, or in segment mode segments."""
    scoring = data.scoring
    if scoring.mode == "segment":
        return Segments(data, found).counts()
    matching = matching or match_events(data.truth, found, scoring)
    truth, hit, false = matching.truth, matching.hit, ~matching.right
    count = found.counts()
    parts = []
    if scoring.mode == "psds":
        if scoring.alpha_ct:
            parts = _cross_triggers(truth, found.select(false), scoring.option("cttc"))
        # psds_eval holds nothing against a detection that lies outside its recording.
        # sed_scores_eval, which scores frames, does.
        if not data.joins_frames:
            false &= ~(found.start >= data.duration[found.recording])
    hit_score = found.score[matching.partner[hit]]
    false_score, false_count = found.score[false], count[false]
    parts += [
        entries(Kind.TRUTH, truth.recording, truth.label, np.inf),
        entries(Kind.HIT, truth.recording[hit], truth.label[hit], hit_score),
        entries(Kind.FALSE, found.recording[false], found.label[false], false_score, false_count),
        entries(Kind.DETECTION, found.recording, found.label, found.score, count),
    ]
    return ThresholdCounts.join(parts)


def _cross_triggers(truth: Side, false: Side, cttc: float) -> list[ThresholdCounts]:
    """Find the false alarms that true events of another label cover well enough."""
    parts = []
    overlaps = find_overlaps(false.ignoring_labels(), truth.ignoring_labels(), Scoring())
    for detection, true in overlaps.pairs():
        share = covered_share(false, detection, truth, true)
        both, position = np.unique(packed(detection, truth.label[true]), return_inverse=True)
        detection, other = unpacked(both)
        crossed = (np.bincount(position, share) >= cttc) & (other != false.label[detection])
        kind, found = Kind.CROSS + other[crossed], false.select(detection[crossed])
        parts.append(entries(kind, found.recording, found.label, found.score))
    return parts

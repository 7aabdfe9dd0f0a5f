"""From verdicts to a ledger: at one threshold, at all of them, or at separate operating points."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from earbench.scoring.ledger import (
    CROSS,
    DETECTION,
    FALSE,
    HIT,
    MOST_THRESHOLDS,
    TRUTH,
    Ledger,
    spread,
)
from earbench.scoring.links import Links, covered_share, link, meet
from earbench.scoring.options import Scoring
from earbench.scoring.segments import Segments
from earbench.scoring.side import Side, merge
from earbench.scoring.trial import Trial

_FEWEST_THRESHOLDS = 10
_EVENTS_PER_SWEEP = 3_000_000


def judge(trial: Trial, found: Side, links: Links | None = None) -> Ledger:
    """Count events, or in segment mode segments."""
    scoring = trial.scoring
    if scoring.mode == "segment":
        return Segments(trial, found).ledger()
    links = links or link(trial.truth, found, scoring)
    truth, hit, false = links.truth, links.hit, ~links.right
    count = found.counts()
    parts = []
    if scoring.mode == "psds":
        if scoring.alpha_ct:
            parts = _cross_triggers(truth, found.select(false), scoring.option("cttc"))
        # psds_eval holds nothing against a detection that lies outside its recording.
        false &= ~(found.start >= trial.duration[found.recording])
    parts += [
        Ledger.of(TRUTH, truth.recording, truth.label, np.inf),
        Ledger.of(HIT, truth.recording[hit], truth.label[hit], found.score[links.partner[hit]]),
        Ledger.of(
            FALSE, found.recording[false], found.label[false], found.score[false], count[false]
        ),
        Ledger.of(DETECTION, found.recording, found.label, found.score, count),
    ]
    return Ledger.join(parts)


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


def _cross_triggers(truth: Side, false: Side, cttc: float) -> list[Ledger]:
    """Find the false alarms that true events of another label cover well enough."""
    parts = []
    for detection, true in meet(
        false.ignoring_labels(), truth.ignoring_labels(), Scoring()
    ).pairs():
        share = covered_share(false, detection, truth, true)
        both, position = np.unique(detection << 32 | truth.label[true], return_inverse=True)
        detection, other = both >> 32, both & 0xFFFFFFFF
        crossed = (np.bincount(position, share) >= cttc) & (other != false.label[detection])
        culprit = false.select(detection[crossed])
        parts.append(
            Ledger.of(CROSS + other[crossed], culprit.recording, culprit.label, culprit.score)
        )
    return parts

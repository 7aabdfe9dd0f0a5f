"""From the verdicts on events to a ledger."""

import numpy as np

from earbench.scoring.matching.links import Links, covered_share, link, meet
from earbench.scoring.matching.segments import Segments
from earbench.scoring.metrics.threshold_counts import (
    CROSS,
    DETECTION,
    FALSE,
    HIT,
    TRUTH,
    Ledger,
)
from earbench.scoring.options import Scoring
from earbench.scoring.side import Side
from earbench.scoring.trial import Trial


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
        # sed_scores_eval, which scores frames, does.
        if not trial.joins_frames:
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

"""Scoring detections against true events: precision, recall, F1, PSDS and their curves.

`prepared` applies the options to the events of all recordings at once. `matching` decides which
detections are right, and `metrics` turns those verdicts into counts, rates and intervals.
`score_recordings` does all three, and `mark_recording` gives the verdict on each event.
"""

from earbench.scoring.corpus import Corpus, Recording
from earbench.scoring.declarations import scoring_metrics
from earbench.scoring.matching.event_verdicts import EventVerdicts, mark_recording
from earbench.scoring.options import MODES, Scoring
from earbench.scoring.scores import Scores, score_counts, score_operating_points, score_recordings

__all__ = [
    "MODES",
    "Corpus",
    "EventVerdicts",
    "Recording",
    "Scores",
    "Scoring",
    "mark_recording",
    "score_counts",
    "score_operating_points",
    "score_recordings",
    "scoring_metrics",
]

"""Metrics over events: which detections were right, and what that adds up to."""

from earbench.scoring.corpus import Corpus, Recording
from earbench.scoring.declarations import headline_metric, metric_names, scoring_metrics
from earbench.scoring.matching.event_verdicts import EventVerdicts, mark_recording
from earbench.scoring.metrics.resampling import recompute
from earbench.scoring.options import MODES, Scoring
from earbench.scoring.scores import Scores, score_counts, score_operating_points, score_recordings

__all__ = [
    "MODES",
    "Corpus",
    "EventVerdicts",
    "Recording",
    "Scores",
    "Scoring",
    "headline_metric",
    "mark_recording",
    "metric_names",
    "recompute",
    "score_counts",
    "score_operating_points",
    "score_recordings",
    "scoring_metrics",
]

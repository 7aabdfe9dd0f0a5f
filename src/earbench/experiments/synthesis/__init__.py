"""Comparing a synthesizer's reconstructions with their references, folder against folder."""

from earbench.experiments.synthesis.distance import compare_distance
from earbench.experiments.synthesis.intake import Comparing
from earbench.experiments.synthesis.paired import compare_loudness, compare_pitch
from earbench.experiments.synthesis.timbre import compare_timbre

__all__ = [
    "Comparing",
    "compare_distance",
    "compare_loudness",
    "compare_pitch",
    "compare_timbre",
]

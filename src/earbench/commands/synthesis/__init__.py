"""Comparing a synthesizer's reconstructions with their references, folder against folder."""

from earbench.commands.synthesis.distance import compare_distance
from earbench.commands.synthesis.intake import Comparing
from earbench.commands.synthesis.paired import compare_loudness, compare_pitch
from earbench.commands.synthesis.timbre import compare_timbre

__all__ = [
    "Comparing",
    "compare_distance",
    "compare_loudness",
    "compare_pitch",
    "compare_timbre",
]

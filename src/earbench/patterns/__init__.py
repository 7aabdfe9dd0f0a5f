"""Patterns over streams of presses and releases: notes, chords, clusters, tap dances and words."""

from earbench.patterns.batch import Batch
from earbench.patterns.bulk import BulkMatcher
from earbench.patterns.definitions import Pattern, leader_words, pattern, tap_dance
from earbench.patterns.detections.sequences import Sequence, find_songs
from earbench.patterns.matcher import Matcher, StreamError
from earbench.patterns.outputs import Edge, InputEvent, Match, Output, Signal, Swallowed
from earbench.patterns.pattern_set import PatternSet
from earbench.patterns.tokens import Token, chord, cluster, note, press, release

__all__ = [
    "Batch", "BulkMatcher", "Edge", "InputEvent", "Match", "Matcher", "Output", "Pattern",
    "PatternSet", "Sequence", "Signal", "StreamError", "Swallowed", "Token", "chord", "cluster",
    "find_songs", "leader_words", "note", "pattern", "press", "release", "tap_dance",
]  # fmt: skip

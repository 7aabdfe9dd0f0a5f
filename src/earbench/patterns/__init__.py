"""Finding patterns in a stream of inputs that turn on (a press) and off (a release).

An input may be a key, a MIDI note or a detector's label. A pattern is a sequence of tokens (notes,
chords and clusters) with an action that fires when it matches. `Matcher` takes one event at a
time, `BulkMatcher` takes arrays, and `detections` applies patterns to detected events.
"""

from earbench.patterns.bulk import BulkMatcher
from earbench.patterns.definitions import Pattern, leader_words, pattern, tap_dance
from earbench.patterns.detections.sequences import Sequence, find_songs
from earbench.patterns.matcher import Matcher, StreamError
from earbench.patterns.outputs import Batch, Edge, InputEvent, Match, Output, Signal, Swallowed
from earbench.patterns.pattern_set import PatternSet
from earbench.patterns.tokens import Token, chord, cluster, note, press, release

__all__ = [
    "Batch", "BulkMatcher", "Edge", "InputEvent", "Match", "Matcher", "Output", "Pattern",
    "PatternSet", "Sequence", "Signal", "StreamError", "Swallowed", "Token", "chord", "cluster",
    "find_songs", "leader_words", "note", "pattern", "press", "release", "tap_dance",
]  # fmt: skip

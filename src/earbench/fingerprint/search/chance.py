"""Turning evidence into a score that means the same chance of a false match in every search.

The best of many wrong alignments has more evidence than the best of a few, so a handicap is taken
off that grows with the log of the index's size and of the query's length. The constants were fitted
so that unrelated music reaches each score equally often. `benchmarks/fingerprint_chance.py`
measures how nearly it does. A brief match within a longer query has a further handicap.
"""

import math

from earbench.fingerprint.analysis.hashes import BLOCKS_PER_HOUR
from earbench.fingerprint.analysis.peaks import FRAMES_PER_S

MIN_SCORE = 9.0

_LEAST_HANDICAP = 2.0
_USUAL_FRAMES = 10 * FRAMES_PER_S
# A search over speeds and pitches gives chance more tries.
_CHANGED_HANDICAP = 1.0
_MOST_BREVITY_HANDICAP = 6.0


def handicap(blocks: int, frames: float, *, is_changed: bool) -> float:
    """Return what is taken off the evidence, given the lengths of the index and the query."""
    size = 0.65 * math.log1p(blocks / BLOCKS_PER_HOUR / 1.5)
    length = math.log(max(frames, 1) / _USUAL_FRAMES)
    # A short clip has less to speak against a wrong track, and a long one has more tries.
    length *= -0.85 if length < 0 else 1.5
    return _LEAST_HANDICAP + size + length + _CHANGED_HANDICAP * is_changed


def brevity_handicap(matched_s: float, possible_s: float) -> float:
    """Return what is taken off a match of under ten seconds that could have lasted longer.

    Two pieces often share a drum or a note, which sounds for a moment. `possible_s` is the length
    of the query or of the track, whichever is shorter, so a short clip or a jingle loses nothing.
    """
    expected_s = min(possible_s, _USUAL_FRAMES / FRAMES_PER_S)
    return _MOST_BREVITY_HANDICAP * (1 - matched_s / expected_s) if matched_s < expected_s else 0.0

"""Turning evidence into a score that means the same chance of a false match in every search.

The best of many wrong alignments has more evidence than the best of a few. Its tail is about
exponential, so the log of the number of alignments is taken off: that grows with the index, with
the query's length, and with a search over speeds and pitches. `benchmarks/fingerprint_chance.py`
measures the chance that is left.
"""

import math

from earbench.fingerprint.analysis.hashes import BLOCK_FRAMES
from earbench.fingerprint.analysis.peaks import FRAMES_PER_S

MIN_SCORE = 9.0

# What is taken off in a search of five hours with a clip of 10 s.
_USUAL_HANDICAP = 5.0
_USUAL_BLOCKS = 5 * 3600 * FRAMES_PER_S / BLOCK_FRAMES
_USUAL_FRAMES = 10 * FRAMES_PER_S
_CHANGED_HANDICAP = 3.0


def handicap(blocks: int, frames: float, *, is_changed: bool) -> float:
    """Return what is taken off the evidence, given the lengths of the index and the query."""
    size = math.log(max(blocks, 1) / _USUAL_BLOCKS)
    length = math.log(max(frames, _USUAL_FRAMES) / _USUAL_FRAMES)
    return _USUAL_HANDICAP + size + length + _CHANGED_HANDICAP * is_changed

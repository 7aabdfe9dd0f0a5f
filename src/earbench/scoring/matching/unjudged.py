"""Detections in stretches where the annotators could not tell, such as few-shot's `UNK`.

Detections are matched with the true events first. One that is then wrong, but would have been
right had the stretch been a true event, is left out. A stretch is never missed.
"""

import numpy as np

from earbench.core.events import Mask
from earbench.scoring.matching.modes import find_overlaps, is_covered, match_events
from earbench.scoring.options import Scoring
from earbench.scoring.side import Side, merge


def without_unjudged(found: Side, truth: Side, unjudged: Side, scoring: Scoring) -> Side:
    """Return the detections that are either right or wrong."""
    if not len(unjudged):
        return found
    wrong = np.flatnonzero(~match_events(truth, found, scoring).right)
    kept = np.ones(len(found), dtype=bool)
    kept[wrong[_are_excused(found.select(wrong), truth, unjudged, scoring)]] = False
    return found.select(kept)


def _are_excused(wrong: Side, truth: Side, unjudged: Side, scoring: Scoring) -> Mask:
    if scoring.mode == "psds":
        # True and unjudged time may cover a detection together.
        return is_covered(wrong, merge(truth.joined_with(unjudged), 0), scoring.option("dtc"))
    excused = match_events(unjudged, wrong, scoring).right
    if scoring.mode in ("event", "onset"):
        # A call may start anywhere in a stretch, not only at its start.
        starts = wrong.at(wrong.start, np.nextafter(wrong.start, np.inf))
        excused |= find_overlaps(unjudged, starts, Scoring()).overlapped()
    return excused

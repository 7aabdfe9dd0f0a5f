"""Columns with unknown names that may hold a field of the events."""

import numpy as np

from earbench.core.events import Floats

# The notes about such columns contain these words, by which `score` knows them.
UNKNOWN_LABELS = "no column is known to hold labels"
UNKNOWN_RECORDINGS = "no column is known to name recordings"


def looks_like_ends(values: Floats, starts: Floats) -> bool:
    """Whether values lie after their rows' starts and move with them, as a pitch would not."""
    lengths = values - starts
    if len(lengths) < 2 or not (lengths >= 0).all() or not lengths.any():
        return False
    return bool(np.ptp(lengths) < np.ptp(starts) / 2 and np.median(lengths) < np.ptp(starts))

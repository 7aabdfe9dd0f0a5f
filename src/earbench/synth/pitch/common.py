"""What the pitch trackers share."""

from typing import Any

import numpy as np

from earbench.core.events import Floats

LOWEST_HZ, HIGHEST_HZ = 50.0, 2000.0
FRAMES_PER_SECOND = 200


def midi_of(hertz: Any) -> Floats:
    """Return the MIDI numbers of frequencies."""
    return np.asarray(12 * (np.log2(hertz) - np.log2(440.0)) + 69)

"""SwiftF0, through its makers' package."""

from functools import cache

import numpy as np
from swift_f0 import SwiftF0

from earbench.core.events import Floats
from earbench.synth.frames import padded
from earbench.synth.pitch.common import HIGHEST_HZ, LOWEST_HZ, midi_of
from earbench.synth.sound import Sound

_PERIOD_S = 0.016
_LEAST_CONFIDENCE = 0.5


def swift_track(sound: Sound) -> tuple[Floats, float]:
    """Return the track, and its seconds per frame."""
    rate = sound.sample_rate
    stream = _detector().stream(LOWEST_HZ, HIGHEST_HZ)
    blocks = padded(sound.blocks(), 0, max(0, round(_PERIOD_S * rate) - sound.length))
    parts = [*(stream.push(block, rate) for block in blocks if len(block)), stream.flush()]
    hertz = np.concatenate([part.pitch_hz for part in parts])
    voiced = np.concatenate([part.confidence for part in parts]) >= _LEAST_CONFIDENCE
    return np.where(voiced, midi_of(np.where(voiced, hertz, 1)), 0), _PERIOD_S


@cache
def _detector() -> SwiftF0:
    return SwiftF0(threads=1, spin=False)

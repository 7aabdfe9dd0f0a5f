"""Texture windows: means of MFCCs 1 to 12 over 40 frames, every 20 frames."""

import tempfile
from functools import lru_cache

import numpy as np

from earbench.core.events import Floats
from earbench.synth.frames import FilterBank, power_spectra, triangles
from earbench.synth.sound import Sound

COEFFICIENTS = 12

_SIZE, _HOP, _BANDS, _STEP = 2048, 512, 128, 20
SHORTEST_SAMPLES = (2 * _STEP - 1) * _HOP
_MOST_BYTES_IN_MEMORY = 1 << 23
_STEP_BYTES = _STEP * _BANDS * 4


def count_windows(samples: int) -> int:
    """Return how many windows a sound of this length gives."""
    return max(0, (1 + samples // _HOP) // _STEP - 1)


def texture_windows(sound: Sound) -> Floats:
    """Return one row per complete window. A sound under `SHORTEST_SAMPLES` has none."""
    if not count_windows(sound.length):
        return np.empty((0, COEFFICIENTS))
    bank = _mel_bank(sound.sample_rate)
    bands, orders = np.arange(_BANDS)[:, None], np.arange(1, COEFFICIENTS + 1)
    cosines = np.sqrt(2 / _BANDS) * np.cos(np.pi * (bands + 0.5) * orders / _BANDS)
    peak, steps = 0.0, []
    # The floor depends on the loudest band of the whole sound, so a long one waits on disk.
    with tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY) as held:
        for rows in power_spectra(sound.blocks(), _SIZE, _HOP, mirror=True):
            power = bank(rows)
            peak = max(peak, float(power.max()))
            held.write(power.data)
        held.seek(0)
        while chunk := held.read(64 * _STEP_BYTES):
            whole = np.frombuffer(chunk, np.float32, len(chunk) // _STEP_BYTES * _STEP * _BANDS)
            levels = np.log10(np.maximum(whole, max(peak * 1e-8, 1e-10)))
            means = levels.reshape(-1, _STEP, _BANDS).mean(axis=1, dtype=np.float64)
            # No kept coefficient depends on the mean, and without it silence gives exact zeros.
            steps.append(10 * (means - means[:, :1]) @ cosines)
    halves = np.concatenate(steps)
    return np.asarray((halves[:-1] + halves[1:]) / 2)


@lru_cache(maxsize=4)
def _mel_bank(sample_rate: int) -> FilterBank:
    top = sample_rate // 2
    edges_hz = 700 * np.expm1(np.linspace(0, np.log1p(top / 700), _BANDS + 2))
    return FilterBank(triangles(edges_hz, _SIZE, 2 * top))

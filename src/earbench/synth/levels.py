"""Loudness over time as nas-eval defines it, and integrated loudness after ITU-R BS.1770-4."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from earbench.core.events import Floats
from earbench.synth.frames import frames, padded, power_spectra
from earbench.synth.sound import Sound

HOP = 256
SILENCE_DB = 10 * math.log10(1e-10 / 80)
LUFS_GATE = -70.0

_SIZE = 2048
_BLOCK_S = 0.4
_STEPS_PER_BLOCK = 4


def a_weighting_db(size: int, sample_rate: int) -> Floats:
    """Return the A-weighting of each bin of an FFT, floored at -80 dB."""
    squared = np.fft.rfftfreq(size, 1 / sample_rate) ** 2
    top, low, lower_mid, upper_mid = np.array([12194.217, 20.598997, 107.65265, 737.86223]) ** 2
    poles = (squared + top) * (squared + low)
    gain = top * squared**2 / (poles * np.sqrt((squared + lower_mid) * (squared + upper_mid)))
    return np.asarray(np.maximum(2 + 20 * np.log10(np.maximum(gain, 1e-30)), -80))


def loudness_track(sound: Sound) -> Floats:
    """Return the A-weighted level of each frame. Its 0 dB is a power of 80, not full scale."""
    gains = 10 ** (a_weighting_db(_SIZE, sound.sample_rate) / 10)
    weights = (gains / len(gains)).astype(np.float32)
    power = [rows @ weights for rows in power_spectra(sound.blocks(), _SIZE, HOP, mirror=False)]
    level = 10 * np.log10(np.maximum(np.concatenate(power, dtype=np.float64), 1e-10) / 80)
    return np.asarray(np.maximum(level, level.max() - 80))


def integrated_lufs(sound: Sound) -> float:
    """Return the gated loudness: -inf if all is below the gate, NaN if shorter than 0.4 s."""
    rate = sound.sample_rate
    if sound.length < _BLOCK_S * rate:
        return math.nan
    step_s = _BLOCK_S / _STEPS_PER_BLOCK
    blocks = round((sound.length / rate - _BLOCK_S) / step_s) + 1
    edges = np.minimum(np.arange(blocks + _STEPS_PER_BLOCK) * rate // 10, sound.length)
    steps = _weighted_energy(sound, edges)
    power = np.convolve(steps, np.ones(_STEPS_PER_BLOCK), "valid") / (_BLOCK_S * rate)
    power = power[power > 10 ** ((LUFS_GATE + 0.691) / 10)]
    if not len(power):
        return -math.inf
    return -0.691 + 10 * math.log10(power[power > power.mean() / 10].mean())


def _weighted_energy(sound: Sound, edges: NDArray[np.int_]) -> Floats:
    """Return the K-weighted energy between each two edges.

    The filter runs by FFT, since importing SciPy's would take longer than a small run does.
    """
    memory = 1 << (sound.sample_rate // 8).bit_length()
    size, hop = 4 * memory, 3 * memory
    response = _k_weighting(size, sound.sample_rate)
    energy = np.zeros(len(edges) - 1)
    for index, rows in enumerate(frames(padded(sound.blocks(), memory, hop), size, hop, 1)):
        spectrum = np.fft.rfft(rows[0], norm="ortho") * response
        squares = np.fft.irfft(spectrum, norm="ortho")[memory:] ** 2
        running = np.concatenate([[0], np.cumsum(squares, dtype=np.float64)])
        first = int(np.searchsorted(edges, index * hop, "right")) - 1
        near = edges[first : np.searchsorted(edges, (index + 1) * hop) + 1]
        shares = np.diff(running[np.clip(near - index * hop, 0, hop)])
        energy[first : first + len(shares)] += shares
    return energy


@lru_cache(maxsize=4)
def _k_weighting(size: int, sample_rate: int) -> NDArray[np.complex64]:
    """Return the response of a 4 dB shelf at 1.5 kHz and a high-pass at 38 Hz, as in pyloudnorm."""
    warped = 1j * np.tan(np.pi * np.fft.rfftfreq(size))
    gain = 10 ** (4 / 40)
    s = warped / math.tan(math.pi * 1500 / sample_rate)
    middle = math.sqrt(2 * gain) * s
    shelf = gain * (gain * s**2 + middle + 1) / (s**2 + middle + gain)
    s = warped / math.tan(math.pi * 38 / sample_rate)
    return np.asarray(shelf * s**2 / (s + 1) ** 2, np.complex64)

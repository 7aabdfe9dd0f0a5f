"""Probabilistic YIN (Mauch and Dixon, 2014), frozen as librosa 0.11 defines it."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbench.audio import Samples
from earbench.core.events import Floats
from earbench.synth.frames import centred_frames
from earbench.synth.pitch import pyin_kernels
from earbench.synth.pitch.common import FRAMES_PER_SECOND, HIGHEST_HZ, LOWEST_HZ, midi_of
from earbench.synth.pitch.viterbi import Transitions
from earbench.synth.sound import Sound

_BINS = 639
# The samples in one batch of frames. Each call of NumPy's FFT makes its tables afresh.
_BATCH_SAMPLES = 1 << 17


def pyin_track(sound: Sound, *, fixed_frame: bool) -> tuple[Floats, float]:
    """Return the track, and its seconds per frame. Unless fixed, frames grow above 48 kHz."""
    rate = sound.sample_rate
    hop = rate // FRAMES_PER_SECOND
    size = 2048 if fixed_frame else 2048 * math.ceil(rate / 48000)
    transitions = _transitions(5 * round(35.92 * 12 * hop / rate))
    states = np.concatenate(list(transitions.decode(_observations(sound, size, hop))))
    notes = midi_of(LOWEST_HZ * 2 ** (np.arange(_BINS) / 120))
    return np.where(states < _BINS, notes[states % _BINS], 0), hop / rate


@lru_cache
def _transitions(reach: int) -> Transitions:
    flip = 1 - 0.99
    switches = np.array([[0.99, flip], [flip, 0.99]])
    return Transitions.triangular(_BINS, reach, switches, float(np.finfo(np.float64).tiny))


def _observations(sound: Sound, size: int, hop: int) -> Iterator[Floats]:
    rate = sound.sample_rate
    shortest, longest = int(rate / HIGHEST_HZ), min(math.ceil(rate / LOWEST_HZ), size - 1)
    thresholds = np.linspace(0, 1, 101)
    # The distribution function of Beta(2, 18).
    mass = np.diff(1 - (1 - thresholds) ** 18 * (1 + 18 * thresholds))
    falloff = np.exp(-2.0 * np.arange(longest + 1))
    # What makes the first n of the falloff add up to 1. No threshold is shared among none.
    scales = np.append(0, (1 - falloff[1]) / (1 - falloff[1:]))
    settings = shortest, longest, rate / LOWEST_HZ, mass, falloff, scales
    batch = max(4, _BATCH_SAMPLES // size)
    padded, correlations = np.zeros((2, batch, 2 * size), np.float32)
    spectra = np.empty((batch, size + 1), np.complex64)
    for rows in centred_frames(sound.blocks(), size, hop, batch):
        count = len(rows)
        padded[:count, :size] = rows
        _autocorrelate(padded[:count], spectra[:count], correlations[:count])
        out = np.empty((count, 2, _BINS))
        pyin_kernels.observations(padded[:count], correlations[:count], *settings, out)
        yield out


def _autocorrelate(frames: Samples, spectra: NDArray[Any], out: NDArray[Any]) -> None:
    """Fill `out`, in single precision, rounding exactly as librosa's FFTs do.

    Overlapping frames could share their sums, but a low note's bin can turn on that rounding.
    """
    size = frames.shape[1]
    if size.bit_count() == 1:
        # NumPy stays in single precision only if it also scales, which a power of 2 undoes exactly.
        np.fft.rfft(frames, norm="forward", out=spectra)
        scale = size
    else:
        # SciPy does not scale, but takes long to import.
        from scipy.fft import rfft

        spectra[:], scale = rfft(frames), 1
    pyin_kernels.square_magnitudes(spectra.view(np.float32).ravel(), scale)
    np.fft.irfft(spectra, out=out)

"""The filter and the spectra that the onset detectors share."""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earbench.audio import Samples
from earbench.core.events import Indices
from earbench.synth.frames import slaney_filters

MEL_HOP = 512
_MEL_FRAME = 2048
_MEL_BANDS = 128


def high_passed(samples: Samples, sample_rate: int) -> Samples:
    """Apply a bilinear biquad high-pass at 600 Hz, with Q 0.707."""
    from scipy.signal import lfilter

    angle = 2 * np.pi * 600 / sample_rate
    alpha, cosine = np.sin(angle) / (2 * 0.707), np.cos(angle)
    zeros, poles = np.array([1, -2, 1]) * (1 + cosine) / 2, [1 + alpha, -2 * cosine, 1 - alpha]
    # Without an offset, the filter's state would decay into denormal numbers, which are slow.
    passed: Samples = lfilter(zeros, poles, samples.astype(float) + 1e-60).astype(np.float32)
    return passed


def magnitudes(samples: Samples, size: int, hop: int) -> Samples:
    """Return the Hann-windowed spectrum of each whole frame, as rows."""
    from scipy import fft

    spectra: Samples = np.abs(fft.rfft(sliding_window_view(samples, size)[::hop] * _hann(size)))
    return spectra


def onset_strength(samples: Samples, sample_rate: int) -> Samples:
    """Return librosa's default onset strength: the mean rise in decibels over mel bands."""
    padded = np.pad(samples, _MEL_FRAME // 2, mode="reflect")
    bins, weights, firsts = _mel_bands(sample_rate)
    power = magnitudes(padded, _MEL_FRAME, MEL_HOP) ** 2
    levels = 10 * np.log10(np.add.reduceat(power[:, bins] * weights, firsts, axis=1).clip(1e-10))
    rises = np.diff(levels.clip(levels.max() - 80), axis=0).clip(0).mean(axis=1)
    # A rise is dated at the end of its centred frame.
    return np.pad(rises, (1 + _MEL_FRAME // (2 * MEL_HOP), 0))[: len(levels)]


def onset_frames(strength: Samples, sample_rate: int) -> list[int]:
    """Pick peaks by librosa's default rules."""
    scaled = (strength - strength.min()) / (np.ptp(strength) + np.finfo(np.float32).tiny)
    near, far = (int(seconds * sample_rate // MEL_HOP) for seconds in (0.03, 0.1))
    peaks: list[int] = []
    for frame in np.flatnonzero(scaled >= 0.07).tolist():
        if (
            (not peaks or frame > peaks[-1] + near)
            and scaled[frame] == scaled[max(0, frame - near) : frame + 1].max()
            and scaled[frame] >= scaled[max(0, frame - far) : frame + far + 1].mean() + 0.07
        ):
            peaks.append(frame)
    return peaks


@lru_cache
def _hann(size: int) -> Samples:
    return np.hanning(size + 1)[:-1].astype(np.float32)


@lru_cache
def _mel_bands(sample_rate: int) -> tuple[Indices, Samples, Indices]:
    """Return the bins and weights of all bands in a row, and where each band starts."""
    filters = slaney_filters(_MEL_BANDS, _MEL_FRAME, sample_rate).T
    # Bin 0 weighs nothing, and keeps a band that is narrower than a bin from being empty.
    bands, bins = np.nonzero((filters > 0) | (np.arange(filters.shape[1]) == 0))
    return bins, filters[bands, bins].astype(np.float32), np.flatnonzero(bins == 0)

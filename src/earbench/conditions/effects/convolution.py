"""Convolution by FFT (overlap-save), a few blocks at a time.

With `norm="forward"` NumPy keeps to single precision, which is several times faster, and it
transforms four rows at once in the vector registers.
"""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earbench.audio import Audio, Samples
from earbench.conditions.effects import dsp

_ROWS = 4
_MOST_PARTS = 8


def filtered(audio: Audio, response: Samples, *, lead: int = 0) -> Audio:
    """Filter every channel alike. `lead` is the tap that stands for no delay."""
    output = dsp.silence_like(audio.samples)
    if output.shape[1:] == (2,) and len(response) <= dsp.BLOCK:
        # Left and right as the two parts of one complex signal need no taking apart.
        both = np.ascontiguousarray(audio.samples).view(np.complex64)
        _convolve_short(both[:, 0], response, output.view(np.complex64)[:, 0], lead)
    else:
        for source, target in dsp.channel_pairs(audio.samples, output):
            convolve(source, response, target, lead=lead)
    return Audio(output, audio.sample_rate)


def convolve(source: Samples, response: Samples, target: Samples, *, lead: int = 0) -> None:
    """Filter one channel into `target`. `lead` is the tap that stands for no delay."""
    unheard = max(0, lead - len(source))
    response, lead = response[unheard : lead + len(source)], lead - unheard
    method = _convolve_short if len(response) <= dsp.BLOCK else _convolve_long
    method(source, response, target, lead)


def _convolve_short(source: Any, response: Samples, target: Any, lead: int) -> None:
    is_complex = np.iscomplexobj(source)
    forward: Any = np.fft.fft if is_complex else np.fft.rfft
    inverse: Any = np.fft.ifft if is_complex else np.fft.irfft
    overlap = len(response) - 1
    roomy = max(1024, (8 if overlap < 2048 else 2) * overlap)
    size = 1 << min(roomy - 1, len(target) + overlap).bit_length()
    hop = size - overlap
    spectrum = forward(response, size, norm="forward") * np.float32(size**2)
    for start, stop in dsp.block_bounds(len(target), hop * max(2 * dsp.BLOCK // size, _ROWS)):
        whole, rest = divmod(stop - start, hop)
        segment = dsp.excerpt(
            source, start + lead - overlap, start + lead + (whole + bool(rest)) * hop
        )
        spectra = forward(sliding_window_view(segment, size)[::hop], norm="forward")
        spectra *= spectrum
        rows = inverse(spectra)[:, overlap:]
        target[start : stop - rest].reshape(whole, hop)[:] = rows[:whole]
        target[stop - rest : stop] = rows[-1, :rest]


def _convolve_long(source: Samples, response: Samples, target: Samples, lead: int) -> None:
    """Partition the response, since one transform of all of it would not fit the CPU's cache."""
    hop = max(dsp.BLOCK, 1 << (len(response) // _MOST_PARTS).bit_length())
    count = math.ceil(len(response) / hop)
    parts = dsp.excerpt(response, 0, count * hop).reshape(count, hop)
    gains = np.fft.rfft(parts, 2 * hop, norm="forward") * np.float32((2 * hop) ** 2)
    recent: Any = np.zeros((count - 1 + _ROWS, hop + 1), np.complex64)
    # Counted from the start of the full convolution, which is `lead` before the target's.
    for start, stop in dsp.block_bounds(lead + len(target), _ROWS * hop):
        segment = sliding_window_view(
            dsp.excerpt(source, start - hop, start + _ROWS * hop), 2 * hop
        )
        recent[: count - 1] = recent[_ROWS:]
        np.fft.rfft(segment[::hop], norm="forward", out=recent[count - 1 :])
        spectra = recent[:_ROWS] * gains[-1]
        for age, gain in enumerate(gains[::-1][1:], 1):
            spectra += recent[age : age + _ROWS] * gain
        if (first := max(start, lead)) < stop:
            block = np.fft.irfft(spectra)[:, hop:].reshape(-1)
            target[first - lead : stop - lead] = block[first - start : stop - start]

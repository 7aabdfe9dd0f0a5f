"""Filters, and resampling."""

import math

import numpy as np

from earbench.audio import Audio
from earbench.conditions.degraded import Degraded
from earbench.conditions.effect import Parameter, effect
from earbench.conditions.effects.convolution import filtered
from earbench.conditions.effects.dsp import resampled
from earbench.errors import EarbenchError

_HIGHEST_HZ = 1_000_000
_FREQUENCY = ("hz", "freq", "frequency", "freq_hz", "frequency_hz")
_RATE = ("hz", "sr", "sample_rate", "sample_rate_hz")
_ORDER = Parameter(
    "order", 8, 1, 32, is_whole=True, description="The slope: 6 dB an octave for each order."
)


@effect(
    Parameter(
        "center_hz",
        2000,
        20,
        _HIGHEST_HZ,
        aliases=("centre", "centre_hz", *_FREQUENCY),
        description="The frequency that passes unchanged.",
    ),
    Parameter(
        "width_hz",
        None,
        5,
        _HIGHEST_HZ,
        harsher="lower",
        description="The width of the band. By default it is half of `center_hz`.",
    ),
)
def bandpass(audio: Audio, _rng: object, *, center_hz: float, width_hz: float | None) -> Audio:
    """A two-pole resonator, as sox's `band 2000`.

    It rings for about 1 / `width_hz` seconds. Its defaults are one of the four modifications in
    Olaf's evaluation.
    """
    rate = audio.sample_rate
    if center_hz >= rate / 2:
        raise EarbenchError(
            f"audio at {rate} Hz holds nothing at {center_hz:g} Hz. Lower center_hz."
        )
    decay = math.pi * min(width_hz or center_hz / 2, rate / 2) / rate
    # The poles lie so that the peak, with a gain of one, is exactly at the centre.
    angle = math.acos(math.cos(2 * math.pi * center_hz / rate) / math.cosh(decay))
    # By the last tap it has fallen by 113 dB.
    taps = np.arange(math.ceil(13 / decay))
    response = -math.expm1(-2 * decay) * np.exp(-decay * taps) * np.sin(angle * (taps + 1))
    return filtered(audio, response.astype(np.float32))


@effect(
    Parameter(
        "cutoff_hz",
        4000,
        10,
        _HIGHEST_HZ,
        harsher="lower",
        aliases=_FREQUENCY,
        description="Where the gain is 3 dB down.",
    ),
    _ORDER,
)
def lowpass(audio: Audio, _rng: object, *, cutoff_hz: float, order: float) -> Degraded:
    """Removes high frequencies with a Butterworth slope, and adds no delay."""
    return butterworth(audio, cutoff_hz, order)


@effect(
    Parameter(
        "cutoff_hz",
        1000,
        10,
        _HIGHEST_HZ,
        aliases=_FREQUENCY,
        description="Where the gain is 3 dB down.",
    ),
    _ORDER,
)
def highpass(audio: Audio, _rng: object, *, cutoff_hz: float, order: float) -> Degraded:
    """Removes low frequencies with a Butterworth slope, and adds no delay."""
    return butterworth(audio, cutoff_hz, -order)


@effect(
    Parameter(
        "rate_hz",
        8000,
        500,
        768_000,
        harsher="lower",
        is_whole=True,
        aliases=_RATE,
        description="The new sample rate.",
    )
)
def resample(audio: Audio, _rng: object, *, rate_hz: float) -> Audio:
    """Changes the sample rate at which the tool gets the audio.

    Chain two of these to go there and back.
    """
    if rate_hz == audio.sample_rate:
        return audio
    return Audio(resampled(audio.samples, rate_hz / audio.sample_rate), int(rate_hz))


def butterworth(audio: Audio, cutoff_hz: float, order: float) -> Degraded:
    """Filter with a low pass, or a high pass if the order is negative."""
    nyquist = audio.sample_rate / 2
    # Steeper and lower filters ring for longer.
    half = 1 << max(6, math.ceil(math.log2((abs(order) + 8) * nyquist / cutoff_hz)))
    with np.errstate(divide="ignore", over="ignore"):
        gains = (1 + (np.linspace(0, nyquist, half + 1) / cutoff_hz) ** (2 * order)) ** -0.5
    notes = []
    if cutoff_hz >= nyquist:
        notes.append(f"The cutoff of {cutoff_hz:g} Hz is above all that the audio can hold.")
    response = np.fft.fftshift(np.fft.irfft(gains)).astype(np.float32)
    return Degraded(filtered(audio, response, lead=half), notes=tuple(notes))

"""Gain, phase, distortion, aliasing and noise, from one steady sine after another.

Each sine has a whole number of cycles in the stretch that is analysed, so no window is needed.
That number shares no factor with the stretch's length, so harmonics that fold back at half the rate
never land on the sine or on other harmonics. For this a sine may be 0.01% off its nominal
frequency, and gain and phase are corrected by the slope between two neighbouring sines.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np

from earbench.audio import Samples
from earbench.core.events import Floats
from earbench.core.formulas import decibels

# Returns a model's mono output for a signal, from a fresh state.
Play = Callable[[Samples], Samples]

_DECADE = (20, 25, 31.5, 40, 50, 63, 80, 100, 125, 160)
# The nominal third octaves of ISO 266.
THIRD_OCTAVES = (*(x * scale for scale in (1, 10, 100) for x in _DECADE), 20_000)
_HIGHEST_SHARE = 0.47
_ANALYSED_S, _FEWEST_CYCLES, _FADE_S, _TAIL_S = 0.5, 40, 0.05, 0.25
_SETTLING_S, _LONG_SETTLING_S = 1.0, 10.0
# A moment later, a steady tone is the same within this share, or within what its noise explains.
_LATER_S, _STEADY = 0.137, 1e-4
_MOST_HARMONICS = 200
# Noise alone exceeds its median power this many times in one bin of 500 million.
_ABOVE_NOISE, _NOISE_BINS = 29, 32
# Below this gain, an output is only rounding.
_LEAST_GAIN = 1e-8


@dataclass(frozen=True)
class Tone:
    """The response at one frequency. All but the gain are None if the sine is lost in noise."""

    gain_db: float | None
    phase_deg: float | None = None
    group_delay_ms: float | None = None
    thd_percent: float | None = None
    aliasing_db: float | None = None
    noise_db: float | None = None
    is_steady: bool = True


class _Heard(NamedTuple):
    """The output for one sine, relative to that sine."""

    hertz: float
    cycles: int
    length: int
    gain: complex
    power: Floats
    is_steady: bool


class Analyser:
    """Plays sines of one peak level to a model whose delay, in samples, is roughly known."""

    def __init__(self, play: Play, sample_rate: int, level_db: float, delay: int) -> None:
        self._play, self._rate, self._delay = play, sample_rate, delay
        self._peak = 10 ** (level_db / 20)
        # The last one found is taken out of the next, so that the phase turns by under a circle.
        self._group_delay_s = delay / sample_rate
        # A resonance dies away in the end. A tremolo does not, and is not waited for again.
        self._never_settles = False

    @property
    def frequencies(self) -> list[float]:
        """The third octaves that fit below half the rate."""
        return [
            int(x) if x % 1 == 0 else x for x in THIRD_OCTAVES if x < _HIGHEST_SHARE * self._rate
        ]

    def measure(self, frequency: float) -> Tone:
        """Return the response at a frequency. Call this for each in rising order."""
        cycles = max(_FEWEST_CYCLES, math.ceil(_ANALYSED_S * frequency))
        settling_s = _SETTLING_S
        heard = self._hear(frequency, cycles, settling_s)
        if not heard.is_steady and not self._never_settles and np.isfinite(heard.gain):
            settling_s = _LONG_SETTLING_S
            heard = self._hear(frequency, cycles, settling_s)
            self._never_settles = not heard.is_steady
        if not np.isfinite(heard.gain):
            return Tone(None)
        if not _stands_out(heard.power, heard.cycles) or abs(heard.gain) < _LEAST_GAIN:
            return Tone(float(decibels(abs(heard.gain) ** 2)))
        step = max(0.1, frequency / 1000)
        below, above = (self._hear(frequency + x, cycles, settling_s) for x in (-step, step))
        known, span = -2j * math.pi * self._group_delay_s, above.hertz - below.hertz
        with np.errstate(divide="ignore", invalid="ignore"):
            slope = np.log(np.divide(above.gain, below.gain) * np.exp(-known * span)) / span + known
        gain = heard.gain * (np.exp(slope * (frequency - heard.hertz)) if np.isfinite(slope) else 1)
        if np.isfinite(slope):
            self._group_delay_s = -float(slope.imag) / (2 * math.pi)
        return Tone(
            20 * math.log10(abs(gain)),
            math.degrees(np.angle(gain)),
            -1000 * float(slope.imag) / (2 * math.pi),
            *_impurities(heard.power, heard.cycles, heard.length),
            heard.is_steady,
        )

    def _hear(self, frequency: float, least_cycles: int, settling_s: float) -> _Heard:
        cycles, length = _whole_cycles(frequency, least_cycles, self._rate)
        start = round(settling_s * self._rate) + max(self._delay, 0)
        later = start + round(_LATER_S * self._rate)
        steps = np.arange(later + length + round(_TAIL_S * self._rate))
        fade = np.sin(np.pi / 2 * np.minimum(steps / self._rate / _FADE_S, 1)) ** 2
        angles = 2 * np.pi * (steps * cycles % length) / length
        output = self._play((self._peak * fade * np.cos(angles)).astype(np.float32))
        output = np.pad(output.astype(np.float64), (0, max(0, len(steps) - len(output))))
        scale = 2 / length / self._peak
        with np.errstate(invalid="ignore", over="ignore"):
            # An offset that is still drifting would leak into every bin.
            drift = np.mean(output[start + length : later + length] - output[start:later])
            output -= drift * np.arange(len(output)) / length
            first, second = (np.fft.rfft(output[x : x + length]) * scale for x in (start, later))
            early, late = (
                x[cycles] * np.exp(-1j * angles[at]) for x, at in ((first, start), (second, later))
            )
            tapered = np.fft.rfft(output[later : later + length] * np.hanning(length)) * scale
            allowed = _STEADY * abs(late) + 12 * _near(np.abs(tapered), cycles) + _LEAST_GAIN
            power = np.square(np.abs(second))
        hertz = cycles * self._rate / length
        return _Heard(hertz, cycles, length, late, power, bool(abs(early - late) <= allowed))


def _whole_cycles(frequency: float, least: int, rate: int) -> tuple[int, int]:
    """Return a number of cycles, and how many samples hold them. They share no factor."""
    choices = ((cycles, round(cycles * rate / frequency) | 1) for cycles in count(least))
    return next(choice for choice in choices if math.gcd(*choice) == 1)


def _harmonic_bins(cycles: int, length: int) -> list[int]:
    """Return where each harmonic from the second on lies in the spectrum, once folded back."""
    places = (order * cycles % length for order in range(2, _MOST_HARMONICS + 1))
    return [min(at, length - at) for at in places]


def _near(spectrum: Floats, at: int) -> float:
    """Return the median of the bins around one."""
    return float(np.median(spectrum[max(1, at - _NOISE_BINS) : at + _NOISE_BINS + 1]))


def _stands_out(power: Floats, at: int) -> bool:
    return bool(power[at] > _ABOVE_NOISE * _near(power, at))


def _impurities(power: Floats, cycles: int, length: int) -> tuple[float | None, float, float]:
    """Return THD in percent, and aliasing and noise in decibels, all relative to the sine."""
    rest = power / power[cycles]
    rest[[0, cycles]] = 0
    harmonics = aliases = 0.0
    for order, at in enumerate(_harmonic_bins(cycles, length), 2):
        if _stands_out(power, at):
            if 2 * order * cycles < length:
                harmonics += rest[at]
            else:
                aliases += rest[at]
            rest[at] = 0
    thd = 100 * math.sqrt(harmonics) if 4 * cycles < length else None
    return thd, float(decibels(aliases)), float(decibels(rest.sum()))

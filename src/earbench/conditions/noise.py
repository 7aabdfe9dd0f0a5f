"""Noise at a signal-to-noise ratio, taken over the whole recording and all frequencies."""

import math
from functools import lru_cache
from pathlib import Path

import numpy as np

from earbench.audio import Audio, Samples
from earbench.conditions.degraded import Degraded
from earbench.conditions.dsp import blank, columns, convolve, power, read_sound, spans, zero_phase
from earbench.conditions.effect import Parameter, effect
from earbench.errors import EarbenchError

# How fast the amplitude falls with frequency.
_SLOPES = {"white": 0.0, "pink": 0.5, "brown": 1.0}
# Without a floor, most of the power would lie below hearing, and more so the longer the sound.
_LOWEST_HZ = 20


@effect(
    Parameter("snr_db", 10, -60, 120, harsher="lower", aliases=("db",)),
    Parameter("color", "white", choices=tuple(_SLOPES), aliases=("colour", "type", "kind")),
    Parameter("file", is_file=True, aliases=("path",), replaces=("color",)),
)
def noise(
    audio: Audio, rng: "np.random.Generator", *, snr_db: float, color: str, file: Path | None
) -> Audio | Degraded:
    """White, pink, brown or recorded noise, different in each channel."""
    signal_power = power(audio.samples)
    if not signal_power:
        return Degraded(audio, notes=("The audio is silent, so no noise was added.",))
    made = blank(audio.samples)
    for channel in columns(made).T:
        if file:
            _loop(read_sound(file, audio.sample_rate, mono=True), channel, rng)
        elif color == "white":
            for start, stop in spans(len(channel)):
                channel[start:stop] = rng.standard_normal(stop - start, np.float32)
        else:
            response = _coloring(color, audio.sample_rate)
            white = rng.standard_normal(len(channel) + len(response), np.float32)
            convolve(white, response, channel, lead=len(response) - 1)
        channel -= channel.mean(dtype=np.float64).astype(np.float32)
    if not (noise_power := power(made)):
        raise EarbenchError(f"the part drawn from {file} is silent. Cut the silence out of it.")
    made *= np.float32(math.sqrt(signal_power / noise_power) * 10 ** (-snr_db / 20))
    made += audio.samples
    return Audio(made, audio.sample_rate)


def _loop(recorded: Samples, target: Samples, rng: "np.random.Generator") -> None:
    """Fill from a random place, going round only if the recording is too short."""
    spare = len(recorded) - len(target)
    place = int(rng.integers(spare + 1 if spare >= 0 else len(recorded)))
    filled = 0
    while filled < len(target):
        part = recorded[place : place + len(target) - filled]
        target[filled : filled + len(part)] = part
        filled, place = filled + len(part), 0


@lru_cache(maxsize=4)
def _coloring(color: str, sample_rate: int) -> Samples:
    half = 1 << max(4, math.ceil(math.log2(sample_rate / _LOWEST_HZ)))
    hertz = np.linspace(0, sample_rate / 2, half + 1)
    gains = (
        np.maximum(hertz, _LOWEST_HZ) ** -_SLOPES[color] * np.minimum(hertz / _LOWEST_HZ, 1) ** 2
    )
    return (zero_phase(gains) * np.hanning(2 * half + 1)[:-1]).astype(np.float32)

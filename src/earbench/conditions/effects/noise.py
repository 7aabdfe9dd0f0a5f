"""Noise at a signal-to-noise ratio, taken over the whole recording and all frequencies."""

import math
from functools import lru_cache
from pathlib import Path

import numpy as np

from earbench.audio import Audio, Samples
from earbench.conditions.degraded import Degraded
from earbench.conditions.effect import Parameter, effect
from earbench.conditions.effects import dsp
from earbench.errors import EarbenchError

# How fast the amplitude falls with frequency.
_SLOPES = {"white": 0.0, "pink": 0.5, "brown": 1.0}
# Without a floor, most of the power would lie below hearing, and more so the longer the sound.
_LOWEST_HZ = 20


@effect(
    Parameter(
        "snr_db",
        10,
        -60,
        120,
        harsher="lower",
        aliases=("db",),
        description="The signal-to-noise ratio. It compares mean squares over the whole "
        "recording, all channels and all frequencies, without any constant "
        "offset.",
    ),
    Parameter(
        "color",
        "white",
        choices=tuple(_SLOPES),
        aliases=("colour", "type", "kind"),
        description="The spectrum of the noise. Pink and brown noise fade out below 20 Hz.",
    ),
    Parameter(
        "file",
        is_file=True,
        aliases=("path",),
        replaces=("color",),
        description="Recorded noise. It is mixed to mono, starts at a random place for each "
        "channel, and loops if it is too short.",
    ),
)
def noise(
    audio: Audio, rng: "np.random.Generator", *, snr_db: float, color: str, file: Path | None
) -> Audio | Degraded:
    """White, pink, brown or recorded noise, different in each channel.

    With one seed, every strength of a sweep gets the same noise. Digital silence has no
    signal-to-noise ratio, so it gets no noise, and a note says so.
    """
    signal_power = dsp.power(audio.samples)
    if not signal_power:
        return Degraded(audio, notes=("The audio is silent, so no noise was added.",))
    output = dsp.silence_like(audio.samples)
    if file:
        for channel in dsp.columns(output).T:
            _fill_looped(dsp.read_sound(file, audio.sample_rate, mono=True), channel, rng)
    elif color == "white":
        for start, stop in dsp.block_bounds(output.size, 2 * dsp.BLOCK):
            output.reshape(-1)[start:stop] = dsp.gaussian(stop - start, rng)
    else:
        for channel in dsp.columns(output).T:
            _fill_colored(_gains(color, audio.sample_rate), channel, rng)
    if not (noise_power := dsp.power(output)):
        raise EarbenchError(f"the part drawn from {file} is silent. Cut the silence out of it.")
    output *= np.float32(math.sqrt(signal_power / noise_power) * 10 ** (-snr_db / 20))
    output += audio.samples
    return Audio(output, audio.sample_rate)


def _fill_looped(recorded: Samples, target: Samples, rng: "np.random.Generator") -> None:
    """Fill from a random place, looping only if the recording is too short."""
    spare = len(recorded) - len(target)
    place = int(rng.integers(spare + 1 if spare >= 0 else len(recorded)))
    filled = 0
    while filled < len(target):
        part = recorded[place : place + len(target) - filled]
        target[filled : filled + len(part)] = part
        filled, place = filled + len(part), 0
    target -= target.mean()


def _fill_colored(gains: Samples, target: Samples, rng: "np.random.Generator") -> None:
    """Fill with pieces made from random spectra, faded into each other at constant power."""
    size = 2 * (len(gains) - 1)
    fade = size // 8
    hop = size - fade
    rising = np.sin((np.arange(fade, dtype=np.float32) + 0.5) * np.float32(np.pi / 2 / fade))
    fading = None
    for start, stop in dsp.block_bounds(len(target), 4 * hop):
        count = math.ceil((stop - start) / hop)
        spectra = dsp.gaussian(2 * count * len(gains), rng).view(np.complex64).reshape(count, -1)
        spectra *= gains
        for place, piece in zip(range(start, stop, hop), np.fft.irfft(spectra), strict=True):
            if fading is not None:
                piece[:fade] = piece[:fade] * rising + fading * rising[::-1]
            target[place : place + hop] = piece[: min(hop, stop - place)]
            fading = piece[hop:]


@lru_cache(maxsize=4)
def _gains(color: str, sample_rate: int) -> Samples:
    bins = 1 << max(6, math.ceil(math.log2(2 * sample_rate / _LOWEST_HZ)))
    relative = np.linspace(0, sample_rate / 2 / _LOWEST_HZ, bins + 1, dtype=np.float32)
    gains: Samples = np.maximum(relative, 1) ** -_SLOPES[color] * np.minimum(relative, 1) ** 2
    return gains

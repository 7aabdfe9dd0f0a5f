"""Reverberation, synthetic or from an impulse response. It adds no delay, and keeps the power."""

import math
from pathlib import Path

import numpy as np

from earbench.audio import Audio, Samples
from earbench.conditions.effect import Parameter, effect
from earbench.conditions.effects import dsp
from earbench.conditions.effects.convolution import convolve
from earbench.errors import EarbenchError

_FIRST_REFLECTION_S = 0.005
_LONGEST_RESPONSE_S = 60


@effect(
    Parameter(
        "rt60_s",
        0.8,
        0.02,
        20,
        aliases=("t60", "t60_s", "decay_s", "seconds"),
        description="The time in which the tail falls by 60 dB.",
    ),
    Parameter(
        "drr_db",
        0,
        -40,
        60,
        harsher="lower",
        description="How far the direct sound is above the tail.",
    ),
    Parameter(
        "file",
        is_file=True,
        aliases=("ir", "path", "impulse", "impulse_response"),
        replaces=("rt60_s", "drr_db"),
        description="An impulse response of up to 60 s. It is aligned on its direct sound.",
    ),
)
def reverb(
    audio: Audio, rng: "np.random.Generator", *, rt60_s: float, drr_db: float, file: Path | None
) -> Audio:
    """Reverberation, either synthetic or from an impulse response.

    The power stays the same, and the direct sound is not delayed. The tail is cut at the end of the
    recording.
    """
    rate = audio.sample_rate
    output = dsp.silence_like(audio.samples)
    measured, lead = _measured(file, rate) if file else (None, 0)
    for channel, (source, target) in enumerate(dsp.channel_pairs(audio.samples, output)):
        if measured is None:
            response = _synthetic(rate, rt60_s, drr_db, rng)
        else:
            response = measured[:, channel % measured.shape[1]]
        convolve(source, response, target, lead=lead)
    dsp.match_power(output, dsp.power(audio.samples))
    return Audio(output, rate)


def _synthetic(rate: int, rt60_s: float, drr_db: float, rng: "np.random.Generator") -> Samples:
    frames = math.ceil(rt60_s * rate)
    tail = dsp.gaussian(frames, rng)
    tail *= np.exp(np.arange(frames, dtype=np.float32) * np.float32(-math.log(1000) / frames))
    tail *= np.float32(10 ** (-drr_db / 20) / math.sqrt(np.square(tail).sum()))
    direct = np.zeros(math.ceil(_FIRST_REFLECTION_S * rate), np.float32)
    direct[0] = 1
    return np.concatenate([direct, tail])


def _measured(file: Path, rate: int) -> tuple[Samples, int]:
    """Return a response shaped (frames, channels), and the frame of its direct sound."""
    response = dsp.columns(dsp.read_sound(file, rate, mono=False))
    if len(response) > _LONGEST_RESPONSE_S * rate:
        raise EarbenchError(
            f"{file} lasts over {_LONGEST_RESPONSE_S} s, too long for an impulse response."
        )
    # A reflection can be stronger than the direct sound, so take the first strong peak.
    strength = np.abs(response).max(axis=1)
    arrival = int(np.argmax(strength >= strength.max() / 4))
    return response, arrival + int(np.argmax(strength[arrival : arrival + rate // 1000 + 2]))

"""Delay effects: echo, chorus and flanger. The defaults are those of Olaf's evaluation with sox.

What would sound after the end of the recording is left out, so its length stays.
"""

import numpy as np

from earbench.audio import Audio
from earbench.conditions.effect import Parameter, effect
from earbench.conditions.effects import dsp


@effect(
    Parameter("delay_ms", 500, 0.1, 10_000, description="How late the copy is."),
    Parameter("decay", 0.3, 0, 1, description="The gain of the copy."),
)
def echo(audio: Audio, _rng: object, *, delay_ms: float, decay: float) -> Audio:
    """One late copy, as sox's `echo 0.8 0.9 500 0.3`.

    Its defaults are one of the four modifications in Olaf's evaluation.
    """
    delay = int(delay_ms * audio.sample_rate / 1000)
    output = audio.samples * np.float32(0.8 * 0.9)
    for start, stop in dsp.block_bounds(len(output) - delay):
        output[start + delay : stop + delay] += audio.samples[start:stop] * np.float32(decay * 0.9)
    return Audio(output, audio.sample_rate)


@effect(
    Parameter("depth_ms", 2, 0, 10, description="How far the delay wanders."),
    Parameter("delay_ms", 55, 20, 100, description="The delay of the second voice."),
    Parameter("decay", 0.4, 0, 1, description="The gain of the second voice."),
    Parameter(
        "rate_hz",
        0.25,
        0.1,
        5,
        aliases=("speed", "speed_hz"),
        description="How often the delay goes there and back.",
    ),
)
def chorus(
    audio: Audio, _rng: object, *, depth_ms: float, delay_ms: float, decay: float, rate_hz: float
) -> Audio:
    """A second voice whose delay wanders, as sox's `chorus 0.7 0.9 55 0.4 0.25 2 -t`.

    Its defaults are one of the four modifications in Olaf's evaluation.
    """
    rate = audio.sample_rate
    longest = max(0, int((delay_ms + depth_ms) * rate / 1000) - 1)
    swing = min(longest, 2 * int(depth_ms * rate / 1000))
    output = dsp.silence_like(audio.samples)
    for start, stop in dsp.block_bounds(len(output)):
        phase = dsp.lfo_phase(start, stop, 1 / max(1, int(rate / rate_hz)))
        # A triangle from the shortest delay to the longest and back, in whole samples.
        early = np.abs(phase - np.floor(phase) - np.float32(0.5)) * np.float32(2 * swing)
        places = np.rint(early).astype(np.intp) + np.arange(stop - start)
        past = dsp.excerpt(audio.samples, start - longest, stop - longest + swing)
        np.multiply(audio.samples[start:stop], np.float32(0.7 * 0.9), out=output[start:stop])
        output[start:stop] += past.take(places, axis=0) * np.float32(decay * 0.9)
    return Audio(output, rate)


@effect(
    Parameter("depth_ms", 2, 0, 10, description="The longest delay of the second copy."),
    Parameter(
        "rate_hz",
        0.5,
        0.1,
        10,
        aliases=("speed", "speed_hz"),
        description="How often the filter sweeps.",
    ),
    Parameter(
        "mix_percent",
        71,
        0,
        100,
        aliases=("width",),
        description="The level of the copy, relative to the original.",
    ),
)
def flanger(
    audio: Audio, _rng: object, *, depth_ms: float, rate_hz: float, mix_percent: float
) -> Audio:
    """A comb filter that sweeps, as sox's `flanger`.

    Each channel's sweep is a quarter of a cycle ahead of the one before. Its defaults are one of
    the four modifications in Olaf's evaluation.
    """
    rate = audio.sample_rate
    depth = int(depth_ms * rate / 1000 + 0.5)
    wet = mix_percent / (100 + mix_percent)
    output = dsp.silence_like(audio.samples)
    for channel, (source, target) in enumerate(dsp.channel_pairs(audio.samples, output)):
        for start, stop in dsp.block_bounds(len(output)):
            phase = dsp.lfo_phase(start, stop, 1 / max(1, int(rate / rate_hz)), channel / 4)
            early = (np.cos(phase * np.float32(2 * np.pi)) + 1) * np.float32(depth / 2)
            whole = np.floor(early)
            places = whole.astype(np.intp) + np.arange(stop - start)
            past = dsp.excerpt(source, start - depth, stop + 1)
            late = past.take(places)
            late += (past[1:].take(places) - late) * (early - whole)
            target[start:stop] = past[depth:-1] * np.float32(1 - wet) + late * np.float32(wet)
    return Audio(output, rate)

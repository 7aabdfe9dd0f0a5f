"""Changes of speed, tempo and pitch: the effects that move times and frequencies."""

from earbench.audio import Audio
from earbench.conditions.degraded import Degraded
from earbench.conditions.effect import Parameter, effect
from earbench.conditions.effects.dsp import resampled
from earbench.conditions.effects.wsola import time_stretched

_FACTOR = Parameter(
    "factor",
    1.05,
    0.25,
    4,
    harsher="away",
    neutral=1,
    aliases=("rate", "ratio"),
    description="Above 1 is faster, and below 1 is slower.",
)


@effect(_FACTOR)
def speed(audio: Audio, _rng: object, *, factor: float) -> Degraded:
    """Faster and higher, or slower and lower, like a tape.

    Times are divided by `factor` and frequencies are multiplied by it, exactly to the sample.
    """
    output = audio.samples if factor == 1 else resampled(audio.samples, 1 / factor)
    return Degraded(Audio(output, audio.sample_rate), 1 / factor, factor)


@effect(_FACTOR)
def tempo(audio: Audio, _rng: object, *, factor: float) -> Degraded:
    """Faster or slower at the same pitch.

    Times are divided by `factor`. That holds within about 15 ms at ±10%, and within 60 ms at half
    or double the tempo.

    It splices pieces of about 70 ms (WSOLA). A joint waits for a click or a short call to pass, so
    that the sound is neither lost nor doubled. In a dense train of pulses, some still are.
    """
    output = (
        audio.samples if factor == 1 else time_stretched(audio.samples, audio.sample_rate, factor)
    )
    return Degraded(Audio(output, audio.sample_rate), 1 / factor)


@effect(
    Parameter(
        "cents",
        100,
        -2400,
        2400,
        harsher="away",
        description="Positive is higher. You may also write `semitones=2` for `cents=200`.",
    )
)
def pitch(audio: Audio, _rng: object, *, cents: float) -> Degraded:
    """Higher or lower at the same tempo.

    Frequencies are multiplied by 2^(`cents`/1200). It splices the audio as `tempo` does, so times
    stay true within about 20 ms at ±200 cents, and within 70 ms at an octave.
    """
    samples, rate, ratio = audio.samples, audio.sample_rate, 2 ** (cents / 1200)
    # The step that shortens comes first, so nothing longer than the recording is ever held.
    if cents > 0:
        samples = time_stretched(
            resampled(samples, 1 / ratio), rate / ratio, 1 / ratio, len(samples)
        )
    elif cents < 0:
        samples = resampled(time_stretched(samples, rate, 1 / ratio), 1 / ratio, len(samples))
    return Degraded(Audio(samples, rate), frequency_scale=ratio)

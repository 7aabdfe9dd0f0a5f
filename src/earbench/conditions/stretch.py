"""Changes of speed, tempo and pitch: the effects that move times and frequencies."""

import numpy as np

from earbench.audio import Audio, Samples, mix_down
from earbench.conditions.degraded import Degraded
from earbench.conditions.dsp import blank, columns, excerpt, resampled
from earbench.conditions.effect import Parameter, effect

_FACTOR = Parameter("factor", 1.05, 0.25, 4, harsher="away", neutral=1, aliases=("rate", "ratio"))

# The sizes that sox's `tempo` uses, so that results can be set beside those made with it.
_HOP_S = 0.070
_FADE_S = 0.012
_REACH_S = 0.00734
_LONGEST_DIRECT_FADE = 1200


@effect(_FACTOR)
def speed(audio: Audio, _rng: object, *, factor: float) -> Degraded:
    """Faster and higher, or slower and lower, like a tape."""
    made = audio.samples if factor == 1 else resampled(audio.samples, 1 / factor)
    return Degraded(Audio(made, audio.sample_rate), 1 / factor, factor)


@effect(_FACTOR)
def tempo(audio: Audio, _rng: object, *, factor: float) -> Degraded:
    """Faster or slower at the same pitch."""
    made = audio.samples if factor == 1 else _spliced(audio.samples, audio.sample_rate, factor)
    return Degraded(Audio(made, audio.sample_rate), 1 / factor)


@effect(Parameter("cents", 100, -2400, 2400, harsher="away"))
def pitch(audio: Audio, _rng: object, *, cents: float) -> Degraded:
    """Higher or lower at the same tempo."""
    samples, rate, ratio = audio.samples, audio.sample_rate, 2 ** (cents / 1200)
    # The step that shortens comes first, so nothing longer than the recording is ever held.
    if cents > 0:
        samples = _spliced(resampled(samples, 1 / ratio), rate / ratio, 1 / ratio, len(samples))
    elif cents < 0:
        samples = resampled(_spliced(samples, rate, 1 / ratio), 1 / ratio, len(samples))
    return Degraded(Audio(samples, rate), frequency_scale=ratio)


def _spliced(samples: Samples, rate: float, factor: float, frames: int | None = None) -> Samples:
    """Change the tempo by fading between pieces, each shifted to where the waveforms agree."""
    made = blank(samples, round(len(samples) / factor) if frames is None else frames)
    source, target = columns(samples), columns(made)
    fade, reach = max(1, round(_FADE_S * rate)), round(_REACH_S * rate)
    # Shorter pieces at strong factors keep what is skipped or repeated at each joint short.
    hop = max(fade, round(_HOP_S * rate / max(1, 4 * abs(factor - 1))))
    rising = ((np.arange(fade, dtype=np.float32) + 0.5) / fade)[:, None]
    fading = None
    for start in range(0, len(made), hop):
        # The middle of a piece is where the time map says, give or take the shift.
        middle = (hop + fade) / 2
        place = round((start + middle) * factor - middle)
        length = min(hop, len(made) - start)
        # The first and last pieces stay within the sound, so that neither end falls silent.
        place = max(0, min(place, len(source) - length - reach)) if start else 0
        first = max(0, place - reach)
        near = excerpt(source, first, place + reach + hop + fade)
        shift = 0
        if fading is not None:
            searched = mix_down(near[: place - first + reach + fade])
            shift = _best_shift(searched, mix_down(fading), place - first)
        target[start : start + length] = near[shift : shift + length]
        if fading is not None:
            joint = target[start : start + fade]
            joint += (fading[: len(joint)] - joint) * (1 - rising[: len(joint)])
        fading = near[shift + hop : shift + hop + fade]
    return made


def _best_shift(searched: Samples, wanted: Samples, unshifted: int) -> int:
    """Return where in `searched` the sound differs least from `wanted`."""
    if not wanted.any():
        # After silence any place fits; looking for more silence would dodge each onset.
        return unshifted
    if len(wanted) <= _LONGEST_DIRECT_FADE:
        likeness = np.correlate(searched, wanted)
    else:
        size = 1 << len(searched).bit_length()
        product = np.fft.rfft(searched, size) * np.fft.rfft(wanted, size).conj()
        likeness = np.fft.irfft(product)[: len(searched) - len(wanted) + 1]
    running = np.square(searched).cumsum(dtype=np.float64)
    energy = running[len(wanted) - 1 :].copy()
    energy[1:] -= running[: -len(wanted)]
    return int((energy - 2 * likeness).argmin())

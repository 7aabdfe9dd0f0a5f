"""A detection with its context, as a picture and as sound."""

import io
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from earbench.audio import Audio, mix_down
from earbench.report.html.spectrogram import (
    even_gain,
    is_ultrasonic,
    spectrogram_image,
    spectrogram_levels,
    top_frequency,
)
from earbench.runner.excerpts import read_excerpt

_PIXELS = 1100, 360
_PLAYBACK_RATE = 48_000
_LONGEST_S, _LEAST_CONTEXT_S, _LEAST_ULTRASONIC_CONTEXT_S = 30, 1, 0.1


class Clip(NamedTuple):
    """Mono sound, where in its recording it starts, and the highest frequency to draw."""

    audio: Audio
    start: float
    top_hz: float
    is_ultrasonic: bool

    def picture(self) -> bytes:
        """Return its spectrogram as a JPEG file."""
        return spectrogram_image(
            spectrogram_levels(self.audio, self.top_hz, _PIXELS), None, _PIXELS
        )

    def sound(self, slowdown: float) -> bytes:
        """Return it as a WAV file, at an even volume. Slower is also lower, as on tape."""
        samples = self.audio.samples - self.audio.samples.mean()
        samples = soxr.resample(samples, self.audio.sample_rate / slowdown, _PLAYBACK_RATE, "MQ")
        samples *= even_gain(float(np.abs(samples).max(initial=0)))
        content = io.BytesIO()
        soundfile.write(content, samples, _PLAYBACK_RATE, format="WAV", subtype="PCM_16")
        return content.getvalue()


def cut_clip(path: Path, start: float, end: float, high_hz: float, zoom: int) -> Clip:
    """Cut a detection out. Each step of `zoom` halves its context."""
    if math.isnan(start):
        start, end = 0, _LONGEST_S
    end = min(start if math.isnan(end) else end, start + _LONGEST_S)
    is_brief_and_high = high_hz > 18_000 and end - start < _LEAST_CONTEXT_S
    least = _LEAST_ULTRASONIC_CONTEXT_S if is_brief_and_high else _LEAST_CONTEXT_S
    context = min(max(least, (end - start) / 3) / 2**zoom, _LONGEST_S)
    first = max(0, start - context)
    audio = read_excerpt(path, first, end + context)
    samples = np.nan_to_num(mix_down(audio.samples), posinf=0, neginf=0)
    rate = audio.sample_rate
    top = top_frequency(rate, high_hz, least_share=1 / 8) if zoom >= 0 else rate / 2
    return Clip(Audio(samples, rate), first, top, is_ultrasonic(rate, high_hz))

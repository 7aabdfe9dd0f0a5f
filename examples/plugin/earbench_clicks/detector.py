"""A tool: `builtin: clicks`."""

from pathlib import Path

import numpy as np

from earbench.audio import read_audio

_LENGTH_S = 0.01


def detect(path: Path, *, crest_db: float = 20.0) -> list[tuple[float, float, str]]:
    """Find where the sound peaks this far above the level of the whole recording."""
    audio = read_audio(path)
    limit = audio.samples.std() * 10 ** (crest_db / 20)
    times = np.flatnonzero(abs(audio.samples) > limit) / audio.sample_rate
    starts = times[np.diff(times, prepend=-np.inf) > _LENGTH_S]
    return [(start, start + _LENGTH_S, "click") for start in starts.tolist()]

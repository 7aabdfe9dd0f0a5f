"""A condition: `hum:level_db=-20,hertz=60`."""

import numpy as np

from earbench.audio import Audio
from earbench.conditions import Parameter

parameters = [
    Parameter("level_db", default=-30, low=-120, high=0),
    Parameter("hertz", default=50, low=1, high=1000),
]


def apply(audio: Audio, rng: np.random.Generator, *, level_db: float, hertz: float) -> Audio:
    """Mains hum, in every channel."""
    cycles = hertz * np.arange(len(audio.samples)) / audio.sample_rate + rng.random()
    hum = (10 ** (level_db / 20) * np.sin(2 * np.pi * cycles)).astype(np.float32)
    return Audio((audio.samples.T + hum).T, audio.sample_rate)

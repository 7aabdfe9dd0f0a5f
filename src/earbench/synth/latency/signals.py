"""The test signals. Their random draws are nas-eval's, so a seed gives the same trials in both."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from earbench.audio import Samples
from earbench.core.events import Floats

# The least silence before a burst. A trial's length is a multiple of it too.
LEAD = 2048
SOURCES = ("white_noise", "sinusoidal", "harmonic")

_ROW = 128
# Above so many multiplications BLAS starts threads, which spin and disturb the model's timing.
_UNTHREADED_PRODUCT = 1 << 18


class Draws:
    """Numbers from MT19937, made of its 32-bit words as PyTorch makes them."""

    def __init__(self, seed: int) -> None:
        self._state = np.random.RandomState(seed % (1 << 32))

    def uniform(self, count: int) -> Samples:
        """Draw from [0, 1)."""
        words = self._state.randint(1 << 32, size=count, dtype=np.uint32)
        return (words & 0xFFFFFF).astype(np.float32) * np.float32(2.0**-24)

    def integer(self, low: int, high: int) -> int:
        """Draw from [low, high)."""
        return low + int(self._state.randint(1 << 32, dtype=np.uint32)) % (high - low)


# Makes one trial's burst, and the facts about it to log.
BurstMaker = Callable[[Draws], tuple[Samples, dict[str, float] | None]]


@dataclass(frozen=True)
class Burst:
    """One kind of burst."""

    source: str
    length: int
    decibel: float
    decay: bool

    @property
    def name(self) -> str:
        """What results call it."""
        source = "harmonic_sinusoidal" if self.source == "harmonic" else self.source
        return f"{source}_{self.length}_{self.decibel}dB{'_decay' if self.decay else ''}"

    def draw(
        self, draws: Draws, sample_rate: int, *, legacy: bool = False
    ) -> tuple[Samples, dict[str, float] | None]:
        """Draw a burst, and the facts about it."""
        facts = None
        if self.source == "white_noise":
            wave = 2 * draws.uniform(self.length) - 1
        else:
            partials = _cluster(draws) if self.source == "sinusoidal" else _note(draws, legacy)
            hertz, phases, levels, facts = partials
            # nas-eval lets the partials above half the rate fold back.
            kept = hertz < (np.inf if legacy else sample_rate / 2)
            wave = _sum_of_sines(hertz[kept] / sample_rate, phases[kept], levels[kept], self.length)
            wave /= max(np.abs(wave).max(), np.finfo(np.float32).tiny)
        wave *= np.float32(10 ** (self.decibel / 20))
        return wave * _decay(self.length) if self.decay else wave, facts


def place(burst: Samples, draws: Draws, sample_rate: int) -> tuple[Samples, int]:
    """Put a burst at a random start, with a second or more of silence after it."""
    start = draws.integer(LEAD, sample_rate)
    signal = np.zeros(math.ceil((start + len(burst) + sample_rate) / LEAD) * LEAD, np.float32)
    signal[start : start + len(burst)] = burst
    return signal, start


def _cluster(draws: Draws) -> tuple[Floats, Floats, Floats, dict[str, float]]:
    """Equal sines, a quarter-tone apart."""
    low, high = draws.integer(20, 400), draws.integer(5000, 15000)
    steps = math.ceil(24 * math.log2(high / low) - 1e-9)
    hertz = low * 2 ** (np.arange(steps + 1) / 24)
    return (
        hertz,
        draws.uniform(len(hertz)).astype(float),
        np.ones_like(hertz),
        {"bandwidth": high - low},
    )


def _note(draws: Draws, legacy: bool) -> tuple[Floats, Floats, Floats, dict[str, float]]:
    """A fundamental, and harmonics up to 60 dB below it."""
    share = float(draws.uniform(1)[0])
    pitch, count = 24 + 72 * share, draws.integer(1, 50)
    phases, shares = draws.uniform(2 * count).astype(float).reshape(count, 2).T
    levels = 10 ** (3 * (shares - 1))
    levels[0] = 1
    fundamental = 440 * 2 ** (((share if legacy else pitch) - 69) / 12)
    hertz = fundamental * np.arange(1.0, count + 1)
    return hertz, phases, levels, {"pitch": pitch, "harmonics": count}


def _sum_of_sines(cycles: Floats, phases: Floats, levels: Floats, length: int) -> Samples:
    """Add sines of so many `cycles` per sample, with `phases` in turns.

    As sin(a + b) = sin a cos b + cos a sin b, the wave in rows is a matrix product, which takes a
    sine for each row and column instead of one for each sample.
    """
    stacked = max(1, _UNTHREADED_PRODUCT // (_ROW * 2 * max(len(cycles), 1)))
    stacks = math.ceil(length / _ROW / stacked)
    rows = _angles(np.outer(np.arange(stacks * stacked) * _ROW, cycles) + phases)
    columns = _angles(np.outer(cycles, np.arange(_ROW)))
    left = np.hstack([np.sin(rows), np.cos(rows)]).reshape(stacks, stacked, -1)
    right = np.vstack([np.cos(columns), np.sin(columns)])
    right *= np.tile(levels, 2).astype(np.float32)[:, None]
    wave: Samples = (left @ right).ravel()[:length]
    return wave


def _angles(turns: Floats) -> Samples:
    """Drop the whole turns first, so that single precision is enough."""
    angles: Samples = (turns - np.rint(turns)).astype(np.float32) * np.float32(2 * np.pi)
    return angles


@lru_cache(maxsize=4)
def _decay(length: int) -> Samples:
    return np.logspace(0, -3, length, dtype=np.float32)

"""The test signals. Their random draws are nas-eval's, so a seed gives the same trials in both."""

import math
import numbers
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np

from earbench.audio import Samples
from earbench.core.events import Floats
from earbench.errors import EarbenchError, suggest

# The least silence before a burst. A trial's length is a multiple of it too.
LEAD = 2048
SOURCES = ("white_noise", "sinusoidal", "harmonic")
_LONGEST_BURST = 1 << 22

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
class TestConfig:
    """One kind of burst."""

    __test__ = False

    source: str
    length: int
    decibel: float
    decay: bool

    @property
    def name(self) -> str:
        """What results call it."""
        source = "harmonic_sinusoidal" if self.source == "harmonic" else self.source
        return f"{source}_{self.length}_{self.decibel}dB{'_decay' if self.decay else ''}"

    def burst(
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


class TestSuiteConfig:
    """Which bursts to test with: every combination of source, length, level and decay."""

    __test__ = False

    def __init__(
        self,
        sources: Iterable[str] | None = None,
        lengths: Iterable[int] | None = None,
        decibels: Iterable[float] | None = None,
        decays: Iterable[bool] | None = None,
    ) -> None:
        self.sources = _listed(sources, SOURCES)
        self.lengths = _listed(lengths, (4096, 44100))
        self.decibels = _listed(decibels, (0, -6))
        self.decays = _listed(decays, (True,))
        self._check()

    def __iter__(self) -> Iterator[TestConfig]:
        self._check()
        for source, length, level, decay in product(
            self.sources, self.lengths, self.decibels, self.decays
        ):
            yield TestConfig(source, int(length), level, bool(decay))

    def __len__(self) -> int:
        return math.prod(map(len, (self.sources, self.lengths, self.decibels, self.decays)))

    def _check(self) -> None:
        if not len(self):
            raise EarbenchError("The test suite is empty. Give each of its lists a value, or None.")
        for source in self.sources:
            if source not in SOURCES:
                raise EarbenchError(f"{source!r} is not a source. {suggest(str(source), SOURCES)}")
        for length in self.lengths:
            if not isinstance(length, numbers.Integral) or not 2 <= int(length) <= _LONGEST_BURST:
                raise EarbenchError(
                    f"A burst's length is a whole number of samples from 2 to {_LONGEST_BURST:,}, "
                    f"not {length!r}."
                )
        for level in self.decibels:
            if not isinstance(level, numbers.Real) or not -160 <= float(level) <= 40:
                raise EarbenchError(f"A burst's level is from -160 to 40 decibels, not {level!r}.")
        for decay in self.decays:
            if decay not in (True, False):
                raise EarbenchError(f"A decay is True or False, not {decay!r}.")


def place(burst: Samples, draws: Draws, sample_rate: int) -> tuple[Samples, int]:
    """Put a burst at a random start, with a second or more of silence after it."""
    start = draws.integer(LEAD, sample_rate)
    signal = np.zeros(math.ceil((start + len(burst) + sample_rate) / LEAD) * LEAD, np.float32)
    signal[start : start + len(burst)] = burst
    return signal, start


def _listed(values: Any, default: Iterable[Any]) -> list[Any]:
    if values is None:
        return list(default)
    return [values] if np.isscalar(values) else list(values)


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

"""The two resamplers that nas-eval's numbers depend on, for streams.

Another resampler moves the figures (one MMD by 2%), so torchaudio's and resampy's are reproduced.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from earbench.audio import Samples
from earbench.core.events import Floats
from earbench.synth.frames import frames

_OUTPUTS_PER_TILE = 160
_MOST_KEPT_WEIGHTS = 1 << 23
_BATCH_SAMPLES = 1 << 18


@dataclass(frozen=True)
class Kernel:
    """A low-pass filter that reaches `crossings` periods of the lower rate each way.

    `weigh` takes how many input samples before an output each input lies, and new rate / old.
    """

    crossings: float
    weigh: Callable[[Floats, float], Floats]
    rounds_up: bool
    # The precision in which the original places its outputs, which shows near the noise floor.
    clock: type[np.float32 | np.float64]


def _hann_sinc(distance: Floats, ratio: float) -> Floats:
    cutoff = 0.99 * min(1.0, ratio)
    phase = np.clip(cutoff * distance, -512, 512)
    return np.asarray(cutoff * np.sinc(phase) * np.cos(np.pi * phase / 1024) ** 2)


def _kaiser_sinc(distance: Floats, ratio: float) -> Floats:
    scale, rolloff, beta = min(1.0, ratio), 0.9173473712608761, 12.9846
    # resampy walks its table of 8192 entries per crossing in whole steps, a little too short.
    steps = np.where(distance >= 0, np.floor(distance), np.ceil(-distance) - 1)
    phase = scale * (np.abs(distance) - steps) + steps * int(scale * 8192) / 8192
    taper = np.i0(beta * np.sqrt(np.maximum(1 - (phase / 50) ** 2, 0))) / np.i0(beta)
    return np.where(phase < 50, scale * rolloff * np.sinc(rolloff * phase) * taper, 0)


_HANN_SINC = Kernel(512 / 0.99, _hann_sinc, rounds_up=True, clock=np.float32)
KAISER_BEST = Kernel(51, _kaiser_sinc, rounds_up=False, clock=np.float64)


def resampled_length(length: int, old: int, new: int, kernel: Kernel = _HANN_SINC) -> int:
    """Return how many samples `resample` makes of `length`."""
    return -(-length * new // old) if kernel.rounds_up else length * new // old


def resample(
    blocks: Iterable[Samples], old: int, new: int, kernel: Kernel = _HANN_SINC
) -> Iterator[Samples]:
    """Change the rate of a stream."""
    if old == new:
        yield from blocks
        return
    period = _period(old, new, kernel)
    read = written = 0

    def counted() -> Iterator[Samples]:
        nonlocal read
        yield np.zeros(period.reach, np.float32)
        for block in blocks:
            read += len(block)
            yield block
        yield np.zeros(period.reach + period.inputs, np.float32)

    batch = max(64, _BATCH_SAMPLES // max(period.inputs, period.outputs))
    for rows in frames(counted(), period.inputs + 2 * period.reach, period.inputs, batch):
        dense = np.ascontiguousarray(rows)
        parts = [dense[:, first : first + len(tile)] @ tile for first, tile in period.tiles()]
        made = np.concatenate(parts, axis=1).ravel()
        made = made[: resampled_length(read, old, new, kernel) - written]
        written += len(made)
        yield made


class _Period:
    """The weights that turn `inputs` samples into `outputs`, after which they repeat."""

    def __init__(self, old: int, new: int, kernel: Kernel) -> None:
        common = math.gcd(old, new)
        repeats = max(1, _OUTPUTS_PER_TILE * common // new)
        self.inputs, self.outputs = old // common * repeats, new // common * repeats
        self.reach = math.ceil(kernel.crossings * max(1, old / new)) + 1
        self._kernel = kernel
        self._ratio = old // common, new // common
        # Rates with no large common factor have too many weights to keep.
        is_small = self.outputs * 2 * self.reach <= _MOST_KEPT_WEIGHTS
        self._kept = list(self._weigh()) if is_small else None

    def tiles(self) -> Iterable[tuple[int, Samples]]:
        """Give, for each run of outputs, its first input and its weights."""
        return self._kept or self._weigh()

    def _weigh(self) -> Iterator[tuple[int, Samples]]:
        for first in range(0, self.outputs, _OUTPUTS_PER_TILE):
            outputs = np.arange(first, min(first + _OUTPUTS_PER_TILE, self.outputs))
            turns, phases = np.divmod(outputs, self._ratio[1])
            shares = (phases / self._ratio[1]).astype(self._kernel.clock)
            times = (turns + shares) * self._ratio[0] + self.reach
            inputs = np.arange(int(times[0]) - self.reach, int(times[-1]) + self.reach + 1)
            weights = self._kernel.weigh(times - inputs[:, None], self.outputs / self.inputs)
            yield int(inputs[0]), weights.astype(np.float32)


_period = lru_cache(maxsize=4)(_Period)

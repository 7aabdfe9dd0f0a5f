"""Resampling to the fingerprinter's rate of 8 kHz.

Peaks survive a little aliasing, so common rates go through a short filter that is faster than a
high-quality resampler. The filter's weights repeat in a cycle, which is computed in groups of
output samples, each by one matrix product.
"""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import as_strided

from earbench.audio import AudioStream, Resampler, Samples
from earbench.fingerprint.analysis.peaks import SAMPLE_RATE

# A Kaiser-windowed sinc: flat to 3.5 kHz, and 50 dB down from 4.5 kHz. It reaches this many
# output samples each way.
_REACH = 12
_KAISER_BETA = 4.55
# The samples in a group, and the cycles in one product: too few for BLAS to start threads.
_GROUP = 16
_CYCLES_AT_ONCE = 32
_HIGHEST_RATE = 192_000


class Downsampler:
    """A short low-pass filter as matrix products, for rates in a simple ratio to `SAMPLE_RATE`."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._weights, self._cycle, self._stride, lead = _design(rate)
        self._waiting = np.zeros(lead, np.float32)
        self._samples_in = self._samples_out = 0

    def convert(self, block: Samples) -> Samples:
        """Return as much of the new sound as is known after this block."""
        self._samples_in += len(block)
        return self._filter(block)

    def flush(self) -> Samples:
        """Return the rest, once the sound has ended."""
        missing = round(self._samples_in * SAMPLE_RATE / self._rate) - self._samples_out
        return self._filter(np.zeros(3 * self._cycle, np.float32))[:missing]

    def stream(self, blocks: Iterable[Samples]) -> Iterator[Samples]:
        """Convert a whole sound."""
        yield from map(self.convert, blocks)
        yield self.flush()

    def _filter(self, block: Samples) -> Samples:
        groups, taps, _ = self._weights.shape
        cycle, stride, known = self._cycle, self._stride, len(self._waiting) + len(block)
        cycles = max(0, (known - (groups - 1) * stride - taps) // cycle + 1)
        batches = -(-cycles // _CYCLES_AT_ONCE)
        padding = np.zeros((batches * _CYCLES_AT_ONCE - cycles) * cycle, np.float32)
        samples = np.concatenate([self._waiting, block, padding], dtype=np.float32)
        spans = as_strided(
            samples,
            (batches, groups, _CYCLES_AT_ONCE, taps),
            (4 * cycle * _CYCLES_AT_ONCE, 4 * stride, 4 * cycle, 4),
        )
        made = np.empty((batches, _CYCLES_AT_ONCE, groups, _GROUP), np.float32)
        np.matmul(spans, self._weights, out=made.swapaxes(1, 2))
        self._waiting = samples[cycles * cycle : known].copy()
        self._samples_out += cycles * groups * _GROUP
        return made.ravel()[: cycles * groups * _GROUP]


def resampler_from(rate: int) -> Downsampler | Resampler:
    """Return the quickest way from mono sound at a rate to `SAMPLE_RATE`."""
    is_common = SAMPLE_RATE < rate <= _HIGHEST_RATE and rate % 25 == 0
    return Downsampler(int(rate)) if is_common else Resampler(rate, SAMPLE_RATE)


def downsampled(stream: AudioStream) -> Iterator[Samples]:
    """Yield a recording as mono sound at `SAMPLE_RATE`."""
    return resampler_from(stream.sample_rate).stream(stream.blocks())


@lru_cache(maxsize=8)
def _design(rate: int) -> tuple[Samples, int, int, int]:
    """Return the weights of each group in a cycle, after which they repeat.

    Also return the input samples in a cycle, between groups, and before the first output sample.
    """
    ratio = rate / SAMPLE_RATE
    stride, lead = int(_GROUP * ratio), int(_REACH * ratio)
    groups = math.lcm(SAMPLE_RATE // math.gcd(rate, SAMPLE_RATE), _GROUP) // _GROUP
    # BLAS takes no rows that overlap, so a cycle must be longer than what a group reads.
    groups *= math.ceil(3 / groups)
    centres = lead + ratio * np.arange(groups * _GROUP).reshape(groups, 1, _GROUP)
    centres -= stride * np.arange(groups)[:, None, None]
    taps = np.arange(math.ceil(centres.max() + _REACH * ratio))
    distance = (taps[:, None] - centres) / ratio
    kaiser = np.kaiser(257, _KAISER_BETA)
    window = np.interp(distance, np.linspace(-_REACH, _REACH, 257), kaiser, 0, 0)
    weights = np.sinc(distance) * window
    weights /= weights.sum(axis=1, keepdims=True)
    return weights.astype(np.float32), groups * _GROUP * rate // SAMPLE_RATE, stride, lead

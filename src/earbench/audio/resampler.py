"""Resampling sound that arrives in blocks, with soxr."""

from collections.abc import Iterable, Iterator

import numpy as np

from earbench.audio.source import BLOCK_SAMPLES, Samples
from earbench.errors import AudioError


class Resampler:
    """Resamples blocks shaped (frames,), or (frames, channels) if channels are given."""

    def __init__(self, from_rate: int, to_rate: int, channels: int | None = None) -> None:
        if not (from_rate > 0 and to_rate > 0):
            raise AudioError(f"A sample rate must be above zero, not {min(from_rate, to_rate)}.")
        self._nothing = np.empty((0, channels) if channels else (0,), np.float32)
        self._soxr = None
        self._most_frames = max(1, 8 * BLOCK_SAMPLES * from_rate // to_rate)
        if from_rate != to_rate:
            import soxr

            self._soxr = soxr.ResampleStream(from_rate, to_rate, channels or 1)

    def convert(self, block: Samples) -> Samples:
        """Return as much of the new sound as is known after this block."""
        return self._soxr.resample_chunk(block) if self._soxr else block

    def flush(self) -> Samples:
        """Return the rest, once the sound has ended."""
        return self._soxr.resample_chunk(self._nothing, last=True) if self._soxr else self._nothing

    def stream(self, blocks: Iterable[Samples]) -> Iterator[Samples]:
        """Convert a whole sound, in blocks that stay small however much the rate rises."""
        for block in blocks:
            for first in range(0, len(block), self._most_frames):
                yield self.convert(block[first : first + self._most_frames])
        if self._soxr:
            yield self.flush()

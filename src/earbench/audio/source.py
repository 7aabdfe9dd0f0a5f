"""The interface between the decoder and its two back ends, libsndfile and FFmpeg."""

from collections.abc import Iterator, Sequence
from enum import Enum
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]

# Samples over all channels, so that a block is small however many channels there are.
BLOCK_SAMPLES = 1 << 17
# Some programs store 32-bit integers as floats. Far beyond those, sums and squares overflow.
LOUDEST = 1e10


class Depth(Enum):
    """How finely samples are stored. Lossy sound, and any with fewer bits, counts as 16 bits."""

    INT_16 = "16-bit"
    INT_24 = "24-bit"
    INT_32 = "32-bit"
    FLOAT = "float"


class UndecodableError(Exception):
    """A library refuses a file, or fails within it."""


def require_finite(samples: Samples) -> None:
    """Refuse NaN, infinity and absurd levels, which only formats that store floats can hold."""
    if not np.abs(samples).max(initial=0) <= LOUDEST:
        raise UndecodableError(
            f"some samples are NaN or infinite, or over {LOUDEST:g} times full scale"
        )


def from_16_bit(integers: NDArray[np.int16]) -> Samples:
    """Return 16-bit samples as floats."""
    samples = integers.astype(np.float32)
    samples *= np.float32(1 / 32768)
    return samples


class Source(Protocol):
    """An open recording."""

    sample_rate: int
    channels: int
    depth: Depth
    # The length, if it is certain without decoding.
    frames: int | None
    # Something wrong with a file that can still be read.
    flaw: str | None

    def blocks(self, skip_frames: int) -> Iterator[Samples | Sequence[Samples]]:
        """Yield blocks from `skip_frames` on: shaped (frames, channels), or a list of channels."""
        ...

    def close(self) -> None:
        """Release the file."""
        ...

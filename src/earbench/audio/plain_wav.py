"""Short cuts for the commonest file: a whole WAV of 16-bit samples.

Loading libsndfile takes a tenth of a short command, and it reads such a file no better.
"""

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earbench.audio.source import BLOCK_SAMPLES, Depth, Samples, UndecodableError, from_16_bit

_FORMAT = struct.Struct("<4s4x14sHI4xHH")
_CHUNK = struct.Struct("<4sI")
_LONGEST_HEADER_BYTES = 512


class Shape(NamedTuple):
    """A file's rate, how many channels and frames it holds, and the byte at which they start."""

    sample_rate: int
    channels: int
    frames: int
    start: int


def plain_shape(path: str | os.PathLike[str]) -> Shape | None:
    """Read the usual header, if a file has it and it agrees with the file's size."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            header = os.pread(descriptor, _LONGEST_HEADER_BYTES, 0)
            size = os.fstat(descriptor).st_size
        finally:
            os.close(descriptor)
        riff, form, channels, rate, frame_bytes, bits = _FORMAT.unpack_from(header)
        name, length = _CHUNK.unpack_from(header, _FORMAT.size)
        start = _FORMAT.size + _CHUNK.size
        if name == b"LIST":
            # FFmpeg puts its tags before the sound.
            start += length + _CHUNK.size
            name, length = _CHUNK.unpack_from(header, start - _CHUNK.size)
    except (OSError, struct.error):
        return None
    is_plain = (riff, form, name, bits) == (b"RIFF", b"WAVEfmt \x10\0\0\0\x01\0", b"data", 16)
    is_valid = 0 < channels <= 8 and frame_bytes == 2 * channels and 0 < rate < 1 << 24
    if is_plain and is_valid and length == size - start >= frame_bytes:
        return Shape(rate, channels, length // frame_bytes, start)
    return None


class PlainWavSource:
    """A file for which `plain_shape` has returned a shape."""

    depth = Depth.INT_16
    flaw: str | None = None

    def __init__(self, path: Path, shape: Shape) -> None:
        self._file = path.open("rb")
        self._shape = shape
        self.sample_rate, self.channels = shape.sample_rate, shape.channels
        self.frames: int | None = shape.frames

    def blocks(self, skip_frames: int) -> Iterator[Samples]:
        """Yield blocks shaped (frames, channels), from `skip_frames` on."""
        step, frames = BLOCK_SAMPLES // self.channels, self._shape.frames
        self._file.seek(self._shape.start + 2 * self.channels * min(skip_frames, frames))
        for first in range(skip_frames, frames, step):
            integers = np.empty((min(step, frames - first), self.channels), "<i2")
            try:
                size = self._file.readinto(integers.data)
            except OSError as error:
                raise UndecodableError(error.strerror) from error
            if size < integers.nbytes:
                raise UndecodableError("it was cut short while it was being read")
            yield from_16_bit(integers)

    def close(self) -> None:
        """Release the file."""
        self._file.close()

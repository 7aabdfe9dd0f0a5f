"""Decoding by libsndfile: the quick way for WAV, AIFF and FLAC."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

from earbench.audio.convert import mix_down
from earbench.audio.source import BLOCK_SAMPLES, Samples, UndecodableError, require_finite

_SHORT_DATA = re.compile(r"^ *(?:data|SSND) *: *(\d+) \(should be (\d+)\)", re.MULTILINE)
# A recorder that streams cannot know the length, and writes one near the largest instead.
_UNKNOWN_LENGTH_BYTES = 0x7FFF0000
_LARGEST_HEADER_BYTES = 1 << 13
# Vorbis has its own order of surround channels. FFmpeg gives WAV's, and so must this.
_VORBIS_ORDERS = {
    3: [0, 2, 1],
    5: [0, 2, 1, 3, 4],
    6: [0, 2, 1, 5, 3, 4],
    7: [0, 2, 1, 6, 5, 3, 4],
    8: [0, 2, 1, 7, 5, 6, 3, 4],
}


class _SequentialFile(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        # Otherwise soundfile seeks after each read, which restarts a compressed stream.
        return False


class SndfileSource:
    """A recording that libsndfile has opened."""

    def __init__(self, path: Path) -> None:
        try:
            # A descriptor keeps the suffix from deciding the format.
            self._file = _SequentialFile(os.open(path, os.O_RDONLY), closefd=True)
        except soundfile.LibsndfileError as error:
            raise UndecodableError(error.error_string) from error
        if not self._file.frames and path.stat().st_size > _LARGEST_HEADER_BYTES:
            # A recorder that lost power never wrote the length. FFmpeg reads on regardless.
            self.close()
            raise UndecodableError("its header says that it is empty")
        self.sample_rate: int = self._file.samplerate
        self.channels: int = self._file.channels
        is_plain = self._file.subtype.startswith("PCM") and self._file.format != "FLAC"
        self.frames: int | None = self._file.frames if is_plain else None
        self.flaw: str | None = None
        short = _SHORT_DATA.search(self._file.extra_info)
        if short and int(short[2]) + 1 < int(short[1]) < _UNKNOWN_LENGTH_BYTES:
            self.flaw = f"is cut short: it holds {short[2]} of the {short[1]} bytes that it states"

    def blocks(self, skip_frames: int, mono: bool) -> Iterator[Samples]:
        """Yield blocks shaped (frames, channels), or (frames,) if mono, from `skip_frames` on."""
        if skip_frames and skip_frames >= self._file.frames:
            return
        may_hold_nan = self._file.subtype in ("FLOAT", "DOUBLE")
        step = max(1, BLOCK_SAMPLES // self.channels)
        position = skip_frames
        try:
            if skip_frames:
                self._file.seek(skip_frames)
            while len(block := self._read(step)):
                if may_hold_nan:
                    require_finite(block)
                position += len(block)
                yield mix_down(block) if mono else block
        except soundfile.LibsndfileError as error:
            raise UndecodableError(error.error_string) from error
        # A FLAC stream of unknown length states the largest count that there is.
        if self._file.format == "FLAC" and position < self._file.frames < 1 << 62:
            raise UndecodableError(f"it ends after {position} of {self._file.frames} samples")

    def close(self) -> None:
        """Release the file."""
        self._file.close()

    def _read(self, frames: int) -> Samples:
        if self._file.subtype == "PCM_16":
            # NumPy converts several times faster than libsndfile.
            block: Samples = self._file.read(frames, "int16", always_2d=True).astype(np.float32)
            block *= np.float32(1 / 32768)
        else:
            block = self._file.read(frames, "float32", always_2d=True)
            if self._file.subtype == "VORBIS" and self.channels in _VORBIS_ORDERS:
                block = block.take(_VORBIS_ORDERS[self.channels], axis=1)
        return block

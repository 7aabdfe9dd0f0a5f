"""Decoding by libsndfile: the quick way for WAV, AIFF and FLAC."""

import os
from collections.abc import Iterator
from pathlib import Path

import soundfile

from earbench.audio.framing import Framing, check_framing, is_chained_ogg
from earbench.audio.headers import Correction
from earbench.audio.source import (
    BLOCK_SAMPLES,
    Depth,
    Samples,
    UndecodableError,
    from_16_bit,
    require_finite,
)

_LARGEST_HEADER_BYTES = 1 << 13
_DEPTHS = {
    **dict.fromkeys(("PCM_24", "ALAC_20", "ALAC_24", "DWVW_24"), Depth.INT_24),
    **dict.fromkeys(("PCM_32", "ALAC_32"), Depth.INT_32),
    **dict.fromkeys(("FLOAT", "DOUBLE"), Depth.FLOAT),
}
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

    def __init__(self, path: Path, correction: Correction | None = None) -> None:
        self._path = path
        self._view = correction.open(path) if correction else None
        try:
            # A descriptor keeps the suffix from deciding the format.
            self._file = _SequentialFile(self._view or os.open(path, os.O_RDONLY), closefd=True)
        except soundfile.LibsndfileError as error:
            if self._view:
                self._view.close()
            raise UndecodableError(error.error_string) from error
        if not self._file.frames and path.stat().st_size > _LARGEST_HEADER_BYTES:
            # FFmpeg reads on regardless.
            self.close()
            raise UndecodableError("its header says that it is empty")
        self.sample_rate: int = self._file.samplerate
        self.channels: int = self._file.channels
        self.depth = _DEPTHS.get(self._file.subtype, Depth.INT_16)
        # For a lossy file, this is only an estimate.
        self.stated_frames: int = self._file.frames
        is_plain = self._file.subtype.startswith("PCM") and self._file.format != "FLAC"
        self.frames: int | None = self._file.frames if is_plain else None
        self.flaw = correction.flaw if correction else None

    def require_whole(self) -> None:
        """Refuse an Ogg file of which libsndfile would silently read only a part."""
        if self._file.format != "OGG":
            return
        if check_framing(self._path, "ogg") is Framing.DAMAGED:
            raise UndecodableError("it is damaged")
        if is_chained_ogg(self._path):
            raise UndecodableError("only the first of its chained streams can be read")

    def blocks(self, skip_frames: int) -> Iterator[Samples]:
        """Yield blocks shaped (frames, channels), from `skip_frames` on."""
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
                yield block
        except soundfile.LibsndfileError as error:
            raise UndecodableError(error.error_string) from error
        # A FLAC stream of unknown length states the largest count that there is.
        must_be_whole = self._file.format == "FLAC" or self.frames is not None
        if must_be_whole and position < self._file.frames < 1 << 62:
            raise UndecodableError(f"it ends after {position} of {self._file.frames} samples")

    def close(self) -> None:
        """Release the file."""
        self._file.close()
        if self._view:
            self._view.close()

    def _read(self, frames: int) -> Samples:
        if self._file.subtype == "PCM_16":
            # NumPy converts several times faster than libsndfile.
            block = from_16_bit(self._file.read(frames, "int16", always_2d=True))
        else:
            block = self._file.read(frames, "float32", always_2d=True)
            if self._file.subtype == "VORBIS" and self.channels in _VORBIS_ORDERS:
                block = block.take(_VORBIS_ORDERS[self.channels], axis=1)
        return block

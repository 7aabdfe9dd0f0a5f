"""Mono samples without a header, little-endian: from a stream, or in a `.raw` file.

Nothing in them says what kind they are, and any bytes are valid as 16-bit integers. So the first
sound is examined for the marks that samples of another kind leave.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from earbench.audio.headers import MAGIC_NUMBERS
from earbench.audio.source import (
    BLOCK_SAMPLES,
    LOUDEST,
    Depth,
    Samples,
    UndecodableError,
    from_16_bit,
)

RAW_SUFFIX = ".raw"
# That of Olaf's `.raw` files.
RAW_SAMPLE_RATE = 16000

_HEADERS = (*MAGIC_NUMBERS, b"fLaC", b"OggS", b"ID3\3", b"ID3\4", b"\x1a\x45\xdf\xa3")
_EXAMINED_BYTES, _FEWEST_EXAMINED_BYTES = 1 << 14, 1 << 9
_FAINTEST = 1e-12
# The mean step from one sample to the next is 0.67 in random bytes, and under 0.2 in loud music.
_ROUGHEST = 0.3


def has_header(opening: bytes) -> bool:
    """Say whether content begins as one of the usual audio files does."""
    return opening.startswith(_HEADERS) or opening[4:8] == b"ftyp"


class RawDecoder:
    """Turns bytes, cut anywhere, into samples. They are 16-bit integers, or else 32-bit floats.

    It raises `UndecodableError` if they are certainly of another kind, and calls `warn` if they
    probably are.
    """

    def __init__(self, bits: int = 32, warn: Callable[[str], None] | None = None) -> None:
        self._is_float = bits == 32
        self._warn = warn
        self._rest = b""
        self._first_sound = b""

    def decode(self, arrived: bytes) -> Samples:
        """Return the samples that are now complete."""
        # Integers are taken in twos, so that they can be examined as floats.
        content = self._rest + arrived
        size = len(content) - len(content) % 4
        content, self._rest = content[:size], content[size:]
        if self._is_float:
            samples = np.frombuffer(content, "<f4")
            if not (np.abs(samples) <= LOUDEST).all():
                raise UndecodableError("it holds numbers that are no float32 samples")
            return samples
        if len(self._first_sound) < _EXAMINED_BYTES:
            words = np.frombuffer(content, "<u4")
            self._first_sound += words[words != 0].tobytes()
            if len(self._first_sound) >= _EXAMINED_BYTES:
                self._examine()
        return _from_integers(content)

    def finish(self) -> None:
        """Examine a sound that was too short to be examined on the way."""
        if _FEWEST_EXAMINED_BYTES <= len(self._first_sound) < _EXAMINED_BYTES:
            self._examine()

    def _examine(self) -> None:
        sound = self._first_sound[:_EXAMINED_BYTES]
        # A square wave's integers pass for floats too, but do so from two bytes on as well.
        if _share_of_floats(sound) > 0.95 and _share_of_floats(sound[2:-2]) < 0.7:
            raise UndecodableError("it holds float32 samples, not 16-bit ones")
        samples = _from_integers(sound)
        # 16-bit sound in 32-bit integers leaves every other half empty.
        is_odd = np.abs(np.diff(samples)).mean() > _ROUGHEST or not samples[::2].any()
        if is_odd and self._warn:
            self._warn("it begins with harsh noise, as samples that are not 16-bit ones would")


class RawSource:
    """A `.raw` file as Olaf writes and reads them: mono float32 at 16 kHz."""

    sample_rate = RAW_SAMPLE_RATE
    channels = 1
    depth = Depth.FLOAT
    flaw: str | None = None
    # Only reading it shows whether it holds floats.
    frames: int | None = None

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb")

    def blocks(self, skip_frames: int) -> Iterator[Samples]:
        """Yield blocks shaped (frames, 1), from `skip_frames` on."""
        decoder = RawDecoder()
        try:
            self._file.seek(4 * skip_frames)
            while len(samples := decoder.decode(self._file.read(4 * BLOCK_SAMPLES))):
                yield samples[:, None]
        except OSError as error:
            raise UndecodableError(error.strerror) from error
        except UndecodableError as error:
            raise UndecodableError(
                f"{error}. A .raw file must be mono float32 at 16 kHz. Convert any other, as with "
                "`ffmpeg -f s16le -ar RATE -ac CHANNELS -i FILE.raw FILE.wav`"
            ) from error

    def close(self) -> None:
        """Release the file."""
        self._file.close()


def _from_integers(content: bytes) -> Samples:
    return from_16_bit(np.frombuffer(content, "<i2"))


def _share_of_floats(content: bytes) -> float:
    """Return the share of the content that, read as floats, has the size of a sample."""
    sizes = np.abs(np.frombuffer(content, "<f4"))
    return float(((sizes > _FAINTEST) & (sizes <= LOUDEST)).mean())

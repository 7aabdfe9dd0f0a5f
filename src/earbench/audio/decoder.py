"""Opening a recording by its content, and reading it as float32 blocks."""

import os
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np

from earbench.audio.framing import ogg_pages
from earbench.audio.headers import MAGIC_NUMBERS, Correction, find_correction
from earbench.audio.mixing import Mixer
from earbench.audio.plain_wav import PlainWavSource, plain_shape
from earbench.audio.raw import RAW_SUFFIX, RawSource, has_header
from earbench.audio.resampler import Resampler
from earbench.audio.source import Depth, Samples, Source, UndecodableError
from earbench.errors import AudioError

# Part of the key of whatever is cached about a recording. Raise it when a file's sound changes.
DECODER_VERSION = 2
# For finding recordings in a folder. Decoding itself goes by content.
_SUFFIXES = """
    .3gp .aac .ac3 .aif .aifc .aiff .amr .ape .au .avi .caf .flac .flv .m4a .m4b .m4v .mka .mkv .mov
    .mp2 .mp3 .mp4 .mpeg .mpg .oga .ogg .ogv .opus .rf64 .w64 .wav .wave .webm .wma .wmv .wv
"""
AUDIO_SUFFIXES = frozenset(_SUFFIXES.split())
# The first packet of an Ogg file follows a page header of this size.
_OGG_FIRST_PACKET = 28


@dataclass(frozen=True, eq=False)
class Audio:
    """Sound in memory: `samples` is shaped (frames,) if mono, else (frames, channels).

    The samples are always floats. `depth` is that of their source, which writing them keeps.
    """

    samples: Samples
    sample_rate: int
    depth: Depth = Depth.INT_16

    @property
    def duration(self) -> float:
        """The length in seconds."""
        return len(self.samples) / self.sample_rate


@dataclass(frozen=True)
class AudioInfo:
    """A recording's rate in hertz, its number of channels, and its `duration` in seconds.

    `flaw` says what is wrong with one that can still be read.
    """

    sample_rate: int
    channels: int
    duration: float
    flaw: str | None = None


class AudioStream:
    """An open recording, to be read once."""

    def __init__(self, path: Path, source: Source) -> None:
        self._path = path
        self._source = source
        self.sample_rate = source.sample_rate
        self.channels = source.channels
        self.depth = source.depth

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._source.close()

    def blocks(
        self, *, sample_rate: int | None = None, mono: bool = True, start: float = 0.0
    ) -> Iterator[Samples]:
        """Yield the sound from `start` seconds on.

        Mono is the mean of the channels, unless they would cancel (see `Mixer`).

        >>> with open_audio("references/220.wav") as stream:
        ...     sum(len(block) for block in stream.blocks(sample_rate=8000, start=1.0))
        16000
        """
        decoded = self._decoded(round(start * self.sample_rate))
        blocks = map(Mixer().mix, map(_channels, decoded)) if mono else map(_interleaved, decoded)
        channels = None if mono else self.channels
        resampler = Resampler(self.sample_rate, sample_rate or self.sample_rate, channels)
        yield from resampler.stream(blocks)

    def measure(self) -> AudioInfo:
        """Find the true length, decoding the whole of a file whose header cannot be trusted."""
        frames = self._source.frames or sum(len(_channels(block)[0]) for block in self._decoded(0))
        flaw = self._source.flaw and f"{self._path} {self._source.flaw}."
        return AudioInfo(self.sample_rate, self.channels, frames / self.sample_rate, flaw)

    def _decoded(self, skip_frames: int) -> Iterator[Samples | Sequence[Samples]]:
        is_empty = not skip_frames
        try:
            for block in self._source.blocks(skip_frames):
                is_empty = False
                yield block
        except UndecodableError as error:
            raise _undecodable(self._path, error) from error
        if is_empty:
            raise AudioError(f"{self._path}: the recording is empty (it holds no samples).")


def _channels(block: Samples | Sequence[Samples]) -> Sequence[Samples]:
    return list(block.T) if isinstance(block, np.ndarray) else block


def _interleaved(block: Samples | Sequence[Samples]) -> Samples:
    return block if isinstance(block, np.ndarray) else np.stack(block, axis=1)


def open_audio(path: str | os.PathLike[str], *, raw: bool = False) -> AudioStream:
    """Open a recording, or raise `AudioError` naming it.

    With `raw`, a `.raw` file without a header is read as mono float32 at 16 kHz.

    >>> with open_audio("references/220.wav") as stream:
    ...     stream.sample_rate, stream.channels
    (16000, 1)
    """
    path = Path(path)
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise AudioError(f"{path}: this is not a file.")
        if raw and _is_raw(path):
            return AudioStream(path, RawSource(path))
        if shape := plain_shape(path):
            return AudioStream(path, PlainWavSource(path, shape))
        with path.open("rb", buffering=0) as stream:
            magic = stream.read(4)
            is_uncompressed = magic in MAGIC_NUMBERS
            suits_sndfile = is_uncompressed or magic == b"fLaC" or _is_one_page_of_vorbis(stream)
            correction = find_correction(stream) if is_uncompressed else None
    except UndecodableError as error:
        raise _undecodable(path, error) from error
    except OSError as error:
        raise AudioError(f"{path}: cannot open the recording: {error.strerror}.") from error
    if not magic:
        raise AudioError(f"{path}: the recording is empty (0 bytes).")
    # Each library opens real files that the other refuses.
    first, second = (_sndfile, _ffmpeg) if suits_sndfile else (_ffmpeg, _sndfile)
    try:
        return AudioStream(path, first(path, correction))
    except UndecodableError as error:
        try:
            return AudioStream(path, second(path, correction))
        except UndecodableError:
            raise _undecodable(path, error) from error


def measure_audio(path: str | os.PathLike[str]) -> AudioInfo:
    """Check that a recording can be decoded, and return its rate, channels and length.

    >>> measure_audio("references/220.wav")
    AudioInfo(sample_rate=16000, channels=1, duration=3.0, flaw=None)
    """
    if shape := plain_shape(path):
        return AudioInfo(shape.sample_rate, shape.channels, shape.frames / shape.sample_rate)
    with open_audio(path) as stream:
        return stream.measure()


def read_audio(
    path: str | os.PathLike[str], *, sample_rate: int | None = None, mono: bool = True
) -> Audio:
    """Read a whole recording into memory, at its own rate unless one is given.

    >>> audio = read_audio("references/220.wav", sample_rate=8000)
    >>> audio.samples.shape, audio.duration
    ((24000,), 3.0)
    """
    with open_audio(path) as stream:
        # This grows in place, where joining a list of blocks would take twice the memory.
        content = bytearray()
        for block in stream.blocks(sample_rate=sample_rate, mono=mono):
            content += block.tobytes()
        samples = np.frombuffer(content, block.dtype).reshape(-1, *block.shape[1:])
        return Audio(samples, sample_rate or stream.sample_rate, stream.depth)


def _is_raw(path: Path) -> bool:
    if path.suffix.lower() != RAW_SUFFIX:
        return False
    with path.open("rb") as stream:
        return not has_header(stream.read(8))


def _is_one_page_of_vorbis(stream: BinaryIO) -> bool:
    """FFmpeg gets the end wrong if all the sound, a few seconds at most, is on one Ogg page."""
    stream.seek(_OGG_FIRST_PACKET)
    if stream.read(7) != b"\x01vorbis":
        return False
    first = next((page for page in ogg_pages(stream) if page.samples_so_far > 0), None)
    return first is not None and first.end == stream.seek(0, os.SEEK_END)


def _sndfile(path: Path, correction: Correction | None) -> Source:
    from earbench.audio.sndfile import SndfileSource

    source = SndfileSource(path, correction)
    try:
        source.require_whole()
    except UndecodableError:
        source.close()
        raise
    return source


def _ffmpeg(path: Path, correction: Correction | None) -> Source:
    from earbench.audio.ffmpeg import FfmpegSource

    return FfmpegSource(path, correction)


def _undecodable(path: Path, cause: UndecodableError) -> AudioError:
    return AudioError(f"{path}: cannot decode the recording: {str(cause).rstrip('.')}.")

"""Decoding by FFmpeg's libraries: lossy formats and the sound tracks of videos."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np

from earbench.audio.framing import Framing, check_framing, is_chained_ogg
from earbench.audio.headers import Correction
from earbench.audio.source import BLOCK_SAMPLES, Depth, Samples, UndecodableError, require_finite
from earbench.audio.timeline import Timeline

# Playlists are left out: they would let a "recording" open other files and addresses.
_CONTAINERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dts,eac3,flac,flv,gsm,matroska,mov,mp3,mpc,mpc8,mpeg,"
    "mpegts,mxf,ogg,rm,tta,w64,wav,wv"
)
# These state the length of their sound. Other lengths are FFmpeg's estimates.
_WITH_LENGTH = ("ape", "asf", "flac", "flv", "mov", "mpc8", "rm", "tta", "wv")
_CUT_SHORT_S = 0.5
_NOTABLE_JUMPS_S = 0.1
_PACKETS_AT_ONCE = 32
_SHORT_FRAME_SAMPLES = 2048
_TAGS = (b"ID3", b"TAG", b"APETAGEX")
_FLOAT_CODECS = ("pcm_f", "wavpack")
# PyAV 18 refuses a file whose tags are not UTF-8 unless told otherwise. PyAV 19 has no such option.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__[:3] == "18." else {}

# Decoded sound, or the seconds of silence to add (if negative, of sound to drop) at that place.
_Piece = av.AudioFrame | float


def open_container(file: Path | BinaryIO) -> av.container.InputContainer:
    """Have FFmpeg open a recording, and nothing else that its content or its name may refer to."""
    container: av.container.InputContainer = av.open(
        f"file:{file.absolute()}" if isinstance(file, Path) else file,
        "r",
        container_options={"protocol_whitelist": "file", "format_whitelist": _CONTAINERS},
        **_ANY_TAGS,
    )
    return container


class FfmpegSource:
    """The first audio stream of a file that FFmpeg has opened."""

    frames: int | None = None

    def __init__(self, path: Path, correction: Correction | None = None) -> None:
        self._path = path
        self._view = correction.open(path) if correction else None
        self.flaw = correction.flaw if correction else None
        try:
            self._container = open_container(self._view or path)
        except av.FFmpegError as error:
            if self._view:
                self._view.close()
            raise UndecodableError("its content is in no known audio format") from error
        self._format = self._container.format.name.partition(",")[0]
        try:
            self._stream = self._sound_track()
            self._codec: str = self._stream.codec_context.name
            self._timeline = Timeline(self._format, self._codec, self._require_whole)
            self._has_skipped_packet = False
            self._last_packet: av.Packet[Any] | None = None
            self._pieces = _in_batches(self._timeline.place(self._decode()))
            # Only a decoded frame tells the true rate: HE-AAC's header states half of it.
            first = next(self._pieces, None)
            if not isinstance(first, av.AudioFrame):
                raise UndecodableError("it holds no sound")
        except UndecodableError:
            self.close()
            raise
        self._first = first
        self._layout = first.layout
        self.sample_rate: int = first.sample_rate
        self.channels: int = self._layout.nb_channels
        self.depth = _depth(self._codec, first.format.name)

    def blocks(self, skip_frames: int) -> Iterator[list[Samples]]:
        """Yield blocks as lists of channels, from `skip_frames` on.

        What is skipped is decoded too, since seeking in these formats is not exact.
        """
        try:
            for piece in self._as_floats(chain([self._first], self._pieces)):
                if isinstance(piece, float) and piece < 0:
                    skip_frames += round(-piece * self.sample_rate)
                    continue
                for channels in self._samples(piece):
                    if skip_frames < len(channels[0]):
                        yield [channel[skip_frames:] for channel in channels]
                    skip_frames = max(0, skip_frames - len(channels[0]))
        except av.FFmpegError as error:
            raise UndecodableError(error.strerror) from error
        self._require_whole()
        self.flaw = self.flaw or self._missing_end() or self._jumps()

    def close(self) -> None:
        """Release the file."""
        self._container.close()
        if self._view:
            self._view.close()

    def _sound_track(self) -> av.AudioStream:
        if not self._container.streams.audio:
            raise UndecodableError("it has no sound track")
        stream: av.AudioStream = self._container.streams.audio[0]
        if stream.codec_context is None:
            raise UndecodableError("its sound track is in an unknown codec")
        stream.codec_context.thread_count = 1
        return stream

    def _decode(self) -> Iterator[av.AudioFrame]:
        """Yield the frames. Working on several packets at each step saves a sixth of the time."""
        packets, count = self._packets(), 1
        try:
            while group := list(islice(packets, count)):
                decoded, is_damaged = self._decode_until_damage(group)
                yield from decoded
                if is_damaged:
                    raise self._timeline.damage()
                is_short = 0 < len(decoded) <= count and decoded[-1].samples <= _SHORT_FRAME_SAMPLES
                count = _PACKETS_AT_ONCE if is_short else 1
        except av.FFmpegError as error:
            if self._format == "ogg" and is_chained_ogg(self._path):
                raise UndecodableError(
                    "it is a chain of streams that differ in rate, channels or codec. Split it"
                ) from error
            raise UndecodableError(error.strerror) from error

    def _decode_until_damage(
        self, packets: list["av.Packet[Any]"]
    ) -> tuple[list[av.AudioFrame], bool]:
        """Return the frames before any hole in the sound, and whether there is one."""
        decode = self._stream.codec_context.decode
        is_bare = self._format in ("aac", "mp3")
        decoded: list[av.AudioFrame] = []
        for packet in packets:
            try:
                frames = decode(packet)
            except av.InvalidDataError:
                # Tags before and after the sound are harmless; a hole would shift all times.
                self._has_skipped_packet = self._last_packet is not None
                continue
            if frames and packet.size:
                if self._has_skipped_packet or (is_bare and self._follows_a_hole(packet)):
                    return decoded, True
                self._last_packet = packet
            decoded += frames
        return decoded, False

    def _packets(self) -> Iterator["av.Packet[Any]"]:
        """Yield the sound track's packets, then the empty one that flushes the decoder."""
        # After that one, PyAV may fail to flush a stream that appeared in the middle of the file.
        with suppress(IndexError):
            yield from self._container.demux(self._stream)

    def _follows_a_hole(self, packet: "av.Packet[Any]") -> bool:
        """Whether FFmpeg passed over damage to reach this frame of a bare MPEG or AAC stream."""
        last = self._last_packet
        if last is None or last.pos is None or packet.pos is None:
            return False
        if self._format == "mp3":
            return not memoryview(packet)[0]
        if packet.pos <= last.pos + last.size:
            return False
        with self._path.open("rb") as file:
            file.seek(last.pos + last.size)
            return not file.read(8).startswith(_TAGS)

    def _samples(self, piece: _Piece) -> Iterator[list[Samples]]:
        if isinstance(piece, av.AudioFrame):
            channels = _channels(piece)
            if self._codec.startswith(_FLOAT_CODECS):
                for channel in channels:
                    require_finite(channel)
            yield channels
            return
        frames, step = round(piece * self.sample_rate), max(1, BLOCK_SAMPLES // self.channels)
        for first in range(0, frames, step):
            yield list(np.zeros((self.channels, min(step, frames - first)), np.float32))

    def _as_floats(self, pieces: Iterator[_Piece]) -> Iterator[_Piece]:
        """Convert to floats at the first rate and layout, which streams may change."""
        converter, form = None, None
        for piece in pieces:
            if not isinstance(piece, av.AudioFrame):
                yield piece
                continue
            if converter is None or _form(piece) != form:
                if converter is not None:
                    yield from converter.resample(None)
                # Planes need no converting, but PyAV miscounts eight or more of them.
                kind = "fltp" if self.channels < 8 else "flt"
                converter = av.AudioResampler(kind, self._layout, self.sample_rate)
                form = _form(piece)
            piece.pts = None
            yield from converter.resample(piece)
        if converter is not None:
            yield from converter.resample(None)

    @cached_property
    def _framing(self) -> Framing:
        return check_framing(self._path, self._format)

    def _require_whole(self) -> None:
        if self._framing is Framing.DAMAGED:
            raise UndecodableError("it is damaged, and some of its sound is lost")

    def _stated_s(self) -> float | None:
        """Return the length that the file states for its sound, if it states one."""
        stream, container = self._stream, self._container
        # An MP3's length is only a guess, unless it has the header that also gives a start time.
        if self._format not in _WITH_LENGTH and not (self._format == "mp3" and stream.start_time):
            return None
        if self._framing is Framing.OPEN_ENDED:
            return None
        if self._format in ("asf", "flv", "rm"):
            # These state the length of the longest track, which may be a film's picture.
            if len(container.streams) > 1 or not container.duration:
                return None
            return float(container.duration - max(0, container.start_time or 0)) / av.time_base
        if not (stream.duration and stream.time_base):
            return None
        return float(stream.duration * stream.time_base)

    def _missing_end(self) -> str | None:
        """Describe a file that is cut short, and refuse one whose decoding stopped part-way."""
        heard_s, stated_s = self._timeline.position_s, self._stated_s()
        if stated_s and heard_s < stated_s - _CUT_SHORT_S:
            last = self._last_packet
            read_share = ((last.pos or 0) + last.size) / self._path.stat().st_size if last else 0
            has_unread_sound = 1 - read_share > (1 - heard_s / stated_s) / 2
            # What is unread at the end of an MP4 may be its index.
            may_be_index = self._format == "mov" and not self._has_skipped_packet
            if has_unread_sound and len(self._container.streams) == 1 and not may_be_index:
                raise self._timeline.damage()
            return f"is cut short: it holds {heard_s:.1f} of {stated_s:.1f} s"
        if self._framing is Framing.CUT_SHORT:
            return f"is cut short: it ends after {heard_s:.1f} s"
        return None

    def _jumps(self) -> str | None:
        timeline = self._timeline
        if timeline.silence_s + timeline.overlap_s < _NOTABLE_JUMPS_S:
            return None
        changes = []
        if timeline.silence_s:
            changes.append(f"{timeline.silence_s:.2f} s without sound are read as silence")
        if timeline.overlap_s:
            changes.append(f"{timeline.overlap_s:.2f} s that overlap are left out")
        return (
            f"has timestamps that jump, first at {timeline.first_jump_s:.1f} s. To keep its times, "
            f"{' and '.join(changes)}; a program that is given the file may not do the same"
        )


def _in_batches(pieces: Iterator[_Piece]) -> Iterator[_Piece]:
    """Join frames, since converting a small one costs more than decoding it.

    The first comes alone, so that opening a file is quick.
    """
    fifo, wanted, waiting = av.AudioFifo(), 0, 0
    for piece in pieces:
        if isinstance(piece, float):
            yield from _drained(fifo)
            waiting = 0
            yield piece
            continue
        piece.pts = None
        try:
            fifo.write(piece)
        except ValueError:
            # The rate or the channels have changed.
            yield from _drained(fifo)
            fifo = av.AudioFifo()
            fifo.write(piece)
        waiting += piece.samples
        if waiting >= wanted:
            yield from _drained(fifo)
            waiting, wanted = 0, BLOCK_SAMPLES // piece.layout.nb_channels
    yield from _drained(fifo)


def _drained(fifo: av.AudioFifo) -> Iterator[av.AudioFrame]:
    if (batch := fifo.read()) is not None:
        yield batch


def _depth(codec: str, sample_format: str) -> Depth:
    """Lossy decoders give floats too, so only a codec that stores floats counts as such."""
    if sample_format.startswith(("flt", "dbl")):
        return Depth.FLOAT if codec.startswith(_FLOAT_CODECS) else Depth.INT_16
    if sample_format.startswith(("s32", "s64")):
        return Depth.INT_32 if codec.startswith(("pcm_s32", "pcm_s64")) else Depth.INT_24
    return Depth.INT_16


def _channels(frame: av.AudioFrame) -> list[Samples]:
    """View a frame of floats without copying it."""
    count, planes = frame.layout.nb_channels, frame.planes
    if frame.format.is_planar:
        return [np.frombuffer(memoryview(plane), np.float32, frame.samples) for plane in planes]
    interleaved = np.frombuffer(memoryview(planes[0]), np.float32, frame.samples * count)
    return list(interleaved.reshape(-1, count).T)


def _form(frame: av.AudioFrame) -> tuple[int, int, str]:
    return frame.sample_rate, frame.layout.nb_channels, frame.format.name

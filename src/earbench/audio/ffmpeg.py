"""Decoding by FFmpeg's libraries: lossy formats and the sound tracks of videos."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import av
import numpy as np

from earbench.audio.convert import mean_of
from earbench.audio.source import BLOCK_SAMPLES, Samples, UndecodableError, require_finite

# Playlists are left out: they would let a "recording" open other files and addresses.
_CONTAINERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dts,eac3,flac,flv,gsm,matroska,mov,mp3,mpc,mpc8,mpeg,"
    "mpegts,mxf,ogg,rm,tta,w64,wav,wv"
)
_CUT_SHORT_S = 0.5
_LONGEST_SLIP_S = 0.1


class FfmpegSource:
    """The first audio stream of a file that FFmpeg has opened."""

    frames: int | None = None
    flaw: str | None = None

    def __init__(self, path: Path) -> None:
        try:
            self._container = av.open(
                f"file:{path.absolute()}",
                container_options={"protocol_whitelist": "file", "format_whitelist": _CONTAINERS},
                metadata_errors="replace",
            )
        except av.FFmpegError as error:
            raise UndecodableError("its content is in no known audio format") from error
        self._batches = self._decode()
        try:
            # Only a decoded frame tells the true rate: HE-AAC's header states half of it.
            first = next(self._batches, None)
            if first is None:
                raise UndecodableError("it holds no sound")
        except UndecodableError:
            self.close()
            raise
        self._first = first
        self._layout = first.layout
        self.sample_rate: int = first.sample_rate
        self.channels: int = self._layout.nb_channels

    def blocks(self, skip_frames: int, mono: bool) -> Iterator[Samples]:
        """Yield blocks shaped (frames, channels), or (frames,) if mono, from `skip_frames` on.

        What is skipped is decoded too, since seeking in these formats is not exact.
        """
        codec = self._container.streams.audio[0].codec_context.name
        may_hold_nan = codec.startswith(("pcm_f", "wavpack"))
        try:
            for frame in self._as_floats(chain([self._first], self._batches)):
                channels = _channels(frame)
                for channel in channels if may_hold_nan else ():
                    require_finite(channel)
                block = mean_of(channels) if mono else np.stack(channels, axis=1)
                if skip_frames < len(block):
                    yield block[skip_frames:]
                skip_frames = max(0, skip_frames - len(block))
        except av.FFmpegError as error:
            raise UndecodableError(error.strerror) from error

    def close(self) -> None:
        """Release the file."""
        self._container.close()

    def _decode(self) -> Iterator[av.AudioFrame]:
        """Yield frames joined in batches, since converting a small one costs more than decoding it.

        The first comes alone, so that opening a file is quick.
        """
        if not self._container.streams.audio:
            raise UndecodableError("it has no sound track")
        stream = self._container.streams.audio[0]
        if stream.codec_context is None:
            raise UndecodableError("its sound track is in an unknown codec")
        # FFmpeg silently skips an Ogg page with a wrong checksum; only the timestamps tell.
        clock = _Clock(has_true_timestamps=self._container.format.name == "ogg")
        stream.codec_context.thread_count = 1
        decode = stream.codec_context.decode
        fifo, wanted, waiting, damaged = av.AudioFifo(), 0, 0, False
        try:
            for packet in self._container.demux(stream):
                try:
                    frames = decode(packet)
                except av.InvalidDataError:
                    # Tags before and after the sound are harmless; a hole would shift all times.
                    damaged = wanted > 0
                    continue
                for frame in frames:
                    if damaged and packet.size:
                        raise clock.damage()
                    if waiting >= wanted:
                        if wanted:
                            yield from clock.drain(fifo)
                        clock.check(frame.time)
                        waiting = 0
                        wanted = BLOCK_SAMPLES // frame.layout.nb_channels if wanted else 1
                    frame.pts = None
                    try:
                        fifo.write(frame)
                    except ValueError:
                        # The rate or the channels have changed.
                        yield from clock.drain(fifo)
                        fifo = av.AudioFifo()
                        fifo.write(frame)
                    waiting += frame.samples
        except av.FFmpegError as error:
            raise UndecodableError(error.strerror) from error
        yield from clock.drain(fifo)
        kind = self._container.format.name
        # An MP3's length is only a guess, unless it has the header that also gives a start time.
        states_length = "mp4" in kind or (kind == "mp3" and stream.start_time)
        if states_length and stream.duration and stream.time_base:
            stated_s = float(stream.duration * stream.time_base)
            if clock.heard_s < stated_s - _CUT_SHORT_S:
                self.flaw = f"is cut short: it holds {clock.heard_s:.1f} of {stated_s:.1f} s"

    def _as_floats(self, batches: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame]:
        """Convert to floats at the first rate and layout, which streams may change."""
        converter, form = None, None
        for batch in batches:
            if converter is None or _form(batch) != form:
                if converter is not None:
                    yield from converter.resample(None)
                # Planes need no converting, but PyAV miscounts eight or more of them.
                kind = "fltp" if self.channels < 8 else "flt"
                converter = av.AudioResampler(kind, self._layout, self.sample_rate)
                form = _form(batch)
            batch.pts = None
            yield from converter.resample(batch)
        if converter is not None:
            yield from converter.resample(None)


class _Clock:
    """Counts the sound that was decoded, and notices when timestamps run ahead of it."""

    def __init__(self, *, has_true_timestamps: bool) -> None:
        self.heard_s = 0.0
        self._has_true_timestamps = has_true_timestamps
        self._lead_s: float | None = None

    def drain(self, fifo: av.AudioFifo) -> Iterator[av.AudioFrame]:
        if (batch := fifo.read()) is not None:
            self.heard_s += batch.samples / batch.sample_rate
            yield batch

    def check(self, timestamp_s: float | None) -> None:
        if self._has_true_timestamps and timestamp_s is not None:
            lead_s = timestamp_s - self.heard_s
            if self._lead_s is not None and lead_s > self._lead_s + _LONGEST_SLIP_S:
                raise self.damage()
            self._lead_s = lead_s

    def damage(self) -> UndecodableError:
        return UndecodableError(f"it is damaged near {self.heard_s:.0f} s")


def _channels(frame: av.AudioFrame) -> list[Samples]:
    """View a frame of floats without copying it."""
    count = frame.layout.nb_channels
    if frame.format.is_planar:
        return [
            np.frombuffer(memoryview(plane), np.float32, frame.samples) for plane in frame.planes
        ]
    interleaved = np.frombuffer(memoryview(frame.planes[0]), np.float32, frame.samples * count)
    return list(interleaved.reshape(-1, count).T)


def _form(frame: av.AudioFrame) -> tuple[int, int, str]:
    return frame.sample_rate, frame.layout.nb_channels, frame.format.name

"""Decoding by FFmpeg's libraries: lossy formats and the sound tracks of videos."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import av
import numpy as np

from earbench.audio.source import BLOCK_SAMPLES, Samples, UndecodableError

# Playlists are left out: they would let a "recording" open other files and addresses.
_CONTAINERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dts,eac3,flac,flv,gsm,matroska,mov,mp3,mpc,mpc8,mpeg,"
    "mpegts,mxf,ogg,rm,tta,w64,wav,wv"
)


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
        self._decoded = self._decode()
        try:
            # Only a decoded frame tells the true rate: HE-AAC's header states half of it.
            self._first = next(self._decoded, None)
            if self._first is None:
                raise UndecodableError("it holds no sound")
        except UndecodableError:
            self.close()
            raise
        self._layout = self._first.layout
        self.sample_rate: int = self._first.sample_rate
        self.channels: int = self._layout.nb_channels

    def blocks(self, skip_frames: int) -> Iterator[Samples]:
        """Yield blocks shaped (frames, channels), from `skip_frames` to the end.

        What is skipped is decoded too, since seeking in these formats is not exact.
        """
        try:
            for frame in self._as_floats(self._batches()):
                samples = np.asarray(frame.to_ndarray(), np.float32)
                block = samples.reshape(-1, self.channels)[skip_frames:]
                skip_frames = max(0, skip_frames - frame.samples)
                if len(block):
                    yield block
        except av.FFmpegError as error:
            raise UndecodableError(error.strerror) from error

    def close(self) -> None:
        """Release the file."""
        self._container.close()

    def _decode(self) -> Iterator[av.AudioFrame]:
        if not self._container.streams.audio:
            raise UndecodableError("it has no sound track")
        heard_s = 0.0
        damaged = False
        try:
            for packet in self._container.demux(self._container.streams.audio[0]):
                try:
                    frames = packet.decode()
                except av.InvalidDataError:
                    # Tags before and after the sound are harmless; a hole would shift all times.
                    damaged = heard_s > 0
                    continue
                for frame in frames:
                    if damaged and packet.size:
                        raise UndecodableError(f"it is damaged at {heard_s:.1f} s")
                    heard_s += frame.samples / frame.sample_rate
                    yield frame
        except av.FFmpegError as error:
            raise UndecodableError(error.strerror) from error

    def _batches(self) -> Iterator[av.AudioFrame]:
        """Join frames, since converting each small one costs more than decoding it."""
        assert self._first is not None
        fifo = av.AudioFifo()
        form = _form(self._first)
        for frame in chain([self._first], self._decoded):
            changed = _form(frame) != form
            if changed or fifo.samples * self.channels >= BLOCK_SAMPLES:
                if (batch := fifo.read()) is not None:
                    yield batch
                if changed:
                    fifo, form = av.AudioFifo(), _form(frame)
            frame.pts = None
            fifo.write(frame)
        if (batch := fifo.read()) is not None:
            yield batch

    def _as_floats(self, batches: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame]:
        """Convert to interleaved floats at the first rate and layout, which streams may change."""
        converter, form = None, None
        for batch in batches:
            if converter is None or _form(batch) != form:
                if converter is not None:
                    yield from converter.resample(None)
                converter = av.AudioResampler("flt", self._layout, self.sample_rate)
                form = _form(batch)
            batch.pts = None
            yield from converter.resample(batch)
        if converter is not None:
            yield from converter.resample(None)


def _form(frame: av.AudioFrame) -> tuple[int, int, str]:
    return frame.sample_rate, frame.layout.nb_channels, frame.format.name

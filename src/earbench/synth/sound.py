"""One channel of a recording at the rate of evaluation, which can be read again and again.

Every feature reads blocks, so that memory does not grow with the length of a recording.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from earbench.audio import Resampler, Samples, measure_audio, mix_blocks, open_audio
from earbench.support.cache import file_digest
from earbench.support.dependencies.states import Stamp, stamp
from earbench.support.parallel import stop_if_abandoned
from earbench.synth.frames import sliced
from earbench.synth.resampling import resample, resampled_length

# Below the lowest, the pitch trackers' range passes the Nyquist frequency.
LOWEST_RATE, HIGHEST_RATE = 4000, 768_000
# Below one step of 16-bit audio.
SILENT_PEAK = 2.0**-16
# Far beyond any sound, and short of where a power spectrum overflows single precision.
_LARGEST_SAMPLE = 1e10
# A recording of up to this many samples is decoded once for all measures of a pair.
_MOST_HELD = 1 << 21


@dataclass(frozen=True, eq=False)
class Recording:
    """What one look through a recording found. `read` yields blocks of (frames, channels)."""

    read: Callable[[], Iterable[Samples]]
    sample_rate: int
    length: int
    peaks: tuple[float, ...]
    path: Path | None = None
    # What is wrong with a file that can still be read.
    flaw: str | None = None
    # The file's stamp before it was first read.
    first_stamp: Stamp = None

    @classmethod
    def from_file(cls, path: Path) -> Self:
        """Look through a file, or raise `AudioError`."""
        before = stamp(str(path))
        with open_audio(path) as stream:
            length, peaks = _survey(stream.blocks(mono=False), stream.channels)
        facts = measure_audio(path)
        return cls(
            partial(_decode, path), facts.sample_rate, length, peaks, path, facts.flaw, before
        )

    @property
    def is_finite(self) -> bool:
        """Whether it is free of NaN, infinite and absurdly large samples."""
        return all(peak <= _LARGEST_SAMPLE for peak in self.peaks)

    @property
    def is_unchanged(self) -> bool:
        """Whether its file is still the one that was looked through."""
        return stamp(str(self.path)) == self.first_stamp

    def held(self) -> Self:
        """Return the recording with its samples in memory, if it is short."""
        if self.length * len(self.peaks) > _MOST_HELD:
            return self
        return replace(self, read=cache(lambda: list(self.read())))

    @cached_property
    def digest(self) -> str | None:
        """The SHA-256 of its file."""
        return file_digest(self.path) if self.path else None


@dataclass(frozen=True, eq=False)
class Sound:
    """A channel (None for their mean) at a rate, from sample `start` up to `stop`."""

    recording: Recording
    sample_rate: int
    channel: int | None = 0
    start: int = 0
    stop: int | None = None
    # Features already made, since one reference may meet many outputs.
    features: dict[str, tuple[Any, ...]] = field(default_factory=dict)

    @property
    def length(self) -> int:
        """The number of samples that `blocks` yields."""
        source = self.recording
        whole = resampled_length(source.length, source.sample_rate, self.sample_rate)
        return max(0, (whole if self.stop is None else min(whole, self.stop)) - self.start)

    @cached_property
    def is_silent(self) -> bool:
        """Whether no sample reaches one step of 16-bit audio."""
        peaks = self.recording.peaks
        if (max(peaks) if self.channel is None else peaks[self.channel]) < SILENT_PEAK:
            return True
        if self.channel is not None and self.stop is None and not self.start:
            return False
        return all(np.abs(block).max(initial=0) < SILENT_PEAK for block in self.blocks())

    def blocks(self) -> Iterator[Samples]:
        """Read the sound from its start."""
        channel, blocks = self.channel, self.recording.read()
        mono = mix_blocks(blocks) if channel is None else (x[:, channel] for x in blocks)
        converted = resample(mono, self.recording.sample_rate, self.sample_rate)
        for block in sliced(converted, self.start, self.stop):
            stop_if_abandoned()
            yield block

    def samples(self, sample_rate: int | None = None) -> Samples:
        """Return the whole sound as one array, at its own rate or another."""
        resampler = Resampler(self.sample_rate, sample_rate or self.sample_rate)
        return np.concatenate([np.empty(0, np.float32), *resampler.stream(self.blocks())])

    def part(self, start: int, length: int) -> Self:
        """Return `length` samples of the sound, from `start` on."""
        if not start and length == self.length:
            return self
        first = self.start + start
        return replace(self, start=first, stop=first + length, features={})

    def as_recorded(self) -> Self:
        """Return the same stretch at the rate of its recording."""
        rate = self.recording.sample_rate
        start, stop = self.start * rate // self.sample_rate, self.stop
        stop = None if stop is None else stop * rate // self.sample_rate
        return replace(self, sample_rate=rate, start=start, stop=stop, features={})


def channels_of(
    recording: Recording, sample_rate: int, choice: str, stop: int | None = None
) -> list[Sound]:
    """Return the channels that are judged: "each" of them, the "first", or their "mix"."""
    count = len(recording.peaks) if choice == "each" else 1
    channels = [None] if choice == "mix" else range(count)
    return [Sound(recording, sample_rate, channel, stop=stop) for channel in channels]


def _decode(path: Path) -> Iterator[Samples]:
    with open_audio(path) as stream:
        yield from stream.blocks(mono=False)


def _survey(blocks: Iterable[Samples], channels: int) -> tuple[int, tuple[float, ...]]:
    length, peaks = 0, np.zeros(channels)
    for block in blocks:
        stop_if_abandoned()
        length += len(block)
        peaks = np.maximum(peaks, [np.abs(channel).max(initial=0) for channel in block.T])
    return length, tuple(peaks.tolist())

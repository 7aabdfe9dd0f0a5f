"""Finding the peaks of a spectrogram, which are all that is kept of a recording.

Times are frames of 32 ms, with frame 0 centred on the first sample. Pitches are steps of 3.125
cents above 93.75 Hz, so that a change of pitch is an addition.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import as_strided

from earbench.audio import Samples
from earbench.fingerprint.arrays import Ints, Reals

SAMPLE_RATE = 8000
WINDOW = 1024
HOP = 256
FRAMES_PER_S = SAMPLE_RATE / HOP
LOWEST_BIN = 12
STEPS_PER_OCTAVE = 384
PITCH_STEPS = 2048
CENTS_PER_STEP = 1200 / STEPS_PER_OCTAVE

_HIGHEST_BIN = 468
_BATCH_FRAMES = 758
# This many frames stay in the processor's cache from one step to the next.
_CACHED_FRAMES = 128
_RIVAL_FRAMES = 16
_HANN = np.hanning(WINDOW + 1)[:-1].astype(np.float32)
# Flattens pink noise, and roughly music too, so that the strongest peaks are the most audible.
_TILT = np.sqrt(np.arange(WINDOW // 2 + 1, dtype=np.float32))
_TILT[: LOWEST_BIN - 1] = _TILT[_HIGHEST_BIN + 2 :] = 0
# Just above the dither of 16-bit silence.
_FLOOR = np.float32(3e-5)
_LEVELS_PER_NEPER = 17.0
# Each frame counts for a tenth of a decibel less than the last, so that a steady tone has one
# peak, at its start, rather than many at chance times.
_DECAY = 0.012
_WEIGHTS = _TILT * np.exp(-_DECAY * np.arange(_CACHED_FRAMES, dtype=np.float32))[:, None]


@dataclass(frozen=True)
class Density:
    """A peak is the maximum within ±`bins` and ±`frames`, and among its second's strongest."""

    bins: int
    frames: int
    per_second: int


REFERENCE = Density(bins=12, frames=5, per_second=10)
# A query keeps more, so that a reference's peaks are still among them after damage.
QUERY = Density(bins=8, frames=3, per_second=28)


@dataclass(frozen=True, eq=False)
class Peaks:
    """Peaks in order of time. A level is about half a decibel."""

    time: Reals
    pitch: Reals
    level: Ints

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Join parts that follow each other."""
        return cls(
            np.concatenate([np.empty(0), *(part.time for part in parts)]),
            np.concatenate([np.empty(0, np.float32), *(part.pitch for part in parts)]),
            np.concatenate([np.empty(0, np.int16), *(part.level for part in parts)]),
        )

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, which: slice | Ints) -> Self:
        return type(self)(self.time[which], self.pitch[which], self.level[which])

    def between(self, start: float, end: float) -> Self:
        """Return the peaks from frame `start` until just before `end`."""
        return self[self.time.searchsorted(start) : self.time.searchsorted(end)]

    def ranks(self) -> Ints:
        """Count for each peak the stronger ones within half a second."""
        count = len(self)
        if not count:
            return np.empty(0, np.int16)
        last_rivals = self.time.searchsorted(self.time + (_RIVAL_FRAMES + 1), "right")
        reach = int((last_rivals - np.arange(count)).max())
        # Times wrap around harmlessly, since only near ones are compared.
        times = np.zeros(count + 2 * reach, np.int16)
        times[reach:-reach] = np.rint(self.time).astype(np.int64)
        levels = np.zeros(count + 2 * reach, np.int16)
        levels[reach:-reach] = self.level
        shape = (2 * reach + 1, count)
        gaps = as_strided(times, shape, (2, 2)) - times[reach:-reach]
        rivals = np.abs(gaps, out=gaps) <= _RIVAL_FRAMES
        rival_levels = as_strided(levels, shape, (2, 2))
        # Of equals the earlier wins, or a steady sound would keep all its peaks.
        rivals[:reach] &= rival_levels[:reach] >= self.level
        rivals[reach:] &= rival_levels[reach:] > self.level
        ranks: Ints = rivals.sum(axis=0, dtype=np.int16)
        return ranks


def bins_of(pitch: Reals) -> Reals:
    """Return the spectrum's bins at these pitches."""
    bins: Reals = LOWEST_BIN * np.exp2(pitch * (1 / STEPS_PER_OCTAVE))
    return bins


class PeakFinder:
    """Finds peaks in mono sound at `SAMPLE_RATE`, in constant memory, however it is cut up."""

    def __init__(self, density: Density) -> None:
        self._density = density
        self._waiting = [np.zeros(WINDOW // 2 + density.frames * HOP, np.float32)]
        self._waiting_samples = len(self._waiting[0])
        self._next_frame = 0
        self._maxima = Peaks.join([])
        self._samples = 0
        # Every peak before this frame has been returned.
        self.settled = 0.0

    @property
    def duration(self) -> float:
        """The seconds heard so far."""
        return self._samples / SAMPLE_RATE

    def read(self, blocks: Iterable[Samples]) -> Iterator[Peaks]:
        """Yield the peaks of a whole recording, part by part."""
        for block in blocks:
            self.hear(block)
            if self._waiting_samples > 2 * _BATCH_FRAMES * HOP:
                yield self.take()
        yield self.take(last=True)

    def hear(self, samples: Samples) -> None:
        """Accept the next samples."""
        self._waiting.append(samples)
        self._waiting_samples += len(samples)
        self._samples += len(samples)

    def take(self, *, last: bool = False) -> Peaks:
        """Return the new peaks that later sound cannot change."""
        margin = self._density.frames
        if last:
            self._waiting.append(np.zeros(WINDOW // 2 + margin * HOP, np.float32))
        samples = np.concatenate(self._waiting)
        count = max(0, (len(samples) - WINDOW) // HOP + 1 - 2 * margin)
        frames = as_strided(samples, (count + 2 * margin, WINDOW), (4 * HOP, 4))
        size, first = _BATCH_FRAMES + 2 * margin, self._next_frame
        starts = range(0, count, _BATCH_FRAMES)
        found = [_maxima(frames[at : at + size], first + at, self._density) for at in starts]
        self._waiting = [samples[count * HOP :].copy()]
        self._waiting_samples = len(self._waiting[0])
        self._next_frame += count
        maxima = Peaks.join([self._maxima, *found])
        since = self.settled
        self.settled = self._next_frame if last else max(0, self._next_frame - _RIVAL_FRAMES - 1)
        self._maxima = maxima.between(self.settled - _RIVAL_FRAMES - 2, np.inf)
        strong = maxima[np.flatnonzero(maxima.ranks() < self._density.per_second)]
        return strong.between(since - 0.5, self.settled - 0.5)


def _maxima(frames: Samples, first_frame: int, density: Density) -> Peaks:
    """Find the local maxima of all but the `density.frames` frames at each end."""
    spectrum = _weighted_spectrum(frames)
    flat, width = spectrum.ravel(), spectrum.shape[1]
    at = _local_maxima(spectrum, density)
    rows, bins = np.divmod(at, width)
    around = np.log(flat.take(at + np.array([[0], [-1], [1], [-width], [width]])) + 1e-30)
    top, before, after = around[0], around[1::2], around[2::2]
    bin_shift, frame_shift = (after - before) / (4 * top - 2 * (before + after) + 1e-4)
    time = rows + (first_frame - density.frames) + frame_shift.clip(-0.49, 0.49)
    pitch = STEPS_PER_OCTAVE * np.log2((bins.astype(np.float32) + bin_shift) / LOWEST_BIN)
    level = ((top + _DECAY * rows - np.log(_FLOOR)) * _LEVELS_PER_NEPER).astype(np.int16) + 1
    inside = np.flatnonzero((bins > LOWEST_BIN) & (bins <= _HIGHEST_BIN) & (level > 1))
    return Peaks(time, pitch, level)[inside[time[inside].argsort(kind="stable")]]


def _weighted_spectrum(frames: Samples) -> Samples:
    spectrum = np.empty((len(frames), WINDOW // 2 + 1), np.float32)
    windowed = np.empty((_CACHED_FRAMES, WINDOW), np.float32)
    transformed = np.empty(_WEIGHTS.shape, np.complex64)
    with np.errstate():
        # Otherwise NumPy copies the overlapping frames into a buffer before it multiplies them.
        np.setbufsize(WINDOW // 2)
        for first in range(0, len(frames), _CACHED_FRAMES):
            part = spectrum[first : first + _CACHED_FRAMES]
            count = len(part)
            window = _HANN * math.exp(-_DECAY * first)
            np.multiply(frames[first : first + count], window, out=windowed[:count])
            # Any other `norm` makes NumPy work in double precision, several times more slowly.
            np.fft.rfft(windowed[:count], norm="forward", out=transformed[:count])
            np.abs(transformed[:count], out=part)
            part *= _WEIGHTS[:count]
    return spectrum


def _local_maxima(spectrum: Samples, density: Density) -> Ints:
    """Return the flat indices of the cells that exceed all around them, except in the outer rows.

    Rows run into each other harmlessly, since `_TILT` silences both ends of each.
    """
    flat, width = spectrum.ravel(), spectrum.shape[1]
    reach, bins = density.frames, density.bins
    # Rows are pooled, so many that a pool and its two neighbours are within reach of all its rows.
    size = (reach + 1) // 2
    pools = (len(spectrum) - 2 * reach - 1) // size + 3
    rows = spectrum[reach - size :][: pools * size]
    pooled = rows.reshape(pools, size, width).max(axis=1).ravel()
    highest = _running_max(_running_max(pooled, 1, width), bins, 1)
    # Otherwise all of a digital silence would be maxima.
    highest += np.float32(1e-30)
    cells = np.flatnonzero(pooled[width + bins : -width - bins] >= highest) + bins
    at = cells + (cells // width * (size - 1) + reach) * width
    row = flat.take(at + width * np.arange(size)[:, None]).argmax(axis=0)
    at += row * width
    # Only the few cells that are left need comparing with the rows that three pools do not span.
    steps = np.arange(2 * size, 2 * reach + 1 - size)[:, None] - row
    steps[steps > reach] -= 2 * reach + 1
    spans = as_strided(flat, (len(flat) - 2 * bins, 2 * bins + 1), (4, 4))
    rivals = spans[(at + steps * width - bins).clip(0, len(spans) - 1)]
    is_top = at < len(flat) - reach * width
    beaten = np.flatnonzero(rivals > flat.take(at)[:, None]) // spans.shape[1]
    is_top[beaten % len(at)] = False
    tops: Ints = at[is_top]
    return tops


def _running_max(values: Samples, reach: int, stride: int) -> Samples:
    """Return the maximum over ±`reach` strides, for all values that have so many neighbours."""
    covered, wanted = 1, 2 * reach + 1
    while covered < wanted:
        step = min(covered, wanted - covered)
        values = np.maximum(values[: -step * stride], values[step * stride :])
        covered += step
    return values

"""Finding the peaks of a spectrogram, which are all that is kept of a recording.

Times are frames of 32 ms, with frame 0 centred on the first sample. Pitches are steps of 3.125
cents above 93.75 Hz, so that a change of pitch is an addition.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import as_strided

from earbench.audio import Samples
from earbench.fingerprint.arrays import Ints, Reals, running

SAMPLE_RATE = 8000
WINDOW = 1024
HOP = 256
FRAMES_PER_S = SAMPLE_RATE / HOP
LOWEST_BIN = 12
STEPS_PER_OCTAVE = 384
PITCH_STEPS = 2048
CENTS_PER_STEP = 1200 / STEPS_PER_OCTAVE
HIGHEST_BIN = 468
LEVELS_PER_NEPER = 17.0

_BATCH_FRAMES = 1500
# A reference also keeps the strongest `_EXTRA_PEAKS` maxima in each group of so many frames.
_EXTRA_PEAKS, _GROUP_FRAMES = 26, 30
# This many frames stay in the processor's cache from one step to the next.
_CACHED_FRAMES = 128
_RIVAL_FRAMES = 16
_HANN = np.hanning(WINDOW + 1)[:-1].astype(np.float32)
# Flattens pink noise, and roughly music too, so that the strongest peaks are the most audible.
_TILT = np.sqrt(np.arange(WINDOW // 2 + 1, dtype=np.float32))
_TILT[: LOWEST_BIN - 1] = _TILT[HIGHEST_BIN + 2 :] = 0
# Just above the dither of 16-bit silence.
_FLOOR = np.float32(3e-5)
# Each frame counts for a tenth of a decibel less than the last, so that a steady tone has one
# peak, at its start, rather than many at chance times.
_DECAY = 0.012
_WEIGHTS = _TILT * np.exp(-_DECAY * np.arange(_CACHED_FRAMES, dtype=np.float32))[:, None]


class Density(NamedTuple):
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
    """Finds peaks in mono sound at `SAMPLE_RATE`, in constant memory, however it is cut up.

    `observe` is shown each batch of frames, in order.
    """

    def __init__(
        self, density: Density, observe: Callable[["Batch"], object] | None = None
    ) -> None:
        self._density = density
        self._observe = observe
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
        """Yield the peaks of a whole recording, part by part. Its batches never vary."""
        for block in blocks:
            self.hear(block)
            if self._waiting_samples > 2 * _BATCH_FRAMES * HOP:
                yield self.take(whole_batches=True)
        yield self.take(last=True)

    def hear(self, samples: Samples) -> None:
        """Accept the next samples."""
        self._waiting.append(samples)
        self._waiting_samples += len(samples)
        self._samples += len(samples)

    def take(self, *, last: bool = False, whole_batches: bool = False) -> Peaks:
        """Return the new peaks that later sound cannot change."""
        margin = self._density.frames
        if last:
            self._waiting.append(np.zeros(WINDOW // 2 + margin * HOP, np.float32))
        samples = np.concatenate(self._waiting)
        count = max(0, (len(samples) - WINDOW) // HOP + 1 - 2 * margin)
        if whole_batches:
            count -= count % _BATCH_FRAMES
        frames = as_strided(samples, (count + 2 * margin, WINDOW), (4 * HOP, 4))
        size, first = _BATCH_FRAMES + 2 * margin, self._next_frame
        found = []
        for at in range(0, count, _BATCH_FRAMES):
            batch = Batch(_weighted_spectrum(frames[at : at + size]), first + at, self._density)
            found.append(batch.peaks_at(batch.local_maxima()))
            if self._observe:
                self._observe(batch)
        self._waiting = [samples[count * HOP :].copy()]
        self._waiting_samples = len(self._waiting[0])
        self._next_frame += count
        maxima = Peaks.join([self._maxima, *found])
        since = self.settled
        self.settled = self._next_frame if last else max(0, self._next_frame - _RIVAL_FRAMES - 1)
        self._maxima = maxima.between(self.settled - _RIVAL_FRAMES - 2, np.inf)
        strong = maxima[np.flatnonzero(maxima.ranks() < self._density.per_second)]
        return strong.between(since - 0.5, self.settled - 0.5)


class Batch:
    """The spectra from `first_frame` on, with `density.frames` more rows at each end.

    Cells have flat indices. Rows run into each other harmlessly, since `_TILT` silences both ends.
    """

    def __init__(self, spectrum: Samples, first_frame: int, density: Density) -> None:
        self._spectrum, self._flat, self._width = spectrum, spectrum.ravel(), spectrum.shape[1]
        self._first_frame, self._density = first_frame, density
        reach, half = density.frames, density.bins // 2
        # So many rows are pooled that a pool and its two neighbours are within reach of them all.
        self._pool_rows = size = (reach + 1) // 2
        pools = (len(spectrum) - 2 * reach - 1) // size + 3
        rows = spectrum[reach - size :][: pools * size].reshape(pools, size, -1)
        pooled = np.maximum(rows[:, 0], rows[:, -1])
        for row in range(1, size - 1):
            np.maximum(pooled, rows[:, row], out=pooled)
        pooled = pooled.ravel()
        self._highest = running(np.maximum, pooled, 3, self._width)
        self._highest = running(np.maximum, self._highest, 2 * half + 1, 1)
        inner = pooled[self._width + half : -self._width - half]
        # These exceed three pools, over half the bins. All of a digital silence would, too.
        self._cells = np.flatnonzero((inner >= self._highest) & (inner > 0))

    def local_maxima(self) -> Ints:
        """Return the cells that exceed all around them, except in the outer rows."""
        flat, width, size = self._flat, self._width, self._pool_rows
        reach, bins = self._density.frames, self._density.bins
        half = np.array([[-1], [1]]) * (bins // 2)
        beside = self._highest.take(self._cells + half, mode="clip").max(axis=0)
        at, row = self._unpooled(self._cells[self._highest.take(self._cells) >= beside])
        # Only the few cells that are left need comparing with the rows beyond three pools.
        steps = np.arange(2 * size, 2 * reach + 1 - size)[:, None] - row
        steps[steps > reach] -= 2 * reach + 1
        spans = as_strided(flat, (len(flat) - 2 * bins, 2 * bins + 1), (4, 4))
        rivals = spans[(at + steps * width - bins).clip(0, len(spans) - 1)]
        is_top = at < len(flat) - reach * width
        beaten = np.flatnonzero(rivals > flat.take(at)[:, None]) // spans.shape[1]
        is_top[beaten % len(at)] = False
        tops: Ints = at[is_top]
        return tops

    def strongest_cells(self) -> Ints:
        """Return each group's strongest maxima of a smaller neighbourhood, in order."""
        rows = self._cells // self._width * self._pool_rows
        groups = rows // _GROUP_FRAMES
        merit = np.log(self._highest.take(self._cells)) + _DECAY * rows
        order = (1000 * groups - merit).argsort()
        is_strong = np.ones(len(order), bool)
        is_strong[_EXTRA_PEAKS:] = groups[_EXTRA_PEAKS:] != groups[:-_EXTRA_PEAKS]
        at, _ = self._unpooled(self._cells[order[is_strong]])
        return np.sort(at[at < len(self._flat) - self._density.frames * self._width])

    def peaks_at(self, at: Ints) -> Peaks:
        """Measure the audible maxima among some cells, between the frames and the bins."""
        width = self._width
        rows, bins = np.divmod(at, width)
        around = np.log(self._flat.take(at + np.array([[0], [-1], [1], [-width], [width]])) + 1e-30)
        top, before, after = around[0], around[1::2], around[2::2]
        bin_shift, frame_shift = (after - before) / (4 * top - 2 * (before + after) + 1e-4)
        time = rows + (self._first_frame - self._density.frames) + frame_shift.clip(-0.49, 0.49)
        pitch = STEPS_PER_OCTAVE * np.log2((bins.astype(np.float32) + bin_shift) / LOWEST_BIN)
        level = ((top + _DECAY * rows - np.log(_FLOOR)) * LEVELS_PER_NEPER).astype(np.int16) + 1
        inside = np.flatnonzero((bins > LOWEST_BIN) & (bins <= HIGHEST_BIN) & (level > 1))
        return Peaks(time, pitch, level)[inside[time[inside].argsort(kind="stable")]]

    def levels(self) -> Samples:
        """Return the level of every cell, on the peaks' scale, without the outer rows."""
        margin = self._density.frames
        rows = np.arange(margin, len(self._spectrum) - margin, dtype=np.float32)[:, None]
        levels: Samples = self._spectrum[margin:-margin] * (np.exp(_DECAY * rows) / _FLOOR)
        levels += 1
        np.log(levels, out=levels)
        levels *= LEVELS_PER_NEPER
        return levels

    def _unpooled(self, cells: Ints) -> tuple[Ints, Ints]:
        """Return where the maxima of some pooled cells are, and in which row of their pools."""
        width, size = self._width, self._pool_rows
        cells = cells + self._density.bins // 2
        at = cells + (cells // width * (size - 1) + self._density.frames) * width
        row = self._flat.take(at + width * np.arange(size)[:, None]).argmax(axis=0)
        return at + row * width, row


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

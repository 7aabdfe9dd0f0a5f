"""A recording's fingerprint: its peaks, packed into 3 bytes each.

Keys are made of the main peaks alone. Extra peaks only add evidence when a candidate is judged,
and the fingerprints of format version 1 have none.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from earbench.audio import Samples
from earbench.core.pairing import expand_ranges
from earbench.fingerprint.analysis.hashes import BLOCK_BITS, BLOCK_FRAMES
from earbench.fingerprint.analysis.peaks import (
    FRAMES_PER_S,
    HOP,
    REFERENCE,
    SAMPLE_RATE,
    STEPS_PER_OCTAVE,
    WINDOW,
    PeakFinder,
    Peaks,
)
from earbench.fingerprint.arrays import Ints

# The version of indexes and cached fingerprints. Raise it if stored peaks or their keys change.
FORMAT_VERSION = 2
# Those of the main peaks, which are the same in every version.
SETTINGS = {
    "sample_rate": SAMPLE_RATE,
    "window": WINDOW,
    "hop": HOP,
    "pitch_steps_per_octave": STEPS_PER_OCTAVE,
    "peak_bins": REFERENCE.bins,
    "peak_frames": REFERENCE.frames,
    "peaks_per_second": REFERENCE.per_second,
}

PITCH_BITS = 16 - BLOCK_BITS


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """Peaks in blocks of 32 frames: block `b` holds those from `starts[b]` to `starts[b + 1]`.

    A code holds a peak's frame within its block, and its pitch. The arrays may be views of a file.
    """

    starts: Ints
    codes: Ints
    levels: Ints
    extra: "Fingerprint | None" = None

    @classmethod
    def pack(cls, peaks: Peaks, duration: float, extra: Peaks | None = None) -> Self:
        """Round the main and extra peaks of a recording of `duration` seconds."""
        blocks = blocks_in(duration)
        # Only floats far beyond full scale are too loud for a byte.
        excess = int(peaks.level.max(initial=255)) - 255

        def arrays(peaks: Peaks) -> tuple[Ints, Ints, Ints]:
            frames = np.rint(peaks.time).astype(np.uint32)
            starts = frames.searchsorted(np.arange(blocks + 1, dtype=np.uint32) << BLOCK_BITS)
            codes = (frames << PITCH_BITS).astype(np.uint16)
            codes |= np.rint(peaks.pitch).astype(np.uint16)
            levels = (peaks.level - excess).clip(1, 255)
            return starts.astype(np.uint32), codes, levels.astype(np.uint8)

        return cls(*arrays(peaks), None if extra is None else cls(*arrays(extra)))

    def __len__(self) -> int:
        return int(self.starts[-1] - self.starts[0])

    @property
    def blocks(self) -> int:
        """The length of the recording, rounded up to whole blocks."""
        return len(self.starts) - 1

    def is_consistent(self) -> bool:
        """Say whether arrays from outside fit together."""
        forms = [(array.dtype.str, array.ndim) for array in (self.starts, self.codes, self.levels)]
        return bool(
            forms == [("<u4", 1), ("<u2", 1), ("|u1", 1)]
            and self.blocks > 0
            and self.starts[0] == 0
            and self.starts[-1] == len(self.codes) == len(self.levels)
            and (self.starts[1:] >= self.starts[:-1]).all()
            and (np.diff(self.peaks().time) >= 0).all()
            and (
                self.extra is None
                or (self.extra.is_consistent() and self.extra.blocks == self.blocks)
            )
        )

    def count_between(self, start: float, end: float) -> int:
        """Count the peaks from one frame until just before another."""
        return len(self.peaks(start, end).between(start, end))

    def peaks(self, start: float = 0, end: float = np.inf) -> Peaks:
        """Unpack the blocks that touch the frames from `start` to `end`."""
        first = int(min(max(start / BLOCK_FRAMES, 0), self.blocks))
        last = int(min(max(end / BLOCK_FRAMES + 1, first), self.blocks))
        starts = self.starts[first : last + 1].astype(np.intp)
        which = slice(starts[0], starts[-1])
        codes = self.codes[which]
        block_times = np.arange(first, last) * float(BLOCK_FRAMES)
        time = block_times.repeat(starts[1:] - starts[:-1]) + (codes >> PITCH_BITS)
        pitch = (codes & ((1 << PITCH_BITS) - 1)).astype(np.float32)
        return Peaks(time, pitch, self.levels[which])

    def all_peaks(self, start: float, end: float) -> tuple[Peaks, Ints]:
        """Return the main and extra peaks from one frame to another, and 1 for each extra one."""
        parts = [part.peaks(start, end) for part in (self, self.extra) if part is not None]
        peaks = Peaks.join(parts)
        inside = np.flatnonzero((peaks.time >= start) & (peaks.time <= end))
        order = inside[peaks.time[inside].argsort(kind="stable")]
        return peaks[order], (order >= len(parts[0])).view(np.uint8)


def blocks_in(duration: float) -> int:
    """Return how many blocks the fingerprint of so many seconds has."""
    return int(duration * FRAMES_PER_S + 1) // BLOCK_FRAMES + 1


def fingerprint_sound(blocks: Iterable[Samples]) -> tuple[Fingerprint, float]:
    """Return the fingerprint and the duration of mono sound at the fingerprinter's rate."""
    strongest: list[Peaks] = []
    finder = PeakFinder(REFERENCE, lambda it: strongest.append(it.peaks_at(it.strongest_cells())))
    peaks = Peaks.join(list(finder.read(blocks)))
    extra = Peaks.join(strongest)
    strongest.clear()
    return Fingerprint.pack(peaks, finder.duration, _without(extra, peaks)), finder.duration


def _without(peaks: Peaks, others: Peaks) -> Peaks:
    """Leave out those that are among `others`, which were measured in the same way."""
    if not len(peaks):
        return peaks
    firsts = peaks.time.searchsorted(others.time)
    counts = peaks.time.searchsorted(others.time, "right") - firsts
    theirs, ours = expand_ranges(firsts, counts)
    is_kept = np.ones(len(peaks), bool)
    is_kept[ours[peaks.pitch[ours] == others.pitch[theirs]]] = False
    return peaks[np.flatnonzero(is_kept)]

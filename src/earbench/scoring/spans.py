"""Finding which stretches of time overlap, for many groups of them at once and without a loop.

A key is a complex number, with a group as its real part and a time as its imaginary part. NumPy
orders those by group and then by time, so one sort or search serves every recording and label.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from earbench.core.events import Floats, Indices, Mask
from earbench.core.pairing import expand_windows
from earbench.errors import EarbenchError

Keys = NDArray[np.complex128]

# A nanosecond forgives the rounding of decimal times, as in 0.3 - 0.1 < 0.2.
SLACK_S = 1e-9
MOST_PAIRS = 200_000_000
_PAIRS_PER_BATCH = 500_000


def keys(group: Indices, time: Floats) -> Keys:
    """Join groups and times into keys."""
    joined = group.astype(np.complex128)
    joined.imag = time
    return joined


def packed(first: Indices, second: Indices) -> Indices:
    """Pack pairs of indices into single integers, which sort by the first and then the second."""
    return first << 32 | second


def unpacked(pairs: Indices) -> tuple[Indices, Indices]:
    """Undo `packed`."""
    return pairs >> 32, pairs & 0xFFFFFFFF


def run_starts(values: NDArray[np.generic]) -> Mask:
    """Mark the first of each run of equal values."""
    first = np.ones(len(values), dtype=bool)
    first[1:] = values[1:] != values[:-1]
    return first


def place_in_run(values: NDArray[np.generic]) -> Indices:
    """Count, for each of some sorted values, the equal ones before it."""
    position = np.arange(len(values))
    return position - np.maximum.accumulate(position * run_starts(values))


def batches(sizes: Indices) -> Iterator[slice]:
    """Split items, each with some number of pairs, into batches that stay small in memory."""
    total = int(sizes.sum())
    if total <= _PAIRS_PER_BATCH:
        return iter([slice(0, len(sizes))])
    if total > MOST_PAIRS:
        raise EarbenchError(
            f"So many events lie on top of each other that {total:,} pairs would have to be "
            f"compared, and the limit is {MOST_PAIRS:,}. Check that times are in seconds and that "
            "each event names its recording, or score in plain overlap or segment mode."
        )
    cuts = np.cumsum(sizes).searchsorted(np.arange(_PAIRS_PER_BATCH, total, _PAIRS_PER_BATCH))
    return (slice(*ends) for ends in pairwise(sorted({0, *cuts.tolist(), len(sizes)})))


def window_max(values: Floats, first: Indices, stop: Indices) -> Floats:
    """Return the greatest of `values[first[i]:stop[i]]` for each i, or -inf for none."""
    best = np.full(len(first), -np.inf)
    width = 1
    wide = (stop > first).nonzero()[0]
    while len(wide):
        # Here values[j] is the greatest of `width` from j on, so two such cover a short window.
        best[wide] = np.maximum(values[first[wide]], values[stop[wide] - width])
        values = np.maximum(values[:-width], values[width:])
        width *= 2
        wide = wide[stop[wide] - first[wide] > width]
    return best


def covering_max(values: Floats, first: Indices, stop: Indices, length: int) -> Floats:
    """Return, for each position, the greatest value whose window covers it, or -inf for none."""
    best = np.full(length, -np.inf)
    sizes = stop - first
    for power in reversed(range(int(sizes.max(initial=0)).bit_length())):
        # Blocks of twice this width hand their value to their second halves.
        width = 1 << power
        best[width:] = np.maximum(best[width:], best[:-width])
        fitting = (sizes >> power == 1).nonzero()[0]
        np.maximum.at(best, first[fitting], values[fitting])
        np.maximum.at(best, stop[fitting] - width, values[fitting])
    return best


class Spans:
    """Closed stretches of time, in order of group and start. Inverted ones are left out."""

    def __init__(self, group: Indices, start: Floats, end: Floats) -> None:
        self.count = len(group)
        real = (start <= end).nonzero()[0]
        starts = keys(group, start)
        self.order = real[starts[real].argsort(kind="stable")]
        self.starts = starts[self.order]
        self.ends = keys(group, end)[self.order]


class Overlaps:
    """Which spans of `ours` overlap which of `theirs`: one of the two starts within the other."""

    def __init__(self, ours: Spans, theirs: Spans) -> None:
        self._ours, self._theirs = ours, theirs
        self._theirs_within = _starting_within(ours, theirs)
        self._ours_within = _starting_within(theirs, ours, after_start=True)

    def greatest(self, values: Floats) -> Floats:
        """Return, for each of ours, the greatest value among those of theirs that it overlaps."""
        values = values[self._theirs.order]
        best = np.full(self._ours.count, -np.inf)
        best[self._ours.order] = np.maximum(
            window_max(values, *self._theirs_within),
            covering_max(values, *self._ours_within, len(self._ours.order)),
        )
        return best

    def overlapped(self) -> Mask:
        """Return whether each of theirs overlaps any of ours."""
        overlapped = np.zeros(self._theirs.count, dtype=bool)
        first, stop = self._ours_within
        starts_in_ours = cover_count(*self._theirs_within, len(first)) > 0
        overlapped[self._theirs.order] = (stop > first) | starts_in_ours
        return overlapped

    def pairs(self) -> Iterator[tuple[Indices, Indices]]:
        """List the overlapping pairs in batches. All the pairs of one of ours are in one batch."""
        first, stop = self._theirs_within
        for part in batches(stop - first + cover_count(*self._ours_within, len(first))):
            earlier, inner = expand_windows(first[part], stop[part])
            low, high = (ends.clip(part.start, part.stop) for ends in self._ours_within)
            outer, later = expand_windows(low, high)
            yield (
                self._ours.order[np.concatenate([later, earlier + part.start])],
                self._theirs.order[np.concatenate([outer, inner])],
            )


def cover_count(first: Indices, stop: Indices, length: int) -> Indices:
    """Count the windows that cover each position."""
    steps = np.bincount(first, minlength=length + 1) - np.bincount(stop, minlength=length + 1)
    return steps.cumsum()[:length]


def _starting_within(
    outer: Spans, inner: Spans, *, after_start: bool = False
) -> tuple[Indices, Indices]:
    return (
        inner.starts.searchsorted(outer.starts, "right" if after_start else "left"),
        inner.starts.searchsorted(outer.ends, "right"),
    )

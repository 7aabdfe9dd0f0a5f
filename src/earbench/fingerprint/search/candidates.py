"""Finding candidates by voting.

Each key that a query shares with the index votes for an offset in time (and, for triplets, for a
shift in pitch). The offsets with the most votes are the candidates.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from earbench.fingerprint.analysis.hashes import BLOCK_BITS, BLOCK_FRAMES, DETAIL_STEPS, Probes
from earbench.fingerprint.arrays import Ints
from earbench.fingerprint.store.segment import Segment

# A vote is one integer, so that a sort counts them: its cell, then the frame of its probe.
_TIME_BITS = 11
# A cell holds, from the top: any shift in pitch, the segment's number, and the offset in time.
_OFFSET_BITS = 33
_SEGMENT_BITS = 12
_WIDEST_SHIFT = 80
_FEWEST_VOTES = 3


class Candidate(NamedTuple):
    """The query's frame `time` may be `place` in a segment, with pitches `shift` steps higher."""

    votes: int
    segment: int
    place: int
    time: float
    shift: float
    is_exact: bool


def exact_candidates(
    segments: Sequence[Segment], pairs: Probes, budget: int, most: int
) -> Iterator[Candidate]:
    """Yield the best-supported alignments at the original speed and pitch, best first."""
    if not len(pairs.keys):
        return
    origin = int(pairs.time.min())
    times = np.rint(pairs.time - origin).astype(np.int64)
    from_probe = ((1 << _TIME_BITS) - times << _TIME_BITS) + times
    votes = []
    for number, rows, places in _hits(segments, pairs, budget):
        cast = (from_probe + (number << _OFFSET_BITS + _TIME_BITS)).take(rows)
        cast += places.astype(np.int64) << _TIME_BITS
        votes.append(cast)
    for count, cell, time in _winners(votes, 2, most):
        number, offset = divmod(cell, 1 << _OFFSET_BITS)
        yield Candidate(count, number, offset - (1 << _TIME_BITS) + time, origin + time, 0, True)


def changed_candidates(
    segments: Sequence[Segment], triplets: Probes, budget: int, most: int
) -> Iterator[Candidate]:
    """Yield the best-supported rough alignments at any speed and pitch, best first."""
    if not len(triplets.keys):
        return
    origin = int(triplets.time.min())
    times = np.rint(triplets.time - origin).astype(np.int64)
    lead = (1 << _TIME_BITS) + BLOCK_FRAMES // 2
    from_probe = (lead - times << _TIME_BITS) + times
    widest = round(_WIDEST_SHIFT / DETAIL_STEPS)
    details = np.floor(triplets.pitch / DETAIL_STEPS).astype(np.int8) + np.int8(widest)
    shift_bit = _SEGMENT_BITS + _OFFSET_BITS + _TIME_BITS
    votes = []
    for number, rows, places in _hits(segments, triplets, budget):
        shifts = details.take(rows) - (places.astype(np.int8) & BLOCK_FRAMES - 1)
        near = np.flatnonzero(shifts.view(np.uint8) <= 2 * widest)
        cast = (from_probe + (number << _OFFSET_BITS + _TIME_BITS)).take(rows.take(near))
        cast += (places.take(near) >> BLOCK_BITS).astype(np.int64) << BLOCK_BITS + _TIME_BITS
        # Two staggered grids, so that no shift falls on an edge in both.
        shifts = shifts.take(near).astype(np.int64)
        votes += [cast + (cell << shift_bit) for cell in (shifts | 1, shifts + 1 & ~1)]
    for count, cell, time in _winners(votes, 2 * BLOCK_FRAMES, most):
        shift_cell, cell = divmod(cell, 1 << shift_bit - _TIME_BITS)
        number, offset = divmod(cell, 1 << _OFFSET_BITS)
        shift = (shift_cell - 0.5 - widest) * DETAIL_STEPS
        place = offset - (1 << _TIME_BITS) + time
        yield Candidate(count, number, place, origin + time, shift, is_exact=False)


def _hits(
    segments: Sequence[Segment], probes: Probes, budget: int
) -> Iterator[tuple[int, Ints, Ints]]:
    """Yield each segment's number and hits. Past the budget, the least useful keys are skipped."""
    keys = probes.keys
    buckets = [segment.buckets(keys) for segment in segments]
    totals = sum((sizes for _, sizes in buckets), np.zeros(len(keys), np.intp))
    if totals.sum() > budget:
        best_first = (totals * probes.odds).astype(np.float32).argsort()
        too_common = best_first[totals[best_first].cumsum().searchsorted(budget) + 1 :]
        for _, sizes in buckets:
            sizes[too_common] = 0
    for number, (segment, bucket) in enumerate(zip(segments, buckets, strict=True)):
        yield number, *segment.hits(keys, *bucket)


def _winners(parts: list[Ints], width: int, most: int) -> Iterator[tuple[int, int, int]]:
    """Yield the count, middle cell and a frame of each cluster of votes, largest first."""
    votes = np.concatenate([np.empty(0, np.int64), *parts])
    votes.sort()
    cells = votes >> _TIME_BITS
    firsts = np.flatnonzero(cells[_FEWEST_VOTES - 1 :] - cells[: 1 - _FEWEST_VOTES] <= width)
    if not len(firsts):
        return
    opening = cells[firsts]
    counts = cells.searchsorted(opening + width, "right") - firsts
    clusters = np.flatnonzero(np.diff(opening, prepend=-width - 1) > width)
    best = np.maximum.reduceat(counts << 32 | firsts, clusters)
    best.sort()
    for packed in best[: -most - 1 : -1].tolist():
        count, first = divmod(packed, 1 << 32)
        yield count, *divmod(int(votes[first + count // 2]), 1 << _TIME_BITS)

"""Finding candidates by voting.

Each key that a query shares with the index votes for an offset in time (and, for triplets, for a
shift in pitch). The offsets with the most votes are the candidates.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from earbench.fingerprint.analysis.hashes import BLOCK_BITS, BLOCK_FRAMES, DETAIL_STEPS, Probes
from earbench.fingerprint.arrays import Ints, Reals
from earbench.fingerprint.store.segment import Segment

# A vote is one integer, so that a sort counts them: its cell, then the frame of its probe.
_TIME_BITS = 11
# A triplet's frame is rough anyway, so its lowest bits hold the vote's weight.
_HEAVIEST = 7
# A cell holds, from the top: any shift in pitch, the segment's number, and the offset in time.
_OFFSET_BITS = 33
_SEGMENT_BITS = 12
_FEWEST_VOTES = 3
_DRIFT_FRAMES = 48
# In each segment, a key's bucket also holds up to about so many postings of other keys.
_OTHERS_IN_A_BUCKET = 8
# Keys with fewer postings than this are about equally telling.
_RARE_POSTINGS = 2


class Candidate(NamedTuple):
    """The query's frame `time` may be `place` in a segment, with pitches `shift` steps higher."""

    votes: float
    segment: int
    place: int
    time: float
    shift: float
    is_exact: bool


def exact_candidates(
    segments: Sequence[Segment], pairs: Probes, budget: int
) -> Iterator[Candidate]:
    """Yield the best-supported alignments at the original speed and pitch, best first."""
    if not len(pairs.keys):
        return
    origin = int(pairs.time.min())
    for count, vote in _best_first(*_clusters(_pair_votes(segments, pairs, origin, budget), 2)):
        cell, time = divmod(vote, 1 << _TIME_BITS)
        number, offset = divmod(cell, 1 << _OFFSET_BITS)
        yield Candidate(count, number, offset - (1 << _TIME_BITS) + time, origin + time, 0, True)


def shortlists(
    segments: Sequence[Segment], pairs: Probes, origin: int, budget: int, count: int
) -> list[Ints]:
    """Return for each segment the likeliest places of the frame `origin`, `count` in all."""
    counts, votes = _clusters(_pair_votes(segments, pairs, origin, budget), 2, fewest=2)
    cells = votes[(-counts).argsort(kind="stable")[:count]] >> _TIME_BITS
    numbers, offsets = np.divmod(cells, 1 << _OFFSET_BITS)
    return [offsets[numbers == number] - (1 << _TIME_BITS) for number in range(len(segments))]


def changed_candidates(
    segments: Sequence[Segment], triplets: Probes, widest_shift: int, budget: int
) -> Iterator[Candidate]:
    """Yield the best-supported rough alignments at any speed and pitch, best first."""
    if not len(triplets.keys):
        return
    origin = int(triplets.time.min())
    times = np.rint(triplets.time - origin).astype(np.int64)
    lead = (1 << _TIME_BITS) + BLOCK_FRAMES // 2
    hits, counts = _look_up(segments, triplets, budget)
    from_probe = (lead - times << _TIME_BITS) + (times & ~_HEAVIEST)
    from_probe += _weights(counts, triplets.odds)
    widest = round(widest_shift / DETAIL_STEPS)
    details = np.floor(triplets.pitch / DETAIL_STEPS).astype(np.int8) + np.int8(widest)
    shift_bit = _SEGMENT_BITS + _OFFSET_BITS + _TIME_BITS
    parts = []
    for number, (rows, places) in enumerate(hits):
        shifts = details.take(rows) - (places.astype(np.int8) & BLOCK_FRAMES - 1)
        near = np.flatnonzero(shifts.view(np.uint8) <= 2 * widest)
        cast = (from_probe + (number << _OFFSET_BITS + _TIME_BITS)).take(rows.take(near))
        cast += (places.take(near) >> BLOCK_BITS).astype(np.int64) << BLOCK_BITS + _TIME_BITS
        # Two staggered grids, so that no shift falls on an edge in both.
        shifts = shifts.take(near).astype(np.int64)
        parts += [cast + (cell << shift_bit) for cell in (shifts | 1, shifts + 1 & ~1)]
    for count, vote in _best_first(*_clusters(parts, _DRIFT_FRAMES, is_weighted=True)):
        shift_cell, vote = divmod(vote, 1 << shift_bit)
        cell, time = divmod(vote & ~_HEAVIEST, 1 << _TIME_BITS)
        number, offset = divmod(cell, 1 << _OFFSET_BITS)
        shift = (shift_cell - 0.5 - widest) * DETAIL_STEPS
        place = offset - (1 << _TIME_BITS) + time
        yield Candidate(count, number, place, origin + time, shift, is_exact=False)


def _pair_votes(segments: Sequence[Segment], pairs: Probes, origin: int, budget: int) -> list[Ints]:
    times = np.rint(pairs.time - origin).clip(0).astype(np.int64)
    from_probe = ((1 << _TIME_BITS) - times << _TIME_BITS) + times
    hits, _ = _look_up(segments, pairs, budget)
    parts = []
    for number, (rows, places) in enumerate(hits):
        cast = (from_probe + (number << _OFFSET_BITS + _TIME_BITS)).take(rows)
        cast += places.astype(np.int64) << _TIME_BITS
        parts.append(cast)
    return parts


def _look_up(
    segments: Sequence[Segment], probes: Probes, budget: int
) -> tuple[list[tuple[Ints, Ints]], Ints]:
    """Return each segment's hits, and each key's postings in all segments.

    Past the budget, the least useful keys are left out. How an index is divided into segments
    depends on the timing of its commits, so that must not use up the budget, nor make keys common.
    """
    keys = probes.keys
    buckets = [segment.buckets(keys) for segment in segments]
    totals = sum((sizes for _, sizes in buckets), np.zeros(len(keys), np.intp))
    budget += _OTHERS_IN_A_BUCKET * len(keys) * max(0, len(segments) - 1)
    counts = np.zeros(len(keys), np.intp)
    if totals.sum() > budget:
        best_first = (totals * probes.odds).astype(np.float32).argsort()
        too_common = best_first[totals[best_first].cumsum().searchsorted(budget) + 1 :]
        counts[too_common] = totals[too_common]
        for _, sizes in buckets:
            sizes[too_common] = 0
    hits = [segment.hits(keys, *bucket) for segment, bucket in zip(segments, buckets, strict=True)]
    for rows, _ in hits:
        counts += np.bincount(rows, minlength=len(keys))
    return hits, counts


def _weights(postings: Ints, odds: Reals) -> Ints:
    """Give more weight to keys that the index seldom has, and that the right track would have."""
    commonness = np.log(postings + _RARE_POSTINGS, dtype=np.float32) + 0.3 * np.log(
        odds, dtype=np.float32
    )
    weights: Ints = (3 - 1.3 * (commonness - commonness.mean())).clip(1, _HEAVIEST).astype(np.int64)
    return weights


def _clusters(
    parts: list[Ints], width: int, *, fewest: int = _FEWEST_VOTES, is_weighted: bool = False
) -> tuple[Ints, Ints]:
    """Return the size and the middle vote of each cluster of votes within `width` cells."""
    votes = np.concatenate([np.empty(0, np.int64), *parts])
    votes.sort()
    cells = votes >> _TIME_BITS
    firsts = np.flatnonzero(cells[fewest - 1 :] - cells[: 1 - fewest] <= width)
    if not len(firsts):
        return firsts, firsts
    opening = cells[firsts]
    ends = cells.searchsorted(opening + width, "right")
    sizes = ends - firsts
    if is_weighted:
        so_far = np.append(0, (votes & _HEAVIEST).cumsum())
        sizes = so_far[ends] - so_far[firsts]
    clusters = np.flatnonzero(np.diff(opening, prepend=-width - 1) > width)
    best = np.maximum.reduceat(sizes << 32 | firsts + ends >> 1, clusters)
    return best >> 32, votes[best & 0xFFFFFFFF]


def _best_first(sizes: Ints, votes: Ints) -> Iterator[tuple[int, int]]:
    for row in sizes.argsort(kind="stable")[::-1]:
        yield int(sizes[row]), int(votes[row])

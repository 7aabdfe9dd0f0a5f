"""The deep search: finding candidates by the query's spectrogram, where its keys have failed.

An alignment's merit is the sum of the query's salience at the reference's peaks. Speech or chatter
hides some of those, and adds nothing that counts. A sweep sums every alignment coarsely, and a
shortlist is then summed exactly.
"""

import heapq
from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from earbench.core.pairing import expand_ranges
from earbench.fingerprint.analysis.hashes import BLOCK_BITS, BLOCK_FRAMES
from earbench.fingerprint.analysis.packing import PITCH_BITS, Fingerprint
from earbench.fingerprint.analysis.peaks import PITCH_STEPS, bins_of
from earbench.fingerprint.analysis.spectrogram import BINS, Spectrogram
from earbench.fingerprint.arrays import Ints, Reals
from earbench.fingerprint.search.candidates import Candidate
from earbench.fingerprint.store.segment import Segment

# The sweep takes steps of two frames. It reads so many of each block's main peaks and, for a
# query of under three seconds, so many of its extra peaks too.
_STEPS = BLOCK_FRAMES // 2
_SLOTS = 10
_SHORT_FRAMES = 96
# Salience is rounded to so few values that the sum of the slots fits in a byte.
_SCALE = 1 / 7
_ZERO = 5
_HIGHEST = 255 // _SLOTS
_CACHED_BYTES = 1 << 18
# An alignment is summed exactly at these frames from its rough place.
_NUDGES = np.arange(-1, 3)
_BIN_OF_PITCH = np.rint(bins_of(np.arange(PITCH_STEPS, dtype=np.float32))).astype(np.int16)
_BIN_OF_PITCH.clip(0, BINS - 1, out=_BIN_OF_PITCH)

Slots = NDArray[np.int16]
# For each segment, the slots of its main peaks and, once a query has needed them, its extra ones.
_slots: WeakKeyDictionary[Segment, dict[bool, Slots]] = WeakKeyDictionary()


def sweep(segments: Sequence[Segment], heard: Spectrogram, count: int) -> list[Ints]:
    """Return for each segment the places at which the query may begin, about `count` in all."""
    table = _shifted_rows(heard.salience)
    width = table.shape[1]
    found = []
    for number, segment in enumerate(segments):
        sums = np.zeros(segment.blocks * _STEPS + 2 * width, np.uint16)
        kinds = [False, True] if heard.frames < _SHORT_FRAMES and segment.has_extra else [False]
        for is_extra in kinds:
            _add_every_alignment(sums, table, _slots_of(segment, is_extra))
        at = _highest_maxima(sums, count)
        merits = sums[at] - np.intp(len(kinds) * _SLOTS * _ZERO * (width // _STEPS))
        found.append(np.array([merits, np.full(len(at), number), 2 * (at - width + _STEPS)]))
    every = np.concatenate([np.empty((3, 0), np.intp), *found], axis=1)
    _, numbers, places = every[:, (-every[0]).argsort(kind="stable")[:count]]
    return [places[numbers == number] for number in range(len(segments))]


def best_candidates(
    segments: Sequence[Segment], heard: Spectrogram, shortlists: Sequence[Ints]
) -> Iterator[Candidate]:
    """Sum rough alignments exactly, with the extra peaks too, and yield them, best first."""
    lead = BLOCK_FRAMES + len(_NUDGES)
    cells = np.zeros((heard.frames + 2 * lead, BINS), np.float32)
    cells[lead:-lead] = heard.salience
    parts = []
    for number, (segment, places) in enumerate(zip(segments, shortlists, strict=True)):
        if len(places):
            parts.append(_ranked(number, segment.timeline(), places, cells, lead, heard.start))
    return heapq.merge(*parts, key=lambda candidate: -candidate.votes)


def _ranked(
    number: int, timeline: Fingerprint, places: Ints, cells: Reals, lead: int, start: int
) -> Iterator[Candidate]:
    """Yield one segment's candidates. `cells` is the salience, after `lead` rows of zeros."""
    frames = len(cells) - 2 * lead
    parts = [_peaks_from(it, places, frames) for it in (timeline, timeline.extra) if it]
    owners, times, bins = np.concatenate([np.empty((3, 0), np.intp), *parts], axis=1)
    at = (times + lead) * BINS + bins
    values = [cells.take(at - nudge * BINS) for nudge in _NUDGES.tolist()]
    sums = np.array([np.bincount(owners, row, len(places)) for row in values])
    # Tracks of version 1 have fewer peaks, and must not lose by it.
    merits = sums.max(axis=0) / np.sqrt(np.bincount(owners, None, len(places)) + frames / 8)
    for row in (-merits).argsort().tolist():
        if merits[row] <= 0:
            return
        best, own = int(sums[:, row].argmax()), np.flatnonzero(owners == row)
        # Tracks lie end to end, so the candidate names a frame where the evidence is.
        time = _weighted_middle(times[own], values[best][own].clip(0) ** 2)
        offset = _NUDGES[best] + _vertex(sums[:, row].tolist(), best)
        place, frame = int(places[row]) + time, float(start + time - offset)
        yield Candidate(float(merits[row]), number, place, frame, 0, is_exact=True)


def _shifted_rows(salience: Reals) -> NDArray[np.uint8]:
    """Return, for each bin and step of a block, what a peak there adds to each alignment."""
    coarse = salience[::2] * np.float32(_SCALE / 2)
    between = salience[1::2] * np.float32(_SCALE / 4)
    coarse[: len(between)] += between
    coarse[1:] += between[: len(coarse) - 1]
    coarse += _ZERO + 0.5
    width = -(-len(coarse) // _STEPS) * _STEPS + _STEPS
    # The last row is for the slots that hold no peak.
    backwards = np.full((BINS + 1, width + _STEPS - 1), _ZERO, np.uint8)
    rounded = coarse.clip(0, _HIGHEST, out=coarse).astype(np.uint8)
    backwards[:BINS, width - len(coarse) : width] = rounded[::-1].T
    return sliding_window_view(backwards, width, axis=1)[:, ::-1].reshape(-1, width)


def _slots_of(segment: Segment, is_extra: bool) -> Slots:
    """Return each block's peaks as rows of `_shifted_rows`, shaped (slots, blocks)."""
    known = _slots.setdefault(segment, {})
    if is_extra not in known:
        timeline = segment.timeline()
        peaks = timeline.extra if is_extra and timeline.extra else timeline
        codes = np.append(peaks.codes, np.uint16(0))
        rows = _BIN_OF_PITCH.take(codes & (PITCH_STEPS - 1)) * np.int16(_STEPS)
        rows += (codes >> PITCH_BITS + 1).view(np.int16)
        firsts, ends = peaks.starts[:-1], peaks.starts[1:]
        slots = np.empty((_SLOTS, segment.blocks), np.int16)
        for slot in range(_SLOTS):
            at = firsts + slot
            slots[slot] = np.where(at < ends, rows.take(at, mode="clip"), BINS * _STEPS)
        known[is_extra] = slots
    return known[is_extra]


def _add_every_alignment(sums: NDArray[np.uint16], table: NDArray[np.uint8], slots: Slots) -> None:
    width = table.shape[1]
    span, step = width // _STEPS, _CACHED_BYTES // width
    # The rows of blocks that are `span` apart follow each other without overlapping.
    for residue in range(span):
        for at in range(0, -(-(slots.shape[1] - residue) // span), step):
            first, *others = slots[:, residue::span][:, at : at + step].astype(np.intp)
            added = table.take(first, axis=0, mode="clip")
            for rows in others:
                added += table.take(rows, axis=0, mode="clip")
            sums[residue * _STEPS + at * width :][: added.size] += added.ravel()
    # Alignments that reach beyond the segment's ends find no peaks there.
    missed = np.arange(span - 1, -1, -1, dtype=np.uint16).repeat(_STEPS) * (_SLOTS * _ZERO)
    sums[:width] += missed
    sums[slots.shape[1] * _STEPS :][:width] += missed[::-1] + _SLOTS * _ZERO


def _highest_maxima(sums: NDArray[np.uint16], count: int) -> Ints:
    """Return the places of at least the `count` highest maxima, if there are so many."""
    # Neighbours of a good alignment are good too, and only the best of them is kept.
    tops = sums.reshape(_STEPS, -1).max(axis=0)
    wanted = min(3 * count, len(tops))
    at = np.flatnonzero(sums[1:-1] >= np.partition(tops, -wanted)[-wanted]) + 1
    maxima: Ints = at[(sums[at] > sums[at - 1]) & (sums[at] >= sums[at + 1])]
    return maxima


def _peaks_from(timeline: Fingerprint, places: Ints, frames: int) -> Ints:
    """Return the peaks from each place on: the place's row, their frames from it, their bins."""
    firsts = (places >> BLOCK_BITS).clip(0, timeline.blocks)
    ends = ((places + frames >> BLOCK_BITS) + 1).clip(0, timeline.blocks)
    owners, blocks = expand_ranges(firsts, ends - firsts)
    starts = timeline.starts.take(blocks).astype(np.intp)
    rows, indices = expand_ranges(starts, timeline.starts.take(blocks + 1) - starts)
    codes = timeline.codes.take(indices)
    times = ((blocks << BLOCK_BITS) - places.take(owners)).take(rows) + (codes >> PITCH_BITS)
    return np.array([owners.take(rows), times, _BIN_OF_PITCH.take(codes & (PITCH_STEPS - 1))])


def _weighted_middle(values: Ints, weights: Reals) -> int:
    order = values.argsort()
    so_far = weights[order].cumsum()
    return int(values[order[so_far.searchsorted(so_far[-1] / 2)]])


def _vertex(values: list[float], top: int) -> float:
    """Return how far from the highest of some values the parabola through it peaks."""
    if not 0 < top < len(values) - 1:
        return 0.0
    before, here, after = values[top - 1 : top + 2]
    return (after - before) / (4 * here - 2 * (before + after) + 1e-9)

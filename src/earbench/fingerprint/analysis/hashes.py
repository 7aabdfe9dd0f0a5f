"""Hashing neighbouring peaks into keys, by which a query finds candidates in the index.

A pair holds two exact frequencies and their time gap: few peaks must survive, so it suits noise
and short clips. A triplet holds mostly ratios, so it survives changes of speed, tempo and pitch.
A reference stores postings (a key, and its place in frames), and a query looks up probes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from earbench.core.pairing import expand_ranges
from earbench.fingerprint.analysis.peaks import FRAMES_PER_S, Peaks, bins_of
from earbench.fingerprint.arrays import Ints, Reals

KEY_BITS = 24
# A triplet's place is only kept to a block of 32 frames; the five bits saved hold its pitch.
BLOCK_BITS = 5
BLOCK_FRAMES = 1 << BLOCK_BITS
BLOCKS_PER_HOUR = 3600 * FRAMES_PER_S / BLOCK_FRAMES
BAND_STEPS = 128
DETAIL_STEPS = BAND_STEPS / BLOCK_FRAMES

_SHORTEST_GAP = 3
_LONGEST_GAP = 32
_WIDEST_INTERVAL = 800
# Only a reference's stronger peaks begin triplets, since weaker ones seldom survive a change.
_TRIPLET_RANK = 7
_ANCHORS_AT_ONCE = 8192
_MIXER = np.uint32(0x9E3779B1)


class FanOut(NamedTuple):
    """The fan-out: with how many of the strongest following peaks each peak is combined."""

    pair_partners: int
    triplet_partners: int
    # Only peaks with fewer stronger neighbours than this take part in triplets.
    triplet_rank: int
    # Triplets are looked up at pitches up to this many steps away.
    widest_shift: int


class Probes(NamedTuple):
    """Keys to look up, with the frame of each one's first peak and, for triplets, its pitch.

    The pitch is counted from the bottom of the band that the key names. `odds` says roughly how
    much less likely than the best a key is to be one that the right reference has.
    """

    keys: Ints
    time: Reals
    pitch: Reals
    odds: Reals


def postings(peaks: Peaks) -> tuple[Ints, Ints]:
    """Return a reference's keys, and for each the place where it occurs."""
    keys: list[Ints] = [np.empty(0, np.uint32)]
    places = keys.copy()
    for first in range(0, len(peaks), _ANCHORS_AT_ONCE):
        until = peaks.time[: first + _ANCHORS_AT_ONCE][-1] + _LONGEST_GAP + 1
        part = peaks[first : peaks.time.searchsorted(until)]
        partners = strongest_partners(part, 2)[:, :_ANCHORS_AT_ONCE]
        pairs = _pairs(part, partners[:1], None)
        partners[:, part.ranks()[:_ANCHORS_AT_ONCE] >= _TRIPLET_RANK] = -1
        triplets = _triplets(part, partners, None)
        blocks = triplets.time.astype(np.uint32) & ~np.uint32(BLOCK_FRAMES - 1)
        keys += [pairs.keys, triplets.keys]
        places += [
            pairs.time.astype(np.uint32),
            blocks | (triplets.pitch / DETAIL_STEPS).astype(np.uint32),
        ]
    return np.concatenate(keys), np.concatenate(places)


def pair_probes(peaks: Peaks, ranks: Ints, fan: FanOut) -> Probes:
    """Return a query's pairs, with the keys of their near misses too."""
    return _pairs(peaks, strongest_partners(peaks, fan.pair_partners), ranks)


def triplet_probes(peaks: Peaks, ranks: Ints, fan: FanOut) -> Probes:
    """Return a query's triplets, with the keys of their near misses too."""
    strong = np.flatnonzero(ranks < fan.triplet_rank)
    partners = strongest_partners(peaks[strong], fan.triplet_partners)
    return _triplets(peaks[strong], partners, ranks[strong], fan.widest_shift)


def strongest_partners(peaks: Peaks, count: int) -> Ints:
    """Return `count` rows of each peak's partners, strongest first, and -1 where they run out."""
    total = len(peaks)
    partners = np.full((count, total), -1)
    if not total:
        return partners
    anchors = np.arange(total)
    reach = int((peaks.time.searchsorted(peaks.time + _LONGEST_GAP, "right") - anchors).max())

    def following(values: Ints) -> Ints:
        padded = np.zeros(total + reach, np.int32)
        padded[:total] = values
        return as_strided(padded, (reach, total), (4, 4))

    times = following(np.rint(peaks.time - peaks.time[0]).astype(np.int32))
    pitches = following(peaks.pitch.astype(np.int32))
    gaps = times - times[0]
    # The low bits say which follower it is, and let the nearer of equals win.
    merit = following(peaks.level) << 16
    merit += np.arange(0xFFFF, 0xFFFF - reach, -1, dtype=np.int32)[:, None]
    merit *= (gaps >= _SHORTEST_GAP) & (gaps <= _LONGEST_GAP)
    merit *= np.abs(pitches - pitches[0]) <= _WIDEST_INTERVAL
    for row in partners:
        best = merit.max(axis=0)
        found = np.flatnonzero(best)
        steps = 0xFFFF - (best[found] & 0xFFFF)
        row[found] = found + steps
        merit[steps, found] = 0
    return partners


def _pairs(peaks: Peaks, partners: Ints, ranks: Ints | None) -> Probes:
    rows, first = np.nonzero(partners >= 0)
    second = partners[rows, first]
    # Cells widen from a third of a bin to over two at the top, where stored pitches are coarser.
    cells = np.log(bins_of(peaks.pitch) + 60) * 220
    gap = peaks.time[second] - peaks.time[first]
    measures = [(cells[first], 0.42), (cells[second], 0.42), ((gap + 0.25) / 1.5, 0.48)]
    keys, sources, shares = _keys(1, measures, is_query=ranks is not None)
    odds = shares if ranks is None else _odds(rows, ranks[first])[sources] / shares
    return Probes(keys, peaks.time[first[sources]], np.empty(0), odds)


def _triplets(peaks: Peaks, partners: Ints, ranks: Ints | None, widest_shift: int = 0) -> Probes:
    others, ones = (partners[rows] for rows in np.tril_indices(len(partners), -1))
    rows, first = np.nonzero(others >= 0)
    one, other = ones[rows, first], others[rows, first]
    # Ordered by pitch, since the order in time of a chord's peaks is chance.
    swap = peaks.pitch[one] > peaks.pitch[other]
    low, high = np.where(swap, other, one), np.where(swap, one, other)
    time, pitch = peaks.time[first], peaks.pitch[first]
    low_gap, high_gap = peaks.time[low] - time, peaks.time[high] - time
    low_interval, high_interval = peaks.pitch[low] - pitch, peaks.pitch[high] - pitch
    centre = pitch + (low_interval + high_interval) / 3
    span = low_gap + high_gap
    # Cells are centred on semitones, where most musical intervals lie.
    measures = [
        (low_interval / 8 + 0.5, 0.2),
        (high_interval / 8 + 0.5, 0.2),
        ((low_gap / span - 0.5) * 10 + 0.5, 0.2),
        (np.log(span) / 0.45, 0.35),
    ]
    keys, sources, shares = _keys(2, measures, is_query=ranks is not None)
    centre, time = centre[sources], time[sources]
    if ranks is not None:
        odds = _odds(rows, ranks[first])[sources] / shares
        lowest, highest = (np.floor((centre + x * widest_shift) / BAND_STEPS) for x in (-1, 1))
        owners, band = expand_ranges(lowest.astype(np.intp), (highest - lowest + 1).astype(np.intp))
        keys, centre, time = keys.take(owners), centre.take(owners), time.take(owners)
        # Small changes of pitch are the likelier.
        odds = odds.take(owners) * (1 + ((centre - (band + 0.5) * BAND_STEPS) / BAND_STEPS) ** 2)
    else:
        band, odds = np.floor(centre / BAND_STEPS), np.empty(0)
    keys = (keys + _mix(_mix(band.astype(np.int32).view(np.uint32)))) & ((1 << KEY_BITS) - 1)
    return Probes(keys, time, centre - band * BAND_STEPS, odds)


def _odds(choices: Ints, ranks: Ints) -> Reals:
    """Rate keys as unlikely, since a reference keeps only strong peaks and their best partners."""
    odds: Reals = (1 + 2 * choices) * (1 + (ranks / 10) ** 3 * 2)
    return odds


def _keys(
    kind: int, measures: Sequence[tuple[Reals, float]], *, is_query: bool
) -> tuple[Ints, Ints, Reals]:
    """Hash the integer parts of some measures and, for a query, any within their tolerances.

    Return the keys, the row that each came from, and its share of that row's likelihood.
    """
    sources = np.arange(len(measures[0][0]))
    keys: Ints = np.full(len(sources), kind << 20, np.uint32)
    shares = np.ones(len(sources), np.float32)
    for measure, tolerance in measures:
        whole = np.floor(measure)
        cells = whole.astype(np.int32).view(np.uint32)
        if is_query:
            off_centre = (measure - whole - 0.5).astype(np.float32)
            spill = np.maximum(0.5 - (0.5 - abs(off_centre)) * (0.45 / tolerance), 0)[sources]
            split = np.flatnonzero(spill > 0.05)
            more = sources[split]
            neighbours = (whole + np.copysign(1, off_centre)).astype(np.int32).view(np.uint32)
            keys = np.concatenate([keys + cells[sources], keys[split] + neighbours[more]])
            shares = np.concatenate([shares * (1 - spill), shares[split] * spill[split]])
            sources = np.concatenate([sources, more])
        else:
            keys += cells
        keys = _mix(keys)
    return (keys * _MIXER) >> (32 - KEY_BITS), sources, shares


def _mix(keys: Ints) -> Ints:
    mixed = keys * _MIXER
    return mixed ^ (mixed >> 15)

"""Keys made of neighbouring peaks, by which a query finds the places worth a closer look.

A pair holds two exact frequencies and their time gap: few peaks must survive, so it suits noise
and short clips. A triplet holds mostly ratios, so it survives changes of speed, tempo and pitch.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided

from earbench.fingerprint.arrays import Ints, Reals
from earbench.fingerprint.peaks import Peaks, bins_of

KEY_BITS = 24
# A triplet's place is only kept to a block of 32 frames; the five bits saved hold its pitch.
BLOCK_BITS = 5
BLOCK_FRAMES = 1 << BLOCK_BITS
BAND_STEPS = 128
DETAIL_STEPS = BAND_STEPS / BLOCK_FRAMES

_SHORTEST_GAP = 3
_LONGEST_GAP = 40
_WIDEST_INTERVAL = 500
_ANCHORS_AT_ONCE = 8192
_MIXER = np.uint32(0x9E3779B1)
P = dict(pf=0.35, pg=0.8, tr=1.6, tq=0.04, ts=0.12, rq=6, rs=0.6, ws=0.45, tn=10, pc=200, pw=170)


@dataclass(frozen=True)
class Fan:
    """Each peak is joined to so many of the strongest peaks that follow it."""

    pair_partners: int
    triplet_partners: int
    # Only peaks with fewer stronger neighbours than this take part in triplets.
    triplet_rank: int


@dataclass(frozen=True, eq=False)
class Probes:
    """Keys to look up, with the frame of each one's first peak and, for triplets, its pitch.

    The pitch is counted from the bottom of the band that the key names.
    """

    keys: Ints
    time: Reals
    pitch: Reals


def postings(peaks: Peaks) -> tuple[Ints, Ints]:
    """Return a reference's keys, and for each the place where it occurs."""
    keys, places = [np.empty(0, np.uint32)], [np.empty(0, np.uint32)]
    for first in range(0, len(peaks), _ANCHORS_AT_ONCE):
        until = peaks.time[: first + _ANCHORS_AT_ONCE][-1] + _LONGEST_GAP + 1
        part = peaks[first : peaks.time.searchsorted(until)]
        partners = _partners(part, 2)[:, :_ANCHORS_AT_ONCE]
        pairs = _pairs(part, partners[:1], slack=0)
        triplets = _triplets(part, partners, slack=0)
        blocks = triplets.time.astype(np.uint32) & ~np.uint32(BLOCK_FRAMES - 1)
        keys += [pairs.keys, triplets.keys]
        places += [
            pairs.time.astype(np.uint32),
            blocks | (triplets.pitch / DETAIL_STEPS).astype(np.uint32),
        ]
    return np.concatenate(keys), np.concatenate(places)


def probes(peaks: Peaks, fan: Fan) -> tuple[Probes, Probes]:
    """Return a query's pairs and its triplets, with the keys of their near misses too."""
    strong = peaks[np.flatnonzero(peaks.ranks() < fan.triplet_rank)]
    return (
        _pairs(peaks, _partners(peaks, fan.pair_partners), slack=1),
        _triplets(strong, _partners(strong, fan.triplet_partners), slack=1),
    )


def _partners(peaks: Peaks, count: int) -> Ints:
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


def _pairs(peaks: Peaks, partners: Ints, slack: int) -> Probes:
    rows, first = np.nonzero(partners >= 0)
    second = partners[rows, first]
    # Cells widen from 1.3 bins at the bottom to 4 at the top, where stored pitches are coarser.
    cells = np.log(bins_of(peaks.pitch) + P["pc"]) * P["pw"]
    gap = peaks.time[second] - peaks.time[first]
    keys, sources = _keys(
        1,
        [
            (cells[first], P["pf"] * slack * 0.6),
            (cells[second], P["pf"] * slack * 0.6),
            ((gap + 0.5) / 2, P["pg"] * slack / 2),
        ],
    )
    return Probes(keys, peaks.time[first[sources]], np.empty(0))


def _triplets(peaks: Peaks, partners: Ints, slack: int) -> Probes:
    ones, others = (partners[rows] for rows in np.triu_indices(len(partners), 1))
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
    keys, sources = _keys(
        2,
        [
            (low_interval / 8 + 0.5, slack * P["tr"] / 8),
            (high_interval / 8 + 0.5, slack * P["tr"] / 8),
            ((low_gap / span - 0.5) * P["tn"] + 0.5, slack * P["tq"] * P["tn"] / 2),
            (np.log(span) / P["ws"], slack * P["ts"] / 2 / P["ws"]),
        ],
    )
    centre, time = centre[sources], time[sources]
    if slack:
        # The two nearest bands reach at least 200 cents either way.
        band = np.floor(centre / BAND_STEPS + np.array([[-0.5], [0.5]])).ravel()
        keys, centre, time = np.tile(keys, 2), np.tile(centre, 2), np.tile(time, 2)
    else:
        band = np.floor(centre / BAND_STEPS)
    keys = (keys + _mix(_mix(band.astype(np.int32).view(np.uint32)))) & ((1 << KEY_BITS) - 1)
    return Probes(keys, time, centre - band * BAND_STEPS)


def _keys(kind: int, measures: Sequence[tuple[Reals, float]]) -> tuple[Ints, Ints]:
    """Hash the whole parts of some measures, and of all that lie within each one's doubt.

    Return the keys, and for each the row that it came from.
    """
    sources = np.arange(len(measures[0][0]))
    keys = np.full(len(sources), kind << 20, np.uint32)
    for measure, doubt in measures:
        lower = np.floor(measure - doubt).astype(np.int32).view(np.uint32)
        if doubt:
            upper = np.floor(measure + doubt).astype(np.int32).view(np.uint32)
            split = np.flatnonzero((lower != upper)[sources])
            more = sources[split]
            keys = np.concatenate([keys + lower[sources], keys[split] + upper[more]])
            sources = np.concatenate([sources, more])
        else:
            keys += lower
        keys = _mix(keys)
    return (keys * _MIXER) >> (32 - KEY_BITS), sources


def _mix(keys: Ints) -> Ints:
    mixed = keys * _MIXER
    return mixed ^ (mixed >> 15)

"""Verifying a candidate, by laying a reference's peaks over a query's and scoring their agreement.

A frame of the query is called a time, and a frame of the reference a place. A `Line` maps one
to the other, and a hit is a peak that both have.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from earbench.core.pairing import expand_ranges
from earbench.fingerprint.analysis.packing import Fingerprint
from earbench.fingerprint.analysis.peaks import PITCH_STEPS, STEPS_PER_OCTAVE, Peaks, bins_of
from earbench.fingerprint.arrays import Ints, Reals

_LAG_FRAMES = 1.7
_FEWEST_HITS = 3
_FEWEST_MOMENTS = 3
# A match needs this many times the hits of chance, and more if it is as plain as a tone.
_BEYOND_CHANCE = 2.3
_BEYOND_TONES = 4.5
_STEADY_LEVELS = 2
_FEWEST_PITCHES = 4
# The excerpt of 10 s on which scores and limits were fitted.
_USUAL_FRAMES = 312
_MISS_COST = 0.35
_NEIGHBOURS = np.array([1, 1, 1, 0, 1, 1, 1], np.float32) / 6
_SPEEDS = 1 + 0.008 * np.arange(-15, 16)[:, None]
_SEARCH_FRAMES = 48
_FIT_FRAMES = 250
# Pitch is less certain at the bottom, where a bin is many steps wide.
_STEPS_PER_BIN = STEPS_PER_OCTAVE / math.log(2) / bins_of(np.arange(PITCH_STEPS, dtype=np.float32))
_TOLERANCE = np.hypot(0.55 * _STEPS_PER_BIN, 1.8)


@dataclass(frozen=True)
class Line:
    """A straight line from the query's frames to the reference's, through `time` and `place`.

    Its slope is `speed`, and the query's pitches are `shift` steps higher.
    """

    time: float
    place: float
    speed: float = 1.0
    shift: float = 0.0

    @property
    def is_changed(self) -> bool:
        """Whether speed or pitch differ by more than a fit's own error."""
        return abs(self.speed - 1) > 0.005 or abs(self.shift) > 1.5

    def place_at(self, time: float) -> float:
        """Return the reference's frame at a frame of the query."""
        return self.place + (time - self.time) * self.speed

    def time_at(self, place: float) -> float:
        """Return the query's frame at a frame of the reference."""
        return self.time + (place - self.place) / self.speed


@dataclass(frozen=True, eq=False)
class Hits:
    """Peaks that a query and a reference share, in the reference's order.

    The rows are the query's frame, the reference's, the shift in pitch, how precisely that is
    known, and the peak's part of the score.
    """

    table: Reals

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Join parts that follow each other."""
        return cls(np.concatenate([part.table for part in parts], axis=1))

    def __len__(self) -> int:
        return len(self.table[0])

    def __getitem__(self, which: slice | Ints) -> Self:
        return type(self)(self.table[:, which])

    @property
    def start(self) -> float:
        """The query's frame at the first hit."""
        return float(self.table[0, 0])

    @property
    def end(self) -> float:
        """The query's frame at the last hit."""
        return float(self.table[0, -1])

    @property
    def score(self) -> float:
        """The weight of the evidence."""
        return float(self.table[4].sum())

    def between(self, start: float, end: float) -> Self:
        """Return the hits from one frame of the query to another."""
        return self[np.flatnonzero((self.table[0] >= start) & (self.table[0] <= end))]

    def line(self) -> Line:
        """Fit by least squares. A change that the hits cannot prove is taken to be none."""
        times, places, shifts, precisions = self.table[:4]
        count = len(times)
        time, place = float(times.sum()) / count, float(places.sum()) / count
        spread = times - time
        squares, products = float(spread @ spread), float(spread @ (places - place))
        speed = 1.0
        if abs(products - squares) > 2.5 * math.sqrt(squares):
            speed = min(max(products / squares, 0.8), 1.25)
        shift = float(shifts @ precisions / precisions.sum())
        return Line(time, place, speed, shift if abs(shift) > 0.3 + 4 / math.sqrt(count) else 0.0)


class Excerpt:
    """Some seconds of a query, ready to be compared with references."""

    def __init__(self, peaks: Peaks, start: float, end: float) -> None:
        self.start, self.end = start, end
        self._peaks = peaks
        order = peaks.pitch.argsort()
        self._time, self._pitch = peaks.time[order], peaks.pitch[order]
        self._level = peaks.level[order].astype(np.float32)

    def fit(self, reference: Fingerprint, rough: Line) -> Line | None:
        """Find the line near a rough one on which most peaks agree."""
        start = max(self.start, rough.time - _FIT_FRAMES) - _SEARCH_FRAMES
        end = min(self.end, rough.time + _FIT_FRAMES) + _SEARCH_FRAMES
        peaks = reference.peaks(rough.place_at(start), rough.place_at(end))
        tolerance = _TOLERANCE.take(peaks.pitch.astype(np.intp))
        theirs, ours, counts = self._at_same_pitch(peaks.pitch + rough.shift, tolerance + 2)
        times, places = self._time[ours] - rough.time, peaks.time[theirs] - rough.place
        near = np.flatnonzero(abs(places - times) < _SEARCH_FRAMES + abs(times) * 0.12)
        if len(near) < 4:
            return None
        times, places, theirs, ours = times[near], places[near], theirs[near], ours[near]
        width = 2 * _SEARCH_FRAMES + 2
        cells = (places + (_SEARCH_FRAMES + 1) - _SPEEDS * times).clip(0, width - 1).astype(np.intp)
        cells += width * np.arange(len(_SPEEDS))[:, None]
        # A frequency that the query is full of says little.
        weights = np.tile((counts[theirs] + 2) ** -0.5, len(_SPEEDS))
        tally = np.bincount(cells.ravel(), weights, width * len(_SPEEDS)).reshape(-1, width)
        tally = tally[:, 1:-3] + 1.3 * tally[:, 2:-2] + tally[:, 3:-1]
        row, column = divmod(int(tally.argmax()), tally.shape[1])
        offset = column + 1.5 - _SEARCH_FRAMES
        on_line = np.flatnonzero(abs(places - offset - _SPEEDS[row] * times) < 2)
        if len(on_line) < 4:
            return None
        theirs, ours = theirs[on_line], ours[on_line]
        shifts = self._pitch[ours] - peaks.pitch[theirs]
        columns = [self._time[ours], peaks.time[theirs], shifts, tolerance[theirs] ** -2]
        return Hits(np.array(columns)).line()

    def find_hits(
        self, reference: Fingerprint, line: Line, start: float = -math.inf, end: float = math.inf
    ) -> Hits | None:
        """Find the stretch in which the query holds a reference's peaks, and score each of them.

        The exponents were fitted to separate true matches from the best chance ones, on real music.
        """
        first, last = line.place_at(max(start, self.start)), line.place_at(min(end, self.end))
        peaks = reference.peaks(first, last).between(first, last)
        expected = line.time + (peaks.time - line.place) / line.speed
        tolerance = _TOLERANCE.take(peaks.pitch.astype(np.intp))
        theirs, ours, counts = self._at_same_pitch(peaks.pitch + line.shift, tolerance)
        lags = self._time[ours] - expected[theirs]
        close = np.flatnonzero(abs(lags) < _LAG_FRAMES)
        if len(close) < _FEWEST_HITS:
            return None
        theirs, ours, lags = theirs[close], ours[close], lags[close]
        shifts, tolerance = self._pitch[ours] - peaks.pitch[theirs], tolerance[theirs]
        frames = self.end - self.start
        # How likely the query was to have a peak there anyway, from how often it has that pitch.
        chance = (2 * _LAG_FRAMES * (counts[theirs] - 1) + 1.8) / (frames + 60)
        error = (lags / _LAG_FRAMES) ** 2 + 0.6 * ((shifts - line.shift) / tolerance) ** 2
        run = _matching_run(np.maximum(-np.log(chance) - error, 0.1), theirs)
        theirs, ours, places = theirs[run], ours[run], peaks.time[theirs[run]]
        if len(theirs) < _FEWEST_HITS:
            return None
        gains = self._level[ours] - peaks.level[theirs]
        gain = float(np.sort(gains)[len(gains) // 2])
        scores = (20 * chance[run]) ** -0.3 * _level_agreement(gains - gain, peaks.pitch[theirs])
        # The partials of one note come together, so they are not separate evidence.
        together = places.searchsorted(places + 2, "right") - places.searchsorted(places - 2)
        scores *= together**-0.3
        # Noise may hide a weak peak, but a strong one that is absent lowers the score.
        nearby = self._peaks.between(expected[theirs[0]] - 8, expected[theirs[-1]] + 8)
        heard = np.sort(nearby.level)
        is_loud = peaks.level > heard[len(heard) // 2] - gain
        loud_share = (is_loud[theirs].sum() + 1) / (is_loud[theirs[0] : theirs[-1] + 1].sum() + 1)
        # Chance has more tries in a longer excerpt, and at another speed or pitch.
        tries = (frames / _USUAL_FRAMES) ** 0.22 * (1.33 if line.is_changed else 1)
        scores *= min(loud_share, 1) ** 0.75 / tries
        return Hits(np.array([self._time[ours], places, shifts[run], tolerance[run] ** -2, scores]))

    def could_be_tones(self, reference: Fingerprint, hits: Hits) -> bool:
        """Say whether two steady tones would agree as well.

        A tone has peaks where it starts and stops. Any others come from beats or from noise on its
        partials, so often at the same pitches that many meet by chance, and always as loud.
        """
        places = hits.table[1]
        if (np.diff(places) > 2).sum() + 1 < _FEWEST_MOMENTS:
            return True
        peaks = reference.peaks(places[0], places[-1]).between(places[0], places[-1] + 1)
        pitches = np.sort(peaks.pitch)
        tolerance = _TOLERANCE.take(pitches.astype(np.intp))
        theirs, ours, counts = self._at_same_pitch(pitches + hits.line().shift, tolerance)
        by_chance = np.minimum(2 * _LAG_FRAMES * counts / (self.end - self.start), 0.9).sum()
        if len(hits) >= _BEYOND_TONES * by_chance:
            return False
        levels, sizes = self._level[ours], counts[theirs]
        deviations = levels - np.bincount(theirs, levels)[theirs] / sizes
        spreads = np.sqrt(np.bincount(theirs, deviations**2 / sizes, len(counts)))
        variety = 1 + (np.diff(pitches) > tolerance[1:]).sum()
        # A short clip of music, too, has few pitches and changes little.
        length = min(1, (self.end - self.start) / _USUAL_FRAMES)
        return bool(
            len(hits) < _BEYOND_CHANCE * by_chance
            or variety < _FEWEST_PITCHES * length
            or np.median(spreads[counts > 0]) < _STEADY_LEVELS * length
        )

    def _at_same_pitch(self, pitches: Reals, tolerance: Reals) -> tuple[Ints, Ints, Ints]:
        """Pair given pitches with all of the query's near them, and count those for each."""
        firsts = self._pitch.searchsorted(pitches - tolerance)
        counts = self._pitch.searchsorted(pitches + tolerance) - firsts
        return *expand_ranges(firsts, counts), counts


def _level_agreement(gains: Reals, pitches: Reals) -> Reals:
    """Rate from 0 to 1 how near each hit's gain is to none, and to those of near pitches."""
    order = pitches.argsort()
    nearby = np.empty_like(gains)
    nearby[order] = np.convolve(gains[order], _NEIGHBOURS)[3:-3]
    agreement: Reals = (1 + abs(gains) / 4) ** -0.15 * (1 + abs(gains - nearby) / 4) ** -0.7
    return agreement


def _matching_run(weights: Reals, rows: Ints) -> slice:
    """Find where a match begins and ends, given its hits' weights and rows in the reference."""
    outer = _best_run(weights, rows, _MISS_COST)
    count = outer.stop - outer.start
    found_share = count / (max(count, rows[outer.stop - 1] - rows[outer.start] + 1) + 2)
    # Chance hits just outside a clean match must not stretch it: there a miss says more.
    inner = _best_run(weights[outer], rows[outer], max(_MISS_COST, -math.log(1 - found_share)))
    return slice(outer.start + inner.start, outer.start + inner.stop)


def _best_run(weights: Reals, rows: Ints, miss_cost: float) -> slice:
    """Find the run of hits whose weights most exceed the cost of the rows missed between them."""
    after = (weights + miss_cost).cumsum() - miss_cost * rows
    before = after - weights
    last = int((after - np.minimum.accumulate(before)).argmax())
    return slice(int(before[: last + 1].argmin()), last + 1)

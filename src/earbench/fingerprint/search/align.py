"""Verifying a candidate, by laying a reference's peaks over those of some seconds of a query.

This is all that two stored tracks can do. For a query of sound it is a quick first look, before
`sound` weighs the candidate.
"""

import math

import numpy as np

from earbench.core.pairing import expand_ranges
from earbench.fingerprint.analysis.packing import Fingerprint
from earbench.fingerprint.analysis.peaks import PITCH_STEPS, STEPS_PER_OCTAVE, Peaks, bins_of
from earbench.fingerprint.arrays import Ints, Reals
from earbench.fingerprint.search.hits import FASTEST, Hits, Line, best_run

LAG_FRAMES = 1.7
FEWEST_HITS = 3
_FEWEST_MOMENTS = 3
# A match needs this many times the hits of chance, and more if it is as plain as a tone.
_BEYOND_CHANCE = 2.3
_BEYOND_TONES = 4.5
_STEADY_LEVELS = 2
_FEWEST_PITCHES = 4
# The excerpt of 10 s on which scores and limits were fitted.
USUAL_FRAMES = 312
_MISS_COST = 0.35
_NEIGHBOURS = np.array([1, 1, 1, 0, 1, 1, 1], np.float32) / 6
_SPEEDS = 1 + 0.009 * np.arange(-28, 39)[:, None]
_SEARCH_FRAMES = 48
_FIT_FRAMES = 250
# Pitch is less certain at the bottom, where a bin is many steps wide.
_STEPS_PER_BIN = STEPS_PER_OCTAVE / math.log(2) / bins_of(np.arange(PITCH_STEPS, dtype=np.float32))
TOLERANCE = np.hypot(0.55 * _STEPS_PER_BIN, 1.8)


class Excerpt:
    """Some seconds of a query, ready to be compared with references."""

    def __init__(self, peaks: Peaks, start: float, end: float) -> None:
        self.start, self.end = start, end
        self.peaks = peaks
        order = peaks.pitch.argsort()
        self._time, self._pitch = peaks.time[order], peaks.pitch[order]
        self._level = peaks.level[order].astype(np.float32)

    def fit(self, reference: Fingerprint, rough: Line) -> Line | None:
        """Find the line near a rough one on which most peaks agree."""
        before = min(rough.time - self.start, _FIT_FRAMES) * FASTEST + _SEARCH_FRAMES
        after = min(self.end - rough.time, _FIT_FRAMES) * FASTEST + _SEARCH_FRAMES
        peaks = reference.peaks(rough.place - before, rough.place + after)
        tolerance = TOLERANCE.take(peaks.pitch.astype(np.intp))
        theirs, ours, counts = self._at_same_pitch(peaks.pitch + rough.shift, tolerance + 2)
        times, places = self._time[ours] - rough.time, peaks.time[theirs] - rough.place
        near = np.flatnonzero(abs(places - times) < _SEARCH_FRAMES + abs(times) * (FASTEST - 1))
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
        rows = [self._time[ours], peaks.time[theirs], shifts, tolerance[theirs] ** -2]
        return Hits(np.array([*rows, *np.ones((3, len(ours)))])).line()

    def find_hits(
        self,
        reference: Fingerprint,
        line: Line,
        least: float,
        start: float = -math.inf,
        end: float = math.inf,
    ) -> Hits | None:
        """Find the stretch in which the query holds a reference, if it has the `least` evidence."""
        return self.match_peaks(reference, line, least, start, end)

    def match_peaks(
        self,
        reference: Fingerprint,
        line: Line,
        least: float,
        start: float = -math.inf,
        end: float = math.inf,
    ) -> Hits | None:
        """Find hits by the query's own peaks, which is quick.

        The exponents were fitted to separate true matches from the best chance ones, on real music.
        """
        first, last = line.place_at(max(start, self.start)), line.place_at(min(end, self.end))
        peaks = reference.peaks(first, last).between(first, last)
        expected = line.time + (peaks.time - line.place) / line.speed
        tolerance = TOLERANCE.take(peaks.pitch.astype(np.intp))
        theirs, ours, counts = self._at_same_pitch(peaks.pitch + line.shift, tolerance)
        lags = self._time[ours] - expected[theirs]
        close = np.flatnonzero(abs(lags) < LAG_FRAMES)
        if len(close) < FEWEST_HITS:
            return None
        theirs, ours, lags = theirs[close], ours[close], lags[close]
        shifts, tolerance = self._pitch[ours] - peaks.pitch[theirs], tolerance[theirs]
        frames = self.end - self.start
        # How likely the query was to have a peak there anyway, from how often it has that pitch.
        chance = (2 * LAG_FRAMES * (counts[theirs] - 1) + 1.8) / (frames + 60)
        error = (lags / LAG_FRAMES) ** 2 + 0.6 * ((shifts - line.shift) / tolerance) ** 2
        run = _matching_run(np.maximum(-np.log(chance) - error, 0.1), theirs)
        theirs, ours, places = theirs[run], ours[run], peaks.time[theirs[run]]
        if len(theirs) < FEWEST_HITS:
            return None
        gains = self._level[ours] - peaks.level[theirs]
        gain = float(np.sort(gains)[len(gains) // 2])
        scores = (20 * chance[run]) ** -0.3 * _level_agreement(gains - gain, peaks.pitch[theirs])
        # The partials of one note come together, so they are not separate evidence.
        together = places.searchsorted(places + 2, "right") - places.searchsorted(places - 2)
        scores *= together**-0.3
        # Noise may hide a weak peak, but a strong one that is absent lowers the score.
        nearby = self.peaks.between(expected[theirs[0]] - 8, expected[theirs[-1]] + 8)
        heard = np.sort(nearby.level)
        is_loud = peaks.level > heard[len(heard) // 2] - gain
        loud_share = (is_loud[theirs].sum() + 1) / (is_loud[theirs[0] : theirs[-1] + 1].sum() + 1)
        # Chance has more tries in a longer excerpt, and at another speed or pitch.
        tries = (frames / USUAL_FRAMES) ** 0.22 * (1.33 if line.is_changed else 1)
        scores *= min(loud_share, 1) ** 0.75 / tries
        if scores.sum() < least:
            return None
        rows = [self._time[ours], places, shifts[run], tolerance[run] ** -2, scores]
        return Hits(np.array([*rows, *np.ones((2, len(ours)))]))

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
        tolerance = TOLERANCE.take(pitches.astype(np.intp))
        theirs, ours, counts = self._at_same_pitch(pitches + hits.line().shift, tolerance)
        by_chance = np.minimum(2 * LAG_FRAMES * counts / (self.end - self.start), 0.9).sum()
        if len(hits) >= _BEYOND_TONES * by_chance:
            return False
        levels, sizes = self._level[ours], counts[theirs]
        deviations = levels - np.bincount(theirs, levels)[theirs] / sizes
        spreads = np.sqrt(np.bincount(theirs, deviations**2 / sizes, len(counts)))
        variety = 1 + (np.diff(pitches) > tolerance[1:]).sum()
        # A short clip of music, too, has few pitches and changes little.
        length = min(1, (self.end - self.start) / USUAL_FRAMES)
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
    skipped = rows - np.arange(len(rows))
    outer = best_run(weights, _MISS_COST * skipped)
    count = outer.stop - outer.start
    found_share = count / (max(count, rows[outer.stop - 1] - rows[outer.start] + 1) + 2)
    # Chance hits just outside a clean match must not stretch it: there a miss says more.
    inner = best_run(weights[outer], max(_MISS_COST, -math.log(1 - found_share)) * skipped[outer])
    return slice(outer.start + inner.start, outer.start + inner.stop)

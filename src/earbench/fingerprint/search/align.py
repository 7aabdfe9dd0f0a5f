"""Verifying a candidate, by laying a reference's peaks over some seconds of a query.

`Excerpt` compares peaks with peaks, which is all that two stored tracks have. `SoundExcerpt` reads
the query's spectrogram at the reference's peaks instead, and so finds music under other sound.
"""

import math

import numpy as np
from numpy.typing import NDArray

from earbench.core.pairing import expand_ranges
from earbench.fingerprint.analysis.packing import Fingerprint
from earbench.fingerprint.analysis.peaks import PITCH_STEPS, STEPS_PER_OCTAVE, Peaks, bins_of
from earbench.fingerprint.analysis.spectrogram import Spectrogram
from earbench.fingerprint.arrays import Ints, Reals
from earbench.fingerprint.search.clues import overlay
from earbench.fingerprint.search.evidence import weigh
from earbench.fingerprint.search.hits import FASTEST, Hits, Line, best_run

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
_SPEEDS = 1 + 0.009 * np.arange(-28, 39)[:, None]
_MOST_EVIDENCE_OF_TONES = 40
_PLAIN_EVIDENCE = 2
# Peaks that the query lacks keep a fit near the line that found them, when few others are left.
_UNMEASURED_WEIGHT = 0.05
_EDGE_PEAKS = 40
_SHARED_BY_CHANCE = 0.15
_SEARCH_FRAMES = 48
_FIT_FRAMES = 250
# Pitch is less certain at the bottom, where a bin is many steps wide.
_STEPS_PER_BIN = STEPS_PER_OCTAVE / math.log(2) / bins_of(np.arange(PITCH_STEPS, dtype=np.float32))
_TOLERANCE = np.hypot(0.55 * _STEPS_PER_BIN, 1.8)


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
        tolerance = _TOLERANCE.take(peaks.pitch.astype(np.intp))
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
        ones = np.ones(len(ours))
        rows = [
            self._time[ours],
            peaks.time[theirs],
            shifts,
            tolerance[theirs] ** -2,
        ]
        return Hits(np.array([*rows, ones, ones, ones])).line()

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
        nearby = self.peaks.between(expected[theirs[0]] - 8, expected[theirs[-1]] + 8)
        heard = np.sort(nearby.level)
        is_loud = peaks.level > heard[len(heard) // 2] - gain
        loud_share = (is_loud[theirs].sum() + 1) / (is_loud[theirs[0] : theirs[-1] + 1].sum() + 1)
        # Chance has more tries in a longer excerpt, and at another speed or pitch.
        tries = (frames / _USUAL_FRAMES) ** 0.22 * (1.33 if line.is_changed else 1)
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


class SoundExcerpt(Excerpt):
    """Some seconds of a query whose spectrogram is known, as well as its peaks."""

    def __init__(self, peaks: Peaks, start: float, end: float, spectrogram: Spectrogram) -> None:
        super().__init__(peaks, start, end)
        self.spectrogram = spectrogram

    def find_hits(
        self,
        reference: Fingerprint,
        line: Line,
        least: float,
        start: float = -math.inf,
        end: float = math.inf,
    ) -> Hits | None:
        """Find the stretch in which the query holds a reference, if it has the `least` evidence."""
        laid = overlay(self.spectrogram, reference, line)
        if laid is None:
            return None
        first, last = laid.time.searchsorted([start, end]).tolist()
        if last - first < _FEWEST_HITS:
            return None
        evidence = np.where(laid.is_steady, 0, weigh(laid.clues))[first:last]
        run = best_run(evidence)
        if run.stop - run.start < _FEWEST_HITS or evidence[run].sum() < least:
            return None
        peaks, expected = laid.peaks[first:last][run], laid.time[first:last][run]
        tolerance = _TOLERANCE.take(peaks.pitch.astype(np.intp))
        table = np.zeros((7, len(peaks)))
        table[0], table[1], table[2] = expected, peaks.time, line.shift
        table[3], table[4], table[6] = tolerance**-2, evidence[run], _UNMEASURED_WEIGHT
        table[5] = laid.is_visible[first:last][run]
        # Where the query has a peak of its own, that says more exactly where the line runs.
        theirs, ours, _ = self._at_same_pitch(peaks.pitch + line.shift, tolerance)
        close = np.flatnonzero(abs(self._time[ours] - expected[theirs]) < _LAG_FRAMES)
        theirs, ours = theirs[close], ours[close]
        table[0, theirs], table[5:, theirs] = self._time[ours], 1
        table[2, theirs] = self._pitch[ours] - peaks.pitch[theirs]
        return _without_overhangs(table)

    def could_be_tones(self, reference: Fingerprint, hits: Hits) -> bool:
        """Say whether two steady tones would agree as well. Only the query's own peaks can tell."""
        if hits.evidence > _MOST_EVIDENCE_OF_TONES * (self.end - self.start) / _USUAL_FRAMES + 10:
            return False
        plain = self.match_peaks(reference, hits.line(), _PLAIN_EVIDENCE, hits.start, hits.end)
        return plain is not None and super().could_be_tones(reference, plain)


def _without_overhangs(table: Reals) -> Hits | None:
    """Trim a run's ends, and share their evidence out among the rest."""
    is_shared = table[5] > 0
    first, end = _overhang(is_shared[::-1]), len(is_shared) - _overhang(is_shared)
    if is_shared[first:end].sum() < _FEWEST_HITS:
        return None
    table[4, first:end] += (table[4].sum() - table[4, first:end].sum()) / (end - first)
    return Hits(table[:, first:end])


def _overhang(is_shared: NDArray[np.bool_]) -> int:
    """Count the peaks at the end of a run that are shared no more often than by chance.

    Each peak is weighed with its neighbours, so a run outlasts a plain match by up to a second.
    """
    edge = min(_EDGE_PEAKS, len(is_shared) // 3)
    inner = is_shared[: len(is_shared) - edge][-2 * _EDGE_PEAKS :]
    share = max((inner.sum() + 1) / (len(inner) + 2), _SHARED_BY_CHANCE)
    for_chance = np.where(
        is_shared[::-1][:edge],
        math.log(_SHARED_BY_CHANCE / share),
        math.log((1 - _SHARED_BY_CHANCE) / (1 - share)),
    )
    return int(np.append(0, for_chance.cumsum()).argmax())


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

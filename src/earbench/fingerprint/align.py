"""Verifying: laying a reference's peaks over a query's, and weighing how well they agree."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from earbench.fingerprint.arrays import Ints, Reals, expand_ranges
from earbench.fingerprint.peaks import PITCH_STEPS, STEPS_PER_OCTAVE, Peaks, bins_of
from earbench.fingerprint.prints import Fingerprint

P = dict(
    tt=1.7, fb=0.55, fs=1.8, p0=0.03, t0=60, q=0.5, miss=0.35, rep=0.7, sim=0.5, res=1.0, pen=4.0
)
_SPEEDS = 1 + 0.008 * np.arange(-15, 16)[:, None]
_SEARCH_FRAMES = 48
_FIT_FRAMES = 250
# Pitch is less certain at the bottom, where a bin is many steps wide.
_TOLERANCE = None


def setup():
    global _TOLERANCE
    _TOLERANCE = np.hypot(
        P["fb"]
        * STEPS_PER_OCTAVE
        / math.log(2)
        / bins_of(np.arange(PITCH_STEPS, dtype=np.float32)),
        P["fs"],
    )


setup()


@dataclass(frozen=True)
class Line:
    """The query's frame `time` is the reference's `place`; each one after is `speed` of those.

    The query's pitches are `shift` steps higher.
    """

    time: float
    place: float
    speed: float = 1.0
    shift: float = 0.0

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
        return self.table.shape[1]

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
        order = peaks.pitch.argsort()
        self._time, self._pitch = peaks.time[order], peaks.pitch[order]

    def fit(self, reference: Fingerprint, rough: Line) -> Line | None:
        """Find the line near a rough one on which most peaks agree."""
        start = max(self.start, rough.time - _FIT_FRAMES) - _SEARCH_FRAMES
        end = min(self.end, rough.time + _FIT_FRAMES) + _SEARCH_FRAMES
        peaks = reference.peaks(rough.place_at(start), rough.place_at(end))
        tolerance = _TOLERANCE.take(peaks.pitch.astype(np.intp))
        theirs, ours, crowds = self._alike(peaks.pitch + rough.shift, tolerance + 2)
        times, places = self._time[ours] - rough.time, peaks.time[theirs] - rough.place
        near = np.flatnonzero(abs(places - times) < _SEARCH_FRAMES + abs(times) * 0.12)
        if len(near) < 4:
            return None
        times, places, theirs, ours = times[near], places[near], theirs[near], ours[near]
        width = 2 * _SEARCH_FRAMES + 2
        cells = (places + (_SEARCH_FRAMES + 1) - _SPEEDS * times).clip(0, width - 1).astype(np.intp)
        cells += width * np.arange(len(_SPEEDS))[:, None]
        # A frequency that the query is full of says little.
        weights = np.tile((crowds[theirs] + 2) ** -0.5, len(_SPEEDS))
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

    def weigh(
        self, reference: Fingerprint, line: Line, start: float = -math.inf, end: float = math.inf
    ) -> Hits | None:
        """Weigh, as a log-likelihood ratio, how many of a reference's peaks the query holds."""
        first, last = line.place_at(max(start, self.start)), line.place_at(min(end, self.end))
        peaks = reference.peaks(first, last).between(first, last)
        expected = line.time + (peaks.time - line.place) / line.speed
        tolerance = _TOLERANCE.take(peaks.pitch.astype(np.intp))
        theirs, ours, crowds = self._alike(peaks.pitch + line.shift, tolerance)
        lags = self._time[ours] - expected[theirs]
        close = np.flatnonzero(abs(lags) < P["tt"])
        if len(close) < 3:
            return None
        theirs, ours, lags = theirs[close], ours[close], lags[close]
        shifts, tolerance = self._pitch[ours] - peaks.pitch[theirs], tolerance[theirs]
        chance = (2 * P["tt"] * (crowds[theirs] - 1) + P["p0"] * P["t0"]) / (
            self.end - self.start + P["t0"]
        )
        error = (lags / P["tt"]) ** 2 + ((shifts - line.shift) / tolerance) ** 2
        weights = np.maximum(np.log(P["q"] / chance) + P["res"] * (0.66 - error), 0.1)
        run = _best_run(weights, theirs, P["miss"])
        # Chance hits just outside a clean match must not stretch it: there a miss says more.
        misses = theirs[run.stop - 1] - theirs[run.start] + 1 - (run.stop - run.start)
        found_share = (run.stop - run.start) / (run.stop - run.start + max(misses, 0) + 2)
        inner = _best_run(weights[run], theirs[run], max(P["miss"], -math.log(1 - found_share)))
        run = slice(run.start + inner.start, run.start + inner.stop)
        theirs, ours, weights, tolerance = theirs[run], ours[run], weights[run], tolerance[run]
        times, pitches = peaks.time[theirs], peaks.pitch[theirs]
        # Unrelated music shares notes and drums, so repeats of a pitch or an instant count less.
        repeats = (abs(pitches - pitches[:, None]) < 2 * tolerance).sum(axis=0)
        together = times.searchsorted(times + 2, "right") - times.searchsorted(times - 2)
        weights *= repeats ** -P["rep"] * together ** -P["sim"] * min(1, found_share / 0.4) ** 0.5
        return Hits(np.array([self._time[ours], times, shifts[run], tolerance**-2, weights]))

    def _alike(self, pitches: Reals, tolerance: Reals) -> tuple[Ints, Ints, Ints]:
        """Pair given pitches with all of the query's near them, and count those for each."""
        firsts = self._pitch.searchsorted(pitches - tolerance)
        counts = self._pitch.searchsorted(pitches + tolerance) - firsts
        return *expand_ranges(firsts, counts), counts


def _best_run(weights: Reals, rows: Ints, miss_cost: float) -> slice:
    """Find the run of hits whose weights most exceed the cost of the rows missed between them."""
    after = (weights + miss_cost).cumsum() - miss_cost * rows
    before = after - weights
    last = int((after - np.minimum.accumulate(before)).argmax())
    return slice(int(before[: last + 1].argmin()), last + 1)

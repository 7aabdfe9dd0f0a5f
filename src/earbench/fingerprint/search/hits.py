"""An alignment of a query with a reference, and the peaks that bear it out.

A frame of the query is called a time, and a frame of the reference a place. A `Line` maps one
to the other, and a hit is a peak of the reference that counts towards a match.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from earbench.fingerprint.arrays import Ints, Reals

SLOWEST, FASTEST = 0.74, 1.35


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
    """The peaks of a reference that count towards a match, in order.

    The rows are the query's frame, the reference's, the shift in pitch, how precisely that is
    known, the peak's evidence, 1 if it shows in the query, and its weight in the fit of a line.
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
    def evidence(self) -> float:
        """The weight of all hits together."""
        return float(self.table[4].sum())

    @property
    def shared(self) -> int:
        """How many of them show in the query."""
        return int(self.table[5].sum())

    def between(self, start: float, end: float) -> Self:
        """Return the hits from one frame of the query to another."""
        return self[np.flatnonzero((self.table[0] >= start) & (self.table[0] <= end))]

    def line(self) -> Line:
        """Fit by least squares. A change that the hits cannot prove is taken to be none."""
        times, places, shifts, precisions, _, _, weights = self.table
        count = float(weights.sum())
        time, place = float(times @ weights) / count, float(places @ weights) / count
        spread = (times - time) * weights
        squares, products = float(spread @ (times - time)), float(spread @ (places - place))
        speed = 1.0
        if abs(products - squares) > 2.5 * math.sqrt(squares):
            speed = min(max(products / squares, SLOWEST), FASTEST)
        weights = weights * precisions
        shift = float(shifts @ weights / weights.sum())
        return Line(time, place, speed, shift if abs(shift) > 0.3 + 4 / math.sqrt(count) else 0.0)


def best_run(weights: Reals, misses: Reals | float = 0) -> slice:
    """Find the run whose weights most exceed its misses, given those that came before each."""
    after = weights.cumsum() - misses
    before = after - weights
    last = int((after - np.minimum.accumulate(before)).argmax())
    return slice(int(before[: last + 1].argmin()), last + 1)

"""The ranges of time that were annotated. Nothing outside them is judged.

A recording's ranges are given as one flat sequence of starts and ends in turn, so `(0, 60)` is one
range and `(0, 60, 120, 180)` is two.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from earbench.core.events import Floats, Indices
from earbench.core.pairing import expand_windows
from earbench.scoring.spans import keys, run_starts

Edges = Sequence[float]


@dataclass(frozen=True, eq=False)
class Ranges:
    """The ranges of all recordings, in order. They neither overlap nor touch."""

    recording: Indices
    start: Floats
    end: Floats

    @classmethod
    def of(cls, own: Mapping[int, Edges], recordings: int, common: Edges | None) -> Self:
        """Join each recording's `own` ranges, and cut them to the one range that is `common`.

        A recording without ranges of its own was annotated throughout.
        """
        pairs = [np.reshape(edges, (-1, 2)) for edges in own.values()]
        whole = np.setdiff1d(np.arange(recordings), list(own))
        recording = np.append(np.repeat(list(own), list(map(len, pairs))), whole).astype(np.intp)
        start, end = np.concatenate([*pairs, np.tile((-np.inf, np.inf), (len(whole), 1))]).T
        if common:
            start, end = np.maximum(start, common[0]), np.minimum(end, common[1])

        order = keys(recording, start).argsort(kind="stable")
        order = order[start[order] < end[order]]
        recording, start, end = recording[order], start[order], end[order]
        latest_end = np.maximum.accumulate(keys(recording, end)).imag
        begins = run_starts(recording)
        begins[1:] |= start[1:] > latest_end[:-1]
        return cls(recording[begins], start[begins], latest_end[np.roll(begins, -1)])

    def seconds(self, duration: Floats) -> Floats:
        """Return how much of each recording the ranges cover; NaN where that is not known."""
        lengths = (np.fmin(self.end, duration[self.recording]) - self.start.clip(0)).clip(0)
        seconds = np.bincount(self.recording, lengths, len(duration))
        return np.where(np.isfinite(seconds), seconds, np.nan)

    def pairs(self, recording: Indices, start: Floats, end: Floats) -> tuple[Indices, Indices]:
        """Pair each event with each range that it starts in or reaches into."""
        starts, ends = keys(self.recording, self.start), keys(self.recording, self.end)
        first = ends.searchsorted(keys(recording, start), "right")
        stop = np.maximum(
            starts.searchsorted(keys(recording, end)),
            starts.searchsorted(keys(recording, start), "right"),
        )
        return expand_windows(first, np.maximum(stop, first))

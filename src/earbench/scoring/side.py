"""The true or the detected events of all recordings, as columns of numbers."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from earbench.core.events import Floats, Indices, Mask
from earbench.scoring.spans import SLACK_S, keys, run_starts


@dataclass(frozen=True, eq=False)
class Side:
    """The true or the detected events of all recordings. Labels and recordings are numbers."""

    recording: Indices
    label: Indices
    # Only events of one group, which is one recording and label, can match.
    group: Indices
    start: Floats
    end: Floats
    low: Floats
    high: Floats
    # No threshold removes a detection that has no score, so its score is infinite here.
    score: Floats
    # The event's position among all that were given.
    source: Indices

    def __len__(self) -> int:
        return len(self.start)

    def select(self, which: Mask | Indices) -> Self:
        """Return the events at a mask or at some positions."""
        if which.dtype == bool:
            if which.all():
                return self
            which = which.nonzero()[0]  # several times as fast as a mask for each column
        return type(self)(*[column[which] for column in vars(self).values()])

    def joined_with(self, other: Self) -> Self:
        """Return these events, and then the others."""
        if not len(other):
            return self
        columns = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*map(np.concatenate, columns))

    def ignoring_labels(self) -> Self:
        """Return the same events, able to match any of their recording."""
        return replace(self, group=self.recording)

    def at(self, start: Floats, end: Floats) -> Self:
        """Return the same events at other times."""
        return replace(self, start=start, end=end)

    def counts(self) -> Floats:
        """Return how much each event adds to the counts."""
        return np.ones(len(self))


@dataclass(frozen=True, eq=False)
class Stretches(Side):
    """Events, some of which are parts of longer ones, and may count as several."""

    count: Floats
    is_part: Mask

    @classmethod
    def of(cls, side: Side, count: Floats, is_part: Mask) -> Self:
        """Add the two columns to plain events."""
        return cls(**vars(side), count=count, is_part=is_part)

    def counts(self) -> Floats:
        """Return how much each event adds to the counts."""
        return self.count


def merge(side: Side, gap: float) -> Side:
    """Join events of one label that are at most `gap` apart. The best score stands for all."""
    if len(side) < 2:
        return side
    order = keys(side.group, side.start).argsort(kind="stable")
    reach = np.maximum.accumulate(keys(side.group, side.end)[order]).imag
    begins = run_starts(side.group[order])
    begins[1:] |= side.start[order[1:]] - reach[:-1] > (gap and gap + SLACK_S)
    heads = begins.nonzero()[0]
    merged = replace(
        side.select(order[heads]),
        end=np.maximum.reduceat(side.end[order], heads),
        low=np.minimum.reduceat(side.low[order], heads),
        high=np.maximum.reduceat(side.high[order], heads),
        score=np.maximum.reduceat(side.score[order], heads),
    )
    return merged.select(order[heads].argsort())

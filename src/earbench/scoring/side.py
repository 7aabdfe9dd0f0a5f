"""The true or the detected events of all recordings, as columns of numbers.

Scoring never loops over recordings or labels. Each event has a group number for its recording and
label, and only events of one group can match, so a few array operations serve the whole corpus.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from earbench.core.events import Floats, Indices, Mask
from earbench.scoring.columns import Columns
from earbench.scoring.spans import SLACK_S, keys, run_starts


@dataclass(frozen=True, eq=False)
class Side(Columns):
    """The true or the detected events of all recordings. Labels and recordings are numbers."""

    recording: Indices
    label: Indices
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

    def joined_with(self, other: Self) -> Self:
        """Return these events, and then the others."""
        return self.join([self, other]) if len(other) else self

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

    def counts(self) -> Floats:
        """Return how much each event adds to the counts."""
        return self.count


def merge(side: Side, gap: float) -> Side:
    """Join events of one label that are at most `gap` apart. The best score stands for all."""
    if len(side) < 2:
        return side
    order = keys(side.group, side.start).argsort(kind="stable")
    latest_end = np.maximum.accumulate(keys(side.group, side.end)[order]).imag
    begins = run_starts(side.group[order])
    largest_gap = gap + SLACK_S if gap else 0
    begins[1:] |= side.start[order[1:]] - latest_end[:-1] > largest_gap
    heads = begins.nonzero()[0]
    merged = replace(
        side.select(order[heads]),
        end=np.maximum.reduceat(side.end[order], heads),
        low=np.minimum.reduceat(side.low[order], heads),
        high=np.maximum.reduceat(side.high[order], heads),
        score=np.maximum.reduceat(side.score[order], heads),
    )
    return merged.select(order[heads].argsort())

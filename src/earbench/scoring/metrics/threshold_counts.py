"""Hits, misses and false alarms for each recording and label, at every score threshold.

They are kept as changes: an entry says what a count gains once the threshold has fallen to the
entry's level. Summing from the highest level down gives a whole curve in one pass.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from earbench.core.events import Floats, Indices
from earbench.scoring.columns import Columns


class Kind(IntEnum):
    """What an entry counts. A cross-trigger on the label numbered n is of kind CROSS + n."""

    TRUTH = 0
    HIT = 1
    FALSE = 2
    DETECTION = 3
    CROSS = 4


# How the columns of a tally name the kinds before CROSS.
KINDS = ("truth", "hit", "false", "detection")


@dataclass(frozen=True, eq=False)
class ThresholdCounts(Columns):
    """Entry i adds `amount[i]` to one kind of count, at every threshold up to `level[i]`."""

    recording: Indices
    label: Indices
    kind: Indices
    level: Floats
    amount: Floats

    def without_cross_triggers(self) -> Self:
        """Return the entries of the four plain kinds."""
        return self.select(self.kind < Kind.CROSS)

    def by_label(self) -> Iterator[tuple[int, Self]]:
        """Yield each label that occurs, with its entries."""
        sizes = np.bincount(self.label)
        labels = sizes.nonzero()[0]
        if len(labels) == 1:
            return iter([(int(labels[0]), self)])
        order = smallest_type(self.label).argsort(kind="stable")
        members = np.split(order, sizes[labels].cumsum()[:-1])
        return zip(labels.tolist(), map(self.select, members), strict=False)

    def summed(self, level: float) -> "ThresholdCounts":
        """Return one entry, at `level`, for each recording, label and kind that is not zero."""
        labels, kinds = self.label.max(initial=0) + 1, self.kind.max(initial=0) + 1
        cell = (self.recording * labels + self.label) * kinds + self.kind
        cells, amount = sum_by(cell, self.amount)
        recording, label = np.divmod(cells // kinds, labels)
        return entries(cells % kinds, recording, label, level, amount)


def entries(
    kind: Any, recording: Indices, label: Indices, level: Any, amount: Any = 1
) -> ThresholdCounts:
    """Build entries. The kind, the level and the amount may each be one value for all."""
    count = len(recording)
    numbers = (np.full(count, value, dtype=float) for value in (level, amount))
    return ThresholdCounts(recording, label, np.full(count, kind, dtype=np.intp), *numbers)


def sum_by(key: Indices, amount: Floats) -> tuple[Indices, Floats]:
    """Return the keys whose amounts do not cancel, in order, and their sums."""
    if len(key) and key.max() < 4 * len(key):
        sums = np.bincount(key, amount)
        distinct = (sums != 0).nonzero()[0]
        return distinct, sums[distinct].astype(float)
    distinct, position = np.unique(key, return_inverse=True)
    sums = np.bincount(position, amount)
    return distinct[sums != 0], sums[sums != 0].astype(float)


def smallest_type(numbers: Indices) -> NDArray[Any]:
    """Return numbers from 0 up in the smallest type, since NumPy sorts small types much faster."""
    return numbers.astype(np.min_scalar_type(numbers.max(initial=0)))

"""What each recording adds to each label's counts, and down to which threshold it does so."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from earbench.core.events import Floats, Indices, Mask

# Kinds of entry. A cross-trigger on the label numbered n is of kind CROSS + n.
TRUTH, HIT, FALSE, DETECTION, CROSS = range(5)
KINDS = ("truth", "hit", "false", "detection")

MOST_THRESHOLDS = 200


@dataclass(frozen=True, eq=False)
class ThresholdCounts:
    """Entry i adds `amount[i]` to one kind of count, at every threshold up to `level[i]`."""

    recording: Indices
    label: Indices
    kind: Indices
    level: Floats
    amount: Floats

    @classmethod
    def of(cls, kind: Any, recording: Indices, label: Indices, level: Any, amount: Any = 1) -> Self:
        """Build entries; a kind, level or amount may be one for all."""
        count = len(recording)
        numbers = (np.full(count, value, dtype=float) for value in (level, amount))
        return cls(recording, label, np.full(count, kind, dtype=np.intp), *numbers)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Join end to end."""
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(column) for column in columns))

    def select(self, which: Mask | Indices) -> Self:
        """Return the entries at a mask or at some positions."""
        if which.dtype == bool:
            if which.all():
                return self
            which = which.nonzero()[0]  # several times as fast as a mask for each column
        return type(self)(*[column[which] for column in vars(self).values()])

    def by_label(self) -> Iterator[tuple[int, Self]]:
        """Yield each label that occurs, with its entries."""
        sizes = np.bincount(self.label)
        labels = sizes.nonzero()[0]
        if len(labels) == 1:
            return iter([(int(labels[0]), self)])
        members = np.split(
            smallest_type(self.label).argsort(kind="stable"), sizes[labels].cumsum()[:-1]
        )
        return zip(labels.tolist(), map(self.select, members), strict=False)

    def summed(self, level: float) -> Self:
        """Return one entry, at `level`, for each recording, label and kind that is not zero."""
        labels, kinds = self.label.max(initial=0) + 1, self.kind.max(initial=0) + 1
        cell = (self.recording * labels + self.label) * kinds + self.kind
        cells, amount = sum_by(cell, self.amount)
        recording, label = np.divmod(cells // kinds, labels)
        return self.of(cells % kinds, recording, label, level, amount)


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


def pick_evenly(values: NDArray[Any], most: int) -> NDArray[Any]:
    """Pick at most so many values, evenly, with the first and the last."""
    if len(values) <= most:
        return values
    return values[np.linspace(0, len(values) - 1, most).round().astype(np.intp)]

"""Formulas, which turn the sums of a tally's columns into figures.

A formula takes many rows of sums at once, one for each choice of recordings. So the same code gives
a figure's value, its interval and the paired test of `compare`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from earbench.core.events import Floats
from earbench.core.measurements import Where


@dataclass(frozen=True, eq=False)
class Figures:
    """Values with one row per choice of recordings: of the whole, and with a column per label."""

    overall: list[tuple[str, Where, Floats]] = field(default_factory=list)
    per_label: dict[str, Floats] = field(default_factory=dict)

    def named(self, labels: Sequence[str]) -> Iterator[tuple[str, Where, Floats]]:
        """List the figures one by one."""
        yield from self.overall
        for position, label in enumerate(labels):
            for metric, values in self.per_label.items():
                yield metric, {"label": label}, values[:, position]


class Formula:
    """The base of a formula, which is made from one tally. In its results NaN is undefined."""

    labels: Sequence[str] = ()
    # The positions of the columns that count true events, and so do not depend on the tool.
    truth_columns: Sequence[int] | None = None

    def __call__(self, totals: Floats) -> Figures:
        """Return the figures for each row of sums."""
        raise NotImplementedError

    def plain_counts(self, totals: Floats) -> Figures:
        """Return the figures that are only counted, and have no interval."""
        return Figures()

    def events(self, totals: Floats) -> Figures:
        """Return, for each rate of separate events, how many of them would move it by 1."""
        return Figures()


def ratio(top: Any, bottom: Any) -> Floats:
    """Divide, with NaN where there is nothing to divide by."""
    return np.asarray(top / np.where(bottom > 0, bottom, np.nan))


def decibels(power: Any) -> Floats:
    """Return a power, or a ratio of powers, in decibels. Nothing at all reads -200."""
    return np.asarray(10 * np.log10(np.maximum(power, 1e-20)))

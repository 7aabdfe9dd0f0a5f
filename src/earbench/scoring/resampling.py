"""From tallies to measurements: on the whole set, and on resamples of its recordings."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np

from earbench.errors import EarbenchError
from earbench.events import Floats
from earbench.measurements import Where
from earbench.scoring.areas import AveragePrecision, Psds
from earbench.scoring.rates import Figures, Rates
from earbench.stats import Tally, bootstrap_weights, percentile_interval

# A metric, what tells it from others of that name, its value and its interval.
Estimate = tuple[str, Where, float, tuple[float, float] | None]


class Formula(Protocol):
    """Turns rows of column sums into rows of figures."""

    labels: list[str]

    def __call__(self, totals: Floats) -> Figures:
        """Return the figures for each row of sums."""
        ...


_FORMULAS: dict[str, Callable[[Tally], Formula]] = {
    "counts": Rates,
    "average_precision": AveragePrecision,
    "psds": Psds,
}
# Formulas make several arrays as wide as their tally.
_ROOM_PER_COLUMN = 4
_MOST_LABELS_WITH_INTERVALS = 2000


def recompute(tally: Tally, weights: Floats) -> list[tuple[str, Where, Floats]]:
    """Return each rate that a tally covers, with one value per row of weights; NaN if undefined.

    A row has a weight per recording. A row of ones gives the reported values.
    """
    formula = formula_of(tally)
    return list(named(formula(tally.totals(weights)), formula.labels))


def named(figures: Figures, labels: Sequence[str]) -> Iterator[tuple[str, Where, Floats]]:
    """List figures one by one."""
    yield from figures.overall
    for position, label in enumerate(labels):
        for metric, values in figures.per_label.items():
            yield metric, {"label": label}, values[:, position]


def estimate(tallies: Sequence[Tally], seed: int) -> list[Estimate]:
    """Return the rates of tallies over the same recordings, with their intervals."""
    recordings = len(tallies[0].recordings)
    samplers = [_Sampler(tally) for tally in tallies]
    if recordings > 1:
        width = _ROOM_PER_COLUMN * max(len(tally.columns) for tally in tallies)
        for weights in bootstrap_weights(recordings, seed=seed, width=width):
            for sampler in samplers:
                sampler.add(weights)
    return [found for sampler in samplers for found in sampler.estimates()]


class _Sampler:
    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._formula = formula_of(tally)
        self._whole = self._formula(tally.totals(np.ones((1, len(tally.recordings)))))
        # With very many labels, those that are true somewhere get the intervals.
        defined = np.zeros(len(self._formula.labels))
        for values in self._whole.per_label.values():
            defined += np.isfinite(values[0])
        self._followed = (-defined).argsort(kind="stable")[:_MOST_LABELS_WITH_INTERVALS]
        self._batches: list[Floats] = []

    def add(self, weights: Floats) -> None:
        figures = self._formula(self._tally.totals(weights))
        columns = [values for _, _, values in figures.overall]
        columns += [values[:, self._followed] for values in figures.per_label.values()]
        self._batches.append(np.column_stack(columns))

    def estimates(self) -> Iterator[Estimate]:
        labels = self._formula.labels
        order = [(metric, *where.items()) for metric, where, _ in self._whole.overall]
        order += [
            (m, ("label", labels[at])) for m in self._whole.per_label for at in self._followed
        ]
        resampled = {}
        if self._batches:
            resampled = dict(zip(order, np.concatenate(self._batches).T, strict=True))
        for metric, where, values in named(self._whole, labels):
            key = (metric, *where.items())
            interval = percentile_interval(resampled[key]) if key in resampled else None
            yield metric, where, float(values[0]), interval


def formula_of(tally: Tally) -> Formula:
    """Return the function that turns sums of a tally's columns into figures."""
    if tally.formula not in _FORMULAS:
        raise EarbenchError(f"This run has counts for {tally.formula!r}. Upgrade earbench.")
    return _FORMULAS[tally.formula](tally)

"""The figures of tallies, each with its interval.

Each figure is computed on all recordings, and again without each group of them (the jackknife).
`core.intervals` chooses the groups and turns that spread into an interval.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from earbench.core.events import Floats
from earbench.core.formulas import Figures, Formula
from earbench.core.intervals import Interval, as_interval, leave_out_weights, pooled_intervals
from earbench.core.measurements import Where
from earbench.core.ratios import RATIO, Ratios
from earbench.core.stats import Tally
from earbench.errors import EarbenchError
from earbench.scoring.fingerprinting.pexeso import PEXESO, PexesoFigures
from earbench.scoring.metrics.areas import AveragePrecision, Psds
from earbench.scoring.metrics.denominators import Denominators
from earbench.scoring.metrics.rates import MACRO, Rates

# A metric, what tells it from others of that name, its value and its interval.
Estimate = tuple[str, Where, float, Interval | None]


_FORMULAS: dict[str, Callable[[Tally], Formula]] = {
    RATIO: Ratios,
    "counts": Rates,
    "average_precision": AveragePrecision,
    "psds": Psds,
    PEXESO: PexesoFigures,
}
# Formulas make several arrays as wide as their tally.
_ROOM_PER_COLUMN = 4
_MOST_LABELS_WITH_INTERVALS = 2000


def estimate(tallies: Sequence[Tally], seed: int) -> list[Estimate]:
    """Return the rates of tallies over the same recordings, with their intervals."""
    recordings = len(tallies[0].recordings)
    jackknives = [_Jackknife(tally, seed) for tally in tallies]
    if recordings > 1:
        width = _ROOM_PER_COLUMN * max(len(tally.columns) for tally in tallies)
        for weights in leave_out_weights(recordings, seed=seed, width=width):
            for jackknife in jackknives:
                jackknife.add(weights)
    return [found for jackknife in jackknives for found in jackknife.estimates()]


class _Jackknife:
    """Gathers one tally's figures without each group of recordings."""

    def __init__(self, tally: Tally, seed: int) -> None:
        self._tally, self._seed = tally, seed
        self._formula = formula_of(tally)
        self._whole = self._formula(tally.totals(np.ones((1, len(tally.recordings)))))
        # With very many labels, those that are true somewhere get the intervals.
        defined = np.zeros(len(self._formula.labels))
        for values in self._whole.per_label.values():
            defined += np.isfinite(values[0])
        self._followed = (-defined).argsort(kind="stable")[:_MOST_LABELS_WITH_INTERVALS]
        self._batches: list[Figures] = []

    def add(self, weights: Floats) -> None:
        figures = self._formula(self._tally.totals(weights))
        overall = [(metric, where, values.copy()) for metric, where, values in figures.overall]
        per_label = {name: table[:, self._followed] for name, table in figures.per_label.items()}
        self._batches.append(Figures(overall, per_label))

    def estimates(self) -> Iterator[Estimate]:
        intervals = dict(self._intervals()) if self._batches else {}
        for metric, where, values in self._whole.named(self._formula.labels):
            yield metric, where, float(values[0]), intervals.get((metric, *where.items()))

    def _intervals(self) -> Iterator[tuple[object, Interval | None]]:
        labels = [self._formula.labels[at] for at in self._followed]
        sizes = Denominators(self._tally, labels, self._seed)
        for at, (metric, where, values) in enumerate(self._whole.overall):
            left_out = np.concatenate([batch.overall[at][2] for batch in self._batches])
            scale, size = sizes.of(metric, values, is_macro=where == MACRO)
            ends = pooled_intervals(values, left_out[:, None], size, scale)
            yield (metric, *where.items()), as_interval(ends[:, 0])
        for metric, table in self._whole.per_label.items():
            values = table[0, self._followed]
            left_out = np.concatenate([batch.per_label[metric] for batch in self._batches])
            scale, size = sizes.of(metric, values, by_label=True)
            ends = pooled_intervals(values, left_out, size, scale)
            for label, pair in zip(labels, ends.T, strict=True):
                yield (metric, ("label", label)), as_interval(pair)


def formula_of(tally: Tally) -> Formula:
    """Return the function that turns sums of a tally's columns into figures."""
    if tally.formula not in _FORMULAS:
        raise EarbenchError(f"This run has counts for {tally.formula!r}. Upgrade earbench.")
    return _FORMULAS[tally.formula](tally)

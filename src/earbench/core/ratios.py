"""The formula "ratio": one count over another, each summed over recordings.

Its tally lists the "ratios" among its parameters. Each has a "metric", a "where" that tells it from
others of that name, the columns of its "numerator" and "denominator" (none for a plain total), and
whether it "counts_events". A ratio of powers is given "in_db".
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from earbench.core.events import Floats
from earbench.core.formulas import Figures, Formula, decibels, ratio
from earbench.core.intervals import ratio_interval
from earbench.core.measurements import Detail, Measurement, Where
from earbench.core.metrics import Ratio
from earbench.core.stats import Column, Tally

RATIO = "ratio"


@dataclass(frozen=True, eq=False)
class RatioCounts:
    """The two parts of a ratio, with one value per recording."""

    metric: str
    numerators: ArrayLike
    denominators: ArrayLike | None = None
    where: Where = field(default_factory=dict)
    counts_events: bool = False
    in_db: bool = False


def measure_ratios(
    metrics: Sequence[Ratio],
    cases: Iterable[tuple[str, Mapping[str, float]]],
    where: Where,
    *,
    truth: str | None = None,
) -> list[Measurement | Detail]:
    """Measure each ratio from the name of each case's recording, and its counts by name."""
    recordings: dict[str, int] = {}
    counts: dict[str, list[float]] = {
        name: [] for x in metrics for name in (x.numerator, x.denominator) if name
    }
    for recording, own in cases:
        row = recordings.setdefault(recording, len(recordings))
        for name, column in counts.items():
            if row == len(column):
                column.append(0)
            column[row] += own.get(name, 0)
    return measure_counts(metrics, list(recordings), counts, where, truth=truth)


def measure_counts(
    metrics: Sequence[Ratio],
    recordings: Sequence[str],
    counts: Mapping[str, ArrayLike],
    where: Where,
    *,
    truth: str | None = None,
) -> list[Measurement | Detail]:
    """Measure each ratio from its counts by name, which have a value for each recording.

    `truth` names a metric whose numerator does not depend on the tool, such as the words said.
    """
    found: list[Measurement | Detail] = []
    parts = []
    for metric in metrics:
        over = np.asarray(counts[metric.numerator], None if recordings else int)
        if metric.denominator is None:
            found.append(metric.measured(over.sum().item(), where))
            parts.append(RatioCounts(metric.name, over))
            continue
        under = np.asarray(counts[metric.denominator])
        value = float(ratio(over.sum(), under.sum()))
        found.append(metric.measured(value, where, ratio_interval(over, under, metric.scale)))
        counts_events = metric.counts_events and metric.scale in ("share", "count")
        parts.append(RatioCounts(metric.name, over, under, counts_events=counts_events))
    return [*found, tally_ratios(recordings, parts, truth).at(where)]


def tally_ratios(
    recordings: Sequence[str], parts: Sequence[RatioCounts], truth: str | None = None
) -> Tally:
    """Return the tally that lets `compare` test these ratios."""
    columns: dict[Column, Floats] = {}
    ratios = []
    for part in parts:
        name = " ".join([part.metric, *map(str, part.where.values())])
        columns[name, "total"] = np.asarray(part.numerators, float)
        if part.denominators is not None:
            columns[name, "count"] = np.asarray(part.denominators, float)
        ratios.append(
            {
                "metric": part.metric,
                "where": dict(part.where),
                "numerator": [[name, "total"]],
                "denominator": [] if part.denominators is None else [[name, "count"]],
                "counts_events": part.counts_events,
                **({"in_db": True} if part.in_db else {}),
            }
        )
    nothing = np.empty(0, np.intp)
    parameters = {"ratios": ratios, **({"truth": truth} if truth else {})}
    empty = Tally(RATIO, recordings, [], nothing, nothing, np.empty(0), parameters)
    return empty.with_columns(columns)


class Ratios(Formula):
    """The formula "ratio"."""

    def __init__(self, tally: Tally) -> None:
        self._ratios = tally.parameters["ratios"]
        self._position = {name: at for at, name in enumerate(tally.columns)}
        if truth := tally.parameters.get("truth"):
            self.truth_columns = [self._position[truth, "total"]]

    def __call__(self, totals: Floats) -> Figures:
        """Return each ratio for each row of sums."""
        found = Figures()
        for part in self.parts(totals):
            values = np.asarray(part.numerators)
            if part.denominators is not None:
                values = ratio(values, part.denominators)
            if part.in_db:
                values = decibels(values)
            found.overall.append((part.metric, part.where, values))
        return found

    def events(self, totals: Floats) -> Figures:
        """Return the denominators of the ratios that count events."""
        rates = (part for part in self.parts(totals) if part.counts_events)
        return Figures([(x.metric, x.where, np.asarray(x.denominators)) for x in rates])

    def parts(self, totals: Floats) -> Iterator[RatioCounts]:
        """Yield the two parts of each ratio, with one value for each row of sums."""
        for each in self._ratios:
            over, under = (
                totals[:, [self._position[tuple(name)] for name in each[side]]].sum(axis=1)
                for side in ("numerator", "denominator")
            )
            yield RatioCounts(
                each["metric"],
                over,
                under if each["denominator"] else None,
                each["where"],
                each.get("counts_events", False),
                each.get("in_db", False),
            )
